package jinja

// builtinGlobal gives what a name means when the context lacks it, or nil.
func builtinGlobal(dialect Dialect, name string) value {
	switch b, found := globalFunctions()[name]; {
	case found:
		return b.bound(name, none{})
	case dialect == Salt && name == "salt":
		return saltModules("")
	case dialect == Salt && (name == "grains" || name == "pillar"):
		return &dict{}
	case dialect == Salt && name == "saltenv":
		return str("base")
	case dialect == Salt && name == "raise":
		return builtin{"message", func(c *call) value { panic(failf("%s", text(c.args[0]))) }}.bound(name, none{})
	case dialect == Ansible && (name == "lookup" || name == "query" || name == "q"):
		return lookupFunction(name != "lookup").bound(name, none{})
	case dialect == Ansible && name == "ansible_managed":
		return str("Ansible managed")
	}
	return nil
}

var globalFunctionTable lateTable

func globalFunctions() table { return globalFunctionTable.get(makeGlobalFunctions) }

func makeGlobalFunctions() table {
	return table{
		"range":     {"start stop? step?", rangeOf},
		"dict":      {"map? **", func(c *call) value { return c.dictOfArguments() }},
		"namespace": {"map? **", func(c *call) value { return namespace{c.dictOfArguments()} }},
		"cycler":    {"first *", func(c *call) value { return &cycler{items: append(c.args, c.rest...)} }},
		"joiner": {"sep?", func(c *call) value {
			next := value(str(""))
			separator := c.or(0, str(", "))
			return &function{"joiner", func(*scope, arguments) (v value) {
				v = next
				next = separator
				return v
			}}
		}},
	}
}

func (c *call) dictOfArguments() *dict { return toDict(c.or(0, &dict{})).clone().update(c.named) }

func rangeOf(c *call) value {
	start := 0
	stop := toInt(c.args[0])
	step := c.intOr(2, 1)
	if c.args[1] != nil {
		start = stop
		stop = toInt(c.args[1])
	}
	if step == 0 {
		panic(failf("the step of a range cannot be 0"))
	}
	count := max(0, -integerOperation("//", int64(integerOperation("-", int64(start), int64(stop))), int64(step)))
	limitItems(int(count))
	result := &list{kind: choose(c.dialect == Salt, rangeKind, plainKind), items: make([]value, count)}
	for i := range result.items {
		result.items[i] = integer(start + i*step)
	}
	return result
}

type namespace struct{ fields *dict }

func (namespace) typeName() string          { return "a namespace" }
func (n namespace) field(name string) value { return n.fields.get(str(name)) }

type cycler struct {
	items []value
	at    int
}

func (*cycler) typeName() string { return "a cycler" }

func (y *cycler) field(name string) value {
	switch name {
	case "current":
		return y.items[y.at]
	case "next":
		return &function{name, func(*scope, arguments) (v value) {
			v = y.items[y.at]
			y.at = (y.at + 1) % len(y.items)
			return v
		}}
	case "reset":
		return &function{name, func(*scope, arguments) value {
			y.at = 0
			return none{}
		}}
	}
	return nil
}
