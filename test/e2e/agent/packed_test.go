//go:build e2e

package agent

import (
	"strings"
	"testing"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

// packedRepositories puts formulas on the disc. The image has a newer one installed, and stale lists of
// a mirror that is gone, which offer newer and further ones.
const packedRepositories = `
echo _apt:x:42:65534::/nonexistent:/bin/false >>/etc/passwd
mkdir -p /etc/apt/apt.conf.d /etc/apt/preferences.d /etc/apt/sources.list.d /var/lib/apt/lists/partial /var/log/apt \
	/var/cache/apt/archives/partial /var/lib/dpkg/info /var/lib/dpkg/updates /usr/share/salt-formulas/reclass/service
touch /var/lib/dpkg/status
pack() { # FOLDER NAME VERSION [DEPENDENCY]
	rm -rf /tmp/p && mkdir -p /tmp/p/DEBIAN "$1"
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: t\nDescription: t\n' "$2" "$3" >/tmp/p/DEBIAN/control
	[ -z "${4:-}" ] || echo "Depends: $4" >>/tmp/p/DEBIAN/control
	dpkg-deb -Znone -b /tmp/p "$1/$2.deb"
	{
		cat /tmp/p/DEBIAN/control
		printf 'Filename: ./%s.deb\nSize: %s\nSHA256: %.64s\n\n' "$2" "$(wc -c <"$1/$2.deb")" "$(sha256sum <"$1/$2.deb")"
	} >>"$1/Packages"
}
pack "$DISC/mcp/formulas" salt-formula-a 1 helper
pack "$DISC/mcp/formulas" salt-formula-b 1
pack "$DISC/mcp/formulas" helper 1
pack "$DISC/mcp/formulas" later 1
for name in salt-formula-a salt-formula-b salt-formula-c helper; do pack /mirror $name 2; done
echo 'deb [trusted=yes] copy:/mirror ./' >/etc/apt/sources.list
apt-get -q update
dpkg -i /mirror/salt-formula-b.deb
rm -r /mirror
`

func TestRealAptInstallsThePackedFormulas(t *testing.T) {
	t.Parallel()
	m := sandbox.New(t, strings.Replace(sandbox.Cfg01Programs, "apt-get ", "", 1))
	m.Write(map[string]string{
		envPath:                             settings,
		disc + "/mcp/model/nodes/cfg01.yml": "{}\n",
		disc + "/mcp/mk-pipelines/HEAD":     "mk\n",
		disc + "/mcp/pipeline-library/HEAD": "library\n",
	})
	m.Shell("DISC=" + disc + packedRepositories)

	// The run stops at the linux state, so that the test can do what purge_repos does there.
	m.Play(script.Script{Pillar: fullPillar, Rules: []script.Rule{{Call: "salt-call.*linux.system.repo.*", Status: 1}}})
	testkit.Contains(t, m.Agent(1, runCfg01...), `failed at step "state linux"`)
	equal(t, m.Shell("dpkg-query -W"), "helper\t1\nsalt-formula-a\t1\nsalt-formula-b\t1\n")
	equal(t, m.Shell("ls /etc/apt/sources.list.d; rm /etc/apt/sources.list.d/*"), "mcp_formulas.list\n")
	lacks(t, m.Read(logPath), "unsandboxed", "W: ")

	m.Play(script.Script{Pillar: fullPillar})
	m.Agent(0, runCfg01...)
	testkit.Contains(t, m.Shell("apt-get -qy install later; apt-cache policy salt-formula-c"), "Setting up later", "Candidate: 2")
}
