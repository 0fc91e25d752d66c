package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// header is the top of a plan. Its nodes are read by the methods of parser.
type header struct {
	Format       int          `plan:"format,raw"`
	Name         string       `plan:"name,raw"`
	Description  string       `plan:"description,raw"`
	EnvPath      string       `plan:"env-file,raw,absolute"`
	SettingsPath string       `plan:"settings-file,raw,absolute"`
	DoneFlag     string       `plan:"done-flag,raw,absolute"`
	ReclassNode  *pyyaml.Node `plan:"reclass-node,raw"`
	Variables    *pyyaml.Node `plan:"variables,raw"`
	Drive        *pyyaml.Node `plan:"drive,raw"`
	Defaults     *pyyaml.Node `plan:"defaults,raw"`
	Steps        *pyyaml.Node `plan:"steps,raw,required"`
}

type parser struct {
	decoder
	plan       *Plan
	kinds      []action.Kind
	defaults   *pyyaml.Node
	names      []string            // what a template can name at this point
	taken      map[string]diag.Pos // by steps and groups
	conditions int
	sawDrive   bool // a template has named something on the drive since the last step was read
}

// Parse checks a plan's text, which messages call file. It returns nil if it found errors.
func Parse(file string, text []byte, problems *diag.List) *Plan {
	var found diag.List
	defer func() {
		hideInProblems(found, hider(nil))
		*problems = append(*problems, found.Unique()...)
	}()
	document, err := pyyaml.Parse(file, text)
	if found.Add(diag.Pos{File: file}, err) {
		return nil
	}
	if format := document.Root.Get("format"); format != nil && format.Text != strconv.Itoa(Version) {
		found.Errorf(format.Pos, "the plan has format %s, and this release reads format %d", format.Text, Version).
			Fix("use a newer cfgdrive")
		return nil
	}
	document.RefuseRepeats(&found)

	p := parser{kinds: action.Kinds(), names: givenNames(), taken: map[string]diag.Pos{}}
	p.decoder = decoder{problems: &found, render: p.checkNames}
	var top header
	p.decode(document.Root, &top, "a plan")
	p.plan = &Plan{
		Name:         cmp.Or(top.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))),
		Source:       text,
		Written:      document.Root,
		EnvPath:      cmp.Or(top.EnvPath, DefaultEnvPath),
		SettingsPath: top.SettingsPath,
		DoneFlag:     top.DoneFlag,
		reclassNode:  top.ReclassNode,
	}
	p.readVariables(top.Variables)
	p.readDefaults(top.Defaults)
	if top.ReclassNode != nil {
		p.decode(top.ReclassNode, new(string), "`reclass-node`")
	}
	p.addDrive(cmp.Or(top.Drive, pyyaml.NewMap()))
	if top.DoneFlag != "" {
		p.taken[DoneFlagStep] = diag.Pos{}
	}
	p.readSteps(top.Steps, nil, nil)
	if top.DoneFlag != "" {
		p.addDoneFlag(document.Root.Get("done-flag"))
	}
	if found.Failed() {
		return nil
	}
	return p.plan
}

// checkNames stands in for rendering while no values are known.
func (p *parser) checkNames(t *jinja.Template, pos diag.Pos) (*pyyaml.Node, error) {
	for _, name := range t.Names() {
		if !slices.Contains(p.names, name) {
			p.problems.Errorf(pos, "unknown name %q", name).
				Fix("declare it under `variables`, or define it in an earlier step outside other groups").
				Suggest(name, p.names)
		}
		if slices.Contains(inventory.Names, name) {
			p.plan.namesInventory = true
			p.sawDrive = true
		}
		if name == "drive" {
			p.sawDrive = true
		}
	}
	return nil, errUnknown
}

func (p *parser) kindNames() (names []string) {
	for _, kind := range p.kinds {
		names = append(names, kind.Name)
	}
	return names
}

func (p *parser) readDefaults(node *pyyaml.Node) {
	if node == nil || !p.expect(node, pyyaml.Map, "`defaults`") {
		return
	}
	p.defaults = node
	for _, pair := range node.Pairs {
		if !slices.Contains(p.kindNames(), pair.Key.Text) {
			p.problems.Errorf(pair.Key.Pos, "unknown action %q", pair.Key.Text).Suggest(pair.Key.Text, p.kindNames())
		}
		p.expect(pair.Value, pyyaml.Map, "`"+pair.Key.Text+"`")
	}
}

func (p *parser) define(name string, pos diag.Pos) {
	switch {
	case !isIdentifier(name):
		p.problems.Errorf(pos, "%q cannot be used as a name", name).
			Fix("use letters, digits and _, and start with a letter")
	case slices.Contains(p.names, name):
		p.problems.Errorf(pos, "the name %q is already in use", name)
	}
	p.names = append(p.names, name)
}

func isIdentifier(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return name != "" && strings.Trim(name, letters+"0123456789") == "" && strings.Contains(letters, name[:1])
}
