package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// Known is what is known of a first boot before it happens.
type Known struct {
	Env   *envfile.Env
	Drive fs.FS // the drive's files; nil if they are not known
	Draft bool  // the drive will not be written, so a path that it lacks is only a warning
	// Inventory gives the map of inventory.Names; nil if that is not known.
	Inventory func() *pyyaml.Node
	// Pillar is the node's rendered pillar; nil if it is not known. If it is Partial,
	// as without the formulas' classes, a key that is absent or null is unknown rather than unset.
	Pillar  *pyyaml.Node
	Partial bool
	// Ask answers the templates' questions on the node itself; nil in the builder.
	Ask func(function string, args []string) (bool, error)
	// Image is the root of the node's disk image; nil without one. Any error but fs.ErrNotExist means that it
	// cannot tell. It is not asked about what an earlier step may have made or removed.
	Image fs.FS
	// Before is what the user-data may change on the node before the plan starts.
	Before action.Footprint
	// Facts and Decisions are those of a run that has begun.
	Facts     map[string]*pyyaml.Node
	Decisions map[int]bool
}

// Outcome is what will become of a step.
type Outcome string

// The outcomes.
const (
	Run       Outcome = "run"
	Skip      Outcome = "skip"
	OnTheNode Outcome = "node" // decided on the node
)

// Expected is the forecast for one step.
type Expected struct {
	Name    string   `json:"name"`
	Action  string   `json:"action"`
	Outcome Outcome  `json:"outcome"`
	Why     string   `json:"why,omitempty"`
	URLs    []string `json:"urls,omitempty"` // that it contacts
}

// Settle gives the step its outcome, and the reason for it.
func (e *Expected) Settle(outcome Outcome, why string) {
	e.Outcome = outcome
	e.Why = why
}

// Rehearsal is a step that may run, rendered as far as the builder can.
type Rehearsal struct {
	*Step
	Work     action.Action // a field that only the node can render is left as written
	Certain  bool          // the step is sure to run
	Rendered bool          // every field is known

	unknown []*pyyaml.Node // the fields that are not
}

// Forecast is what a first boot will do.
type Forecast struct {
	Steps        []Expected
	Rehearsals   []Rehearsal  // of the steps that are not skipped
	Vars         *pyyaml.Node // the plan's variables, with their values
	ReclassNode  string       // the node that the model must have; empty if the plan names none
	DriveFromURL bool         // the plan reads a downloaded drive, not this one

	Contacts     []Contact // of the steps that are not skipped, and of the pillar
	HasProxy     bool
	UsesApt      bool // apt also contacts the sources that the image has
	MissesPillar bool // states are applied, and the pillar is not known in full
}

// Forecast evaluates the plan as the agent would. It reports what would stop the run: a variable's
// value, a field that renders to something wrong, a path that the drive lacks. It also warns of misspelt variables.
func (p *Plan) Forecast(known Known, problems *diag.List) Forecast {
	known.Env = cmp.Or(known.Env, new(envfile.Env))
	f := forecaster{guesser: newGuesser(known), plan: p, problems: new(diag.List), decidedAt: map[int]int{}}
	p.warnOfMisspellings(known.Env, f.problems)
	f.scope = p.Scope(known.Env, f.guesser, f.problems)
	if !f.problems.Failed() {
		f.walk()
	}
	f.hideSecrets()
	*problems = append(*problems, f.problems.Unique()...)
	return f.result
}

func (f *forecaster) walk() {
	f.result.Vars = f.scope.Vars
	if f.plan.reclassNode != nil {
		d := f.decoder()
		d.decode(f.plan.reclassNode, &f.result.ReclassNode, "`reclass-node`")
		if len(d.unknown) > 0 {
			f.result.ReclassNode = ""
		}
	}
	f.beforePlan = []action.Footprint{f.known.Before, {Writes: append(filledAtBoot(), f.plan.EnvPath)}}
	f.result.Steps = []Expected{f.driveStep()}
	for _, step := range f.plan.Steps[1:] {
		expected := f.outcome(step)
		if expected.Outcome != Skip {
			for _, rehearsal := range f.rehearseEach(step, expected.Outcome == Run) {
				f.result.Rehearsals = append(f.result.Rehearsals, rehearsal)
				expected.URLs = append(expected.URLs, f.listContacts(rehearsal)...)
			}
		}
		f.result.Steps = append(f.result.Steps, expected)
	}
	f.listProxies()
	if f.known.Ask == nil {
		f.checkForms()
	}
}

