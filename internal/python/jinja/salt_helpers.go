package jinja

import (
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

// saltHelpers are Salt's functions that work on their arguments alone.
func saltHelpers() table {
	onPath := func(convert func(string) string) builtin {
		return builtin{"path", func(c *call) value { return str(convert(c.strArg(0))) }}
	}
	log := builtin{"message", func(*call) value { return boolean(true) }}
	return table{
		"log.debug": log, "log.info": log, "log.warning": log, "log.error": log,

		"file.dirname":      onPath(dirName),
		"file.basename":     onPath(baseName),
		"file.join":         {"*", func(c *call) value { return joinPath(&call{scope: c.scope, subject: newList(c.rest)}) }},
		"slsutil.serialize": {"serializer obj default_flow_style? allow_unicode?", serialize},
		"defaults.deepcopy": {"source", func(c *call) value { return deepCopy(defined(c.args[0]), walk{}) }},
		"defaults.merge": {"dest src merge_lists? in_place?", func(c *call) value {
			dest := c.args[0]
			if !c.flagOr(3, true) {
				dest = deepCopy(choose[value](c.given(0), dest, &dict{}), walk{})
			}
			return updateDeeply(as[*dict](dest), as[*dict](choose[value](c.given(1), c.args[1], &dict{})), c.flag(2), walk{})
		}},
		"slsutil.update": {"dest upd recursive_update? merge_lists?", func(c *call) value {
			if !c.flagOr(2, true) {
				return as[*dict](c.args[0]).update(as[*dict](c.args[1]))
			}
			return updateDeeply(as[*dict](c.args[0]), as[*dict](c.args[1]), c.flag(3), walk{})
		}},
		"slsutil.merge": {"obj_a obj_b strategy? renderer? merge_lists?", func(c *call) value {
			if !slices.Contains([]string{"smart", "recurse"}, c.strOr(2, "smart")) || strings.Contains(c.strOr(3, ""), "yamlex") {
				panic(failf("only the strategies smart and recurse are supported"))
			}
			return updateDeeply(as[*dict](deepCopy(c.args[0], walk{})), as[*dict](c.args[1]), c.flag(4), walk{})
		}},
	}
}

// updateDeeply is merge that changes dest and the maps in it.
func updateDeeply(dest, from *dict, extendLists bool, level walk) *dict {
	for key, v := range from.all() {
		switch old := dest.get(key); {
		case is[*dict](old) && is[*dict](v):
			v = updateDeeply(as[*dict](old), as[*dict](v), extendLists, level.deeper())
		case extendLists && is[*list](old) && is[*list](v):
			v = newList(extendList(iterate(old), iterate(v)))
		}
		dest.set(key, v)
	}
	return dest
}

func serialize(c *call) value {
	switch c.strArg(0) {
	case "json":
		return str(encodeJSON(c.args[1], pyyaml.JSONStyle{Indent: -1}, false))
	case "yaml":
		dumped := saltYAML(c.args[1], c.or(2, none{}))
		if !c.flag(3) && !isASCII(text(dumped)) {
			panic(failf("text outside ASCII is supported only with allow_unicode=True"))
		}
		return dumped
	}
	panic(failf("the serializer is json or yaml"))
}
