package guest

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/test/testkit"
)

func TestDocsShowTheTable(t *testing.T) {
	docs := testkit.ReadFile(t, testkit.Root(), "docs/guests.md")
	for _, r := range table {
		hash := map[string]string{glibcHashes: "SHA-512", oldXcryptHashes: "bcrypt", xcryptHashes: "yescrypt"}[r.hashes]
		line := fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s |", r.name, r.cloudInit, r.renderer, hash, r.gnuPG, r.git)
		if !strings.Contains(docs, line) {
			t.Errorf("docs/guests.md lacks %s", line)
		}
	}
}

func read(t *testing.T, files map[string]string) *Guest {
	t.Helper()
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
		if text == "/dev/null" {
			root[name].Mode = fs.ModeSymlink
		}
	}
	g, err := Read(root)
	testkit.Must(t, err)
	return g
}

func TestFilesOutrankTheTable(t *testing.T) {
	g := read(t, map[string]string{
		"etc/os-release": "NAME=x\nID=ubuntu\nVERSION_ID=\"22.04\"\n", "etc/passwd": "root:x\nsalt:x\n",
		"var/lib/dpkg/status": "Package: cloud-init\nStatus: install ok installed\nVersion: 22.1-14-g2e17a0d6-0ubuntu1\n\n" +
			"Package: git\nStatus: hold ok installed\nVersion: 1:2.30.2-1\n\n" +
			"Package: gnupg\nStatus: deinstall ok config-files\nVersion: 1.4\n",
		"usr/local/lib/python2.7/dist-packages/reclass-1.7.0.dist-info/METADATA": "",
		"lib/x86_64-linux-gnu/libcrypt.so.1":                                     "$2b$\x00",

		"sbin/ifup": "", "sbin/ifquery": "", "etc/network/interfaces": "", "usr/sbin/netplan": "",
	})
	got := fmt.Sprintln(g.Name, g.CloudInit, g.Git, g.GnuPG, g.Reclass, g.Renderer, g.Users, g.Hashes, g.Image.HasCloudInit)
	if want := "ubuntu-22.04 22.1 2.30.2 2.2 1.7.0 eni [root salt] [1 5 6 2b] true\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestCloudInitSettings(t *testing.T) {
	g := read(t, map[string]string{
		"etc/os-release": "ID=\"rocky\"\nVERSION_ID=\"9.4\"", "usr/bin/nmcli": "", "usr/sbin/netplan": "",
		"usr/lib/python3.9/site-packages/cloudinit/version.py": `__VERSION__ = "23.4"`,

		"etc/cloud/cloud.cfg":            "datasource_list: [Ec2]\nsystem_info: {network: {renderers: [eni, network-manager]}}",
		"etc/cloud/cloud.cfg.d/10.cfg":   "datasource_list:\n- NoCloud\n- None\n",
		"etc/cloud/cloud.cfg.d/20.cfg":   "# nothing",
		"etc/cloud/cloud.cfg.d/30.cfg.x": "datasource_list: [Azure]",
	})
	if g.Name != "rocky-9" || g.CloudInit != "23.4" || g.Renderer != NetworkManager ||
		!slices.Equal(g.Image.Datasources, []string{"NoCloud", "None"}) {
		t.Errorf("got %+v, %+v", g, g.Image)
	}
}

func TestDisabled(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"etc/systemd/system/cloud-final.service", "/dev/null", true},
		{"etc/cloud/ds-identify.cfg", "policy: disabled\n", true},
		{"etc/cloud/ds-identify.cfg", "policy: search,notfound=disabled\n", false},
		{"boot/grub/grub.cfg", "\tlinux /a cloud-init=disabled\n\tlinux /a single\n", true},
		{"boot/grub/grub.cfg", "\tlinux /a\n\tlinux /a cloud-init=disabled\n", false},
	} {
		if got := read(t, map[string]string{c.name: c.text}).Image.DisabledBy; (got != "") != c.want {
			t.Errorf("%q gave %q", c.text, got)
		}
	}
}
