package jinja

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"cfgdrive/internal/python/pyyaml"
)

// ansibleFilters are also those of plans.
func ansibleFilters() table {
	return merged(sharedFilters(), addressFilters(), ansibleTextFilters(), table{
		"bool":          {"", ansibleBool},
		"mandatory":     {"!msg?", mandatory},
		"comment":       {"style? decoration? prefix? postfix? prefix_count? postfix_count? beginning? end?", comment},
		"combine":       {"* **", combine},
		"subelements":   {"subelements skip_missing?", subelements},
		"regex_search":  {"regex * **", ansibleSearch},
		"regex_findall": {"regex multiline? ignorecase?", findAll},
		"split":         textMethods()["split"],
		"b64encode":     mapText(encodeBase64),
		"b64decode":     mapText(decodeBase64),
		"basename":      mapText(baseName),
		"dirname":       mapText(dirName),
		"normpath":      mapText(path.Clean),
		"to_uuid":       mapText(nameUUID),
		"splitext":      {"", splitExtension},
		"path_join":     {"", joinPath},
		"random":        {"start? step? seed?", pickAtRandom},
		"shuffle":       {"seed?", shuffle},
		"log":           {"base?", logarithm},
		"hash":          {"hashtype?", func(c *call) value { return str(digest(c.strOr(0, "sha1"), c.text())) }},
		"pow":           {"y", func(c *call) value { return float(power(toFloat(c.subject), toFloat(c.args[0]))) }},
		"to_json":       keepingText(ansibleJSON(-1, false)),
		"to_nice_json":  keepingText(ansibleJSON(4, true)),
		"to_yaml":       keepingText(ansibleYAML(2, none{})),
		"to_nice_yaml":  keepingText(ansibleYAML(4, boolean(false))),
		"string":        keepingText(textFilters()["string"]),
		"from_json":     {"", func(c *call) value { return fromNode(c.parsed(pyyaml.ParseJSON)) }},
		"from_yaml": {"", func(c *call) value {
			if !is[str](c.subject) {
				return c.subject
			}
			return fromNode(c.parsed(pyyaml.Parse))
		}},
		"ternary": {"true_val false_val none_val?", func(c *call) value {
			return choose(is[none](c.subject) && c.given(2), c.args[2], choose(truth(c.subject), c.args[0], c.args[1]))
		}},
		"extract": {"container morekeys?", func(c *call) value {
			v := c.item(c.args[0], c.subject)
			for _, key := range flatten([]value{c.or(1, none{})}, 1, true, walk{}) {
				v = c.item(v, key)
			}
			return v
		}},
		"dict2items": {"key_name? value_name?", func(c *call) value {
			return newList(each(as[*dict](c.subject).pairs(), func(pair value) value {
				return (&dict{}).set(c.or(0, str("key")), iterate(pair)[0]).set(c.or(1, str("value")), iterate(pair)[1])
			}))
		}},
		"items2dict": {"key_name? value_name?", func(c *call) value {
			return toDict(newList(each(c.items(), func(item value) value {
				return tuple(c.item(item, c.or(0, str("key"))), defined(c.item(item, c.or(1, str("value")))))
			})))
		}},
	}).withAliases("checksum", "sha1")
}

func ansibleTests() table {
	return table{
		"match":    regexTest(true),
		"search":   regexTest(false),
		"version":  {"version operator?", versionTest},
		"contains": {"value", func(c *call) value { return boolean(contains(c.subject, c.args[0])) }},
		"subset":   {"other", func(c *call) value { return boolean(len(without(c.items(), iterate(c.args[0]))) == 0) }},
		"superset": {"other", func(c *call) value { return boolean(len(without(iterate(c.args[0]), c.items())) == 0) }},
		"truthy":   {"", func(c *call) value { return boolean(truth(c.subject)) }},
		"falsy":    {"", func(c *call) value { return boolean(!truth(c.subject)) }},
		"any":      {"", func(c *call) value { return boolean(slices.ContainsFunc(c.items(), c.truth)) }},
		"all":      {"", func(c *call) value { return boolean(len(keep(c.items(), c.truth)) == length(c.subject)) }},
		"abs":      {"", func(c *call) value { return boolean(path.IsAbs(c.str())) }},
		"nan":      typeTest(func(v value) bool { return is[float](v) && math.IsNaN(toFloat(v)) }),
	}.withAliases("regex", "search", "version_compare", "version", "issubset", "subset", "issuperset", "superset")
}

func ansibleBool(c *call) value {
	if isNumber(c.subject) {
		return boolean(toFloat(c.subject) == 1)
	}
	on, known := pyyaml.ParseBool(c.text())
	if !known && truth(c.subject) && c.dialect == Plain {
		panic(failf("`| bool` is given a value that is neither true nor false").
			fix("use true, yes, on or 1, or false, no, off or 0"))
	}
	return boolean(on)
}

