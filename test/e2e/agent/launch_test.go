//go:build e2e

package agent

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

const copyPlan = `done-flag: /done
steps:
  - {name: first, run: [docker, "{{ env.WORD }}"]}
  - {name: copy, copy: {from: "{{ drive }}/site", to: /srv/site}}
`

// buildDrive builds a drive as a folder, and returns that and the drive's boothook.
func buildDrive(t *testing.T, word string, flags ...string) (folder, boothook string) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": copyPlan, "site/bin/tool": "#!/bin/sh\n",
		"site/ünï/page": word})
	testkit.Must(t, os.Symlink("bin/tool", filepath.Join(dir, "site/link")))
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "site/empty"), 0o755))
	testkit.Cfgdrive(t, dir, with([]string{
		"build", "--hostname", "node", "--plan", "plan.yaml", "--add", "site:site",
		"--env", "WORD=" + word, "--format", "dir", "-o", "drive",
	}, flags...)...)
	folder = filepath.Join(dir, "drive")
	id := strings.TrimSpace(testkit.ReadFile(t, folder, manifest.IDPath))
	return folder, string(launch.Boothook(id, envPath, []byte("WORD="+word+"\n"), true))
}

// boot does cloud-init's part: the boothook, then the scripts. It returns the launcher's output and status.
func boot(m *sandbox.Machine, boothook string) string {
	m.Reboot()
	return m.Shell(`mkdir -p /var/lib/cloud/instance/sem; cd /var/lib/cloud
		echo ` + base64.StdEncoding.EncodeToString([]byte(boothook)) + ` | base64 -d | sh
		scripts=instance/scripts
		[ ! -e instance/sem/config_scripts_user ] || scripts=scripts/per-boot
		touch instance/sem/config_scripts_user
		$scripts/zzzz-cfgdrive && echo "status 0" || echo "status $?"`)
}

func TestTheLauncherFindsItsDriveOnISOOrFAT(t *testing.T) {
	t.Parallel()
	ours, boothook := buildDrive(t, "ours")
	other, _ := buildDrive(t, "other")
	for medium, flatten := range map[string]string{
		"iso": "echo base system >vmlinuz",
		"fat": "find . -type l -delete; find . -type d -empty -delete; chmod -R 755 .",
	} {
		m := sandbox.New(t, "docker")
		m.Attach("a", other)
		m.Attach("b", ours)
		m.Shell("rm /usr/local/bin/cfgdrive-agent; cd " + script.DiscsDir + "/b; " + flatten)
		equal(t, boot(m, boothook), "status 0\n")
		got := m.Shell("cd /srv/site; find . -printf '%y %m %p %l\n' | sort -k3; cat ünï/page; stat -c ' %a' " + envPath)
		if got != `d 755 . 
d 755 ./bin 
f 755 ./bin/tool 
d 755 ./empty 
l 777 ./link bin/tool
d 755 ./ünï 
f 644 ./ünï/page 
ours 600
` {
			t.Errorf("from %s:\n%s", medium, got)
		}
	}
}

func TestADamagedDriveChangesNothing(t *testing.T) {
	t.Parallel()
	folder, boothook := buildDrive(t, "ours")
	for damage, want := range map[string]string{
		"echo x >>site/bin/tool":          "damaged: site/bin/tool does not match",
		"rm site/bin/tool":                "damaged: site/bin/tool is missing",
		"echo >>cfgdrive/manifest.json":   "manifest.json is damaged",
		"echo '# x' >>cfgdrive/plan.yaml": "damaged: cfgdrive/plan.yaml does not match",
		"echo other >cfgdrive/id":         "no attached disc is drive",
	} {
		m := sandbox.New(t, "docker")
		m.Attach("a", folder)
		m.Shell("cd " + script.DiscsDir + "/a; " + damage)
		testkit.Contains(t, boot(m, boothook), "first boot failed", want, "status 1")
		testkit.Contains(t, m.Agent(1, "status", "--wait"), want)
		equal(t, len(calls(m, "docker")), 0)
		equal(t, len(calls(m, "mount")), len(calls(m, "umount")))
	}
}

func TestAnEmptyEnvReplacesOnlyAnEarlierDrives(t *testing.T) {
	t.Parallel()
	const path = "/etc/it's $here"
	m := sandbox.New(t, "")
	m.Write(map[string]string{path: "the image's\n"})
	const awkward = "A='END_OF_FILE\n$(x)'\n"
	for i, c := range []struct{ env, want string }{{"", "the image's\n"}, {awkward, awkward}, {"", ""}} {
		boothook := launch.Boothook(strings.Repeat("d", i+1), path, []byte(c.env), true)
		m.Write(map[string]string{"/boothook": string(boothook)})
		equal(t, m.Shell("mkdir -p /var/lib/cloud/instance; sh /boothook")+m.Read(path), c.want)
	}
}

