//go:build e2e

package lab

import (
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestGuestSeedsFromServe(t *testing.T) { seedFromServe(t, "") }

func seedFromServe(t *testing.T, suite string) {
	t.Parallel()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"user-data": "#cloud-config\nruncmd: [[touch, /fetched]]\n"})
	testkit.Cfgdrive(t, dir, "build", "--layout", "nocloud", "--hostname", "served", "--user-data", "user-data", "--env", "A=1", "-o", "seed.iso")
	server := start(t, dir, "serve", "seed.iso")
	image, err := url.Parse(strings.Fields(server.await("image:"))[1])
	testkit.Must(t, err)
	port, err := strconv.Atoi(image.Port())
	testkit.Must(t, err)
	inGuest := strings.NewReplacer(image.Host, "10.0.2.100:80").Replace

	got := guest.Run(t, guest.Boot{
		Suite: suite,
		NICs:  []guest.NIC{{Reach: map[string]int{"10.0.2.100:80": port}}},
		Files: map[string]string{ // Left to itself, 25.1 would wait for DHCPv6 too.
			"/etc/cloud/cloud.cfg.d/net.cfg": "network: {version: 2, ethernets: {ens3: {dhcp4: true}}}",
		},
		KernelArgs: inGuest(strings.Fields(server.await("seed:"))[1]),
		Check: `
			fact datasource datasource
			fact hostname hostname
			fact ran ls /fetched
			fact env cat /etc/cloud/master_environment_override
			url=` + inGuest(image.String()) + `
			curl -sS -r 0-9999 -o /seed.iso $url && curl -sS -C - -o /seed.iso $url
			fact image sh -c 'cd /; sha256sum seed.iso'`,
	})
	got.WantIn(t, "datasource", "DataSourceNoCloud")
	got.Want(t, "hostname", "served")
	got.Want(t, "ran", "/fetched")
	got.WantIn(t, "env", "A=")
	got.Want(t, "image", strings.TrimSpace(testkit.Run(t, dir, "sha256sum", "seed.iso")))
	testkit.Must(t, server.Process.Signal(os.Interrupt))
	server.finish(0, "GET seed.iso/user-data 200", "GET seed.iso 206 10000 bytes")
}
