//go:build e2e && full

package deploy_test

import (
	"bufio"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// TestOverSSH has real ssh follow a sealed drive through a reboot, which hides a failure of cloud-init's from its result.
func TestOverSSH(t *testing.T) {
	t.Parallel()
	v := sealedSite(t, "  - {name: restart, reboot: true}\n  - {name: after the restart, run: [\"true\"]}\n")
	testkit.WriteFiles(t, v.home, map[string]string{"user-data": "#cloud-config\nruncmd: [[ls, /no/such/file]]\n"})
	const flags = "--ssh --user-data user-data"
	const waiting = flags + " --wait --ssh-config ssh_config --identity site --timeout 20m"
	defer guest.Slot(t)()
	v.deploy(0, flags)
	v.forwardSSH("vm1.lab.example")

	cmd := v.command(append([]string{"cfgdrive", "deploy", "drive.yaml"}, strings.Fields(waiting)...)...)
	var output strings.Builder
	stderr, err := cmd.StderrPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "the identity is held back") {
			known := v.run("ssh-keyscan", "-T", "300", "-t", "ed25519", "-p", "2222", "127.0.0.1")
			testkit.WriteFiles(t, v.home, map[string]string{"known_hosts": known})
			output.WriteString("vouched for " + v.run("ssh-keygen", "-lf", "known_hosts"))
		}
	}
	err = cmd.Wait()
	t.Log(output.String())
	fingerprints := regexp.MustCompile(`SHA256:[\w+/]+`).FindAllString(output.String(), -1)
	if len(fingerprints) != 2 || fingerprints[0] != fingerprints[1] {
		t.Errorf("the host's key should be shown once, and rightly: %q", fingerprints)
	}
	want := regexp.MustCompile(`(?s)vouched for.*unsealed.*after the restart ... ok.*step "cloud-init": a script failed.*runcmd`)
	if err == nil || !want.MatchString(output.String()) {
		t.Errorf("it should fail as %s; got %v", want, err)
	}
	// This run has seen nothing of the first boot.
	v.deploy(1, waiting, "a script failed")
}

func TestInstallerOnABlankDisk(t *testing.T) {
	t.Parallel()
	v := startLibvirtd(t)
	testkit.WriteFiles(t, v.home, map[string]string{"drive.yaml": `hostname: metal
target: qemu:///session
memory: 768M
cpus: 1
format: installer
disk: serial=S3Z9
image: ` + guest.CloudImage(t) + `
kernel-arg: [` + strings.ReplaceAll(guest.EmulationArgs(t), " ", ", ") + "]\n"})
	defer guest.Slot(t)()
	v.deploy(0, "--wait --timeout 30m", "install done", "metal: done")
}
