//go:build e2e

package templates

import (
	"math/rand/v2"
	"strings"
	"testing"

	"cfgdrive/internal/python/jsonpatch"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// patchReferee says, for each case, whether our result is that of Python's jsonpatch. Ours is null for an error.
const patchReferee = `
import json, sys, jsonpatch, yaml
def agrees(document, patch, ours):
    try:
        theirs = json.dumps(jsonpatch.apply_patch(json.loads(document), json.loads(patch)), sort_keys=True)
    except Exception:
        return ours is None
    return ours is not None and json.dumps(yaml.safe_load(ours), sort_keys=True) == theirs
json.dump([agrees(*case) for case in json.load(sys.stdin)], sys.stdout)
`

func TestGeneratedPatches(t *testing.T) {
	rules := map[string][]string{}
	for name, rule := range map[string]string{
		"leaf":     `2¦2.5¦true¦null¦""¦"no"¦"0644"¦"a: b"¦" x\ny\n"¦"é"¦[]¦{}`,
		"value":    `<leaf>¦[<value>, <value>]¦{"a": <value>, "x/~": <value>}`,
		"document": `{"a": {"a": <value>, "b": 2, "0": 2}, "b": [[2, <value>], {"a": 2}, []]}`,
		"path":     `/a¦/a/a¦/a/b¦/a/0¦/a/x~1~0¦/b¦/b/0¦/b/0/1¦/b/1/a¦/b/2¦/b/3¦/c`,
		"op": `{"op": "add", "path": "<path>", "value": <value>}¦{"op": "add", "path": "/b/-", "value": <value>}¦{"op": "remove", "path": "<path>"}¦` +
			`{"op": "replace", "path": "<path>", "value": <value>}¦{"op": "copy", "from": "<path>", "path": "<path>"}¦` +
			`{"op": "move", "from": "<path>", "path": "/c"}¦{"op": "move", "from": "/b/0", "path": "/b/2"}¦{"op": "test", "path": "<path>", "value": 2}`,
	} {
		rules[name] = strings.Split(rule, "¦")
	}
	g := generator{rand.New(rand.NewPCG(*seed, 0)), rules}
	var cases [][3]*string
	applied := 0
	for i := range 2000 {
		document := g.expand("<document>", 0)
		operations := g.expand("[<op>, <op>]", 0)
		list, err := pyyaml.ParseJSON("patch", []byte(operations))
		testkit.Must(t, err)
		patch, err := jsonpatch.Parse(list.Root)
		testkit.Must(t, err)
		text := []byte(document)
		if i%2 == 0 {
			parsed, err := pyyaml.ParseJSON("document", text)
			testkit.Must(t, err)
			text, err = pyyaml.Marshal(parsed.Root)
			testkit.Must(t, err)
		}
		var ours *string
		if out, err := patch.Apply("document", text); err == nil {
			ours = new(string(out))
			applied++
		}
		cases = append(cases, [3]*string{&document, &operations, ours})
	}
	for i, agrees := range ask[[][3]*string, []bool](t, cases, "-c", patchReferee) {
		if !agrees {
			t.Errorf("%s on %s: we differ from jsonpatch (applied: %t)", *cases[i][1], *cases[i][0], cases[i][2] != nil)
		}
	}
	if applied < len(cases)/3 {
		t.Errorf("only %d patches applied", applied)
	}
}
