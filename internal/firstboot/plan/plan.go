// Package plan reads and checks first-boot plans. docs/plans.md has the format.
//
// Load gives a flat list of Steps, each with the Guards that its groups and its
// own `when` put on it. A Scope holds what templates can name; Condition.Eval and
// Step.Action evaluate against it. The agent does so on the node, step by step.
// Forecast does the same at build time, with what is known by then.
package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cfgdrive/assets/plans"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Version is the newest format that this release reads.
const Version = 1

// DefaultEnvPath is where the env file goes if there is no plan, or the plan does not say.
const DefaultEnvPath = "/etc/cloud/master_environment_override"

// The names of the steps that a plan gets without writing them.
const (
	DriveStep    = "drive"
	DoneFlagStep = "done flag"
)

// Plan is a checked plan.
type Plan struct {
	Name         string
	Source       []byte       // to pack on the drive
	Written      *pyyaml.Node // Source, parsed
	EnvPath      string
	SettingsPath string // a further env file, read where it exists
	DoneFlag     string
	Variables    []Variable
	Steps        []*Step // the first is always DriveStep

	reclassNode    *pyyaml.Node
	namesInventory bool // a template or condition in the plan uses one of inventory.Names
}

// UsesInventory reports whether the plan can read the fleet's inventory, so that its drive must hold it.
func (p *Plan) UsesInventory() bool {
	return p.namesInventory || slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.Kind.RendersFiles })
}

// ReadsDrive reports whether any step does.
func (p *Plan) ReadsDrive() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.ReadsDrive })
}

// Drive renders the fields of the first step.
func (p *Plan) Drive(scope jinja.Context) (*action.Drive, error) {
	var problems diag.List
	rendered := renderingDecoder(scope, &problems).drive(p.Steps[0])
	return rendered, problems.Err()
}

// Find returns the index of the step with that name, or -1. For a group's name, it is that of its first step.
func (p *Plan) Find(name string) int {
	return slices.IndexFunc(p.Steps, func(s *Step) bool { return s.Is(name) })
}

// Step is one action, and the rules for running it.
type Step struct {
	Name    string
	Groups  []string // the names of the groups around it
	Pos     diag.Pos
	Kind    action.Kind
	Guards  []Guard // outermost first
	Timeout time.Duration
	Retry   time.Duration
	Warn    bool // a failure is only a warning
	Secret  bool // its output must not be quoted
	Defines []action.Name

	ReadsDrive bool

	fields *pyyaml.Node
	each   *pyyaml.Node // the list to repeat it over; nil for none
}

// Is reports whether name is that of the step or of a group around it.
func (s *Step) Is(name string) bool { return s.Name == name || slices.Contains(s.Groups, name) }

// Action renders the step's fields.
func (s *Step) Action(scope jinja.Context) (action.Action, error) {
	var problems diag.List
	if s.each != nil {
		all := s.repeat(scope, &problems)
		return all, problems.Unique().Err()
	}
	rendered := renderingDecoder(scope, &problems).action(s)
	return rendered, problems.Err()
}

// label is what messages call the step's action.
func (s *Step) label() string { return "`" + s.Kind.Name + "`" }

// Guard lets a step run if a condition has the wanted value.
type Guard struct {
	*Condition
	Want bool
}

// Refusal says why the guard kept a step from running.
func (g Guard) Refusal() string { return g.verdict(!g.Want) }

// Condition is a `when`. All the steps of a group share one.
type Condition struct {
	ID   int // unique in the plan
	Text string

	template *jinja.Template
}

// Eval gives the condition's value, which must be a boolean.
func (c *Condition) Eval(scope jinja.Context) (bool, error) { return c.template.Bool(scope) }

func (c *Condition) verdict(value bool) string { return fmt.Sprintf("`%s` is %t", c.Text, value) }

// Builtins lists the names of the built-in plans.
func Builtins() (names []string) {
	files, _ := fs.Glob(plans.Files, "*.yaml") // The pattern is sound.
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file, ".yaml"))
	}
	return names
}

// Builtin returns the text of a built-in plan, or nil if there is none of that name.
func Builtin(name string) []byte {
	text, _ := plans.Files.ReadFile(name + ".yaml") // Absence is the only failure.
	return text
}

// Load reads a built-in plan or a file. It returns nil if it found errors.
func Load(nameOrFile string, problems *diag.List) *Plan {
	if text := Builtin(nameOrFile); text != nil {
		return Parse("plan "+nameOrFile, text, problems)
	}
	text, err := textfile.Read(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		problems.Errorf(diag.Pos{}, "the plan %s is neither a file nor built in", nameOrFile).
			Fix("the built-in plans are %s", strings.Join(Builtins(), " and ")).
			Suggest(filepath.Base(nameOrFile), Builtins())
		return nil
	}
	if problems.Add(diag.Pos{}, err) {
		return nil
	}
	return Parse(nameOrFile, text, problems)
}
