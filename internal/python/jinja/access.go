package jinja

import (
	"slices"
	"strings"
)

// object is a value with attributes of its own. field gives nil for one it lacks.
type object interface {
	value
	field(name string) value
}

// attribute is owner.name: a method or attribute, or else an item.
func (r *run) attribute(owner value, name string) value {
	if v := attributeOf(owner, name); v != nil {
		return v
	}
	if d, ok := owner.(*dict); ok {
		if v := d.named(name); v != nil {
			return v
		}
	}
	return r.item(owner, str(name))
}

// item is owner[key]: an item, or else a method or attribute.
func (r *run) item(owner, key value) value {
	if is[*undefined](owner) && r.dialect != Salt {
		return owner // So that a.b.c | default(...) works when a.b is missing.
	}
	if v := itemOf(defined(owner), r.tolerate(key)); v != nil {
		return v
	}
	if is[*undefined](key) {
		return key
	}
	if name, ok := key.(str); ok {
		if v := attributeOf(owner, string(name)); v != nil {
			return v
		}
	}
	missing := &undefined{owner: owner, key: key}
	if d, ok := owner.(*dict); ok {
		missing.siblings = d.names
	}
	return missing
}

func itemOf(owner, key value) value {
	switch owner := owner.(type) {
	case *dict:
		return owner.get(key)
	case *list, str:
		if items := iterate(owner); isInteger(key) && -len(items) <= toInt(key) && toInt(key) < len(items) {
			return items[(toInt(key)+len(items))%len(items)]
		}
	}
	return nil
}

func attributeOf(owner value, name string) value {
	var methods table
	switch owner := owner.(type) {
	case object:
		return owner.field(name)
	case str:
		methods = textMethods()
	case binaryText:
		methods = table{"decode": recode(func(c *call) value { return str(as[binaryText](c.subject)) })}
	case *dict:
		methods = dictMethods()
	case *list:
		if i := slices.Index(owner.fields, name); i >= 0 {
			return owner.items[i]
		}
		if owner.kind == plainKind || name == "index" || name == "count" {
			methods = listMethods()
		}
	}
	if method, ok := methods[name]; ok {
		return method.bound(name, owner)
	}
	return nil
}

// follow looks up a path such as "disks.0.name", as filters do with their attribute argument.
func (r *run) follow(v, path value) value {
	dotted, ok := path.(str)
	if !ok || !strings.Contains(string(dotted), ".") && !isNumeral(string(dotted)) {
		return r.item(v, path)
	}
	for part := range strings.SplitSeq(string(dotted), ".") {
		if isNumeral(part) {
			v = r.item(v, integer(atoi(part)))
		} else {
			v = r.item(v, str(part))
		}
	}
	return v
}

func slice(owner, start, stop, step value) value {
	if !is[str](defined(owner)) && !is[*list](owner) {
		panic(failf("%s cannot be sliced", owner.typeName()))
	}
	items := iterate(owner)
	stride := 1
	if !is[none](step) {
		stride = max(min(toInt(step), maxItems), -maxItems)
	}
	if stride == 0 {
		panic(failf("the step of a slice cannot be 0"))
	}
	low, high := 0, len(items)
	if stride < 0 {
		low = -1
		high--
	}
	bound := func(v value, absent int) int {
		if is[none](v) {
			return absent
		}
		i := toInt(v)
		return max(low, min(high, choose(i < 0, i+len(items), i)))
	}
	var picked []value
	end := bound(stop, choose(stride > 0, high, low))
	for i := bound(start, choose(stride > 0, low, high)); (end-i)*stride > 0; i += stride {
		picked = append(picked, items[i])
	}
	if l, ok := owner.(*list); ok {
		return &list{kind: l.kind, items: picked}
	}
	return str(join(picked, ""))
}

func join(items []value, separator string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(text(item))
		limitText(out.Len())
	}
	return out.String()
}
