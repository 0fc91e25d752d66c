package heat

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

type node = pyyaml.Node

// A placeholder is text, so that it passes through str_replace, JSON and YAML like any other.
const placeholderPrefix = "cfgdrive7c1e9b4dunknown"

// unknown makes a placeholder for a value that is not known. why gives the cause, and after a
// line feed the fix. It is "" if the cause has been reported already.
func (p *pass) unknown(why string) *node {
	p.unknowns = append(p.unknowns, why)
	return pyyaml.NewString(placeholderPrefix + strconv.Itoa(len(p.unknowns)-1) + "x")
}

func (p *pass) fail(problem *diag.Problem) *node {
	p.problems = append(p.problems, problem)
	return p.unknown("")
}

// findUnknown gives a text in n that holds a placeholder, or nil.
func findUnknown(n *node) (found *node) {
	eachScalar(n, func(scalar *node) {
		if found == nil && strings.Contains(scalar.Text, placeholderPrefix) {
			found = scalar
		}
	})
	return found
}

func isUnknown(n *node) bool { return n != nil && strings.HasPrefix(n.Text, placeholderPrefix) }

// known reports whether n is free of placeholders. For each one it adds the error "WHAT needs ...".
func (p *pass) known(n *node, pos diag.Pos, what string) bool {
	clean := true
	eachScalar(n, func(scalar *node) {
		for _, rest := range strings.Split(scalar.Text, placeholderPrefix)[1:] {
			number, _, _ := strings.Cut(rest, "x")
			clean = false
			if i, _ := strconv.Atoi(number); i >= 0 && i < len(p.unknowns) && p.unknowns[i] != "" {
				why, hint, _ := strings.Cut(p.unknowns[i], "\n")
				p.problems.Errorf(pos, "%s needs %s", what, why).Fix("%s", hint)
			}
		}
	})
	if !clean && !p.problems.Failed() {
		p.problems.Errorf(pos, "%s needs a value that is not known", what)
	}
	return clean
}

func eachScalar(n *node, visit func(*node)) {
	if n == nil {
		return
	}
	if n.IsScalar() {
		visit(n)
	}
	for _, item := range n.Items {
		eachScalar(item, visit)
	}
	for _, pair := range n.Pairs {
		eachScalar(pair.Value, visit)
	}
}

// sizeOf counts roughly the bytes in n, and gives up past limit.
func sizeOf(n *node, limit int) int {
	size := 16 + len(n.Text)
	for i := 0; i < len(n.Items) && size <= limit; i++ {
		size += sizeOf(n.Items[i], limit-size)
	}
	for i := 0; i < len(n.Pairs) && size <= limit; i++ {
		size += len(n.Pairs[i].Key.Text) + sizeOf(n.Pairs[i].Value, limit-size)
	}
	return size
}

// replaceText copies n with each text changed, and keys too if asked.
func replaceText(n *node, keys bool, change func(string) string) *node {
	out := &node{Kind: n.Kind, Pos: n.Pos, Text: n.Text}
	if n.Kind == pyyaml.String {
		out.Text = change(n.Text)
	}
	for _, item := range n.Items {
		out.Items = append(out.Items, replaceText(item, keys, change))
	}
	for _, pair := range n.Pairs {
		if keys {
			pair.Key = replaceText(pair.Key, keys, change)
		}
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: replaceText(pair.Value, keys, change)})
	}
	if keys && n.Kind == pyyaml.Map {
		return newMap(out.Pairs)
	}
	return out
}

// newMap makes a map in which the last of equal keys wins, in the place of the first.
func newMap(pairs []pyyaml.Pair) *node {
	out := pyyaml.NewMap()
	places := map[string]int{}
	for _, pair := range pairs {
		if at, seen := places[pair.Key.Repr()]; seen {
			out.Pairs[at].Value = pair.Value
		} else {
			places[pair.Key.Repr()] = len(out.Pairs)
			out.Pairs = append(out.Pairs, pair)
		}
	}
	return out
}

// valueOf looks a key up as Python does, so that 1 is not "1".
func valueOf(in, key *node) *node {
	for _, pair := range in.Entries() {
		if pair.Key.Equal(key) {
			return pair.Value
		}
	}
	return nil
}

// descend follows keys and indexes. It gives nil if one is absent.
func descend(n *node, path []*node) *node {
	for _, step := range path {
		switch {
		case n == nil || isUnknown(n):
			return n
		case isUnknown(step):
			return step
		case n.Kind == pyyaml.List:
			n = itemAt(n.Items, step)
		default:
			n = valueOf(n, step)
		}
	}
	return n
}

func itemAt(items []*node, index *node) *node {
	i, err := strconv.Atoi(strings.TrimSpace(index.Str()))
	if i < 0 {
		i += len(items)
	}
	if err != nil || i < 0 || i >= len(items) {
		return nil
	}
	return items[i]
}

// pythonJSON is json.dumps with sort_keys.
func pythonJSON(n *node) string {
	return string(pyyaml.JSONStyle{Indent: -1, ASCII: true}.Append(nil, n.Sorted()))
}

// idOf makes a UUID that is the same on every import.
func idOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return uuid.UUID(sum[:16]).String()
}

// checkKeys refuses a value that is not a map of known keys. Null counts as empty.
func checkKeys(n *node, what, known string, problems *diag.List) bool {
	if !n.IsNull() && n.Kind != pyyaml.Map {
		problems.Errorf(n.Pos, "%s must be a map, not %s", what, n.Kind)
		return false
	}
	names := strings.Fields(known)
	good := true
	for _, pair := range n.Entries() {
		if known != "" && !slices.Contains(names, pair.Key.Text) {
			problems.Errorf(pair.Key.Pos, "unknown key %q in %s", pair.Key.Text, what).
				Fix("the keys are %s", strings.Join(names, ", ")).Suggest(pair.Key.Text, names)
			good = false
		}
	}
	return good
}
