package heat

import (
	"maps"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// A kind is what a type of resource means for drives.
type kind int

const (
	cloudKind kind = iota // nothing
	noneKind
	serverKind
	portKind
	keyKind
	groupKind
	stackKind
	configKind
	valueKind
	randomKind
)

type resourceType struct {
	kind       kind
	properties string // all that Heat knows; "" if they are not checked
}

func resourceTypes() map[string]resourceType {
	return map[string]resourceType{
		"OS::Nova::Server": {serverKind, `name image block_device_mapping block_device_mapping_v2 flavor flavor_update_policy
			image_update_policy key_name admin_user availability_zone security_groups networks scheduler_hints metadata user_data_format
			user_data reservation_id config_drive diskConfig personality admin_pass software_config_transport user_data_update_policy
			tags deployment_swift_data`},
		"OS::Neutron::Port":          {portKind, ""},
		"OS::Nova::KeyPair":          {keyKind, ""},
		"OS::Heat::ResourceGroup":    {groupKind, "count index_var resource_def removal_policies removal_policies_mode"},
		"OS::Heat::AutoScalingGroup": {groupKind, "resource min_size max_size desired_capacity cooldown rolling_updates"},
		"OS::Heat::Stack":            {stackKind, "template parameters context timeout"},
		"OS::Heat::CloudConfig":      {configKind, "cloud_config"},
		"OS::Heat::SoftwareConfig":   {configKind, "config group inputs outputs options"},
		"OS::Heat::MultipartMime":    {configKind, "parts group"},
		"OS::Heat::Value":            {valueKind, "value type"},
		"OS::Heat::RandomString":     {randomKind, "length sequence character_classes character_sequences salt"},
		"OS::Heat::None":             {noneKind, ""},
	}
}

// A resource is one entry under resources, or one member of a group.
type resource struct {
	*stack
	name, path string // the path is the names from the top down, joined with dots
	pos        diag.Pos
	typeName   string
	kind       kind

	written   *node // the properties
	evaluated bool  // they hold no functions any more
	values    memo

	children []*resource
	nested   *stack
}

func (s *stack) newResource(name string, parent *resource, pos diag.Pos, typeName, properties *node) *resource {
	r := &resource{stack: s, name: name, path: name, pos: pos, kind: noneKind, written: properties, values: memo{}}
	if parent != nil {
		r.path = parent.path + "." + name
	}
	s.resources++
	r.typeName = s.environment.resolve(typeName.StrOrEmpty(), s.lineage)
	known, supported := s.types[r.typeName]
	switch {
	case isTemplateFile(r.typeName):
		r.kind = stackKind
		if r.typeName == typeName.StrOrEmpty() {
			r.typeName = locate(s.dir, r.typeName)
		}
	case supported:
		r.kind = known.kind
		if !isCall(properties) {
			checkKeys(properties, "the properties of "+r.typeName, known.properties, &s.problems)
		}
	default:
		names := slices.Collect(maps.Keys(s.types))
		if (strings.HasPrefix(r.typeName, "OS::") || strings.HasPrefix(r.typeName, "AWS::")) &&
			diag.Nearest(r.typeName, names) == "" ||
			r.typeName == "OS::Neutron::Pool" { // A real type, two letters from Port.
			r.kind = cloudKind
		} else {
			s.problems.Errorf(pos, "the resource %s has the unknown type %q", name, r.typeName).
				Fix("map the type to a template in the resource_registry of a file given with -e").Suggest(r.typeName, names)
		}
	}
	return r
}

func isCall(n *node) bool {
	if len(n.Entries()) != 1 {
		return false
	}
	_, found := lookUp(n.Pairs[0].Key.Text)
	return found
}

// properties gives the map of properties, which a function may have to make first.
func (r *resource) properties() *node {
	if !r.evaluated && isCall(r.written) {
		r.written = r.once(r.values, "the properties of "+r.path, r.pos, func() *node { return r.eval(r.written) })
		r.evaluated = r.known(r.written, r.pos, r.path)
	}
	return r.written
}

// property gives one property's value, or nil if it is not set.
func (r *resource) property(name string) *node {
	written := r.properties().Get(name)
	if written == nil || r.evaluated {
		return written
	}
	return r.once(r.values, r.path+"."+name, written.Pos, func() *node { return r.eval(written) })
}

// placeOf is where to report a value that r passes on; r is nil for the user's own values.
func (r *resource) placeOf(value *node) diag.Pos {
	if r == nil {
		return value.Pos
	}
	return r.pos
}

// id is what get_resource gives.
func (r *resource) id() *node {
	id := idOf(r.path)
	switch r.kind {
	case cloudKind:
		return r.fromCloud(r.path, "the id of "+r.path+" ("+r.typeName+")")
	case configKind:
		r.configs[id] = r
	case portKind:
		r.ports[id] = r
	case keyKind:
		return r.property("name").OrNull()
	case randomKind:
		return r.randomString()
	case stackKind:
		r.inside()
		if r.nested != nil && r.nested.output("OS::stack_id") != nil {
			return r.nested.output("OS::stack_id")
		}
	default:
	}
	return pyyaml.NewString(id)
}

// attribute is what get_attr gives. The path starts with the attribute's name.
func (r *resource) attribute(path []*node) (*node, error) {
	names := []string{r.path}
	for _, step := range path {
		names = append(names, step.Str())
	}
	name := strings.Join(names, ".")
	if given := r.attributes[name]; given != nil && len(path) > 0 {
		return given, nil
	}
	var all *node // the attributes that have a value without a cloud
	switch r.kind {
	case noneKind:
		return &node{}, nil
	case groupKind:
		return r.groupAttribute(path)
	case stackKind:
		return r.stackAttribute(path)
	case serverKind:
		all = r.serverAttributes(path)
	case portKind:
		all = r.portAttributes()
	case configKind:
		all = pyyaml.NewMap().Set("config", r.config())
	case randomKind:
		all = pyyaml.NewMap().Set("value", r.randomString())
	case valueKind:
		all = pyyaml.NewMap().Set("value", r.typedValue())
	case keyKind:
		if key := r.property("public_key"); key.Truth() {
			all = pyyaml.NewMap().Set("public_key", key)
		}
	case cloudKind:
	}
	if found := descend(all, path); found != nil {
		return found, nil
	}
	if r.kind == valueKind && path[0].Text == "value" {
		return &node{}, nil
	}
	if len(path) == 1 && diag.Nearest(path[0].Text, all.Keys()) != "" {
		return nil, diag.Errorf(diag.Pos{}, "%s has no attribute %s", r.name, path[0].Text).Suggest(path[0].Text, all.Keys())
	}
	return r.fromCloud(name, name+" ("+r.typeName+")"), nil
}

func (r *resource) typedValue() *node {
	value := r.property("value").OrNull()
	typeName := r.property("type").StrOrEmpty()
	if typeName == "" || value.IsNull() || isUnknown(value) || !value.IsScalar() {
		return value
	}
	typed, err := convert(typeName, value)
	if err != nil {
		return r.fail(diag.Errorf(r.pos, "the value of %s %v", r.name, err))
	}
	return typed
}
