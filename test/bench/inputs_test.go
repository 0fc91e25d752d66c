//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

const smallCloudConfig = `#cloud-config
timezone: UTC
package_update: true
packages: [git, curl]
users:
  - default
  - name: ops
    groups: [adm, sudo]
    sudo: ALL=(ALL) NOPASSWD:ALL
    ssh_authorized_keys:
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops
write_files:
  - path: /etc/motd
    permissions: '0644'
    content: |
      A lab node.
runcmd:
  - [systemctl, restart, ssh]
  - touch /run/ready
`

func BenchmarkSmallSeed(b *testing.B) {
	dir := b.TempDir()
	testkit.WriteFiles(b, dir, map[string]string{"user-data": smallCloudConfig, "meta-data": "instance-id: a\nlocal-hostname: a\n"})
	for work, ours := range map[string]string{
		"One small NoCloud seed, by `localds`": "localds seed.iso user-data meta-data",
		"One small NoCloud seed, by `build`":   "build --layout nocloud --user-data user-data --meta-data meta-data -o seed.iso",
	} {
		race{
			work: work, dir: dir, ours: strings.Fields(ours), target: 3, rounds: 51, remove: []string{"seed.iso"},
			peers: []peer{{"cloud-localds", []string{"cloud-localds", "seed.iso", "user-data", "meta-data"}}},
		}.run(b)
	}
}

func BenchmarkCheckCloudConfig(b *testing.B) {
	dir := b.TempDir()
	large := smallCloudConfig
	for i := range 10_000 {
		large += fmt.Sprintf("  - [install, -m, '0644', /srv/file%d, /etc/file%[1]d]\n", i)
	}
	testkit.WriteFiles(b, dir, map[string]string{"small": smallCloudConfig, "large": large})
	package22 := testkit.Cache("cloud-init-bookworm")
	b.Setenv("PYTHONPATH", package22+"/usr/lib/python3/dist-packages")
	for _, c := range []struct {
		file string
		race race
	}{
		{"small", race{work: "`check` of one cloud-config", target: 25}},
		{"large", race{work: "`check` of a cloud-config of 10,000 commands", rounds: 3}},
	} {
		file, r := c.file, c.race
		r.dir = dir
		r.ours = []string{"check", "--hostname", "a", "--user-data", file}
		r.peers = []peer{{"cloud-init schema", []string{"/usr/bin/python3", package22 + "/usr/bin/cloud-init", "schema", "--config-file", file}}}
		r.run(b)
	}
}
