package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/testkit"
)

// driveIn gives the files of a drive whose id, env and plan all tell its name.
func driveIn(dir, name, agent, env string) map[string]string {
	const steps = `steps: [{name: one, run: [one, %s, "{{ env.WORD | default('none') }}"]}, {name: two, run: [two, '{{ drive[0] }}']}]`
	files := map[string]string{
		manifest.IDPath: name + "\n", manifest.AgentPath: agent, manifest.PlanPath: fmt.Sprintf(steps, name),
		"user-data": string(launch.Boothook(name, plan.DefaultEnvPath, []byte(env), true)), "meta-data": "",
	}
	contents := manifest.Manifest{Format: manifest.Version, ID: name, Entries: []manifest.Entry{
		{Path: "cfgdrive", Type: manifest.Dir, Mode: 0o755},
	}}
	placed := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(files[path])))
		contents.Entries = append(contents.Entries, manifest.Entry{Path: path, Type: manifest.File, Mode: 0o644, SHA256: sum})
		placed[dir+"/"+path] = files[path]
	}
	placed[dir+"/"+manifest.Path] = string(contents.Marshal())
	return placed
}

func named(dir, name string) map[string]string { return driveIn(dir, name, "the agent", "WORD="+name) }

func ran(name string) string { return "one " + name + " " + name + ", two /" }

// failing takes up the drive of that name, and fails at its second step.
func failing(name string) turn {
	return turn{write: named(discDir, name), noPlan: true, failAt: "two", calls: enable + ", " + ran(name), fails: true}
}

func TestTakingUpADrive(t *testing.T) {
	const image = "/my drive.iso"
	resumes := turn{noPlan: true, failAt: "two", calls: "two /", fails: true}
	with := func(base turn, write map[string]string, says string) turn {
		base.write, base.says = write, says
		return base
	}
	finished := turn{write: named(discDir, "a"), noPlan: true, calls: enable + ", " + ran("a"), notThere: envCopyPath}
	twoNew := named(discDir, "b")
	maps.Copy(twoNew, named(secondDiscDir, "c"))
	tell(t, map[string]story{
		"by hand, at boot, and back": {"", []turn{
			failing("a"), failing("b"),
			{reboot: true, options: atBoot, write: named(discDir, "a"), noPlan: true, calls: enable + ", " + ran("a")},
		}},
		"edits to the env stay": {"", []turn{
			failing("a"),
			{write: settings("WORD=edited"), noPlan: true, options: Options{From: "one"}, calls: "one a edited, two /"},
		}},
		"the env goes with /etc/cloud": {"", []turn{
			failing("a"),
			{remove: "/etc/cloud", noPlan: true, options: Options{From: "one"}, calls: ran("a")},
			{noPlan: true, options: force, fails: true, says: "is gone"},
			{noPlan: true, options: Options{Force: true, Drive: discDir}, calls: enable + ", " + ran("a")},
		}},
		"an empty env replaces an earlier drive's": {"", []turn{
			failing("a"),
			{write: driveIn(discDir, "b", "the agent", ""), noPlan: true, calls: enable + ", one b none, two /"},
		}},
		"an empty env leaves the image's": {"", []turn{
			{write: settings("WORD=image"), noPlan: true, fails: true},
			{write: driveIn(discDir, "b", "the agent", ""), noPlan: true, calls: enable + ", one b image, two /"},
		}},
		"a file outlasts the disc that stays attached": {"", []turn{
			failing("a"),
			{
				write: named(image, "b"), noPlan: true, options: Options{Drive: image}, failAt: "two",
				calls: enable + ", " + ran("b"), fails: true, notThere: driveFilePath,
			},
			{reboot: true, remove: image, noPlan: true, options: atBoot, calls: "two /"},
		}},
		"a wrong file": {"", []turn{
			{noPlan: true, options: Options{Drive: image}, fails: true, says: "there is no " + image},
			{write: disc("x"), noPlan: true, options: Options{Drive: discDir}, fails: true, says: "not a drive with a plan"},
		}},
		"a drive beside the node's own": {"", []turn{
			failing("a"), with(resumes, named(secondDiscDir, "b"), "is attached beside this node's own"),
		}},
		"two new drives": {"", []turn{failing("a"), {write: twoNew, noPlan: true, fails: true, says: "hold a new drive"}}},
		"a drive with no plan": {"", []turn{
			failing("a"),
			{remove: discDir + "/cfgdrive", noPlan: true, calls: "two /", says: "has no plan"},
		}},
		"a finished node": {"", []turn{
			finished,
			{reboot: true, write: named(discDir, "b"), noPlan: true, options: atBoot, says: "new drive b was not applied"},
			{
				write: named(image, "c"), noPlan: true, options: Options{Drive: image},
				says: "`cfgdrive-agent run --drive '/my drive.iso' --force`",
			},
			{noPlan: true, options: force, calls: enable + ", " + ran("b")},
		}},
		"the drive's own agent does the run": {"", []turn{
			failing("a"),
			{
				write: driveIn(discDir, "b", "a newer agent", ""), noPlan: true,
				options: Options{AtBoot: true, From: "one", Skip: []string{"two"}},
				calls:   enable + ", a newer agent run --console --from=one --max-wait=1ms --skip=two",
			},
		}},
	})
}

