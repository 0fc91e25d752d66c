package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cfgdrive/internal/action"
	"cfgdrive/internal/console"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/inventory"
	"cfgdrive/internal/jinja"
	"cfgdrive/internal/pyyaml"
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

// stepOptions are the keys that a step has beside its action.
type stepOptions struct {
	Name        string         `plan:"name,raw,required"`
	Description string         `plan:"description,raw"`
	When        *pyyaml.Node   `plan:"when,raw"`
	Timeout     time.Duration  `plan:"timeout,raw"`
	Retry       *time.Duration `plan:"retry,raw"`
	OnFailure   string         `plan:"on-failure,raw,oneof=stop|warn"`
	Secret      bool           `plan:"secret,raw"`
}

type groupOptions struct {
	Name        string       `plan:"name,raw"`
	Description string       `plan:"description,raw"`
	When        *pyyaml.Node `plan:"when,raw"`
	Steps       *pyyaml.Node `plan:"steps,raw,required"`
	Else        *pyyaml.Node `plan:"else,raw"`
}

// maxSteps keeps nested aliases from making a plan that no journal could hold.
const maxSteps = 2000

type parser struct {
	decoder
	plan       *Plan
	kinds      []action.Kind
	defaults   *pyyaml.Node
	names      []string            // what a template can name at this point
	taken      map[string]diag.Pos // by steps and groups
	conditions int
	sawDrive   bool // since the last step
}

// Parse checks a plan's text, which messages call file. It returns nil if it found errors.
func Parse(file string, text []byte, problems *diag.List) *Plan {
	var found diag.List
	defer func() { *problems = append(*problems, found.Unique()...) }()
	document, err := pyyaml.Parse(file, text)
	if found.Add(diag.Pos{File: file}, err) {
		return nil
	}
	if format := document.Root.Get("format"); format != nil && format.Text != strconv.Itoa(Version) {
		found.Errorf(format.Pos, "the plan has format %s, and this release reads format %d", format.Text, Version).Fix("use a newer cfgdrive")
		return nil
	}
	document.RefuseRepeats(&found)

	p := parser{kinds: action.Kinds(), names: givenNames(), taken: map[string]diag.Pos{}}
	p.decoder = decoder{problems: &found, render: p.checkNames}
	var top header
	p.decode(document.Root, &top, "a plan")
	p.plan = &Plan{
		Name:   cmp.Or(top.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))),
		Source: text, EnvPath: cmp.Or(top.EnvPath, DefaultEnvPath), SettingsPath: top.SettingsPath, DoneFlag: top.DoneFlag,
		reclassNode: top.ReclassNode,
	}
	p.readVariables(top.Variables)
	p.readDefaults(top.Defaults)
	if top.ReclassNode != nil {
		p.decode(top.ReclassNode, new(string), "`reclass-node`")
	}
	p.addOwnStep(DriveStep, action.DriveKind(), cmp.Or(top.Drive, pyyaml.NewMap()), 0)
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
				Fix("declare it under `variables`, or define it in an earlier step outside other groups").Suggest(name, p.names)
		}
		p.sawDrive = p.sawDrive || name == "drive" || slices.Contains(inventory.Names, name)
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

func (p *parser) addOwnStep(name string, kind action.Kind, fields *pyyaml.Node, at int) {
	step := &Step{Name: name, Pos: fields.Pos, Kind: kind, Timeout: cmp.Or(kind.Timeout, action.DefaultTimeout), Retry: kind.Retry, fields: fields}
	if limits, ok := p.action(step).(*action.Drive); ok {
		step.Timeout = cmp.Or(limits.Timeout, step.Timeout)
	}
	p.taken[name] = diag.Pos{}
	p.plan.Steps = slices.Insert(p.plan.Steps, at, step)
}

// addDoneFlag puts the flag last, or before a closing reboot.
func (p *parser) addDoneFlag(path *pyyaml.Node) {
	at := len(p.plan.Steps)
	if p.plan.Steps[at-1].Kind.Name == "reboot" {
		at--
	}
	fields := pyyaml.NewMap().Set("path", path)
	fields.Pos = path.Pos
	p.addOwnStep(DoneFlagStep, p.kinds[slices.Index(p.kindNames(), "file")], fields, at)
}