func (f *forecaster) driveStep() Expected {
	step := f.plan.Steps[0]
	d := f.decoder()
	f.drive = d.drive(step)
	f.result.DriveFromURL = f.drive.URL != ""
	if f.result.DriveFromURL {
		f.known.Drive = nil
	}
	expected := Expected{Name: DriveStep, Action: DriveStep, Outcome: Run}
	if !f.plan.ReadsDrive() {
		expected.Settle(Skip, NoDriveNeeded)
		return expected
	}
	rehearsal := Rehearsal{Step: step, Work: f.drive, Certain: true, unknown: d.unknown}
	if !f.problems.Blocked() {
		f.review(rehearsal)
	}
	expected.URLs = f.listContacts(rehearsal)
	return expected
}

// NoDriveNeeded is why the drive step is skipped.
const NoDriveNeeded = "the plan reads nothing from the drive"

type forecaster struct {
	*guesser
	problems *diag.List
	scope    jinja.Context
	drive    *action.Drive
	plan     *Plan
	result   Forecast

	decidedAt    map[int]int // for each condition, how many of the earlier steps come before it
	blamed       []string    // the variables that a finding has named
	secrets      []string    // among the names that steps define
	listedPillar bool
}

// eval evaluates a condition as of its first step, since the agent does so only once.
func (f *forecaster) eval(c *Condition) (bool, error) {
	all := f.earlier
	defer func() { f.earlier = all }()
	if _, seen := f.decidedAt[c.ID]; !seen {
		f.decidedAt[c.ID] = len(all)
	}
	f.earlier = all[:f.decidedAt[c.ID]]
	return c.Eval(f.scope)
}

func (f *forecaster) decoder() *decoder {
	return &decoder{problems: f.problems, render: func(t *jinja.Template, _ diag.Pos) (*pyyaml.Node, error) {
		return f.settle(func() (*pyyaml.Node, error) { return t.Value(f.scope) })
	}}
}

func (f *forecaster) outcome(step *Step) Expected {
	expected := Expected{Name: step.Name, Action: step.Kind.Name, Outcome: Run}
	// The reason given for a skip is the innermost guard that refused in any try. An outer one may have
	// refused only under some guesses, but that one refuses whenever it is reached.
	deepest := 0
	f.causes = nil
	runs, err := f.settle(func() (*pyyaml.Node, error) {
		var doubt error
		for depth, guard := range step.Guards {
			value, decided := f.known.Decisions[guard.ID]
			var err error
			if !decided {
				value, err = f.eval(guard.Condition)
			}
			if errors.Is(err, errUnknown) { // A later guard may still rule the step out.
				doubt = err
			} else if err != nil || value != guard.Want {
				deepest = max(deepest, depth)
				return pyyaml.NewBool(false), err
			}
		}
		return pyyaml.NewBool(true), doubt
	})
	switch {
	case errors.Is(err, errUnknown):
		expected.Settle(OnTheNode, "depends on "+strings.Join(f.causes, ", "))
	case f.problems.Add(step.Pos, err):
		expected.Outcome = Skip
	case !runs.Bool():
		expected.Settle(Skip, step.Guards[deepest].Refusal())
	case len(step.Guards) > 0:
		last := step.Guards[len(step.Guards)-1]
		expected.Why = last.verdict(last.Want)
	}
	return expected
}

