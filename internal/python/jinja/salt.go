package jinja

import (
	"net/netip"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

func saltFilters() table {
	return merged(sharedFilters(), table{
		"to_bool":       {"", saltBool},
		"regex_search":  saltSearch(false),
		"regex_match":   saltSearch(true),
		"sha256":        digestFilter("sha256"),
		"sha512":        digestFilter("sha512"),
		"base64_encode": mapText(encodeBase64),
		"base64_decode": mapText(decodeBase64),
		"yaml_dquote":   mapText(pyyaml.DoubleQuoted),
		"load_text":     mapText(func(s string) string { return s }),
		"load_json":     {"", func(c *call) value { return fromNode(c.parsed(pyyaml.ParseJSON)) }},
		"load_yaml":     {"", func(c *call) value { return fromNode(withoutOctal(c.parsed(pyyaml.Parse))) }},
		"is_list":       {"", func(c *call) value { return boolean(sameListKind(c.subject, &list{})) }},
		"python":        valueFilters()["pprint"],
		"is_ip":         addressTest(netip.Addr.IsValid),
		"is_ipv4":       addressTest(netip.Addr.Is4),
		"is_ipv6":       addressTest(netip.Addr.Is6),
		"sorted_ignorecase": {"", func(c *call) value {
			return newList(sorted(c.items(), func(v value) value { return foldCase(c.weigh(as[str](v)), false) }, false))
		}},
		"traverse": {"key default? delimiter?", func(c *call) value {
			return orElse(traverse(c.subject, c.args[0], c.strOr(2, ":")), c.or(1, none{}))
		}},
		"sequence": {"", func(c *call) value {
			return choose[value](is[*list](c.subject) || is[*dict](c.subject), c.subject, newList([]value{c.subject}))
		}},
		"json": {"sort_keys? indent?", func(c *call) value {
			return str(encodeJSON(c.subject, pyyaml.JSONStyle{Indent: c.intOr(1, -1)}, c.flagOr(0, true)))
		}},
		"yaml": {"flow_style?", func(c *call) value { return saltYAML(c.subject, c.or(0, boolean(true))) }},
		"dict_to_sls_yaml_params": {"flow_style?", func(c *call) value {
			params := each(as[*dict](c.subject).pairs(), func(pair value) value { return toDict(tuple(pair)) })
			return saltYAML(newList(params), c.or(0, boolean(false)))
		}},
		"yaml_encode": {"", func(c *call) value {
			if is[str](c.subject) {
				return str(pyyaml.DoubleQuoted(c.text()))
			}
			return str(strings.TrimSpace(string(scalarNode(c.subject).AppendDump(nil))))
		}},
		"yaml_squote": mapText(func(s string) string {
			if strings.Contains(s, "\n") {
				panic(failf("yaml_squote of several lines is not supported").fix("use yaml_dquote"))
			}
			return "'" + strings.ReplaceAll(s, "'", "''") + "'"
		}),
	})
}

func saltYAML(v, flow value) value {
	return str(strings.TrimSpace(encodeYAML(v, pyyaml.DumpStyle{Flow: flowStyle(flow)}, true)))
}

func addressTest(accepts func(netip.Addr) bool) builtin {
	return builtin{"", func(c *call) value {
		a, ok := parseAddress(c.subject)
		return boolean(ok && accepts(a.Addr()))
	}}
}

func saltTests() table {
	return table{"match": regexTest(true), "list": typeTest(func(v value) bool { return sameListKind(v, &list{}) })}
}

func saltBool(c *call) value {
	switch v := c.subject.(type) {
	case str:
		return boolean(slices.Contains([]string{"yes", "1", "true"}, lower(string(v))))
	case integer:
		return boolean(v > 0)
	case float:
		return boolean(false)
	}
	return boolean(truth(c.subject))
}

// withoutOctal reads 0644 as 644, as Salt does for the sake of file modes.
func withoutOctal(n *pyyaml.Node) *pyyaml.Node {
	if n.Kind == pyyaml.Int && isNumeral(n.Text) && strings.Trim(n.Text, "0") != "" {
		n.Text = strings.TrimLeft(n.Text, "0")
	}
	for _, item := range n.Items {
		withoutOctal(item)
	}
	for _, pair := range n.Pairs {
		withoutOctal(pair.Key)
		withoutOctal(pair.Value)
	}
	return n
}

// saltTag reads import_yaml, load_yaml and their kin.
func (p *parser) saltTag(pos diag.Pos, name string) func(*scope) flow {
	verb, format, _ := strings.Cut(name, "_")
	if verb != "import" && verb != "load" || !slices.Contains([]string{"yaml", "json", "text"}, format) {
		return nil
	}
	var source func(*scope) value
	var alias string
	if verb == "import" {
		file := p.fileName()
		p.expect("as")
		alias = p.declare()
		shared := p.withContext(false)
		source = func(s *scope) value { return s.module(s.eval(file), shared) }
	} else {
		p.expect("as")
		alias = p.declare()
		source = p.captured(pos, "endload")
	}
	read := findFilter(pos, Salt, "load_"+format)
	return simply(func(s *scope) { s.set(alias, read.apply(s, source(s), arguments{})) })
}
