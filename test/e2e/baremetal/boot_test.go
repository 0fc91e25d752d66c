//go:build e2e

// Package baremetal tests `build --boot` on bases made with Debian's own tools.
package baremetal

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const plan = `format: 1
name: metal
variables:
  GREETING: {}
steps:
  - name: leave a mark
    file: {path: /root/mark, content: "{{ GREETING }}"}
`

// build makes base.iso and node.iso in a new folder.
func build(t *testing.T, kind, layout string) (dir string) {
	t.Helper()
	dir, system := t.TempDir(), guest.Dir(t, "")
	here := filepath.Join(testkit.Root(), "test/e2e/baremetal")
	testkit.WriteFiles(t, dir, map[string]string{
		"plan.yaml":        plan,
		"user-data":        "#cloud-config\nruncmd: [echo seeded >/root/seeded]\n",
		"extra/init":       testkit.ReadFile(t, here, "init"),
		"extra/init.guest": testkit.ReadFile(t, testkit.Root(), "test/guest/initrd/init"),
	})
	testkit.Run(t, dir, "sh", "-ec",
		`cp "$0/initrd.img" .; chmod u+w initrd.img; cd extra; ls | cpio --quiet -o -H newc >>../initrd.img`, system)
	cmdline := strings.TrimSpace(testkit.ReadFile(t, system, "cmdline"))
	testkit.Run(t, dir, filepath.Join(here, "make-base"), kind, filepath.Join(system, "vmlinuz"), "initrd.img", cmdline)
	testkit.Cfgdrive(t, dir, "build", "--boot", "base.iso", "--kernel-arg", kernelArgs(layout), "--layout", layout,
		"--hostname", "metal1",
		"--user-data", "user-data", "--plan", "plan.yaml", "--env", "GREETING=hello", "-o", "node.iso")
	return dir
}

// kernelArgs holds what GRUB would take for its own unless it is quoted.
func kernelArgs(layout string) string { return "extra=1 odd=" + layout + ";$x" }

// way is one of the four ways to boot.
type way struct{ uefi, disk bool }

func (w way) String() string {
	return map[bool]string{false: "BIOS", true: "UEFI"}[w.uefi] + " " + map[bool]string{false: "CD", true: "disk"}[w.disk]
}

// seedsAndRunsItsPlan boots an image until its first boot is done.
func seedsAndRunsItsPlan(t *testing.T, kind, layout string, how way) {
	t.Run(fmt.Sprint(kind, " ", layout, " ", how), func(t *testing.T) {
		t.Parallel()
		got := guest.Run(t, guest.Boot{
			Drives:    []guest.Drive{{Path: filepath.Join(build(t, kind, layout), "node.iso"), Disk: how.disk}},
			FromDrive: true, UEFI: how.uefi,
			NICs: []guest.NIC{{}},
			Check: `fact datasource datasource; fact hostname hostname; fact cmdline cat /proc/cmdline
				fact seeded cat /root/seeded; fact mark cat /root/mark; fact status cloud-init status
				fact open su nobody -s /bin/sh -c 'cd /dev/medium; find . -type f -readable 2>/dev/null | cut -d/ -f2 | sort -u'`,
		})
		got.WantIn(t, "datasource", map[string]string{"nocloud": "NoCloud", "config-2": "ConfigDrive"}[layout])
		got.WantIn(t, "cmdline", kernelArgs(layout)+" --- splash")
		got.WantIn(t, "status", "done")
		got.Want(t, "hostname", "metal1")
		got.Want(t, "seeded", "seeded")
		got.Want(t, "mark", "hello")
		open := got.Fact(t, "open")
		if !strings.Contains(open, "live") || strings.Contains(open, "user-data") || strings.Contains(open, "openstack") {
			t.Errorf("others should read the base and not the seed, but they read:\n%s", open)
		}
	})
}

func TestFirstBoot(t *testing.T) {
	seedsAndRunsItsPlan(t, "isolinux", "nocloud", way{})
	seedsAndRunsItsPlan(t, "grub", "config-2", way{uefi: true, disk: true})
}
