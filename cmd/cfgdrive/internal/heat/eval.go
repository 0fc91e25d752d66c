package heat

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// A function is one of HOT's intrinsic functions. It gets its arguments evaluated.
type function struct {
	since, until version // until is the first version without it
	call         func(s *stack, args *node) (*node, error)
	inspects     bool // it reads its arguments, so it cannot run on a placeholder
}

func lookUp(name string) (f function, found bool) {
	switch name {
	case "get_param":
		f.call = getParam
	case "get_resource":
		f.call = getResource
	case "get_attr":
		f.call = getAttr
	case "get_file":
		f.call = getFile
	case "resource_facade":
		f.call = unsupported(name)
	case "str_replace":
		f.call = replacer{}.call
	case "str_replace_strict":
		f = function{since: ocata, call: replacer{strict: true}.call}
	case "str_replace_vstrict":
		f = function{since: pike, call: replacer{strict: true, filled: true}.call}
	case "list_join":
		f.call = listJoin
	case "str_split":
		f = function{since: liberty, call: strSplit, inspects: true}
	case "digest":
		f = function{since: kilo, call: digest, inspects: true}
	case "make_url":
		f = function{since: pike, call: makeURL}
	case "repeat":
		f = function{since: kilo, call: repeat}
	case "map_merge":
		f = function{since: mitaka, call: mapMerge}
	case "map_replace":
		f = function{since: newton, call: mapReplace}
	case "list_concat":
		f = function{since: pike, call: listConcat}
	case "list_concat_unique":
		f = function{since: pike, call: listConcatUnique}
	case "filter":
		f = function{since: ocata, call: filter}
	case "contains":
		f = function{since: pike, call: contains, inspects: true}
	case "yaql":
		f = function{since: newton, call: unsupported(name)}
	case "if":
		f.since = newton
	default:
		return lookUpOld(name)
	}
	return f, true
}

// omitted is the result of an `if` with no second value: its key or item is dropped.
var omitted = &node{}

// eval gives a value with its functions replaced by their results. Absent counts as null.
func (s *stack) eval(n *node) *node { return s.evalAs(n.OrNull(), false) }

func (s *stack) evalAs(n *node, condition bool) *node {
	switch {
	case n.Kind == pyyaml.Timestamp: // Heat leaves dates as text.
		return &node{Kind: pyyaml.String, Pos: n.Pos, Text: n.Text}
	case n.IsScalar():
		return n
	case !s.spend(16*(len(n.Items)+len(n.Pairs)), n.Pos):
		return s.unknown("")
	case len(n.Pairs) == 1:
		if result := s.apply(n.Pairs[0].Key, n.Pairs[0].Value, condition); result != nil {
			return result
		}
	}
	out := &node{Kind: n.Kind, Pos: n.Pos}
	for _, item := range n.Items {
		if value := s.evalAs(item, condition); value != omitted {
			out.Items = append(out.Items, value)
		}
	}
	for _, pair := range n.Pairs {
		if value := s.evalAs(pair.Value, condition); value != omitted {
			out.Pairs = append(out.Pairs, pyyaml.Pair{Key: s.evalAs(pair.Key, condition), Value: value})
		}
	}
	return out
}

// apply calls the function of that name. It gives nil if there is no such function.
func (s *stack) apply(name, written *node, condition bool) *node {
	f, found := lookUp(name.Text)
	if logic := logicFunction(name.Text, name.Pos); condition && logic.call != nil {
		f = logic
		found = true
	} else if condition && found && !slices.Contains([]string{"get_param", "contains", "yaql"}, name.Text) {
		return s.fail(diag.Errorf(name.Pos, "%s cannot be used in a condition", name.Text))
	}
	switch {
	case !found:
		return nil
	case s.version < f.since:
		s.problems.Warnf(name.Pos, "%s is a function only from heat_template_version %s, so here it is a plain map",
			name.Text, f.since)
		return nil
	case f.until != "" && s.version >= f.until:
		return s.fail(diag.Errorf(name.Pos, "the function %s was removed in heat_template_version %s", name.Text, f.until))
	case name.Text == "if":
		return s.choose(name.Pos, written)
	}
	args := s.evalAs(written, condition)
	if f.inspects && findUnknown(args) != nil {
		return findUnknown(args)
	}
	result, err := f.call(s, args)
	if err != nil && findUnknown(args) != nil {
		return findUnknown(args) // With the real value the arguments may be right.
	}
	if _, placed := errors.AsType[*diag.Problem](err); err != nil && !placed {
		err = diag.Errorf(name.Pos, "%s: %v", name.Text, err)
	}
	if s.problems.Add(name.Pos, err) {
		return s.unknown("")
	}
	size := sizeOf(result, maxValue)
	if size > maxValue {
		return s.fail(diag.Errorf(name.Pos, "%s: %v", name.Text, errTooLarge))
	}
	if !s.spend(size, name.Pos) {
		return s.unknown("")
	}
	return result
}

