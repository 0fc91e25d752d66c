//go:build e2e

package model_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes small models. Each key has a usual type, so that most
// merges are legal, and refers only to the keys before it, so that most references are.
type generator struct {
	*rand.Rand
	faults int // in a thousand choices

	queries bool

	// tangled adds what makes reclass's result depend on the order of keys: prefixes in maps that are referred to,
	// references in lists and maps that go into text, and files with both key and ~key beside queries.
	tangled bool
}

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }
func (g generator) oneIn(n int) bool           { return g.IntN(n) == 0 }
func (g generator) slips() bool                { return g.IntN(1000) < g.faults }

func (g generator) model() map[string]string {
	files := map[string]string{
		"reclass-config.yml": g.settings(),
		"classes/base.yml":   "parameters: {s0: p, s1: 2, os: one, pick: s0, fixed: {z: 1, a: [x, null, 1.5, {on: \"it's\"}]}, rows: [{x: 1}, {x: 2}], l0: [0], m0: {x: 1}}\n",
	}
	if g.tangled {
		files["classes/base.yml"] = strings.Replace(files["classes/base.yml"], "m0: {x: 1}", `m0: {x: 1}, late: [{x: "${s0}"}]`, 1)
	}
	paths := []string{"base", "os/one", "app/init", "app/web", "app/db/init", "app/db/tune", "top"}
	names := []string{"base", "os.one", "app", "app.web", "app.db", "app.db.tune", "top"}
	for i := 1; i < len(paths); i++ {
		files["classes/"+paths[i]+g.pick(".yml", ".yml", ".yaml")] = g.entity(names[i], names[:i], false)
	}
	for i := range 3 {
		files[fmt.Sprintf("nodes/%sn%d.yml", g.pick("", "_generated/"), i)] = g.entity("", names, i == 0) + g.pick("", "", "", "environment: other\n")
	}
	return files
}

func (g generator) settings() (text string) {
	for _, name := range strings.Fields(`allow_scalar_over_dict allow_scalar_over_list allow_list_over_scalar allow_dict_over_scalar
		allow_none_override ignore_class_notfound ignore_overwritten_missing_references strict_constant_parameters automatic_parameters
		inventory_ignore_failed_render`) {
		if g.oneIn(3) {
			text += name + ": " + g.pick("true", "true", "false") + "\n"
		}
	}
	return text + g.pick("", "", "", "ignore_class_notfound_regexp: ['(?!lost)']\n", "scalar_parameters: m1\n", "default_environment: other\n",
		"class_mappings: ['* base', 'n[!0] top', '/^n(\\d)$/ os.one x\\\\1']\n", "class_mappings: ['\"n?\" base app']\n")
}

func (g generator) entity(name string, earlier []string, asks bool) string {
	classes := []string{"base"}
	for range g.IntN(3) {
		class := g.pick(earlier...)
		switch {
		case g.slips():
			class = g.pick("lost", "gone", "top", `"os.${nothing}"`, `"os.${s0}"`)
		case class == "os.one" && g.oneIn(2):
			class = `"os.${os}"`
		case class == "app.web" && name == "app.db":
			class = ".web"
		case class == "app.web" && name == "app.db.tune":
			class = "..web"
		}
		classes = append(classes, class)
	}
	var applications []string
	for range g.IntN(4) {
		applications = append(applications, g.pick("", "", "~")+g.pick("a", "b", "c"))
	}
	text := fmt.Sprintf("classes: [%s]\napplications: [%s]\nparameters:\n", strings.Join(classes, ", "), strings.Join(applications, ", "))
	used := map[string]bool{}
	for range g.IntN(5) {
		shape, rank := g.pick("s", "s", "l", "m", "m"), g.IntN(3)
		if key := fmt.Sprint(shape, rank); g.tangled || !g.queries || !used[key] {
			used[key] = true
			text += fmt.Sprintf("  %s%s: %s\n", g.prefix(), key, g.value(shape, rank, 0))
		}
	}
	if asks && g.queries {
		text += "  q: " + g.query() + "\n"
	}
	if g.oneIn(2) {
		text += fmt.Sprintf("exports: {%s: %s, deep: {%s: %s}}\n", g.pick("a", "b"), g.value("s", 2, 0), g.pick("a", "b"), g.value("s", 1, 0))
	}
	return text
}

func (g generator) prefix() string {
	if g.slips() {
		return "="
	}
	return g.pick("", "", "", "", "", "", "~")
}

