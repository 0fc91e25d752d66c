package heat

import (
	"errors"

	"cfgdrive/internal/python/pyyaml"
)

// lookUpOld finds the functions that the first versions of HOT borrowed from CloudFormation.
func lookUpOld(name string) (f function, found bool) {
	f.until = juno
	switch name {
	case "Fn::Join":
		f.call = listJoin
	case "Fn::Split":
		f.call, f.inspects = strSplit, true
	case "Fn::Base64": // Heat leaves the encoding to Nova.
		f.call = func(_ *stack, args *node) (*node, error) { return args, nil }
	case "Fn::Select":
		f.call, f.until = selectItem, liberty
	case "Fn::Replace":
		f.call = func(s *stack, args *node) (*node, error) {
			if len(args.Items) != 2 {
				return nil, errors.New("it takes [params, template]")
			}
			return replacer{}.call(s, pyyaml.NewMap().Set("params", args.Items[0]).Set("template", args.Items[1]))
		}
	case "Ref":
		f.call = func(s *stack, args *node) (*node, error) {
			if s.byName[args.Text] != nil {
				return getResource(s, args)
			}
			return getParam(s, args)
		}
	case "Fn::GetAZs", "Fn::MemberListToMap", "Fn::ResourceFacade":
		f.call = unsupported(name)
	}
	return f, f.call != nil
}

func selectItem(_ *stack, args *node) (*node, error) {
	if len(args.Items) != 2 {
		return nil, errors.New("it takes [index or key, list or map]")
	}
	from, err := convert("json", args.Items[1])
	if err != nil {
		return nil, errors.New("it selects from a list, a map or JSON text")
	}
	if found := descend(from, args.Items[:1]); found != nil {
		return found, nil
	}
	return pyyaml.NewString(""), nil
}