func logarithm(c *call) value {
	x := toFloat(c.subject)
	base := toFloat(c.or(0, float(math.E)))
	if x <= 0 || base <= 0 || base == 1 {
		panic(failf("the logarithm has no value among the numbers"))
	}
	if base == 10 {
		whole := math.Round(math.Log10(x))
		return float(choose(math.Pow10(int(whole)) == x, whole, math.Log10(x)))
	}
	return float(math.Log(x) / math.Log(base))
}

func mandatory(c *call) value {
	if isUndefined(c.subject) && c.given(0) {
		panic(failf("%s", text(c.args[0])))
	}
	return defined(c.subject)
}

func ansibleJSON(indent int, sorted bool) builtin {
	return builtin{"indent? sort_keys? ensure_ascii? separators?", func(c *call) value {
		style := pyyaml.JSONStyle{Indent: c.intOr(0, indent), ASCII: c.flagOr(2, true)}
		if c.given(3) {
			style.Comma = text(c.item(c.args[3], integer(0)))
			style.Colon = text(c.item(c.args[3], integer(1)))
		}
		return str(encodeJSON(c.subject, style, c.flagOr(1, sorted)))
	}}
}

func ansibleYAML(indent int, flow value) builtin {
	return builtin{"indent? width? sort_keys? default_flow_style?", func(c *call) value {
		style := pyyaml.DumpStyle{Indent: c.intOr(0, indent), Width: c.intOr(1, 0), Flow: flowStyle(c.or(3, flow))}
		return str(encodeYAML(c.subject, style, c.flagOr(2, true)))
	}}
}

func combine(c *call) value {
	layers := flatten(append([]value{c.subject}, c.rest...), 1, true, walk{})
	c.bind("combine", "recursive? list_merge?", arguments{named: c.named})
	lists := map[string]func(base, over []value) []value{
		"replace":    replaceList,
		"keep":       func(base, _ []value) []value { return slices.Clone(base) },
		"append":     func(base, over []value) []value { return slices.Concat(base, over) },
		"prepend":    func(base, over []value) []value { return slices.Concat(over, base) },
		"append_rp":  func(base, over []value) []value { return slices.Concat(without(base, over), over) },
		"prepend_rp": func(base, over []value) []value { return slices.Concat(over, without(base, over)) },
	}[c.strOr(1, "replace")]
	if lists == nil {
		panic(failf("list_merge is replace, keep, append, prepend, append_rp or prepend_rp"))
	}
	result := &dict{}
	for _, layer := range slices.Backward(layers) {
		if !equal(layer, result, walk{}) {
			result = merge(as[*dict](layer), result, c.flag(0), lists, walk{})
		}
	}
	return result
}

func subelements(c *call) value {
	owners := c.items()
	if d, ok := c.subject.(*dict); ok {
		owners = d.values
	}
	var pairs []value
	for _, owner := range owners {
		if members := c.follow(owner, as[str](c.args[0])); !isUndefined(members) || !c.flag(1) {
			pairs = append(pairs, each(as[*list](members).items, func(v value) value { return tuple(owner, v) })...)
			limitItems(len(pairs))
		}
	}
	return newList(pairs)
}

// nameUUID is a version 5 UUID in Ansible's own namespace.
func nameUUID(name string) string {
	namespace := uuid.MustParse("361e6d51-faec-444a-9079-341386da8e2e")
	return uuid.NewSHA1(namespace, []byte(name)).String()
}

func baseName(s string) string { return s[strings.LastIndexByte(s, '/')+1:] }

func dirName(s string) string {
	head := s[:strings.LastIndexByte(s, '/')+1]
	return choose(strings.Trim(head, "/") == "", head, strings.TrimRight(head, "/"))
}

func splitExtension(c *call) value {
	s := c.str()
	extension := path.Ext(strings.TrimLeft(baseName(s), "."))
	return tuple(str(strings.TrimSuffix(s, extension)), str(extension))
}

func joinPath(c *call) value {
	if is[str](c.subject) {
		return c.subject
	}
	joined := ""
	for _, item := range c.items() {
		if part := string(as[str](item)); path.IsAbs(part) {
			joined = part
		} else {
			joined += choose(joined == "" || strings.HasSuffix(joined, "/"), "", "/") + part
		}
		limitText(len(joined))
	}
	return str(joined)
}

var versionPart = lazyPattern(`\d+|[a-z]+|[^\da-z.]+`)

// versionTest compares as Python's LooseVersion did: by runs of digits and of letters.
func versionTest(c *call) value {
	operator := c.strOr(1, "eq")
	names := []string{"eq", "==", "=", "==", "ne", "!=", "<>", "!=", "lt", "<", "le", "<=", "gt", ">", "ge", ">="}
	i := slices.Index(names, operator)
	if i < 0 || !truth(c.subject) || !truth(defined(c.args[0])) {
		panic(failf("version needs two versions, and an operator such as >= or lt"))
	}
	parts := func(version value) value {
		return newList(each(strList(versionPart().FindAllString(text(version), -1)).items, func(part value) value {
			number, numeric := parseInt(text(part), 10)
			return choose[value](numeric, number, part)
		}))
	}
	return boolean(c.compare(names[i|1], parts(c.subject), parts(c.args[0])))
}
