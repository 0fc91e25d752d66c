package jinja

import "cfgdrive/internal/diag"

var testTables [CloudInit + 1]lateTable

func testsOf(dialect Dialect) table {
	return testTables[dialect].get(func() table {
		return merged(jinjaTests(), choose(dialect == Salt, saltTests, ansibleTests)())
	})
}

func findTest(pos diag.Pos, dialect Dialect, name string) namedBuiltin {
	return testsOf(dialect).find(pos, "test", name)
}

func typeTest(passes func(value) bool) builtin {
	return builtin{"!", func(c *call) value { return boolean(passes(c.subject)) }}
}

func comparisonTest(operator string) builtin {
	return builtin{"!other", func(c *call) value { return boolean(c.compare(operator, c.subject, c.args[0])) }}
}

func jinjaTests() table {
	remainder := func(c *call, divisor value, wanted integer) value {
		return boolean(equal(binary("%", c.subject, divisor), wanted, walk{}))
	}
	known := func(tables func(Dialect) table) builtin {
		return builtin{"", func(c *call) value { return boolean(tables(c.dialect)[c.str()].run != nil) }}
	}
	tests := table{
		"defined":     typeTest(func(v value) bool { return !isUndefined(v) }),
		"undefined":   typeTest(isUndefined),
		"none":        typeTest(is[none]),
		"boolean":     typeTest(is[boolean]),
		"true":        typeTest(func(v value) bool { return v == boolean(true) }),
		"false":       typeTest(func(v value) bool { return v == boolean(false) }),
		"integer":     typeTest(func(v value) bool { return is[integer](v) || is[huge](v) }),
		"float":       typeTest(is[float]),
		"number":      typeTest(func(v value) bool { return isNumber(v) || is[huge](v) }),
		"string":      typeTest(is[str]),
		"mapping":     typeTest(is[*dict]),
		"callable":    {"", func(c *call) value { return boolean(is[*function](c.subject)) }},
		"iterable":    {"", func(c *call) value { return boolean(isIterable(c.subject)) }},
		"sequence":    {"", func(c *call) value { return boolean(isIterable(c.subject)) }},
		"lower":       textMethods()["islower"],
		"upper":       textMethods()["isupper"],
		"odd":         {"", func(c *call) value { return remainder(c, integer(2), 1) }},
		"even":        {"", func(c *call) value { return remainder(c, integer(2), 0) }},
		"divisibleby": {"num", func(c *call) value { return remainder(c, c.args[0], 0) }},
		"sameas":      {"!other", func(c *call) value { return boolean(c.subject == c.args[0]) }},
		"filter":      known(filtersOf),
		"test":        known(testsOf),
	}
	for _, operator := range []string{"==", "!=", "<", "<=", ">", ">=", "in"} {
		tests[operator] = comparisonTest(operator)
	}
	return tests.withAliases("eq", "==", "equalto", "==", "ne", "!=", "lt", "<", "lessthan", "<", "le", "<=",
		"gt", ">", "greaterthan", ">", "ge", ">=")
}
