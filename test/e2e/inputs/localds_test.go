//go:build e2e

package inputs

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestLocaldsMatchesCloudLocalds(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"user": "#cloud-config\ntimezone: UTC\n", "meta": "instance-id: a\n", "vendor": "#!/bin/sh\n",
		"net": "version: 2\nethernets: {eth0: {dhcp4: true}}\n", "large": "#!/bin/sh\n" + strings.Repeat("echo\n", 60_000),
	})
	const fromArchive = `bsdtar -tf $1 | grep -v '^\.$' | sort; for f in user-data meta-data vendor-data network-config; do bsdtar -xOf $1 "*$f"; done`
	const label = `blkid -p -s TYPE -s LABEL -o value $1; `
	for flags, read := range map[string]string{
		"": label + fromArchive,
		"-f vfat": label +
			`mdir -b -i $1 | sort; for f in user-data meta-data vendor-data network-config; do mtype -i $1 ::$f; done`,
		"-d tar":            fromArchive,
		"-d tar-seed-local": fromArchive,
		"-dtar-seed-net":    fromArchive,
		"--disk qcow2":      `qemu-img convert -f qcow2 -O raw $1 raw; set raw; ` + label + fromArchive,
	} {
		args := append(strings.Fields(flags), "-N", "net", "-V", "vendor")
		testkit.Run(t, dir, append([]string{"cloud-localds", "theirs", "user", "meta"}, args...)...)
		testkit.Cfgdrive(t, dir, append([]string{"localds", "ours", "user", "meta"}, args...)...)
		ours := testkit.Run(t, dir, "sh", "-ec", read, "sh", "ours")
		theirs := testkit.Run(t, dir, "sh", "-ec", read, "sh", "theirs")
		if ours != theirs {
			t.Errorf("%s: ours holds\n%s\ntheirs\n%s", flags, ours, theirs)
		}
	}

	testkit.Run(t, dir, "cloud-localds", "-H", "node1", "-m", "local", "theirs", "user")
	testkit.Cfgdrive(t, dir, "localds", "-H", "node1", "-m", "local", "ours", "user")
	var ours, theirs map[string]string
	testkit.Must(t, json.Unmarshal([]byte(testkit.Run(t, dir, "bsdtar", "-xOf", "ours", "meta-data")), &ours))
	testkit.Must(t, json.Unmarshal([]byte(testkit.Run(t, dir, "bsdtar", "-xOf", "theirs", "meta-data")), &theirs))
	if !maps.Equal(ours, theirs) {
		t.Errorf("our meta-data is %v, theirs %v", ours, theirs)
	}

	testkit.Cfgdrive(t, dir, "localds", "-f", "vfat", "ours", "large")
	if testkit.Run(t, dir, "mtype", "-i", "ours", "::user-data") != testkit.ReadFile(t, dir, "large") {
		t.Error("user-data above 128 KiB did not come back from FAT")
	}
}