func (p *parser) readSteps(list *pyyaml.Node, groups []string, guards []Guard) {
	if list == nil || !p.expect(list, pyyaml.List, "`steps`") {
		return
	}
	if len(list.Items) == 0 {
		p.problems.Errorf(list.Pos, "this list has no steps")
	}
	for _, item := range list.Items {
		switch {
		case len(p.plan.Steps) > maxSteps || len(*p.problems) > maxSteps:
			p.problems.Errorf(diag.Pos{File: list.Pos.File}, "more than the limit of %d steps", maxSteps)
			return
		case !p.expect(item, pyyaml.Map, "a step"):
		case item.Get("steps") != nil:
			p.readGroup(item, groups, guards)
		default:
			p.readStep(item, groups, guards)
		}
	}
}

func (p *parser) readGroup(node *pyyaml.Node, groups []string, guards []Guard) {
	var group groupOptions
	p.decode(node, &group, "a group")
	if group.Name != "" {
		p.claim(group.Name, node.Get("name").Pos)
		groups = append(slices.Clip(groups), group.Name)
	}
	condition := p.condition(node)
	if condition == nil {
		if group.Else != nil && group.When == nil {
			p.problems.Errorf(group.Else.Pos, "`else` needs a `when`")
		}
		p.readSteps(group.Steps, groups, guards)
		return
	}
	// A name that only one branch defines is not there for the steps after the group.
	before := slices.Clip(p.names)
	p.readSteps(group.Steps, groups, append(slices.Clip(guards), Guard{condition, true}))
	first := p.names
	p.names = before
	p.readSteps(group.Else, groups, append(slices.Clip(guards), Guard{condition, false}))
	p.names = slices.DeleteFunc(slices.Clone(p.names), func(name string) bool { return !slices.Contains(first, name) })
}

func (p *parser) readStep(node *pyyaml.Node, groups []string, guards []Guard) {
	var actions []pyyaml.Pair
	rest := &pyyaml.Node{Kind: pyyaml.Map, Pos: node.Pos}
	kinds := p.kindNames()
	for _, pair := range node.Pairs {
		if slices.Contains(kinds, pair.Key.Text) {
			actions = append(actions, pair)
		} else {
			rest.Pairs = append(rest.Pairs, pair)
		}
	}
	var options stepOptions
	reported := len(*p.problems)
	p.alsoKnown = kinds
	p.decode(rest, &options, "a step")
	p.alsoKnown = nil
	if options.Name != "" {
		p.claim(options.Name, node.Get("name").Pos)
	}
	if condition := p.condition(node); condition != nil {
		guards = append(slices.Clip(guards), Guard{condition, true})
	}
	switch {
	case len(actions) == 0 && len(*p.problems) == reported:
		p.problems.Errorf(node.Pos, "step %q has no action", options.Name).Fix("the actions are %s", strings.Join(kinds, ", "))
	case len(actions) > 1:
		p.problems.Errorf(actions[1].Key.Pos, "step %q already has the action `%s`", options.Name, actions[0].Key.Text).Fix("give each action a step of its own")
	}
	if len(actions) == 0 {
		return
	}
	kind := p.kinds[slices.Index(kinds, actions[0].Key.Text)]
	step := &Step{
		Name: options.Name, Groups: groups, Pos: node.Pos, Kind: kind, Guards: guards,
		Timeout: cmp.Or(options.Timeout, kind.Timeout, action.DefaultTimeout), Retry: *cmp.Or(options.Retry, &kind.Retry),
		Warn: options.OnFailure == "warn", Secret: options.Secret, fields: p.fieldsOf(kind, actions[0]),
	}
	if options.Timeout == 0 {
		step.Timeout = max(step.Timeout, step.Retry+time.Minute)
	}
	p.plan.Steps = append(p.plan.Steps, step)
	p.readAction(step, options.When != nil)
}