func (g generator) reference(shape string, rank int) string {
	switch {
	case g.slips():
		return g.pick("${none}", "${none}", "${s2}", "${l0:0}", "${s0:x}", "${${none}}", "${rows:9:x}")
	case shape == "s" && g.tangled && g.oneIn(8):
		return g.pick("<${l0}>", "<${m0}>", "<${m1}>", "<${late:0:x}>", "${late:0:x}")
	case shape == "s" && g.oneIn(4):
		return g.pick("${${pick}}", "${fixed:z}", "${rows:-1:x}", "${m0:x}")
	}
	return fmt.Sprintf("${%s%d}", shape, g.IntN(rank))
}

func (g generator) value(shape string, rank, depth int) string {
	if g.slips() {
		shape = g.pick("s", "l", "m", "null")
	}
	switch {
	case shape == "null":
		return shape
	case rank > 0 && g.oneIn(3):
		return `"` + g.reference(shape, rank) + `"`
	case shape == "s" && rank > 0 && g.oneIn(3):
		return `"` + g.reference(shape, rank) + g.pick("-", "\\t", " ${fixed} ") + g.reference(shape, rank) + `"`
	case shape == "s":
		return g.pick("p", "q", "1", "2", "1.0", "yes", "0644", "null", "1.0e+16", `'\${x}'`)
	case shape == "l":
		return "[" + g.value("s", rank, depth+1) + g.pick("", ", {~k: 1, 2: on}") + "]"
	}
	var pairs []string
	used := map[string]bool{}
	for range g.IntN(3) {
		inner := g.pick("s", "l", "m")
		if depth > 1 {
			inner = "s"
		}
		if !g.tangled && g.queries && used[inner] {
			continue
		}
		used[inner] = true
		prefix := ""
		if rank == 2 || g.tangled { // Nothing refers to rank 2.
			prefix = g.prefix()
		}
		key := g.pick(inner, inner, map[string]string{"s": "80", "l": "on", "m": "mm"}[inner])
		pairs = append(pairs, fmt.Sprintf("%s%s: %s", prefix, key, g.value(inner, rank, depth+1)))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func (g generator) query() string {
	test := func() string {
		return "exports:" + g.pick("a", "b", "deep:a") + g.pick(" == ", " != ") + g.pick("p", "1", "2.0", "True", "self:s1", "self:s0")
	}
	tests := "if " + test() + g.pick("", " and "+test(), " OR "+test()+" and "+test())
	export := "exports:" + g.pick("a", "deep", "deep:b")
	return `"$[ ` + g.pick("", "", "+AllEnvs ", "+IgnoreErrors ") + g.pick(export, tests, export+" "+tests) + ` ]"`
}

// layers is a model of maps that refer to each other in layers, with their keys in any order.
func (g generator) layers() map[string]string {
	member := func() string {
		key := g.pick("s", "s", "l", "m")
		value := g.pick("p", "q", "null", `"${v}"`, `"x${w}"`)
		switch key {
		case "l":
			value = g.pick("["+value+"]", `"${list}"`)
		case "m":
			value = "{" + g.prefix() + "s: " + value + "}"
		}
		return g.prefix() + key + ": " + value
	}
	files := map[string]string{"reclass-config.yml": ""}
	for _, path := range []string{"classes/a", "classes/b", "classes/c", "nodes/n0"} {
		text := "parameters:\n  v: 1\n  w: 2\n  list: [3]\n"
		for _, rank := range g.Perm(4) {
			switch {
			case rank > 0 && g.oneIn(3):
				text += fmt.Sprintf("  m%d: ${m%d}\n", rank, g.IntN(rank))
			case path == "classes/a" || g.oneIn(2):
				text += fmt.Sprintf("  m%d: {%s%s}\n", rank, member(), g.pick("", ", "+member()))
			}
		}
		files[path+".yml"] = text
	}
	files["nodes/n0.yml"] += "classes: [a, b, c]\n"
	return files
}

// text is a model whose one value tries the grammar of references.
func (g generator) text() map[string]string {
	value := ""
	for range 1 + g.IntN(6) {
		value += g.pick("${a}", "${a}", "${", "}", `\`, `\`, "$", "a", " ", "\t", "\n", "]", "{", "é", `\$[`, ":")
	}
	return map[string]string{
		"reclass-config.yml": "", "classes/none.yml": "",
		"nodes/n0.yml": fmt.Sprintf(`parameters: {a: a, aa: 2, " a": 3, "a ": 4, "a}": 5, 'a\': 6, "${a": 7, " ": 8, v: %q}`, value),
	}
}
