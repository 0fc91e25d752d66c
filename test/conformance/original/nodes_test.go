//go:build conformance

package original

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// A drive suits a real node if it has the model as a clone, and the deploy address that the model expects.
func TestRealNodesDrawNoFalseFinding(t *testing.T) {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01", "example")
	testkit.Run(t, dir, "sh", "-ec", `cp -R "$0" model; chmod -R u+w model; cd model; git init -q -b master; git add .
		git -c user.name=test -c user.email=test@lab.example commit -qm model`, testkit.Corpus(t, "reclass/mcp/model"))
	nodes, _ := filepath.Glob(filepath.Join(dir, "model/nodes/cfg01.*.yml"))
	if len(nodes) != 18 {
		t.Fatalf("the corpus has %d cfg01 nodes", len(nodes))
	}
	ours := " not-salt-master minion-renamed deploy-address nic-address master-address model-not-pullable model-moves " +
		"service-link pipeline-not-clonable gpg-key-missing "
	for _, file := range nodes {
		name := strings.TrimSuffix(filepath.Base(file), ".yml")
		address := "192.168.10.90/24"
		if strings.HasPrefix(name, "cfg01.tng") {
			address = "10.0.0.15/24"
		}
		for _, formulas := range []string{testkit.Corpus(t, "reclass/mcp/formulas"), ""} {
			findings := func(address string) (found []string) {
				out := testkit.Cfgdrive(t, dir, "check", "--json", "--plan", "cfg01", "--hostname", name, "--ip", address,
					"--interface", "ens3", "--model", "model", "--formulas", formulas,
					"--mk-pipelines", "example/mk-pipelines", "--pipeline-library", "example/pipeline-library")
				var report struct {
					Problems []struct{ Rule, Message string }
				}
				testkit.Must(t, json.Unmarshal([]byte(out), &report))
				for _, problem := range report.Problems {
					if strings.Contains(ours, " "+problem.Rule+" ") {
						found = append(found, problem.Message)
					}
				}
				return found
			}
			if found := findings(address); len(found) > 0 {
				t.Errorf("%s, formulas %q: %q", name, formulas, found)
			}
			if formulas != "" && len(findings("192.0.2.15/24")) == 0 {
				t.Errorf("%s passes with an address that the model does not know", name)
			}
		}
	}
}
