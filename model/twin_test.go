package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// randomFile includes only classes numbered above its own.
func randomFile(random *rand.Rand, number int) string {
	var text strings.Builder
	text.WriteString("classes:\n")
	for _, class := range random.Perm(6) {
		if class > number && random.IntN(3) == 0 {
			fmt.Fprintf(&text, "- c%d\n", class)
		}
	}
	text.WriteString("parameters:\n")
	for _, line := range []string{
		"a: %d", "b: x${a}%d", "list: [%d]", "map: {k%d: '${a}'}", "~map: {k: %d}", "copy%d: ${map}", "text%d: v",
		"deep: {one: {k%d: 1}}",
	} {
		if random.IntN(3) == 0 {
			fmt.Fprintf(&text, "  "+line+"\n", random.IntN(3))
		}
	}
	if number < 0 && random.IntN(6) == 0 {
		text.WriteString("  all: $[ exports:a ]\n")
	}
	return text.String() + fmt.Sprintf("applications: [app%d]\nexports: {a: '${a}'}\n", random.IntN(3))
}

func randomModel(random *rand.Rand) files {
	model := files{
		"reclass-config.yml": "class_mappings: ['* base']",
		"classes/base.yml":   "parameters: {a: 0, map: {}}",
		"nodes/master.yml": fmt.Sprintf("parameters: {reclass: {storage: {node: {d: "+
			"{name: d, domain: lab, classes: [c%d], params: {p: %d}}}}}}", random.IntN(3), random.IntN(2)),
	}
	for i := range 6 {
		model[fmt.Sprintf("classes/c%d.yml", i)] = randomFile(random, i)
	}
	for i := range 3 {
		model[fmt.Sprintf("nodes/n%d.yml", i)] = randomFile(random, -1)
	}
	return model
}

func randomEdit(random *rand.Rand, model files) files {
	edited := maps.Clone(model)
	other := randomModel(random)
	for range 1 + random.IntN(2) {
		path := slices.Sorted(maps.Keys(edited))[random.IntN(len(edited))]
		switch choice := random.IntN(10); {
		case path == "reclass-config.yml":
			edited[path] += "\ndefault_environment: lab"
		case choice == 0:
			delete(edited, path)
		case choice == 1 && strings.HasPrefix(path, "classes/c") && other[path] != "":
			edited[strings.Replace(path, ".yml", "/init.yml", 1)] = edited[path]
			delete(edited, path)
		default:
			edited[path] = other[path]
		}
	}
	return edited
}

// verbByRendering compares a node the slow way.
func verbByRendering(t *testing.T, before, after *Model, name string) Verb {
	t.Helper()
	var trees []string
	for _, m := range []*Model{before, after} {
		nodes, _ := m.RenderAll([]string{name})
		if nodes[0] == nil {
			trees = append(trees, "")
			continue
		}
		var tree map[string]any
		testkit.Must(t, json.Unmarshal(nodes[0].Tree().AppendJSON(nil, -1), &tree))
		slices.SortFunc(tree["classes"].([]any), func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
		trees = append(trees, fmt.Sprint(tree))
	}
	switch {
	case before.anyNode(name) == nil:
		return Added
	case after.anyNode(name) == nil:
		return Removed
	case trees[0] == trees[1]:
		return ""
	case trees[0] == "":
		return Mended
	case trees[1] == "":
		return Broken
	}
	return Changed
}

func TestDiffGivesThePlainResult(t *testing.T) {
	met := map[Verb]int{}
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 0))
		model := randomModel(random)
		before, after := open(t, "O", model), open(t, "N", randomEdit(random, model))
		fast, fastReport := Diff(before, after, true)
		plain, plainReport := compareModels(before, after, true)
		if got, want := fmt.Sprint(fast, fastReport.Problems()), fmt.Sprint(plain, plainReport.Problems()); got != want {
			t.Fatalf("seed %d: with shared files:\n%s\nwithout:\n%s", seed, got, want)
		}
		verbs := map[string]Verb{}
		for _, node := range fast.Nodes {
			verbs[node.Name] = node.Change
			met[node.Change]++
		}
		for _, name := range slices.Concat(before.NodesWithDeclared(), after.NodesWithDeclared()) {
			if want := verbByRendering(t, before, after, name); verbs[name] != want {
				t.Fatalf("seed %d: %s is %q, want %q\n%s", seed, name, verbs[name], want, fast)
			}
		}
		for _, change := range fast.Changes {
			checkChange(t, before, after, change)
		}
	}
	if met[Changed] < 50 || met[Broken] == 0 || met[Removed] == 0 {
		t.Errorf("the edits did too little: %v", met)
	}
}

// checkChange holds a change to the rendered values, and its causes to the right side.
func checkChange(t *testing.T, before, after *Model, change *Change) {
	t.Helper()
	for _, cause := range change.Causes {
		if strings.HasPrefix(cause.File, "O/") != cause.Removed {
			t.Errorf("%s: the cause %v is on the wrong side", change.Key, cause)
		}
	}
	if change.Section != "parameters" {
		return
	}
	was, _ := before.RenderAll(change.Nodes[:1])
	is, _ := after.RenderAll(change.Nodes[:1])
	if was[0] == nil || is[0] == nil { // a declared node that stays broken
		return
	}
	if !isSame(change.Old, was[0].Parameters.Get(change.path...)) || !isSame(change.New, is[0].Parameters.Get(change.path...)) {
		t.Errorf("%s: the values are not the rendered ones", change.Key)
	}
}
