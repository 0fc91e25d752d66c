package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// stepOptions are the keys that a step has beside its action.
type stepOptions struct {
	Name        string         `plan:"name,raw,required"`
	Description string         `plan:"description,raw"`
	When        *pyyaml.Node   `plan:"when,raw"`
	Each        *pyyaml.Node   `plan:"each,raw"`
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

// addOwnStep inserts a step that the plan does not list.
func (p *parser) addOwnStep(name string, kind action.Kind, fields *pyyaml.Node, at int) *Step {
	step := &Step{
		Name: name, Pos: fields.Pos, Kind: kind, fields: fields,
		Timeout: cmp.Or(kind.Timeout, action.DefaultTimeout), Retry: kind.Retry,
	}
	p.taken[name] = diag.Pos{}
	p.plan.Steps = slices.Insert(p.plan.Steps, at, step)
	return step
}

func (p *parser) addDrive(fields *pyyaml.Node) {
	step := p.addOwnStep(DriveStep, action.DriveKind(), fields, 0)
	step.Timeout = cmp.Or(p.drive(step).Timeout, step.Timeout)
}

// addDoneFlag puts the flag last, or before a closing reboot.
func (p *parser) addDoneFlag(path *pyyaml.Node) {
	at := len(p.plan.Steps)
	if p.plan.Steps[at-1].Kind.Reboots {
		at--
	}
	fields := pyyaml.NewMap().Set("path", path)
	fields.Pos = path.Pos
	step := p.addOwnStep(DoneFlagStep, action.FileKind(), fields, at)
	p.action(step) // This checks the fields.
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
	if each := node.Get("each"); each != nil && each.IsNull() {
		p.problems.Errorf(each.Pos, "`each` has no list")
	}
	if options.Name != "" {
		p.claim(options.Name, node.Get("name").Pos)
	}
	if condition := p.condition(node); condition != nil {
		guards = append(slices.Clip(guards), Guard{condition, true})
	}
	switch {
	case len(actions) == 0 && len(*p.problems) == reported:
		p.problems.Errorf(node.Pos, "step %q has no action", options.Name).
			Fix("the actions are %s", strings.Join(kinds, ", "))
	case len(actions) > 1:
		p.problems.Errorf(actions[1].Key.Pos, "step %q already has the action `%s`", options.Name, actions[0].Key.Text).
			Fix("give each action a step of its own")
	}
	if len(actions) == 0 {
		return
	}
	kind := p.kinds[slices.Index(kinds, actions[0].Key.Text)]
	step := &Step{
		Name: options.Name, Groups: groups, Pos: node.Pos, Kind: kind, Guards: guards,
		Timeout: cmp.Or(options.Timeout, kind.Timeout, action.DefaultTimeout),
		Retry:   *cmp.Or(options.Retry, &kind.Retry),
		Warn:    options.OnFailure == "warn",
		Secret:  options.Secret,
		fields:  p.fieldsOf(kind, actions[0]),
		each:    options.Each,
	}
	if options.Timeout == 0 {
		step.Timeout = max(step.Timeout, step.Retry+time.Minute)
	}
	p.plan.Steps = append(p.plan.Steps, step)
	if step.each != nil {
		p.readRepeated(step)
		return
	}
	p.readAction(step, options.When != nil)
}

func (p *parser) readAction(step *Step, conditional bool) {
	p.texts = nil
	written := p.action(step)
	_, checksDrive := written.(action.DriveChecker)
	namesDriveDir := slices.ContainsFunc(p.texts, func(text *pyyaml.Node) bool {
		return strings.Contains(text.Text, action.DriveDir)
	})
	step.ReadsDrive = p.sawDrive || checksDrive || namesDriveDir
	p.sawDrive = false
	if stopper, ok := written.(action.Stopper); ok {
		_, resumeFrom := stopper.Stop()
		if resumeFrom != "" && p.plan.Find(resumeFrom) < 0 {
			p.problems.Errorf(step.fields.Get("resume-from").Pos, "no earlier step is named %q", resumeFrom)
		}
	}
	definer, ok := written.(action.Definer)
	if !ok {
		return
	}
	step.Defines = definer.Defines()
	if len(step.Defines) > 0 && (conditional || step.Warn) {
		first := step.Defines[0].Name
		p.problems.Errorf(step.Pos, "step %q defines %s, so it must not be skipped or fail", step.Name, first).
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
	case value.Kind == pyyaml.Null, kind.TakesTrue && value.Kind == pyyaml.Bool && value.Bool():
	case value.Kind != pyyaml.Map && kind.Short != "":
		fields.Set(kind.Short, value)
	case p.expect(value, pyyaml.Map, "`"+kind.Name+"`"):
		overridden := func(old pyyaml.Pair) bool { return value.Get(old.Key.Text) != nil }
		fields.Pairs = append(slices.DeleteFunc(fields.Pairs, overridden), value.Pairs...)
	}
	return fields
}

func (p *parser) condition(step *pyyaml.Node) *Condition {
	node := step.Get("when")
	if node == nil {
		return nil
	}
	if !node.IsScalar() || node.IsNull() {
		p.problems.Errorf(node.Pos, "`when` must be one expression, not %s", node.Kind).
			Fix("write it without braces, and join conditions with `and`")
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
		p.problems.Errorf(pos, "the name %q is already used on line %d", name, first.Line).
			Fix("--from and --skip need names that differ")
	case name != console.OneLine(name) || strings.Contains(name, " ...") || strings.Contains(name, "{{"):
		p.problems.Errorf(pos, "a name must be one line of plain text, without \" ...\" or a template")
	}
	p.taken[name] = pos
}
