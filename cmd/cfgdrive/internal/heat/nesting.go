package heat

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/spec"
)

// inside gives the members of a group, or the resources of a nested stack.
func (r *resource) inside() []*resource {
	if r.kind == groupKind || r.kind == stackKind {
		r.once(r.values, r.path, r.pos, func() *node {
			switch {
			case r.resources > maxResources:
				r.problems.Errorf(diag.Pos{File: r.options.Template}, "the stack has more than the limit of %d resources",
					maxResources)
			case r.kind == groupKind:
				r.expandGroup()
			default:
				r.expandStack()
			}
			return nil
		})
	}
	return r.children
}

func (r *resource) expandGroup() {
	size := r.property("count")
	definition := r.property("resource_def")
	marker := cmp.Or(r.property("index_var").StrOrEmpty(), "%index%")
	if r.typeName == "OS::Heat::AutoScalingGroup" {
		size = r.property("desired_capacity")
		definition = r.property("resource")
		marker = ""
		if size.IsNull() {
			size = r.property("min_size")
		}
	}
	if !r.known(size, r.pos, "the size of "+r.path) || isUnknown(definition) && !r.known(definition, r.pos, r.path) {
		return
	}
	count := 1.0
	if !size.IsNull() {
		count = floatOf(size)
	}
	switch {
	case math.IsNaN(count) || count < 0 || count > spec.MaxDrives:
		r.problems.Errorf(r.pos, "the size of %s must be a number from 0 to %d", r.name, spec.MaxDrives)
		return
	case definition.Get("type") == nil:
		r.problems.Errorf(r.pos, "%s needs a definition of its members, with a type", r.name)
		return
	case !checkKeys(definition, "the members of "+r.name, "type properties metadata", &r.problems):
		return
	}
	removed := map[string]bool{}
	eachScalar(r.property("removal_policies"), func(name *node) { removed[name.Str()] = true })
	shared := definition.Get("properties").OrNull()
	weight := sizeOf(shared, maxValue)
	for i := 0; len(r.children) < int(count) && r.spend(weight, r.pos); i++ {
		index := strconv.Itoa(i)
		properties := shared
		if removed[index] {
			continue
		}
		if marker != "" {
			properties = replaceText(shared, false, func(text string) string { return strings.ReplaceAll(text, marker, index) })
		}
		member := r.newResource(index, r, r.pos, definition.Get("type"), properties)
		member.evaluated = true
		r.children = append(r.children, member)
	}
}

func (r *resource) expandStack() {
	if len(r.lineage) > maxNesting {
		r.problems.Errorf(r.pos, "stacks are nested deeper than the limit of %d", maxNesting).
			Fix("does a template include itself?")
		return
	}
	given := map[string]*node{}
	var t *template
	var err error
	if isTemplateFile(r.typeName) {
		t, err = r.templateAt(r.typeName)
		if err == nil {
			for _, name := range r.properties().Keys() {
				given[name] = r.property(name)
			}
		}
	} else if text := r.property("template").OrNull(); r.known(text, r.pos, "the template of "+r.path) {
		t, err = parseTemplate(r.pos.File+" (in "+strings.TrimRight(r.path, ".0123456789")+")", r.dir, text.Text)
		for _, pair := range r.property("parameters").Entries() {
			given[pair.Key.Text] = pair.Value
		}
	}
	if !r.problems.Add(r.pos, err) && t != nil {
		r.nested = r.newStack(t, r.stack.name+"-"+r.name, append(slices.Clip(r.lineage), r.typeName), given, r)
		r.children = r.nested.members
	}
}

// memberAttribute answers resource.NAME and resource.NAME.ATTRIBUTE, which reach inside.
func (r *resource) memberAttribute(reference string, path []*node) (*node, error) {
	name, attribute, hasAttribute := strings.Cut(reference, ".")
	at := slices.IndexFunc(r.inside(), func(member *resource) bool { return member.name == name })
	switch {
	case at < 0:
		return nil, diag.Errorf(diag.Pos{}, "%s has no member %s", r.name, name)
	case hasAttribute:
		path = append([]*node{pyyaml.NewString(attribute)}, path...)
	case len(path) == 0:
		return r.children[at].id(), nil
	}
	return r.children[at].attribute(path)
}

func (r *resource) groupAttribute(path []*node) (*node, error) {
	if len(path) == 0 {
		return nil, diag.Errorf(diag.Pos{}, "get_attr of the group %s needs the name of an attribute", r.name)
	}
	name, rest := path[0].Text, path[1:]
	if reference, ok := strings.CutPrefix(name, "resource."); ok {
		return r.memberAttribute(reference, rest)
	}
	asked := path
	switch name {
	case "removed_rsrc_list":
		return pyyaml.NewList(), nil
	case "current_size":
		return pyyaml.NewInt(len(r.inside())), nil
	case "attributes", "outputs_list":
		asked = rest
	case "outputs":
		if r.typeName == "OS::Heat::AutoScalingGroup" {
			name = "attributes"
			asked = rest
		}
	}
	list := pyyaml.NewList()
	byName := pyyaml.NewMap()
	for _, member := range r.inside() {
		var value *node
		var err error
		if name == "refs" || name == "refs_map" {
			value = member.id()
		} else {
			value, err = member.attribute(asked)
		}
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, value)
		byName.Pairs = append(byName.Pairs, pyyaml.Pair{Key: pyyaml.NewString(member.name), Value: value})
	}
	switch name {
	case "refs":
		return descend(list, rest).OrNull(), nil
	case "refs_map", "attributes":
		return byName, nil
	}
	return list, nil
}

func (r *resource) stackAttribute(path []*node) (*node, error) {
	r.inside()
	if r.nested == nil {
		return r.unknown(""), nil
	}
	if !isTemplateFile(r.typeName) && len(path) > 0 {
		switch path[0].Text {
		case "stack_name":
			return pyyaml.NewString(r.nested.name), nil
		case "outputs":
			path = path[1:]
		default:
			return nil, diag.Errorf(diag.Pos{}, "%s has no attribute %s", r.name, path[0].Text).
				Fix("write [%s, outputs, NAME]", r.name)
		}
	}
	outputs := r.nested.root.Get("outputs").Keys()
	if len(path) == 0 {
		all := pyyaml.NewMap()
		for _, name := range outputs {
			all.Set(name, r.nested.output(name))
		}
		return all, nil
	}
	if reference, ok := strings.CutPrefix(path[0].Text, "resource."); ok {
		return r.memberAttribute(reference, path[1:])
	}
	if output := r.nested.output(path[0].Text); output != nil {
		return descend(output, path[1:]).OrNull(), nil
	}
	return nil, diag.Errorf(diag.Pos{}, "%s has no output %s", r.name, path[0].Text).Suggest(path[0].Text, outputs)
}
