//go:build e2e

// Package daemons runs the certificate, template and daemon actions in a guest, with real systemd and OpenSSL.
package daemons

import (
	"path/filepath"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestDaemonsBehindHealthChecks(t *testing.T) {
	iso := filepath.Join(t.TempDir(), "drive.iso")
	testkit.Cfgdrive(t, "testdata", "build", "drive.yaml", "--output", iso)
	got := guest.Run(t, guest.Boot{
		Drives: []guest.Drive{{Path: iso}},
		NICs:   []guest.NIC{{Net: "192.0.2.0/24", Gateway: "192.0.2.1"}},
		Check: `
fact status cfgdrive-agent status
fact enabled systemctl is-enabled tls echo
fact verified openssl verify -x509_strict -CAfile /pki/ca.crt -purpose sslserver -verify_hostname n1.lab.example /pki/server.crt
fact stranger sh -c 'curl -s --cacert /pki/ca.crt https://127.0.0.1:8443/ >/dev/null || echo refused'
fact rendered cat /etc/salt-style /etc/ansible-style
fact words cat /tmp/words
fact shown sh -c 'systemctl show echo | grep -c hunter2; stat -c %a /etc/cfgdrive/echo.service.env'`,
	})
	got.Want(t, "enabled", "enabled\nenabled")
	got.Want(t, "verified", "/pki/server.crt: OK")
	got.Want(t, "stranger", "refused")
	got.Want(t, "rendered", "n1.lab.example Debian bookworm ['web'] 192.0.2.15\nsystemd ens3 192.0.2.1 n1")
	got.Want(t, "words", "[nobody][hunter2 \"$x\" `y` \\ 100%\n2][a b][$HOME ${HOME} %n][;][][\"'\\][two\nlines][from][file]")
	got.Want(t, "shown", "0\n600")
	got.WantIn(t, "status",
		"crash.service exits before it is healthy; it last said: no such flag",
		"the health check passes, but squatter.service is")
}