func TestLaterBootsAndLaterDrives(t *testing.T) {
	t.Parallel()
	m := sandbox.New(t, "docker")
	swap := func(word string) (boothook string) {
		folder, boothook := buildDrive(t, word)
		m.Shell("rm -rf " + script.DiscsDir)
		m.Attach("a", folder)
		return boothook
	}
	m.Play(script.Script{Rules: []script.Rule{{Call: "docker (wrong|edited)", Status: 1}}})
	first := swap("wrong")
	testkit.Contains(t, boot(m, first), `first boot failed at step "first"`, "resume with `cfgdrive-agent run`", "status 1")

	m.Shell("rm -r " + script.DiscsDir + "; echo WORD=edited >" + envPath)
	testkit.Contains(t, boot(m, first), "status 1")

	corrected := swap("corrected")
	testkit.Contains(t, m.Agent(0, "run"), "taking up drive", "first boot done")
	m.Shell("echo WORD=kept >" + envPath)
	equal(t, boot(m, corrected), "status 0\n")
	equal(t, m.Read(envPath), "WORD=kept\n")

	equal(t, boot(m, swap("late")), "status 0\n")
	testkit.Contains(t, m.Agent(0, "status"), "the new drive", "was not applied; apply it with `cfgdrive-agent run --force`")
	equal(t, m.Read("/srv/site/ünï/page"), "corrected")
	m.Agent(0, "run", "--force")
	equal(t, m.Read("/srv/site/ünï/page"), "late")
	equal(t, strings.Join(calls(m, "docker"), ";"), "docker wrong;docker edited;docker corrected;docker late")
}

func TestADriveFromAFileOutlastsTheOneThatCloudInitSees(t *testing.T) {
	t.Parallel()
	agent := testkit.ReadFile(t, testkit.Bin(t), "cfgdrive-agent") + "another"
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"agent": agent})
	first, boothook := buildDrive(t, "first")
	second, _ := buildDrive(t, "second", "--agent", filepath.Join(dir, "agent"), "--layout", "nocloud")
	m := sandbox.New(t, "docker")
	m.Play(script.Script{Rules: []script.Rule{{Call: "docker .*", Status: 1, Times: 2}}})
	m.Attach("a", first)
	testkit.Contains(t, boot(m, boothook), "status 1")

	m.Attach("b", second)
	m.Shell("mv " + script.DiscsDir + "/b /content; printf /content >/drive.iso")
	testkit.Contains(t, m.Agent(1, "run", "--drive", "drive.iso"), "taking up drive", `failed at step "first"`)
	equal(t, m.Read("/usr/local/bin/cfgdrive-agent") == agent, true)
	m.Shell("rm -r /content /drive.iso")
	equal(t, boot(m, boothook), "status 0\n")
	equal(t, m.Read("/srv/site/ünï/page"), "second")
	equal(t, strings.Join(calls(m, "docker"), ";"), "docker first;docker second;docker second")
	equal(t, len(calls(m, "mount")), len(calls(m, "umount")))
}

func TestCloudInitTrustsItsCacheOnlyWithNoOtherSeed(t *testing.T) {
	t.Parallel()
	m := sandbox.New(t, "")
	m.Write(map[string]string{"/keep": guest.KeepInstance})
	m.Shell(`mkdir -p /var/lib/cloud/instance /run/cloud-init; rm /usr/local/sbin/blkid
		printf '#!/bin/sh\n[ "$4" != "LABEL=$ATTACHED" ] || echo /dev/sr0\n' >/usr/local/sbin/blkid
		chmod +x /usr/local/sbin/blkid`)
	for _, c := range []struct{ sources, attached, want string }{
		{"ConfigDrive, None", "", "trust"},
		{"ConfigDrive, None", "config-2", "check"},
		{"ConfigDrive, None", "cidata", "trust"},
		{"NoCloud", "CIDATA", "check"},
		{"", "", "trust"},
		{"OpenStack, None", "", "check"},
	} {
		m.Write(map[string]string{"/run/cloud-init/cloud.cfg": "datasource_list: [" + c.sources + "]\n"})
		if c.sources == "" {
			m.Shell("rm /run/cloud-init/cloud.cfg")
		}
		got := m.Shell("ATTACHED=" + c.attached + ` sh /keep
			if [ -e /var/lib/cloud/instance/manual-clean ]; then printf trust; else printf check; fi`)
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
