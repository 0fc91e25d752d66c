package sandbox

import "testing"

// WithOldSalt is WithSalt for what cfg01 nodes have: Salt 2017.7.8 on Python 2.7, from scripts/deps/old-salt.sh.
func WithOldSalt(t testing.TB, programs string) *Machine {
	t.Helper()
	m := WithSalt(t, "salt-2017.7.8", programs)
	m.Shell("mkdir /opt/standin; ln -s /usr/local/lib/standin /opt/standin/systemctl; rm /usr/local/sbin/systemctl")
	// This release does not start unless systemd has a version.
	m.Write(map[string]string{"/usr/local/sbin/systemctl": `#!/bin/sh
[ "$1" != --version ] || exec printf 'systemd 229\n+PAM\n'
exec /opt/standin/systemctl "$@"
`})
	return m
}
