//go:build e2e

package deploy_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const sealedSpec = `hostname: vm1.lab.example
target: qemu:///session
memory: 768M
cpus: 1
disk-size: 3G
plan: plan.yaml
seal-to: site.pub
env: {PASSWORD: swordfish}
cloud-user-name: ops
ssh-keys: ops.pub
ip: 10.0.2.15/24
gateway: 10.0.2.2
interface: ens5
`

// sshConfig leads to the guest through the port that forwardSSH opens.
const sshConfig = `Host 10.0.2.15
  HostName 127.0.0.1
  Port 2222
  IdentityFile ops
  UserKnownHostsFile known_hosts
`

// sealedSite has a spec whose plan needs its secret, and finds the disk and the NIC that were asked for.
func sealedSite(t *testing.T, plan string) *libvirtd {
	v := startLibvirtd(t)
	testkit.WriteFiles(t, v.home, map[string]string{
		"drive.yaml": sealedSpec + "image: " + filepath.Join(guest.Dir(t, ""), "disk.raw") + "\n",
		"ssh_config": sshConfig,
		"plan.yaml": `variables: {PASSWORD: {required: true, secret: true}}
steps:
  - {name: the secret, run: [test, "{{ PASSWORD }}", "=", swordfish]}
  - {name: the disk, run: [grep, -x, "6291456", /sys/block/vda/size]}
  - {name: the NIC, run: [ping, -c, "1", -W, "60", -I, ens5, 10.0.2.2]}
` + plan,
	})
	for _, key := range []string{"ops", "site"} {
		v.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	return v
}

func (v *libvirtd) forwardSSH(domain string) {
	v.virsh("qemu-monitor-command", domain, "--hmp", "hostfwd_add", "tcp:127.0.0.1:2222-:22")
}

// deploy wants an exit status, and some texts in the output.
func (v *libvirtd) deploy(status int, args string, texts ...string) {
	v.t.Helper()
	cmd := v.command(append([]string{"cfgdrive", "deploy", "drive.yaml"}, strings.Fields(args)...)...)
	output, err := cmd.CombinedOutput()
	v.t.Logf("deploy %s\n%s", args, output)
	if cmd.ProcessState.ExitCode() != status {
		v.t.Fatalf("want status %d, got %v", status, err)
	}
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			v.t.Errorf("no %q in that", text)
		}
	}
}

// volumes lists the pool's files as MODE NAME, without the hashes in their names.
func (v *libvirtd) volumes() string {
	listing := regexp.MustCompile(`-[0-9a-f]{8,}`).ReplaceAllString(v.run("find", v.pool, "-type", "f", "-printf", "%m %f\n"), "")
	return strings.Join(slices.Sorted(strings.Lines(listing)), "")
}

func (v *libvirtd) wantVolumes(want ...string) {
	v.t.Helper()
	if got := v.volumes(); got != "600 cfgdrive-"+strings.Join(want, "\n600 cfgdrive-")+"\n" {
		v.t.Errorf("want the volumes %q, each of mode 600; got\n%s", want, got)
	}
}

// TestFirstBoot is one boot, which three runs attend: one starts it, one unseals it, and one asks over ssh.
func TestFirstBoot(t *testing.T) {
	t.Parallel()
	v := sealedSite(t, "")
	defer guest.Slot(t)()
	v.deploy(1, "--wait --timeout 1s", "uploading the image", "timed out after 1s")
	v.deploy(0, "--wait --identity site --timeout 20m", "unsealing", "the NIC ... ok", "vm1.lab.example: done")
	v.wantVolumes("image.raw", "vm1.lab.example-console.log", "vm1.lab.example-drive.img", "vm1.lab.example.qcow2")
	v.deploy(0, "--wait --identity site", "vm1.lab.example: unchanged")

	label := v.virsh("metadata", "vm1.lab.example", "--config", "urn:cfgdrive:deploy")
	v.virsh("metadata", "vm1.lab.example", "--config", "urn:cfgdrive:deploy", "--key", "cfgdrive",
		"--set", strings.Replace(label, `"done"`, `"released"`, 1))
	v.forwardSSH("vm1.lab.example")
	v.deploy(0, "--wait --ssh --ssh-config ssh_config --timeout 20m", "the NIC ... ok", "vm1.lab.example: done")
}

// TestFleet starts machines whose disks hold no system, so it costs no boot.
func TestFleet(t *testing.T) {
	t.Parallel()
	v := startLibvirtd(t)
	const spec = `target: qemu:///session
image: blank.qcow2
allow: [image-damaged, image-unread]
memory: 64M
cpus: 1
drives:
  - {hostname: a, mac: "52:54:00:00:00:0a", ip: dhcp}
  - {hostname: b, env: {RELEASE: one}}
  - {hostname: taken}
`
	testkit.WriteFiles(t, v.home, map[string]string{
		"drive.yaml": spec,
		"taken.xml":  `<domain type="qemu"><name>taken</name><memory>65536</memory><os><type>hvm</type></os></domain>`,
	})
	v.run("qemu-img", "create", "-q", "-f", "qcow2", "blank.qcow2", "64M")
	v.virsh("define", "taken.xml")
	foreign := v.virsh("dumpxml", "taken")

	v.deploy(1, "--pool other --drives a", `no pool called "other"`, "choose among default")
	v.deploy(1, "--network lab --drives a", `no network called "lab"`)
	v.deploy(1, "--dry-run", "a: planned", "52:54:00:00:00:0a on user", "which cfgdrive did not make")
	v.deploy(1, "--drives a --network bridge:none", "virsh start")
	if domains := v.virsh("list", "--all", "--name"); domains != "taken" {
		t.Errorf("the domains are %q", domains)
	}
	v.deploy(1, "--replace", "a: started", "b: started", "1 of 3 nodes failed: taken")
	all := []string{"a-console.log", "a-drive.img", "a.qcow2", "b-console.log", "b-drive.img", "b.qcow2", "image.qcow2"}
	v.wantVolumes(all...)

	a, b := v.virsh("domuuid", "a"), v.virsh("domuuid", "b")
	testkit.WriteFiles(t, v.home, map[string]string{"drive.yaml": strings.Replace(spec, "one", "two", 1)})
	v.deploy(1, "--drives a,b", "a: unchanged", "has changed since")
	v.deploy(0, "--drives a,b --replace", "a: unchanged", "b: started")
	if v.virsh("domuuid", "a") != a || v.virsh("domuuid", "b") == b || v.virsh("dumpxml", "taken") != foreign {
		t.Error("b alone should have been replaced")
	}
	v.wantVolumes(all...)
	v.virsh("destroy", "a")
	v.deploy(1, "--drives a --wait", "first boot failed")
	v.virsh("undefine", "a", "--nvram", "--remove-all-storage")
	v.wantVolumes("a-console.log", "b-console.log", "b-drive.img", "b.qcow2", "image.qcow2")
	v.deploy(0, "--drives a --uefi --memory 256M", "a: started")
}
