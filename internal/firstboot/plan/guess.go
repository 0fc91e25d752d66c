package plan

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/pyyaml"
)

// guesser is the Machine of a forecast. It settles an expression by trying every answer to the
// yes-or-no questions that it asks, so that `unknown and false` is known to be false.
type guesser struct {
	known      Known
	facts      map[string]fact
	beforePlan []action.Footprint // of the boot up to the first step
	earlier    []action.Footprint // of the steps that may have run before the one in hand

	asked   []string // the questions of the current try
	answers []bool   // the answers guessed for them

	causes          []string // what the value depends on, to tell the user
	sawOnlyBooleans bool     // every try in the last call of settle gave true or false
}

// fact is a name that a step defines. Its value is nil if only the node will know it.
type fact struct {
	value   *pyyaml.Node
	boolean bool
	causes  []string
}

func newGuesser(known Known) *guesser {
	g := &guesser{known: known, facts: map[string]fact{}}
	for name, value := range known.Facts {
		g.facts[name] = fact{value: value}
	}
	return g
}

// learn records a name. If both branches of an undecided group define it, its value is unknown.
func (g *guesser) learn(name string, news fact) {
	if old, twice := g.facts[name]; twice {
		isBoolean := func(f fact) bool { return f.boolean || f.value != nil && f.value.Kind == pyyaml.Bool }
		news = fact{boolean: isBoolean(old) && isBoolean(news), causes: []string{name}}
	}
	g.facts[name] = news
}

const maxTries = 256

// settle returns the value that eval has whatever the node answers, or else errUnknown.
func (g *guesser) settle(eval func() (*pyyaml.Node, error)) (*pyyaml.Node, error) {
	var first *pyyaml.Node
	var doubt error
	g.answers = nil
	g.sawOnlyBooleans = true
	for range maxTries {
		g.asked = nil
		value, err := eval()
		if err != nil && !errors.Is(err, errUnknown) {
			return nil, err
		}
		g.sawOnlyBooleans = g.sawOnlyBooleans && err == nil && value.Kind == pyyaml.Bool
		if err != nil || first != nil && !reflect.DeepEqual(first, value) {
			doubt = errUnknown
		}
		first = value
		// Count in binary: the last "no" becomes "yes", and later questions are asked afresh.
		last := len(g.asked) - 1
		for last >= 0 && g.answers[last] {
			last--
		}
		if last < 0 {
			return first, doubt
		}
		g.answers = append(g.answers[:last], true)
	}
	return nil, errUnknown
}

func (g *guesser) guess(question string, causes ...string) bool {
	g.causes = appendNew(g.causes, causes...)
	g.asked = appendNew(g.asked, question)
	if len(g.answers) < len(g.asked) {
		g.answers = append(g.answers, false)
	}
	return g.answers[slices.Index(g.asked, question)]
}

// Ask implements Machine.
func (g *guesser) Ask(function string, args []string) (bool, error) {
	name, onDrive := action.OnDrive(args[0])
	if onDrive && function == Exists && g.known.Drive != nil {
		_, err := fs.Stat(g.known.Drive, name)
		return err == nil, nil
	}
	if !onDrive && g.known.Ask != nil {
		// A failure is no problem yet: an earlier step may make the question answerable.
		if answer, err := g.known.Ask(function, args); err == nil {
			return answer, nil
		}
	}
	if answer, known := g.askImage(function, args[0]); known {
		return answer, nil
	}
	question := function + "('" + strings.Join(args, "', '") + "')"
	return g.guess(question, question), nil
}

// Lookup implements Machine.
func (g *guesser) Lookup(name string) (*pyyaml.Node, error) {
	found, ok := g.facts[name]
	if !ok && slices.Contains(inventory.Names, name) {
		g.learnInventory()
		found, ok = g.facts[name]
	}
	switch {
	case !ok || found.value != nil:
		return found.value, nil
	case found.boolean:
		return pyyaml.NewBool(g.guess(name, found.causes...)), nil
	}
	g.causes = appendNew(g.causes, found.causes...)
	return nil, errUnknown
}

func (g *guesser) learnInventory() {
	var vars *pyyaml.Node
	if g.known.Inventory != nil {
		vars = g.known.Inventory()
	}
	for _, name := range inventory.Names {
		g.facts[name] = fact{value: vars.Get(name), causes: []string{name}}
	}
}
