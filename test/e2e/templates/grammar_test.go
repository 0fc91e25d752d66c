//go:build e2e

package templates

import (
	"strings"

	"cfgdrive/internal/python/jinja"
)

// grammar describes the generated templates. Choices are separated by ¦.
func grammar(dialect jinja.Dialect) map[string][]string {
	rules := map[string]string{
		"int":    `0¦1¦2¦3¦-1¦-4¦10¦n`,
		"real":   `<int>¦f¦0.1¦-2.5¦1e3¦1234.5678¦0.5¦1e-5¦true`,
		"word":   `s¦word¦blank¦lines¦' a  b '¦'a,b,,c'¦'o'¦'l'¦','¦'12'¦'-3.50'¦"it's"¦'x-Y z_w'¦'a\r\nb\n'`,
		"seq":    `l¦names¦[]¦[0, 1.5, true]¦['b', 'A', 'a']¦(2, 1)¦[[2], [1, 0]]`,
		"atom":   `<real>¦<word>¦<seq>¦nil¦d¦d.m¦missing¦d.no`,
		"arith":  `+¦-¦*¦/¦//¦%`,
		"order":  `==¦!=¦< ¦<=¦>¦>=`,
		"bound":  `¦<int>`,
		"flag":   `true¦false`,
		"type":   `defined¦none¦string¦number¦mapping¦iterable¦sequence¦boolean¦integer¦float`,
		"method": `lower¦upper¦title¦capitalize¦strip¦lstrip¦rstrip`,
		"any": `<atom>¦<text>¦<number>¦<bool>¦<any> or <any>¦<any> and <any>¦(<any> if <any> else <any>)¦<atom> + <atom>¦[<any>, <any>]¦` +
			`{<word>: <any>}¦(<any>) | default(<atom>, <flag>)¦(<seq>)[<int>]¦<atom> | first¦<atom> | last¦d.get(<word>, <atom>)`,
		"number": `<real>¦<number> <arith> <number>¦(<number> <arith> <number>)¦-<number>¦(<real>) ** <int>¦<atom> | int¦<atom> | float¦` +
			`(<number>) | round(<int>)¦(<number>) | round(1, 'ceil')¦(<number>) | abs¦<atom> | length¦<word>.find(<word>)¦<word>.rfind(<word>)¦<word>.count(<word>)`,
		"bool": `<flag>¦<number> <order> <number> <order> <number>¦<atom> <order> <atom>¦<atom> in <atom>¦<word> not in <text>¦not <any>¦` +
			`(<atom> is <type>)¦(<int> is odd)¦<word>.startswith(<word>)¦<word>.isdigit()¦<word>.islower()`,
		"text": `<word>¦(<text> + <text>)¦(<atom> ~ <number>)¦<text>.<method>()¦<text>.strip(<word>)¦<text>[<bound>:<bound>:<bound>]¦` +
			`<text>.replace(<word>, <word>, <int>)¦<text>.center(<int> + 9)¦<text>.zfill(<int>)¦(<text> | title)¦(<atom> | trim)¦(<atom> | string)¦` +
			`(<text> | indent(<int>, <flag>, <flag>))¦(<text> | truncate(6, <flag>, '.', 0))¦(<list> | join(<word>))¦(<text> | urlencode)¦(<text> * <int>)¦` +
			`('%<flags><width><precision><verb>' % <real>)¦('%<flags><width><precision>s' | format(<atom>))¦'{:<align><sign><width><precision><letter>}'.format(<real>)¦'{:<align><width>}'.format(<word>)`,
		"flags": `¦¦-¦0¦+¦ ¦+0¦-0`, "width": `¦¦3¦9`, "precision": `¦¦¦.0¦.3`, "verb": `d¦f¦e¦g¦G¦s¦r`,
		"align": `¦¦^¦>¦*<`, "sign": `¦¦+¦0`, "letter": `f¦f¦g¦e¦%¦d¦x¦`,
		"list": `<seq>¦<text>.split()¦<text>.split(<word>, <int>)¦<text>.rsplit(<word>, <int>)¦<text>.rsplit(none, <int>)¦<text>.splitlines(<flag>)¦` +
			`<text>.rpartition(<word>)¦(<list> | list)[<bound>:<bound>:<bound>]¦(<list> | sort(<flag>, <flag>))¦(<list> | reverse)¦(<list> | list | unique)¦(<list> | select)¦` +
			`(<list> | reject('<type>'))¦(<list> | map('string'))¦(<list> | batch(2))¦(<list> | slice(2))¦range(<int>, <int>, <int>)`,

		"space": `¦ ¦x¦` + "\n¦ \n ¦\n\n¦\t¦y\n  ",
		"trim":  `¦¦-¦+`,
		"dash":  `¦¦-`,
		"body": `<space>¦<body><body>¦<body><space><body>¦{{<dash> v | default('u') <dash>}}<space>¦<space>{#<trim> c <trim>#}<space>¦<space>{%<trim> set v = <int> <trim>%}<body>¦` +
			`<space>{%<trim> if <flag> <trim>%}<body>{%<trim> else <trim>%}<body>{%<trim> endif <trim>%}<space>¦` +
			`{%<trim> for <name> in <seq> <trim>%}<body>{% else %}<body>{%<trim> endfor <trim>%}<body>¦{%<trim> raw <dash>%}<space>{{<space>{%<trim> endraw <trim>%}<space>¦` +
			`{% with %}<body>{% endwith %}<body>¦{% set w %}<body>{% endset %}[{{ w }}]¦{% macro m() %}<body>{% endmacro %}{{ m() }}<body>`,
		"name": `v¦i`,

		"piece": `a¦ ¦  ¦\n¦: ¦:¦ #¦-¦\'¦"¦,¦é¦\t¦1¦no¦.¦some words that take up much of a line¦\\`,
		"lit":   `'<piece>'¦'<piece><piece>'¦'<piece><piece><piece><piece>'¦'x<piece>y ' * 9 ~ '<piece>'¦prose`,
		"data":  `<lit>¦<real>¦nil¦[]¦{}¦[<data>, <data>, <data>]¦{'k': <data>, 'a b': <data>}¦[{'1': <data>}]`,

		"unit":    `a¦l¦.¦\\w¦\\s¦\\d¦\\W¦[a-o]¦[^l ]¦[\\s,]¦(o|l)¦(.)`,
		"repeat":  `¦¦*¦+¦?¦+?¦*?¦{,2}`,
		"pattern": `<unit><repeat>¦<pattern><pattern>¦^<pattern>¦<pattern>$¦(<pattern>)¦(?=<pattern>)¦(?<!<unit>)<pattern>¦\\b<pattern>¦<pattern>|<pattern>`,
		"regex":   `{{ <word> | regex_replace('<pattern>', '[\\g<0>]', <flag>, <flag>) }}¦{{ <word> | regex_search('<pattern>') }}¦{{ <word> is match('<pattern>') }}`,
	}
	rules["dump"] = `{{ (<data>) | tojson }}¦` + map[jinja.Dialect]string{
		jinja.Salt:    `{{ (<data>) | yaml(<flag>) }}¦{{ (<data>) | yaml(<flag>) }}¦{{ (<data>) | json }}¦{{ (<lit>) | yaml_dquote }}`,
		jinja.Ansible: `{{ (<data>) | to_yaml }}¦{{ (<data>) | to_nice_yaml }}¦{{ (<data>) | to_nice_yaml(indent=2, width=30) }}¦{{ (<data>) | to_nice_json }}`,
	}[dialect]
	choices := map[string][]string{}
	for name, rule := range rules {
		choices[name] = strings.Split(rule, "¦")
	}
	return choices
}
