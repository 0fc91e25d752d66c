package model

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyre"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// settings are the contents of reclass-config.yml.
type settings struct {
	text []byte // of the file

	nodesDir, classesDir string
	old                  bool // Options.Old

	scalarOverMap, scalarOverList, listOverScalar, mapOverScalar, noneOverride bool

	ignoreMissingClass, warnMissingClass, ignoreOverwrittenMissing, ignoreFailedNode bool
	strictConstants, automaticParameters, composeNodeName, mappingsMatchPath         bool

	ignorableClasses []*pyre.Pattern // none means all
	mappings         []mapping

	scalarParameters, defaultEnvironment              string
	delimiter, escape, overridePrefix, constantPrefix string
	reference, query                                  sentinels
}

type sentinels struct{ open, close string }

func (m *Model) readSettings(problems *diag.List) *settings {
	s := &settings{
		nodesDir: "nodes", classesDir: "classes", defaultEnvironment: "base", old: m.options.Old,
		warnMissingClass: true, ignoreOverwrittenMissing: true, strictConstants: true, automaticParameters: true,
		delimiter: ":", escape: `\`, overridePrefix: "~", constantPrefix: "=",
		reference: sentinels{"${", "}"}, query: sentinels{"$[", "]"},
	}
	path := m.options.Config
	if path == "" {
		path = filepath.Join(m.options.Dir, "reclass-config.yml")
	}
	root, text, err := m.readYAML(path, problems)
	s.text = text
	if m.options.Config != "" || !errors.Is(err, fs.ErrNotExist) {
		problems.Add(diag.Pos{File: m.label(path)}, err)
	}
	if !root.IsNull() {
		s.read(root, problems)
	}
	if s.old {
		s.ignoreNewSettings(root, problems)
	}
	for _, dir := range []*string{&s.nodesDir, &s.classesDir} {
		// inventory_base_uri is where the model will lie on the node. On this machine it lies in Dir.
		if base := root.Get("inventory_base_uri"); base != nil {
			*dir = strings.TrimPrefix(*dir, filepath.Clean(base.Text)+"/")
		}
		if !filepath.IsAbs(*dir) {
			*dir = filepath.Join(m.options.Dir, *dir)
		}
	}
	return s
}

func (s *settings) read(root *pyyaml.Node, problems *diag.List) {
	switches := map[string]*bool{
		"allow_scalar_over_dict":                &s.scalarOverMap,
		"allow_scalar_over_list":                &s.scalarOverList,
		"allow_list_over_scalar":                &s.listOverScalar,
		"allow_dict_over_scalar":                &s.mapOverScalar,
		"allow_none_override":                   &s.noneOverride,
		"ignore_class_notfound":                 &s.ignoreMissingClass,
		"ignore_class_notfound_warning":         &s.warnMissingClass,
		"ignore_overwritten_missing_references": &s.ignoreOverwrittenMissing,
		"inventory_ignore_failed_node":          &s.ignoreFailedNode,
		"strict_constant_parameters":            &s.strictConstants,
		"automatic_parameters":                  &s.automaticParameters,
		"compose_node_name":                     &s.composeNodeName,
		"class_mappings_match_path":             &s.mappingsMatchPath,
	}
	texts := map[string]*string{
		"nodes_uri":                &s.nodesDir,
		"classes_uri":              &s.classesDir,
		"scalar_parameters":        &s.scalarParameters,
		"default_environment":      &s.defaultEnvironment,
		"delimiter":                &s.delimiter,
		"escape_character":         &s.escape,
		"dict_key_override_prefix": &s.overridePrefix,
		"dict_key_constant_prefix": &s.constantPrefix,
	}
	pairs := map[string]*sentinels{"reference_sentinels": &s.reference, "export_sentinels": &s.query}
	for _, pair := range root.Pairs {
		switch key, v := pair.Key.Text, pair.Value; {
		case switches[key] != nil:
			*switches[key] = v.Truth()
		case texts[key] != nil && !v.IsScalar():
			problems.Errorf(v.Pos, "%s must be text, not %s", key, v.Kind)
		case texts[key] != nil:
			if v.Truth() {
				*texts[key] = v.Str()
			}
		case pairs[key] != nil:
			if len(v.Items) != 2 || v.Items[0].Text == "" || v.Items[1].Text == "" {
				problems.Errorf(v.Pos, "%s must be a list of two texts, the opening and the closing one", key)
				continue
			}
			*pairs[key] = sentinels{v.Items[0].Text, v.Items[1].Text}
		case key == "storage_type" && v.Text != "yaml_fs":
			problems.Errorf(v.Pos, "storage_type %s is not supported", v.Text).
				Fix("check the model out into a folder, and use yaml_fs")
		case key == "class_mappings":
			s.mappings = parseMappings(v, problems)
		case key == "ignore_class_notfound_regexp":
			s.readIgnorable(v, problems)
		default:
			// reclass's adapters keep settings of their own here, so only a near miss is worth a word.
			known := slices.AppendSeq(slices.Collect(maps.Keys(switches)), maps.Keys(texts))
			if near := diag.Nearest(key, append(known, "class_mappings", "ignore_class_notfound_regexp")); near != "" {
				problems.Warnf(pair.Key.Pos, "reclass has no setting %s, and ignores it", key).Fix("did you mean %q?", near).
					Under("model-unknown-setting")
			}
		}
	}
}

func (s *settings) readIgnorable(v *pyyaml.Node, problems *diag.List) {
	items := v.Items
	if v.Kind == pyyaml.String {
		items = []*pyyaml.Node{v}
	}
	for _, item := range items {
		pattern, err := pyre.Compile(`\A(?:` + item.Text + ")")
		if err != nil {
			problems.Add(item.Pos, err)
			continue
		}
		s.ignorableClasses = append(s.ignorableClasses, pattern)
	}
}

// ignoresClass reports whether a class of this name may be missing.
func (s *settings) ignoresClass(name string) bool {
	return s.ignoreMissingClass && (len(s.ignorableClasses) == 0 ||
		slices.ContainsFunc(s.ignorableClasses, func(p *pyre.Pattern) bool { return p.Search(name) != nil }))
}

// split cuts a key path at each delimiter that no backslash precedes.
func (s *settings) split(path string) []string {
	parts := strings.Split(path, s.delimiter)
	for i := len(parts) - 2; i >= 0; i-- {
		if strings.HasSuffix(parts[i], `\`) {
			parts = slices.Replace(parts, i, i+2, parts[i]+s.delimiter+parts[i+1])
		}
	}
	return parts
}

// readYAML reads a file that must hold a map or nothing. The bytes are taken as
// they are, since the node's reclass will not decode UTF-16 either.
func (m *Model) readYAML(path string, problems *diag.List) (root *pyyaml.Node, text []byte, err error) {
	read := m.holder(path).ReadFile
	if path == m.options.Config { // It may be a pipe.
		read = textfile.ReadBytes
	}
	text, err = read(path)
	if err != nil {
		return nil, nil, err
	}
	root, err = parseYAML(m.label(path), text, m.options.Old, problems)
	return root, text, err
}

func parseYAML(label string, data []byte, old bool, problems *diag.List) (*pyyaml.Node, error) {
	doc, err := pyyaml.Parse(label, data)
	if err != nil {
		return nil, err
	}
	if err := doc.ForLibyaml(); err != nil {
		return nil, err
	}
	if !doc.Root.IsNull() && doc.Root.Kind != pyyaml.Map {
		return nil, diag.Errorf(doc.Root.Pos, "the file holds %s, and reclass needs a map", doc.Root.Kind)
	}
	if old {
		refuseOldFlow(data, doc.Root, problems)
	}
	return doc.Root, nil
}