var errTooLarge = errors.New("the result is larger than the limit of 16 MiB")

// spend counts work, and reports whether the stack is still within its limit.
func (p *pass) spend(bytes int, pos diag.Pos) bool {
	if p.work <= maxWork {
		p.work += bytes
		if p.work > maxWork {
			p.problems.Errorf(pos, "the stack's values pass the limit of %d MiB in all", maxWork>>20)
		}
	}
	return p.work <= maxWork
}

// choose is `if`, which evaluates only the value that it picks.
func (s *stack) choose(pos diag.Pos, args *node) *node {
	switch count := len(args.Items); {
	case count != 3 && (count != 2 || s.version < wallaby):
		return s.fail(diag.Errorf(pos, "if takes [condition, value if true, value if false]"))
	case s.holds(args.Items[0]):
		return s.eval(args.Items[1])
	case count == 3:
		return s.eval(args.Items[2])
	}
	return omitted
}

func logicFunction(name string, pos diag.Pos) (f function) {
	// The arguments are evaluated already, but may still be names of conditions.
	truths := func(s *stack, args []*node) (all []bool) {
		for _, arg := range args {
			placed := *arg
			placed.Pos = pos
			all = append(all, s.holds(&placed))
		}
		return all
	}
	switch name {
	case "equals":
		f.call = func(_ *stack, args *node) (*node, error) {
			if len(args.Items) != 2 {
				return nil, errors.New("it takes [value, value]")
			}
			return pyyaml.NewBool(args.Items[0].Equal(args.Items[1])), nil
		}
	case "not":
		f.call = func(s *stack, args *node) (*node, error) { return pyyaml.NewBool(!truths(s, []*node{args})[0]), nil }
	case "and", "or":
		f.call = func(s *stack, args *node) (*node, error) {
			if len(args.Items) < 2 {
				return nil, errors.New("it takes a list of two conditions or more")
			}
			decisive := name == "or"
			return pyyaml.NewBool(slices.Contains(truths(s, args.Items), decisive) == decisive), nil
		}
	}
	f.inspects = true
	return f
}

func unsupported(name string) func(*stack, *node) (*node, error) {
	return func(s *stack, args *node) (*node, error) {
		return s.unknown("the function " + name + " at " + args.Pos.String() +
			", which is not supported\nwrite the value with other functions, or pass it as a parameter"), nil
	}
}

func getParam(s *stack, args *node) (*node, error) {
	path := args.Items
	if args.Kind == pyyaml.String {
		path = []*node{args}
	}
	if len(path) == 0 || path[0].Kind != pyyaml.String {
		return nil, errors.New("it takes a name, or [name, key or index, ...]")
	}
	value := s.parameters[path[0].Text]
	if value == nil {
		return nil, diag.Errorf(diag.Pos{}, "there is no parameter %q", path[0].Text).
			Suggest(path[0].Text, slices.Collect(maps.Keys(s.parameters)))
	}
	value = descend(value, path[1:])
	if value == nil {
		return pyyaml.NewString(""), nil
	}
	return value, nil
}

func getResource(s *stack, args *node) (*node, error) {
	r, err := s.resource(args)
	if err != nil {
		return nil, err
	}
	return r.id(), nil
}

func getAttr(s *stack, args *node) (*node, error) {
	if len(args.Items) == 0 {
		return nil, errors.New("it takes [resource, attribute, key or index, ...]")
	}
	r, err := s.resource(args.Items[0])
	if err != nil {
		return nil, err
	}
	return r.attribute(args.Items[1:])
}

func getFile(s *stack, args *node) (*node, error) {
	if args.Kind != pyyaml.String {
		return nil, errors.New("it takes a path")
	}
	text, err := s.readFile(locate(s.dir, args.Text))
	if err == nil && !utf8.ValidString(text) { // Heat's client sends a binary file in base64.
		var raw []byte
		raw, err = textfile.ReadBytes(locate(s.dir, args.Text))
		text = base64.StdEncoding.EncodeToString(raw)
	}
	return pyyaml.NewString(text), err
}
