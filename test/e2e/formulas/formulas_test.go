//go:build e2e

// Package formulas holds the packed formulas to Debian's own tools.
package formulas

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/sandbox"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// makeRepository writes www/, with the suites inline and detached, and its key in two forms.
const makeRepository = `
	export GNUPGHOME=$(mktemp -d)
	trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
	package() { # NAME VERSION COMPRESSION FIELDS
		rm -rf p; mkdir -p p/DEBIAN p/usr/share/salt-formulas/env/$1 www/pool
		echo "$2" >p/usr/share/salt-formulas/env/$1/init.sls
		printf "Package: salt-formula-$1\nVersion: $2\nArchitecture: all\nMaintainer: t <t@lab.example>\n${4:-}Description: a\n b\n .\n c\n" >p/DEBIAN/control
		dpkg-deb -Z$3 -b p www/pool >/dev/null
	}
	package top 1:2.0+git~1 xz 'Depends: salt-formula-gone | salt-formula-base (>= 1.9),\n virtual\n'
	package base 1.9 gzip
	package base 1.10 zstd
	package provider 1 none 'Provides: virtual\n'
	package other 1 xz 'Pre-Depends: salt-formula-base\n'
	gpg -q --batch --passphrase '' --quick-gen-key signer@lab.example rsa2048 sign never
	gpg -a --export >key.asc; gpg --export >key.gpg
	cd www
	for suite in inline detached; do
		index=dists/$suite/main/binary-amd64/Packages
		mkdir -p "$(dirname $index)"; apt-ftparchive packages pool >$index; xz -k $index
		apt-ftparchive release dists/$suite >Release; mv Release dists/$suite
	done
	gpg --clearsign -o dists/inline/InRelease dists/inline/Release
	gpg -ab -o dists/detached/Release.gpg dists/detached/Release`

const plan = "format: 1\nname: test\nsteps: [{name: a, run: [ls]}]\n"

// aptOnly makes apt-get see the repository in the folder alone, and read it.
func aptOnly(folder, suite string) string {
	return fmt.Sprintf(`mkdir -p /etc/apt/apt.conf.d /etc/apt/preferences.d /etc/apt/sources.list.d /var/log/apt
		mkdir -p /var/lib/apt/lists/partial /var/cache/apt/archives/partial /var/lib/dpkg/updates /var/lib/dpkg/info
		touch /var/lib/dpkg/status
		echo 'deb [trusted=yes] file:%s %s' >/etc/apt/sources.list
		apt-get -qq -o APT::Sandbox::User=root update 2>&1`, folder, suite)
}

const installed = `dpkg-query -W -f '${Package} ${Version}\n' 'salt-formula-*' | grep -v ' $'`

func packed(t *testing.T, drive string) (list string) {
	t.Helper()
	m, err := manifest.Parse([]byte(testkit.ReadFile(t, drive, manifest.Path)))
	testkit.Must(t, err)
	for _, source := range m.Sources {
		for _, p := range source.Packages {
			list += p.Name + " " + p.Version + "\n"
		}
	}
	return list
}

// install has apt install from a drive, at the place where an earlier drive's repository may have been.
func install(t *testing.T, m *sandbox.Machine, drive, formulas string) {
	t.Helper()
	m.Shell("rm -rf /srv/formulas; mkdir -p /srv; cp -a " + drive + "/mcp/formulas /srv/formulas")
	if complaints := m.Shell(aptOnly("/srv/formulas", "./")); complaints != "" {
		t.Errorf("apt-get update says %s", complaints)
	}
	m.Shell("set -f; apt-get -qq -y -o APT::Sandbox::User=root install " + formulas)
	if got, want := m.Shell(installed), packed(t, drive); strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Errorf("apt installed\n%s\nand the manifest lists\n%s", got, want)
	}
}

func TestAptInstallsWhatWasFetched(t *testing.T) {
	dir := t.TempDir()
	testkit.Run(t, dir, "bash", "-ec", makeRepository)
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": plan})
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(dir, "www"))))
	defer server.Close()
	build := func(out, suite, key, formulas string) string {
		testkit.Cfgdrive(t, dir, "build", "--hostname", "a", "--plan", "plan.yaml", "--cache", "cache", "--format", "dir", "-o", out,
			"--formula-packages", "apt::"+server.URL+" "+suite+" main", "--formula-key", key, "--env", "FORMULAS="+formulas)
		return filepath.Join(dir, out)
	}
	first := build("first", "inline", "key.asc", "salt-formula-top salt-formula-base=1.9")
	second := build("second", "detached", "key.gpg", "salt-formula-*")
	choices := map[string]string{}
	for i, formulas := range []string{"salt-formula-top", "salt-formula-o*", "virtual", "^salt-formula-(base|other)$"} {
		choices[formulas] = packed(t, build(fmt.Sprint("choice", i), "inline", "key.gpg", formulas))
	}

	m := sandbox.New(t, "", dir)
	m.Shell(aptOnly(dir+"/www", "inline main"))
	for formulas, ours := range choices {
		theirs := m.Shell("apt-get -s install '" + formulas + `' | sed -n 's/^Inst \(\S*\) (\(\S*\).*/\1 \2/p' | sort`)
		if strings.TrimSpace(ours) != strings.TrimSpace(theirs) {
			t.Errorf("for %s apt takes\n%s\nand cfgdrive\n%s", formulas, theirs, ours)
		}
	}
	install(t, m, first, "salt-formula-top")
	install(t, m, second, "salt-formula-*")
	if got := m.Read("/usr/share/salt-formulas/env/base/init.sls"); got != "1.10\n" {
		t.Errorf("the second drive left the version %s", got)
	}
}

func TestAptInstallsTheExample(t *testing.T) {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01", ".")
	testkit.Cfgdrive(t, dir, "build", "drive.yaml", "--strict", "--cache", "cache", "--format", "dir", "-o", "out")
	m := sandbox.New(t, "", dir)
	install(t, m, filepath.Join(dir, "out"), "salt-formula-*")
	if m.Read("/usr/share/salt-formulas/reclass/service/linux/system/init.yml") != testkit.ReadFile(t, dir, "formulas/linux/system/init.yml") {
		t.Error("the node has another service class than the example")
	}

	testkit.Run(t, dir, "sh", "-ec", `dpkg-deb -R debs/salt-formula-linux_* p; dpkg-deb -Zzstd -b p debs`)
	check := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), "check", "drive.yaml", "--strict", "--cache", "cache")
	check.Dir = dir
	if said, err := check.CombinedOutput(); err == nil || !strings.Contains(string(said), "[formula-compression]") {
		t.Errorf("with a package that the node cannot read, check says %s", said)
	}
}
