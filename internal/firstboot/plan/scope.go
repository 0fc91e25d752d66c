package plan

import (
	"fmt"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// Machine answers what templates ask about the node. The agent looks; a forecast tries both answers.
type Machine interface {
	// Ask answers a call of one of the functions in questions.
	Ask(function string, args []string) (bool, error)
	// Lookup gives a name that is not a variable's, or nil.
	Lookup(name string) (*pyyaml.Node, error)
}

// The functions that templates can call.
const (
	Exists        = "exists"
	HasUnit       = "has_unit"
	ExpiresWithin = "expires_within"
)

var questions = [...]struct {
	name   string
	params int
}{{Exists, 1}, {HasUnit, 1}, {ExpiresWithin, 2}}

// givenNames lists what every plan can name.
func givenNames() []string {
	return slices.Concat([]string{"drive", "env", Exists, HasUnit, ExpiresWithin}, inventory.Names)
}

// Scope gives the plan's variables their values from env, and returns what templates are rendered with.
func (p *Plan) Scope(env *envfile.Env, machine Machine, problems *diag.List) jinja.Context {
	all := pyyaml.NewMap()
	for _, given := range env.Vars() {
		pair := pyyaml.Pair{Key: pyyaml.NewString(given.Name), Value: pyyaml.NewString(given.Value)}
		all.Pairs = append(all.Pairs, pair)
	}
	scope := jinja.Context{
		Vars:   pyyaml.NewMap().Set("drive", pyyaml.NewString(action.DriveDir)).Set("env", all),
		Funcs:  map[string]jinja.Func{},
		Lookup: machine.Lookup,
	}
	for _, question := range questions {
		scope.Funcs[question.name] = func(args []*pyyaml.Node) (*pyyaml.Node, error) {
			var texts []string
			for _, arg := range args {
				texts = append(texts, arg.Text)
			}
			if len(texts) != question.params || slices.Contains(texts, "") {
				return nil, fmt.Errorf("%s takes %d texts that are not empty", question.name, question.params)
			}
			if question.name != HasUnit && !strings.HasPrefix(texts[0], "/") {
				return nil, fmt.Errorf("%s takes an absolute path; one on the drive is drive ~ '/NAME'", question.name)
			}
			answer, err := machine.Ask(question.name, texts)
			return pyyaml.NewBool(answer), err
		}
	}
	p.resolve(env, scope, problems)
	return scope
}
