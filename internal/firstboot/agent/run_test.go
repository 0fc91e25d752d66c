package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/testkit"
)

const threeSteps = `done-flag: /done
steps:
  - {name: one, run: [one]}
  - name: both
    steps:
      - {name: two, run: [two]}
      - {name: three, run: [three]}
`

var (
	finishes   = turn{calls: "one, two, three", says: "first boot done", there: "/done"}
	failsAtTwo = turn{failAt: "two", calls: "one, two", fails: true, says: `failed at step "two"`, notThere: "/done"}
	force      = Options{Force: true}
	atBoot     = Options{AtBoot: true}
)

func TestStartAndResume(t *testing.T) {
	tell(t, map[string]story{
		"a finished node is left alone": {threeSteps, []turn{
			finishes,
			{says: "nothing was applied; run the plan again with `cfgdrive-agent run --plan /plan.yaml --force`"},
			{reboot: true, options: atBoot, says: "first boot done\n"},
			{write: settings("A='"), says: "first boot done"},
		}},
		"after a failure": {threeSteps, []turn{
			failsAtTwo,
			{noPlan: true, calls: "two, three", says: `resuming at step "two"`, there: "/done"},
		}},
		"after a kill": {threeSteps, []turn{
			{killAt: "three", calls: "one, two, three", fails: true, says: `interrupted at step "three"`},
			{reboot: true, calls: "three", there: "/done"},
		}},
		"variables are read afresh": {"variables: {A: old}\nsteps: [{name: a, run: [use, '{{ A }}']}]", []turn{
			{failAt: "use", calls: "use old", fails: true},
			{write: settings("A=new\n"), calls: "use new"},
		}},
		"a failure that only warns": {"steps: [{name: a, run: [a], on-failure: warn}, {name: b, run: [b]}]", []turn{
			{failAt: "a", calls: "a, b", says: "a ... warned"},
		}},
		"a kill is no warning": {"steps: [{name: a, run: [a], on-failure: warn}]", []turn{
			{killAt: "a", calls: "a", fails: true},
			{calls: "a", says: "a ... ok"},
		}},
		"a timeout": {"steps: [{name: a, run: [hang], timeout: 1ms}]", []turn{
			{calls: "hang", fails: true, says: "not finished within its timeout of 1ms"},
		}},
		"no plan":    {threeSteps, []turn{{noPlan: true, fails: true, says: "no drive has installed a plan here"}}},
		"a bad plan": {"steps: [{name: a}]", []turn{{fails: true, says: `step "a" has no action`}}},
		"bad settings": {"variables: {N: {type: integer}}\nsteps: [{name: a, run: [a]}]", []turn{
			{write: settings("N=x\n"), fails: true, says: "N must be a whole number"},
		}},
		"a journal that cannot be read": {threeSteps, []turn{
			{write: map[string]string{journalPath: "{"}, fails: true, says: "is damaged"},
			{write: map[string]string{journalPath: `{"format": 2}`}, fails: true, says: "has format 2"},
			{options: force, calls: "one, two, three"},
		}},
	})
}

func TestFromSkipAndForce(t *testing.T) {
	const defining = "steps: [{name: read, run: {command: [say, x], save: x}}, {name: a, run: [a]}, " +
		"{name: b, run: [b, '{{ x }}']}]"
	tell(t, map[string]story{
		"from a later step": {threeSteps, []turn{
			{options: Options{From: "three"}, calls: "three", says: "two ... skipped 0.0s: it comes before --from"},
		}},
		"from a step that has run": {threeSteps, []turn{
			failsAtTwo,
			{options: Options{From: "one"}, calls: "one, two, three"},
		}},
		"from does not reopen a finished node": {threeSteps, []turn{
			finishes,
			{options: Options{From: "one"}},
			{options: Options{From: "both", Force: true}, calls: "two, three", there: "/done"},
		}},
		"from still defines names": {defining, []turn{{options: Options{From: "b"}, calls: "say x, b x"}}},
		"skip a group":             {threeSteps, []turn{{options: Options{Skip: []string{"both"}}, calls: "one"}}},
		"skip holds for the rest of the run": {threeSteps, []turn{
			{options: Options{Skip: []string{"three"}}, failAt: "two", calls: "one, two", fails: true},
			{calls: "two", there: "/done"},
		}},
		"force removes the done flag": {threeSteps, []turn{
			finishes,
			{options: force, failAt: "two", calls: "one, two", fails: true, notThere: "/done"},
			{calls: "two, three", there: "/done"},
		}},
		"wrong names": {defining, []turn{
			{options: Options{From: "raed"}, fails: true, says: `did you mean "read"?`},
			{options: Options{Skip: []string{""}}, fails: true, says: `has no step ""`},
			{options: Options{Skip: []string{"read"}}, fails: true, says: "cannot be skipped"},
			{options: Options{Skip: []string{"drive"}}, fails: true, says: "cannot be skipped", notThere: journalPath},
		}},
	})
}

