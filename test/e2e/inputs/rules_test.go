//go:build e2e

package inputs

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cfgdrive/assets/cloudconfig"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/guest"
	"cfgdrive/test/testkit"
)

// tableOf gives the fields of each path in a key table.
func tableOf(text string) map[string][]string {
	table := map[string][]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); line[0] != '#' {
			table[fields[0]] = fields[1:]
		}
	}
	return table
}

func schemaKeys(t *testing.T, suite string) map[string][]string {
	const schema = "cloudinit/config/schemas/schema-cloud-config-v1.json"
	return tableOf(testkit.Run(t, testkit.Root(), "scripts/cloud-config-keys", unpacked(suite, pythonPath, schema)))
}

func TestKeyTableHoldsDebians(t *testing.T) {
	ours := tableOf(cloudconfig.Keys)
	for _, suite := range []string{"bookworm", "trixie"} {
		for path, fields := range schemaKeys(t, suite) {
			for kind := range strings.SplitSeq(fields[0], ",") {
				if ours[path] == nil || kind != "any" && !strings.Contains(ours[path][0], kind) {
					t.Errorf("the table lacks %s as %s, which %s has", path, kind, suite)
				}
			}
		}
	}
}

// A release's schema has the keys that arrived up to it, and none that came later.
func TestArrivalsMatchDebians(t *testing.T) {
	for suite, release := range map[string]guest.Version{"bookworm": "22.4", "trixie": "25.1"} {
		known := schemaKeys(t, suite)
		for path, fields := range tableOf(cloudconfig.Arrivals) {
			since := guest.Version(strings.TrimPrefix(fields[0], "since:"))
			if release.Before(since) != (known[path] == nil) {
				t.Errorf("%s arrived in %s, but the schema of %s has it as %q", path, since, release, known[path])
			}
		}
	}
}

func TestTemplatesFailWhereCloudInitFails(t *testing.T) {
	commands := []string{
		"  - echo {{ v1.local_hostname }} {{ local_hostname | upper }}",
		"{% for p in ds.meta_data.ports %}\n  - echo {{ p }}\n{% endfor %}",
		"  - echo '{% raw %}{{.Names}}{% endraw %}'",
		"  - echo {{ ds.meta_data.absent | default('a') }}",
		`  - "echo {{ ds.meta_data['rack-name'] }}"`,
		"{% set a = [] %}{% do a.append(1) %}\n  - echo {{ a | join }}",
		"  - echo {{ ds.meta_data['rack-name'] }}",
		"  - echo '{{.Names}}'",
		"  - echo ${#a}",
		"  - echo {{ v1.local_hostname | b64encode }}",
		"  - echo {{ v1.local_hostnme }}",
		"  - echo {{ v1.a.b }}",
		"{% if true %}\n  - echo",
	}
	var questions []question
	for _, command := range commands {
		questions = append(questions, question{"template", []byte("## template: jinja\n#cloud-config\nruncmd:\n" + command + "\n")})
	}
	meta := cloudinit.LoadMetaData("meta", []byte("rack-name: 'a: b'\nports: [1, 2]"), new(diag.List))
	for at, suite := range suites {
		system := guest.Named(fmt.Sprint("debian-", 11+at))
		for i, got := range ask[string](t, suite, questions) {
			seed := cloudinit.Seed{Guest: system, Layout: layout.NoCloud, Hostname: "node1", MetaData: meta}
			_, _, problems := pack(t, seed, nil, string(questions[i].Data))
			if (len(problems) > 0) != (len(got.Warnings) > 0) {
				t.Errorf("%s, %q: cloud-init says %q, and we say %v", suite, commands[i], got.Warnings, problems)
			}
		}
	}
}

var scriptLines = []string{
	`if [ -f "$a" ]; then echo 'b c'; else x=$(d | e); fi`,
	`for a in 1 2; do echo "${a%x}" $((a + 1)) >> /f; done`,
	"cat > /a <<EOF\nit's $(b) \"c\nEOF",
	"case $a in b | c) d ;; *) e `f` ;; esac",
	`f() { a && (b; c) || return 1; } # it's`,
	`while read -r a; do b=(1 2); [[ $a =~ ^(x|y)$ ]]; done < <(c)`,
}

// The shells only parse here: -n runs nothing.
func TestWeRefuseOnlyWhatTheShellRefuses(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 1))
	refused := 0
	for range 600 {
		shell := []string{"bash", "dash"}[random.IntN(2)]
		text := []byte(scriptLines[random.IntN(len(scriptLines))] + "\n" + scriptLines[random.IntN(len(scriptLines))] + "\n")
		at := random.IntN(len(text) - 1)
		text = slices.Delete(text, at, min(at+1+random.IntN(3), len(text)-1))
		var problems diag.List
		cloudinit.LoadUserData("script", append([]byte("#!/bin/"+shell+"\n"), text...), &problems)
		if !problems.Failed() {
			continue
		}
		refused++
		if said, err := exec.Command(shell, "-n", "-c", string(text)).CombinedOutput(); err == nil && len(said) == 0 {
			t.Errorf("%s takes %q, and we say %v", shell, text, problems)
		}
	}
	if refused < 200 {
		t.Errorf("only %d damaged scripts were refused", refused)
	}
}