func TestADamagedDriveIsNotTakenUp(t *testing.T) {
	for _, name := range []string{manifest.AgentPath, manifest.PlanPath, manifest.IDPath, manifest.Path, "user-data"} {
		m := newMachine(t, "")
		damaged := named(discDir, "b")
		damaged[discDir+"/"+name] += "x"
		m.take(failing("a"), turn{write: damaged, noPlan: true, fails: true, says: "damaged"})
		m.take(turn{remove: discDir, noPlan: true, options: Options{From: "one"}, calls: ran("a")})
	}
}

// Each file in turn cannot be written, which stops the work where a power cut might.
func TestATakeUpThatStopsHalfWayIsFinishedWithoutTheDisc(t *testing.T) {
	for _, blocked := range []string{
		envCopyPath, envPathRecord, plan.DefaultEnvPath, envDriveRecord, launchedPlanPath, besidePath,
		launchedIDPath, programPath, unitPath,
	} {
		m := newMachine(t, "")
		m.take(failing("a"))
		m.remove(blocked)
		m.write(map[string]string{blocked + "/in-the-way": ""})
		m.write(named("/image", "b"))
		m.take(turn{remove: discDir, noPlan: true, options: Options{Drive: "/image"}, fails: true, says: blocked})
		m.take(turn{
			reboot: true, remove: blocked, noPlan: true, options: atBoot,
			calls: enable + ", " + ran("b"), notThere: receivedDir,
		})
	}
}

func TestADriveThatIsHalfReceivedChangesNothing(t *testing.T) {
	m := newMachine(t, "")
	m.take(failing("a"))
	m.syncErr = errors.New("the power is gone")
	m.take(turn{write: named(discDir, "b"), noPlan: true, fails: true, says: "the power is gone"})
	m.syncErr = nil
	m.take(turn{reboot: true, remove: discDir, noPlan: true, options: Options{From: "one"}, calls: ran("a")})
}

func TestTheLaunchersTakeUpLeavesTheEnvFile(t *testing.T) {
	m := newMachine(t, "")
	m.write(named(discDir, "a"))
	m.write(settings("WORD=edited"))
	testkit.Contains(t, fmt.Sprint(m.node().TakeUp(t.Context(), "b")), "no attached disc is drive b")
	testkit.Must(t, m.node().TakeUp(t.Context(), "a"))
	m.take(turn{noPlan: true, options: atBoot, calls: "one a edited, two /"})
}

func TestSecretResultsLeaveTheJournal(t *testing.T) {
	const steps = `steps:
  - {name: read, secret: true, run: {command: [say, tiger-lily], save: seed}}
  - {name: derive, set: {longer: "key={{ seed }}"}}
  - {name: plain, run: {command: [say, harbour], save: site}}
  - {name: use, run: [use, "{{ longer }}", "{{ site }}"]}
`
	const use = "use key=tiger-lily harbour"
	for ending, last := range map[string]string{"": "", "  - {name: restart, reboot: true}": ", " + shutdown} {
		m := newMachine(t, steps+ending)
		m.take(turn{failAt: "use", calls: "say tiger-lily, say harbour, " + use, fails: true})
		m.take(turn{calls: use + last})
		equal(t, strings.Contains(m.read(journalPath), "tiger"), false)
		m.take(turn{reboot: true, options: Options{Force: true, From: "use"}, calls: "say tiger-lily, " + use + last})
		equal(t, strings.Contains(m.read(journalPath), "tiger"), false)
	}
}