func TestRewinding(t *testing.T) {
	const branches = `steps:
  - {name: look, set: {seen: "{{ exists('/flag') }}"}}
  - when: exists('/flag')
    steps: [{name: new, run: [new, "{{ seen }}"]}]
    else: [{name: old, run: [old]}, {name: older, run: [older, "{{ seen }}"]}]
`
	const checked = `steps:
  - {name: first, run: [first]}
  - {name: look, set: {seen: "{{ exists('/flag') }}"}}
  - {name: stop, when: not seen, fail: {message: no flag, resume-from: look}}
  - {name: last, run: [last]}
`
	flag := map[string]string{"/flag": ""}
	failsInElse := turn{failAt: "older", calls: "old, older false", fails: true}
	tell(t, map[string]story{
		"decisions and values are kept": {branches, []turn{failsInElse, {write: flag, calls: "older false"}}},
		"from inside a group keeps its branch": {branches, []turn{
			failsInElse,
			{write: flag, options: Options{From: "old"}, calls: "old, older false"},
		}},
		"from a group's start decides again": {branches, []turn{
			failsInElse,
			{write: flag, options: Options{From: "new"}, calls: "new false"},
		}},
		"from a definition reads again": {branches, []turn{
			failsInElse,
			{write: flag, options: Options{From: "look"}, calls: "new true"},
		}},
		"fail goes back to resume-from": {checked, []turn{
			{calls: "first", fails: true, says: "no flag"},
			{fails: true, says: `resuming at step "look"`},
			{write: flag, calls: "last"},
		}},
		"fail decides again": {"steps: [{name: stop, when: not exists('/flag'), fail: no flag}]", []turn{
			{fails: true, says: "no flag"},
			{write: flag, says: "first boot done"},
		}},
	})
}

func TestAChangedPlanAndTheDoneFlag(t *testing.T) {
	changed := map[string]string{planPath: threeSteps + "# changed\n"}
	flag := map[string]string{"/done": ""}
	tell(t, map[string]story{
		"an unfinished run starts over": {threeSteps, []turn{
			failsAtTwo,
			{write: changed, calls: "one, two, three", says: "starting over with the changed plan"},
		}},
		"a finished node needs force": {threeSteps, []turn{
			finishes,
			{write: changed, says: "the changed plan plan was not applied"},
			{options: force, calls: "one, two, three"},
		}},
		"a flag without a journal": {threeSteps, []turn{
			{write: flag, says: "the plan plan was not applied"},
			{says: "the plan plan was not applied"},
			{remove: "/done", calls: "one, two, three"},
		}},
		"a flag that appears after a failure": {threeSteps, []turn{failsAtTwo, {write: flag, says: "already finished"}}},
		"the journal outweighs a lost flag":   {threeSteps, []turn{finishes, {remove: "/done", says: "already finished"}}},
	})
}

const (
	midReboot = "steps: [{name: a, run: [a]}, {name: restart, reboot: true}, {name: b, run: [b]}]"
	enable    = "systemctl enable cfgdrive-agent.service"
	shutdown  = "shutdown -r now"
)

