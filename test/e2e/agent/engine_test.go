//go:build e2e

package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/agent"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

const threeSteps = `done-flag: /done
steps:
  - {name: one, run: [docker, one]}
  - name: both
    steps:
      - {name: two, run: [docker, two]}
      - {name: three, run: [docker, three]}
`

func TestFromSkipForceAndDryRun(t *testing.T) {
	t.Parallel()
	m := planNode(t, threeSteps)
	ran := func(status int, flags ...string) string {
		before := len(m.Calls())
		m.Agent(status, with(runPlan, flags...)...)
		return strings.ReplaceAll(strings.Join(m.Calls()[before:], " "), "docker ", "")
	}
	testkit.Contains(t, m.Agent(0, with(runPlan, "--dry-run", "--skip", "two")...), "[2/5] one ... would run\n",
		"[3/5] two ... would skip: --skip")
	equal(t, m.Has("/var/lib/cfgdrive") || m.Has(logPath), false)
	testkit.Contains(t, m.Agent(1, with(runPlan, "--from", "tree")...), `did you mean "three"?`)
	testkit.Contains(t, m.Agent(1, "status"), "no plan has run")
	testkit.Contains(t, m.Agent(2, "run", "--max-wait", "3"), "--help")

	m.Play(script.Script{Rules: []script.Rule{{Call: "docker three", Times: 2, Status: 1}}})
	equal(t, ran(1, "--from", "two"), "two three")
	equal(t, ran(1, "--from", "one"), "one two three")
	equal(t, ran(0, "--skip", "three"), "")
	equal(t, ran(0, "--from", "one"), "")
	equal(t, ran(0, "--force", "--from", "both"), "two three")
	equal(t, ran(0, "--force", "--skip", "both"), "one")
	equal(t, m.Has("/done"), true)
}

func TestAChangedPlanStartsOverUnlessTheNodeHasFinished(t *testing.T) {
	t.Parallel()
	m := planNode(t, threeSteps+"  - {name: four, fail: no}\n")
	m.Agent(1, runPlan...)
	m.Write(map[string]string{"/plan.yaml": threeSteps})
	testkit.Contains(t, m.Agent(0, runPlan...), "starting over with the changed plan")
	m.Write(map[string]string{"/plan.yaml": threeSteps + "# again\n"})
	testkit.Contains(t, m.Agent(0, runPlan...), "the changed plan plan was not applied")
	equal(t, len(calls(m, "docker one")), 2)

	m.Write(map[string]string{"/var/lib/cfgdrive/journal.json": `{"format": 2}`})
	testkit.Contains(t, m.Agent(1, runPlan...), "has format 2")
	m.Agent(0, with(runPlan, "--force")...)
}

func TestOnlyOneAgentRunsAndStatusFollowsIt(t *testing.T) {
	t.Parallel()
	m := planNode(t, "steps:\n  - {name: gate, wait: {command: [test, -e, /open]}}\n")
	out := m.Shell(`cfgdrive-agent run --plan /plan.yaml >/dev/null &
		until cfgdrive-agent status 2>/dev/null | grep -q 'gate \.\.\.$'; do sleep 0.02; done
		cfgdrive-agent run --plan /plan.yaml || echo "status $?"
		kill -KILL $!; wait
		cfgdrive-agent status --wait || echo "status $?"
		cfgdrive-agent run >/dev/null 2>&1 &
		until cfgdrive-agent status | grep -q 'is running'; do sleep 0.02; done
		touch /open
		cfgdrive-agent status --wait --json >/status.json`)
	testkit.Contains(t, out, "another agent is running here; follow it with `cfgdrive-agent status --wait`\nstatus 1",
		"the agent was interrupted; resume with `cfgdrive-agent run`\nstatus 1")
	var status agent.Status
	testkit.Must(t, json.Unmarshal([]byte(m.Read("/status.json")), &status))
	equal(t, string(status.State)+" "+status.Steps[1].Step+" "+string(status.Steps[1].State), "done gate ok")
	testkit.Contains(t, m.Agent(0, "status", "--junit"), `tests="2" failures="0" skipped="1"`, `<testcase name="gate"`)
}

func TestADeadlineEndsACommandAndItsChildren(t *testing.T) {
	t.Parallel()
	m := planNode(t, `steps:
  - {name: daemon, run: {shell: "sleep 999 &"}}
  - {name: stuck, timeout: 2s, run: {shell: "sleep 998 & echo halfway; wait"}}
`)
	testkit.Contains(t, m.Agent(1, runPlan...), "daemon ... ok",
		"not finished within its timeout of 2s: sh: stopped at its deadline")
	m.Shell(`for try in $(seq 500); do pgrep -fx "sleep 998" >/dev/null || exec pgrep -fx "sleep 999"; sleep 0.02; done; false`)
}

func TestSecretsStayInTheLog(t *testing.T) {
	t.Parallel()
	m := planNode(t, `variables:
  PIN: {secret: true}
  REPO: ""
steps:
  - {name: read, secret: true, run: {command: [cat, /seed], save: seed}}
  - {name: quiet, secret: true, on-failure: warn, run: {shell: "echo unheard-of; exit 1"}}
  - {name: chatty, run: {shell: "env"}}
  - name: loud
    run: {env: {SEED: "{{ seed }}"}, shell: 'echo "$PIN $REPO $UNDECLARED $DB_PASSWORD $SEED http://a:elsewhere@host/" >&2; exit 1'}
`)
	secrets := []string{"4711", "url-pass", "other-value", "hunter2", "from-a-file", "elsewhere", "unheard-of"}
	m.Write(map[string]string{envPath: "PIN=4711\nREPO=http://me:url-pass@git.test/x\nUNDECLARED=other-value\nDB_PASSWORD=hunter2\n", "/seed": "from-a-file\n"})
	shown := m.Agent(1, runPlan...) + m.Agent(1, "status") + m.Agent(1, "status", "--json") + m.Agent(0, "run", "--dry-run")
	lacks(t, shown, secrets...)
	testkit.Contains(t, shown, "http://me:[hidden]@git.test/x")
	testkit.Contains(t, m.Read(logPath), secrets...)
}

func TestARebootInMidPlanCarriesOn(t *testing.T) {
	t.Parallel()
	m := planNode(t, `done-flag: /done
steps:
  - {name: before, set: {kept: "{{ [1, 'no'] if exists('/plan.yaml') else [] }}"}}
  - {name: restart, reboot: true}
  - {name: after, run: [docker, "{{ kept }}"]}
`)
	m.Shell("mkdir -p /run/systemd/system")
	m.Play(script.Script{Rules: []script.Rule{{Call: "systemctl start cfgdrive-reboot.service"}}})
	testkit.Contains(t, m.Agent(0, runPlan...), `first boot rebooting at step "restart"`)
	testkit.Contains(t, m.Read("/run/systemd/system/cfgdrive-reboot.service"), "After=cloud-final.service")
	m.Agent(0, runPlan...)
	equal(t, len(calls(m, "systemctl start cfgdrive-reboot|docker|shutdown")), 1)
	m.Shell("rm /plan.yaml; test ! -e /done; test -e /etc/systemd/system/multi-user.target.wants/cfgdrive-agent.service")
	m.Reboot()
	m.Shell("systemctl start cfgdrive-agent; test -e /done")
	equal(t, strings.Join(calls(m, "docker"), ";"), "docker 1 no")
}