func (p *parser) readAction(step *Step, conditional bool) {
	p.texts = nil
	written := p.action(step)
	_, checksDrive := written.(action.DriveChecker)
	spellsOut := slices.ContainsFunc(p.texts, func(text *pyyaml.Node) bool { return strings.Contains(text.Text, action.DriveDir) })
	step.ReadsDrive, p.sawDrive = p.sawDrive || checksDrive || spellsOut, false
	if stop, ok := written.(*action.Fail); ok && stop.ResumeFrom != "" && p.plan.Find(stop.ResumeFrom) < 0 {
		p.problems.Errorf(step.fields.Get("resume-from").Pos, "no earlier step is named %q", stop.ResumeFrom)
	}
	definer, ok := written.(action.Definer)
	if !ok {
		return
	}
	step.Defines = definer.Defines()
	if len(step.Defines) > 0 && (conditional || step.Warn) {
		p.problems.Errorf(step.Pos, "step %q defines %s, so it must not be skipped or fail", step.Name, step.Defines[0].Name).
			Fix("remove `when` and `on-failure`; put the step, and those that need it, in a group")
	}
	for _, defined := range step.Defines {
		p.define(defined.Name, step.fields.Pos)
	}
}

// fieldsOf spells out the short form of an action, and adds the plan's defaults.
func (p *parser) fieldsOf(kind action.Kind, pair pyyaml.Pair) *pyyaml.Node {
	fields := &pyyaml.Node{Kind: pyyaml.Map, Pos: pair.Key.Pos}
	if defaults := p.defaults.Get(kind.Name); defaults != nil {
		fields.Pairs = slices.Clone(defaults.Pairs)
	}
	switch value := pair.Value; {
	case value.Kind == pyyaml.Null, kind.Name == "reboot" && value.Kind == pyyaml.Bool && value.Bool():
	case value.Kind != pyyaml.Map && kind.Short != "":
		fields.Set(kind.Short, value)
	case p.expect(value, pyyaml.Map, "`"+kind.Name+"`"):
		fields.Pairs = append(slices.DeleteFunc(fields.Pairs, func(old pyyaml.Pair) bool { return value.Get(old.Key.Text) != nil }), value.Pairs...)
	}
	return fields
}

func (p *parser) condition(step *pyyaml.Node) *Condition {
	node := step.Get("when")
	if node == nil {
		return nil
	} else if !node.IsScalar() || node.IsNull() {
		p.problems.Errorf(node.Pos, "`when` must be one expression, not %s", node.Kind).Fix("write it without braces, and join conditions with `and`")
		return nil
	}
	text := strings.TrimSpace(node.Str())
	if inner, ok := strings.CutPrefix(text, "{{"); ok && strings.Count(text, "}}") == 1 {
		text = strings.TrimSpace(strings.TrimSuffix(inner, "}}"))
	}
	template, err := jinja.ParseExpr(node.Pos, text)
	if p.problems.Add(node.Pos, err) {
		return nil
	}
	_, _ = p.checkNames(template, node.Pos) // It reports by itself.
	p.conditions++
	return &Condition{ID: p.conditions, Text: console.OneLine(text), template: template}
}

func (p *parser) claim(name string, pos diag.Pos) {
	first, taken := p.taken[name]
	switch {
	case taken && first.Line == 0:
		p.problems.Errorf(pos, "%q is the name of a step that the agent adds", name).Fix("choose another")
	case taken:
		p.problems.Errorf(pos, "the name %q is already used on line %d", name, first.Line).Fix("--from and --skip need names that differ")
	case name != console.OneLine(name) || strings.Contains(name, " ...") || strings.Contains(name, "{{"):
		p.problems.Errorf(pos, "a name must be one line of plain text, without \" ...\" or a template")
	}
	p.taken[name] = pos
}

func (p *parser) define(name string, pos diag.Pos) {
	switch {
	case !isIdentifier(name):
		p.problems.Errorf(pos, "%q cannot be used as a name", name).Fix("use letters, digits and _, and start with a letter")
	case slices.Contains(p.names, name):
		p.problems.Errorf(pos, "the name %q is already in use", name)
	}
	p.names = append(p.names, name)
}

func isIdentifier(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return name != "" && strings.Trim(name, letters+"0123456789") == "" && strings.Contains(letters, name[:1])
}