func TestReboots(t *testing.T) {
	const closing = "done-flag: /done\nsteps: [{name: a, run: [a]}, {name: restart, reboot: true}]"
	const waiting = "steps: [{name: up, wait: {command: [probe]}}, {name: never, when: 'false', run: [never]}, " +
		"{name: a, run: [a]}]"
	const salted = "steps: [{name: salt, salt-ready: {}}, {name: a, run: [a]}, {name: read, pillar: {r: {key: role}}}]"
	tell(t, map[string]story{
		"at boot, in the middle": {midReboot, []turn{
			{options: atBoot, calls: "a, " + shutdown, says: `rebooting at step "restart"`, notThere: unitPath},
			{says: "the reboot has been asked for"},
			{reboot: true, options: atBoot, calls: "b", says: "first boot done"},
		}},
		"by hand, the agent keeps the plan": {midReboot, []turn{
			{calls: "a, " + enable + ", " + shutdown},
			{reboot: true, remove: planPath, noPlan: true, options: atBoot, calls: "b"},
		}},
		"the machine goes down before the step is recorded": {midReboot, []turn{
			{options: atBoot, killAt: "shutdown", calls: "a, " + shutdown, fails: true},
			{reboot: true, options: atBoot, calls: "b"},
		}},
		"a kill in the same boot repeats the request": {midReboot, []turn{
			{options: atBoot, killAt: "shutdown", calls: "a, " + shutdown, fails: true},
			{options: atBoot, calls: shutdown},
		}},
		"the done flag comes before a closing reboot": {closing, []turn{
			{failAt: "shutdown", calls: "a, " + shutdown, fails: true, there: "/done", notThere: unitPath},
			{calls: shutdown, says: "rebooting"},
			{reboot: true, options: atBoot, says: "first boot done\n"},
		}},
		"a wait is repeated only in a new boot": {waiting, []turn{
			{failAt: "a", calls: "probe, a", fails: true},
			{failAt: "a", calls: "a", fails: true},
			{reboot: true, calls: "probe, a"},
		}},
		"salt is awaited in a new boot": {salted, []turn{
			{failAt: "a", calls: "test.ping, a", fails: true},
			{reboot: true, calls: "a, test.ping, pillar.item"},
		}},
		"salt is not awaited in the same boot": {salted, []turn{
			{failAt: "a", calls: "test.ping, a", fails: true},
			{calls: "a, pillar.item"},
		}},
	})
}

func TestTheUnitIsEnabledOnlyOnceAllIsInstalled(t *testing.T) {
	for _, blocked := range []string{action.StateDir + "/resume/plan.yaml", programPath, unitPath} {
		m := newMachine(t, midReboot)
		m.take(turn{write: map[string]string{blocked + "/in-the-way": ""}, calls: "a", fails: true, says: blocked})
		m.take(turn{remove: blocked, noPlan: true, calls: enable + ", " + shutdown})
		equal(t, m.read(programPath), "the agent")
		equal(t, m.read(unitPath), guest.AgentUnit)
	}
}

func TestAStepIsNotDoneUntilItIsOnDisk(t *testing.T) {
	m := newMachine(t, threeSteps)
	m.syncErr = errors.New("the disk is gone")
	m.take(turn{calls: "one", fails: true, says: `failed at step "one": the disk is gone`})
	m.syncErr = nil
	m.take(finishes)
}

const readsDrive = `drive: {retry: 0s}
steps:
  - {name: one, run: [one]}
  - {name: unpack, file: {from: "{{ drive }}/mcp/note", path: /note}}
  - {name: two, run: [two]}
`

// disc is one from another tool, which has no manifest.
func disc(note string) map[string]string { return map[string]string{discDir + "/mcp/note": note} }

// launched is a disc with a manifest, and what the launcher installs from it.
func launched(id string) map[string]string {
	contents := manifest.Manifest{Format: manifest.Version, ID: id}
	return map[string]string{
		discDir + "/" + manifest.Path:   string(contents.Marshal()),
		discDir + "/" + manifest.IDPath: id + "\n",
		launchedIDPath:                  id + "\n",
		launchedPlanPath:                "steps: [{name: one, run: [one, '{{ drive }}']}, {name: two, run: [two]}]",
	}
}