// rehearse renders a step, checks it against the drive and learns the names that it defines.
func (f *forecaster) rehearse(step *Step, certain bool) Rehearsal {
	d := f.decoder()
	reported := len(*f.problems)
	sound := func() bool { return !(*f.problems)[reported:].Blocked() }
	rendered := d.action(step)
	rehearsal := Rehearsal{Step: step, Work: rendered, Certain: certain, Rendered: len(d.unknown) == 0, unknown: d.unknown}
	if sound() {
		f.review(rehearsal)
	}
	if f.known.Drive != nil {
		for _, text := range d.texts {
			f.need(step, text, certain)
		}
		if checker, ok := rendered.(action.DriveChecker); ok && sound() {
			d.report(checker.CheckDrive(f.known.Drive), step.fields, step.label(), nil)
		}
		if actor, ok := rendered.(action.Rehearser); ok && certain && rehearsal.Rendered && sound() {
			_, err := f.settle(func() (*pyyaml.Node, error) {
				return new(pyyaml.Node), actor.Rehearse(f.known.Drive, f.scope)
			})
			if !errors.Is(err, errUnknown) {
				d.report(err, step.fields, step.label(), nil)
			}
		}
	}
	if stopper, ok := rendered.(action.Stopper); ok && certain && !step.Warn && f.known.Ask == nil {
		message, _ := stopper.Stop()
		f.problems.Errorf(step.Pos, "first boot would fail at step %q: %s", step.Name, message).Under("plan-fails")
	}
	for _, name := range step.Defines {
		if f.known.Facts[name.Name] == nil {
			f.learn(name.Name, f.predict(step, rendered, name))
		}
		f.noteSecrets(step, rendered, name.Name)
	}
	footprint := action.FootprintOf(rendered)
	footprint.Anything = footprint.Anything || slices.ContainsFunc(footprint.Writes, holdsTemplate)
	footprint.Writes = slices.DeleteFunc(footprint.Writes, holdsTemplate)
	f.earlier = append(f.earlier, footprint)
	return rehearsal
}

// need reports a text that is the path of something on the drive, if the step will not find it there.
func (f *forecaster) need(step *Step, text *pyyaml.Node, certain bool) {
	name, onDrive := action.OnDrive(text.Text)
	if !onDrive || strings.Contains(name, "\n") {
		return
	}
	if !f.drive.Takes(name) {
		f.problems.Errorf(text.Pos, "step %q reads %s, which the agent does not copy from the drive", step.Name, name).
			Fix("list it under `drive: {only: ...}`").Under("not-on-drive")
		return
	}
	if _, err := fs.Stat(f.known.Drive, name); err == nil || !certain {
		return
	}
	report := f.problems.Errorf
	if f.known.Draft {
		report = f.problems.Warnf
	}
	hint := action.HowToPack(name)
	if len(step.Guards) > 0 {
		guard := step.Guards[len(step.Guards)-1]
		hint += fmt.Sprintf("; the step is skipped if `%s` is %t", guard.Text, !guard.Want)
	}
	report(text.Pos, "step %q needs %s, which is not on the drive", step.Name, name).Fix("%s", hint).Under("not-on-drive")
}

// predict tells what is known beforehand of a name that the step defines.
func (f *forecaster) predict(step *Step, rendered action.Action, name action.Name) fact {
	if step.Kind.DefinesFields {
		return f.predictValue(step.fields.Get(name.Name))
	}
	reader, ok := rendered.(action.PillarReader)
	if !ok {
		return fact{boolean: name.Boolean, causes: []string{"step \"" + step.Name + "\""}}
	}
	wanted := reader.PillarKey(name.Name)
	found := f.known.Pillar.Get(strings.Split(wanted.Key, ":")...)
	if f.known.Pillar == nil || f.known.Partial && found.IsNull() || holdsTemplate(wanted.Key) {
		return fact{boolean: name.Boolean, causes: []string{"pillar " + wanted.Key}}
	}
	value, err := wanted.Value(found)
	f.problems.Add(step.fields.Get(name.Name).Pos, err)
	return fact{value: value}
}

func (f *forecaster) predictValue(written *pyyaml.Node) fact {
	f.causes = nil
	d := f.decoder()
	value := d.renderedDeeply(written)
	if len(d.unknown) == 0 {
		return fact{value: value}
	}
	return fact{boolean: written.IsScalar() && f.sawOnlyBooleans, causes: f.causes}
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
