package heat

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// A version is the date of a heat_template_version. Later ones sort later.
type version string

const (
	icehouse version = "2013-05-23"
	juno     version = "2014-10-16"
	kilo     version = "2015-04-30"
	liberty  version = "2015-10-15"
	mitaka   version = "2016-04-08"
	newton   version = "2016-10-14"
	ocata    version = "2017-02-24"
	pike     version = "2017-09-01"
	queens   version = "2018-03-02"
	rocky    version = "2018-08-31"
	wallaby  version = "2021-04-16"
)

// A template is a parsed HOT file, or the text of one inside another.
type template struct {
	root    *node
	version version
	dir     string // where its relative paths start
}

// parse reads JSON, or else YAML, as Heat does.
func parse(name, text string) (*node, error) {
	read := pyyaml.Parse
	if json.Valid([]byte(text)) {
		read = pyyaml.ParseJSON
	}
	doc, err := read(name, []byte(text))
	if err != nil {
		return nil, err
	}
	return doc.Root, nil
}

func parseTemplate(name, dir, text string) (*template, error) {
	root, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	written := root.Get("heat_template_version")
	if written == nil {
		return nil, diag.Errorf(diag.Pos{File: name, Line: 1}, "this is not a HOT template: it has no heat_template_version").
			Fix("CloudFormation templates are not read; give an environment file with -e")
	}
	named := map[string]version{
		"newton": newton, "ocata": ocata, "pike": pike, "queens": queens, "rocky": rocky, "wallaby": wallaby,
	}
	t := &template{root: root, dir: dir, version: cmp.Or(named[written.Text], version(written.Text))}
	if !slices.Contains([]version{icehouse, juno, kilo, liberty, mitaka, newton, ocata, pike, queens, rocky, wallaby},
		t.version) {
		return nil, diag.Errorf(written.Pos, "unknown heat_template_version %q", written.Text).
			Fix("the newest that this release reads is %s", wallaby)
	}
	var problems diag.List
	checkKeys(root, "a template",
		"heat_template_version description parameter_groups parameters resources outputs conditions", &problems)
	for _, section := range []string{"parameters", "resources", "outputs", "conditions"} {
		checkKeys(root.Get(section), section, "", &problems)
	}
	if conditions := root.Get("conditions"); conditions != nil && t.version < newton {
		problems.Errorf(conditions.Pos, "conditions need heat_template_version %s or later", newton)
	}
	return t, problems.Err()
}

func (im *importer) templateAt(path string) (*template, error) {
	if t := im.templates[path]; t != nil {
		return t, nil
	}
	text, err := im.readFile(path)
	if err != nil {
		return nil, err
	}
	t, err := parseTemplate(path, filepath.Dir(path), text)
	if err == nil {
		im.templates[path] = t
	}
	return t, err
}

func (im *importer) readFile(path string) (string, error) {
	if text, known := im.files[path]; known {
		return text, nil
	}
	if strings.Contains(path, "://") {
		return "", diag.Errorf(diag.Pos{}, "a file is named by a URL, and an import fetches nothing").
			Fix("download it, and name the copy")
	}
	data, err := textfile.Read(path)
	if err == nil {
		im.files[path] = string(data)
	}
	return string(data), err
}

// locate gives the path of a file that is named in dir.
func locate(dir, name string) string {
	name = strings.TrimPrefix(name, "file://")
	if filepath.IsAbs(name) || strings.Contains(name, "://") {
		return name
	}
	return filepath.Join(dir, name)
}

func isTemplateFile(typeName string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".template", ".json"}, filepath.Ext(typeName))
}