func TestDrives(t *testing.T) {
	const both = "one " + action.DriveDir + ", two"
	firstDisc := turn{write: disc("first"), failAt: "two", calls: "one, two", fails: true, there: action.DriveDir}
	firstLaunch := turn{
		write: launched("first"), noPlan: true, options: atBoot, failAt: "two",
		calls: both, fails: true, says: "resume with `cfgdrive-agent run`",
	}
	tell(t, map[string]story{
		"no disc":        {readsDrive, []turn{{fails: true, says: "no attached disc holds"}}},
		"none is needed": {threeSteps, []turn{{calls: "one, two, three", says: "the plan reads nothing from the drive"}}},
		"the disc is gone": {readsDrive, []turn{
			firstDisc,
			{remove: discDir, calls: "two", there: "/note", notThere: action.DriveDir},
		}},
		"the same disc": {readsDrive, []turn{firstDisc, {calls: "two"}}},
		"another disc": {readsDrive, []turn{
			firstDisc,
			{write: disc("second"), calls: "one, two", says: "starting over with the new drive content-"},
		}},
		"the copy is made again when it is needed": {readsDrive, []turn{
			{write: disc("first"), calls: "one, two", notThere: action.DriveDir},
			{remove: "/note", options: Options{Force: true, From: "unpack"}, calls: "two", there: "/note"},
		}},
		"the launcher brings another drive": {"", []turn{
			firstLaunch,
			{reboot: true, write: launched("second"), noPlan: true, options: atBoot, calls: both, says: "new drive second"},
		}},
		"a finished node does not take a new drive": {"", []turn{
			{write: launched("first"), noPlan: true, options: atBoot, calls: both},
			{reboot: true, write: launched("second"), noPlan: true, options: atBoot, says: "second was not applied"},
			{noPlan: true, options: force, calls: both},
		}},
	})
}

func TestADownloadedDriveIsFetchedAgainOnlyAfterAFailure(t *testing.T) {
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetches.Add(1) }))
	defer server.Close()
	// The machine mounts discDir in place of what was fetched.
	m := newMachine(t, strings.Replace(readsDrive, "retry: 0s", "url: '"+server.URL+"'", 1))
	m.take(
		turn{write: disc("first"), killAt: "two", calls: "one, two", fails: true},
		turn{write: disc("second"), failAt: "two", calls: "two", fails: true})
	equal(t, fetches.Load(), 1)
	m.take(turn{calls: "one, two", says: "starting over with the new drive"})
	equal(t, m.read("/note"), "second")
}

func TestAJournalThatCannotBeWrittenStopsTheRun(t *testing.T) {
	m := newMachine(t, `steps:
  - {name: spoil, file: {path: /var/lib/cfgdrive/.cfgdrive-new/in-the-way}}
  - {name: a, run: [a]}
`)
	m.take(turn{fails: true, says: `failed at step "a": cannot write the journal`})
}

func TestTheInventoryComesFromTheDrive(t *testing.T) {
	m := newMachine(t, "steps: [{name: a, run: [join, '{{ inventory_hostname }}', '{{ groups.db }}']}]")
	hosts := []inventory.Host{{Hostname: "web1"}, {Hostname: "db1", Groups: []string{"db"}}}
	file := inventory.Marshal("web1", hosts)
	m.write(builtDisc(manifest.FleetPath, file))
	m.take(turn{calls: "join web1 db1"})
}

// builtDisc has a manifest, and one file in the manifest's folder.
func builtDisc(name string, content []byte) map[string]string {
	contents := manifest.Manifest{Format: manifest.Version, ID: "built", Entries: []manifest.Entry{
		{Path: "cfgdrive", Type: manifest.Dir, Mode: 0o755},
		{Path: name, Type: manifest.File, Mode: 0o644, SHA256: fmt.Sprintf("%x", sha256.Sum256(content))},
	}}
	return map[string]string{
		discDir + "/" + manifest.Path: string(contents.Marshal()),
		discDir + "/" + name:          string(content),
	}
}

// The files in testdata/format1 are a plan, and the journal that the first release left when its step "start" failed.
func TestResumesAJournalOfFormat1(t *testing.T) {
	m := newMachine(t, testkit.ReadFile(t, "testdata/format1/plan.yaml"))
	m.write(map[string]string{journalPath: testkit.ReadFile(t, "testdata/format1/journal.json")})
	status := m.status()
	equal(t, status.State, console.Failed)
	equal(t, status.Step, "start")
	equal(t, strings.HasPrefix(status.Drive, "content-"), true)

	// With /old there, a run that lost its decisions or values would take the other branch.
	m.take(turn{
		write: map[string]string{"/old": ""}, noPlan: true,
		calls: "docker start a no 3 true lab, docker last", says: `resuming at step "start"`, there: "/done",
	})
	equal(t, m.status().Steps[3].Detail, "no mirror is set")
}
