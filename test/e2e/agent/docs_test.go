//go:build e2e

package agent

import (
	"strings"
	"testing"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

func TestTheManualsPlanRuns(t *testing.T) {
	t.Parallel()
	_, example, _ := strings.Cut(testkit.ReadFile(t, testkit.Root(), "docs/plans.md"), "```yaml file=plan.yaml\n")
	example, _, _ = strings.Cut(example, "```")
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": example, "site/index.html": "Welcome to NAME\n"})
	testkit.Cfgdrive(t, dir, "build", "--hostname", "web1", "--plan", "plan.yaml", "--add", "site:site",
		"--format", "dir", "-o", "drive")

	m := sandbox.New(t, "apt-get")
	m.Attach("a", dir+"/drive")
	m.Write(map[string]string{"/plan.yaml": example, envPath: "SITE_NAME=web1\n"})
	m.Play(script.Script{Rules: []script.Rule{{Call: "systemctl (enable|restart) nginx"}}})
	testkit.Contains(t, m.Agent(0, runPlan...), "first boot done")
	equal(t, m.Shell("cat /srv/www/index.html; stat -c %U /srv/www/index.html"), "Welcome to web1\nwww-data\n")
	equal(t, strings.Join(calls(m, "apt-get"), ";"), "apt-get update;apt-get install nginx")
}
