//go:build e2e && full

package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

const blankServer = `<domain type='qemu'>
  <name>blank</name>
  <memory unit='MiB'>1024</memory>
  <os><type arch='x86_64' machine='q35'>hvm</type><boot dev='hd'/></os>
  <features><acpi/></features>
  <devices>
    <disk type='file' device='disk'>
      <driver name='qemu' type='raw'/><source file='%[1]s/pool/blank.raw'/><target dev='sda' bus='sata'/><serial>S3Z9</serial>
    </disk>
    <interface type='user'><mac address='52:54:00:00:00:01'/><model type='virtio'/></interface>
    <serial type='file'><source path='%[1]s/console.log'/></serial>
    <video><model type='vga'/></video>
  </devices>
</domain>`

// libvirt forwards no port of its user network, so ssh has QEMU do that before it connects.
const sshToBlankServer = `Match exec "virsh qemu-monitor-command blank --hmp 'hostfwd_add tcp:127.0.0.1:2222-10.0.2.15:22' >/dev/null 2>&1"
Host *
HostName 127.0.0.1
Port 2222
IdentityFile key
`

func TestRedfishTakesABlankServerToFirstBootDone(t *testing.T) {
	image := guest.CloudImage(t)
	defer guest.Slot(t)()
	v := startLibvirtd(t)
	testkit.WriteFiles(t, v.home, map[string]string{
		"blank.xml": fmt.Sprintf(blankServer, v.home), "ssh_config": sshToBlankServer,
		"sushy.conf": "SUSHY_EMULATOR_LISTEN_IP = '127.0.0.1'\nSUSHY_EMULATOR_LIBVIRT_URI = '" + sessionURI + "'\n",
		"plan.yaml":  "steps: [{name: hello, run: [echo, hello]}]\n",
		"node.yaml": `{hostname: node1, ip: 10.0.2.15/24, mac: "52:54:00:00:00:01", plan: plan.yaml, cloud-user-name: ops,
  ssh-keys: key.pub, format: installer, disk: serial=S3Z9, wipe: true, target: "redfish+http://127.0.0.1:8000"}`,
	})
	v.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	v.virsh("vol-create-as", "default", "blank.raw", "2G", "--allocation", "0")
	v.virsh("define", "blank.xml")
	startSushy(t, v.home, v.command, func() bool { return v.command("bash", "-c", ": </dev/tcp/127.0.0.1/8000").Run() == nil })

	args := []string{"cfgdrive", "deploy", "node.yaml", "--image", image, "--wait", "--timeout", "30m", "--ssh-config", "ssh_config"}
	for argument := range strings.FieldsSeq(guest.EmulationArgs(t)) {
		args = append(args, "--kernel-arg", argument)
	}
	out, err := v.command(args...).CombinedOutput()
	t.Logf("%s", out)
	console := testkit.ReadFile(t, v.home, "console.log")
	if err != nil || !strings.Contains(string(out), "node1: first boot done") {
		t.Fatalf("%v; the console:\n%s", err, console)
	}
	if !strings.Contains(console, "cfgdrive: install done") || !strings.Contains(console, "cfgdrive: first boot done") {
		t.Errorf("the console has no install, or no first boot:\n%s", console)
	}
	// sushy-tools makes Once Continuous, in the definition that the next power-on takes.
	next := v.virsh("dumpxml", "--inactive", "blank")
	if strings.Contains(next, "cdrom") || !strings.Contains(next, "<boot order='1'/>") {
		t.Errorf("the server is not left booting its disk:\n%s", next)
	}
}
