package action

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"cfgdrive/test/testkit"
)

func TestModesAreOctal(t *testing.T) {
	for text, want := range map[string]fs.FileMode{
		"644": 0o644, "0640": 0o640, "0o600": 0o600, "0": 0,
		"2775": fs.ModeSetgid | 0o775, "5755": fs.ModeSetuid | fs.ModeSticky | 0o755,
	} {
		var mode Mode
		testkit.Must(t, mode.UnmarshalText([]byte(text)))
		if got := mode.Or(0o111); got != want {
			t.Errorf("%s is %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "rw", "648", "17777"} {
		wantError(t, new(Mode).UnmarshalText([]byte(text)), "must be an octal mode")
	}
}

func TestOwnersComeFromTheNodesAccounts(t *testing.T) {
	r := newRig(t, map[string]string{
		"/etc/passwd": "salty:x:5:5::/:\nsalt:x:71:72::/:\n",
		"/etc/group":  "adm:x:74:salt\n",
	})
	for text, want := range map[string]owner{
		"": sameOwner, "salt": {71, -1}, "salt:adm": {71, 74}, ":adm": {-1, 74}, "8:9": {8, 9},
	} {
		got, err := r.host.lookUpOwner(text)
		if err != nil || got != want {
			t.Errorf("%q is %v (%v), want %v", text, got, err, want)
		}
	}
	err := r.failure(&File{Path: "/srv/x", Owner: "root"}, `passwd has no "root"`)
	wantPermanent(t, err, true)
	r.fails(&Copy{From: "/etc", To: "/srv", Owner: ":root"}, `group has no "root"`)
}

func TestAWriteLeavesNothingBehind(t *testing.T) {
	r := newRig(t, map[string]string{"/srv/file": "old", "/srv/.cfgdrive-new": "from a killed agent"})
	r.run(&File{Path: "/srv/file", Content: new("new")})
	r.lists("/srv", "file:600")

	wantError(t, writeFile(r.at("/srv/file"), iotest.ErrReader(syscall.EIO), Mode{}, sameOwner), "input/output error")
	r.holds("/srv/file", 0o644, "new")
	r.lists("/srv", "file:600")

	if placeLink("elsewhere", r.at("/srv")) == nil || exists(r.at("/.cfgdrive-new")) {
		t.Error("a link that cannot take its place must fail, and be removed")
	}
}

func TestAModeIsNotSetAfterAFailedChangeOfOwner(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may give a file to anyone")
	}
	r := newRig(t, map[string]string{"/srv/tool": "old"})
	setuid := Mode{fs.ModeSetuid | 0o755, true}
	r.fails(&File{Path: "/srv/tool", Owner: "0", Mode: setuid}, "not permitted")
	r.fails(&File{Path: "/srv/tool", Owner: "0", Mode: setuid, Content: new("new")}, "not permitted")
	r.holds("/srv/tool", 0o644, "old")
	r.lists("/srv", "tool:600")
}

func TestFileContent(t *testing.T) {
	r := newRig(t, map[string]string{"/secret": "word", "/srv/there": "old"})
	r.chmod("/secret", 0o400)
	r.chmod("/srv/there", 0o640)
	r.repeat(
		&File{Path: "/srv/new/plain", Content: new("$HOME"), Owner: "me:mine"},
		&File{Path: "/srv/copy", From: "/secret"},
		&File{Path: "/srv/there", From: "/secret"},
		&File{Path: "/srv/touched"},
		&File{Path: "/secret", Mode: Mode{0o440, true}},
	)
	r.holds("/srv/new/plain", 0o644, "$HOME")
	r.holds("/srv/copy", 0o600, "word")
	r.holds("/srv/there", 0o640, "word")
	r.holds("/srv/touched", 0o644, "")
	r.holds("/secret", 0o440, "word")

	r.fails(&File{Path: "/srv/copy", From: "/none"}, "no such file")
	r.fails(&File{Path: "/srv/new", Content: new("x")}, "is not a plain file")
	r.fails(&File{Path: "/srv/copy/below", Content: new("x")}, "not a directory")
}

func TestFileSubstitutesOnce(t *testing.T) {
	t.Setenv("NAME", "$OTHER")
	r := newRig(t, nil)
	r.run(&File{Path: "/srv/made", Content: new("$NAME ${NAME}s $ $1 $UNSET_HERE"), Substitute: true})
	r.holds("/srv/made", 0o644, "$OTHER $OTHERs $ $1 $UNSET_HERE")
	r.warned("$UNSET_HERE is not set")
}

func TestFileFolders(t *testing.T) {
	r := newRig(t, map[string]string{"/srv/full/inner/a": "", "/srv/full/.b": "", "/srv/gone/a": "", "/srv/kept/a": ""})
	r.repeat(
		&File{Path: "/srv/full", State: "empty"},
		&File{Path: "/srv/gone", State: "absent"},
		&File{Path: "/srv/kept", State: "directory", Mode: Mode{0o750, true}},
		&File{Path: "/srv/new/inner", State: "empty", Mode: Mode{0o700, true}},
	)
	r.lists("/srv", "full:700 kept:700 kept/a:600 new:700 new/inner:700")
	r.hasMode("/srv/kept", fs.ModeDir|0o750)
	r.hasMode("/srv/new/inner", fs.ModeDir|0o700)
	r.fails(&File{Path: "/srv/kept/a", State: "directory"}, "not a directory")
	r.fails(&File{Path: "/srv/kept/a/b", State: "empty"}, "not a directory")
}

func TestLinkTakesThePlaceOfAnythingButAFolder(t *testing.T) {
	r := newRig(t, map[string]string{"/srv/file": "", "/srv/folder/a": ""})
	r.repeat(
		&Link{Path: "/srv/new/link", Target: "old"},
		&Link{Path: "/srv/new/link", Target: "../folder"},
		&Link{Path: "/srv/file", Target: "/srv/folder/a"},
	)
	r.fails(&Link{Path: "/srv/folder", Target: "b"}, "is a folder")
	r.lists("/srv", "file>ROOT/srv/folder/a folder:700 folder/a:600 new:700 new/link>../folder")
}

func TestLinkEachKeepsWhatIsThere(t *testing.T) {
	r := newRig(t, map[string]string{
		"/from/a-b": "", "/from/c-d": "", "/from/c_d": "", "/from/.hidden": "", "/from/own": "", "/from/broken": "",
		"/into/own": "",
	})
	testkit.Must(t, os.Symlink("nowhere", r.at("/into/broken")))
	r.repeat(&LinkEach{From: "/from", Into: "/into", Rename: map[string]string{"-": "_"}})
	r.lists("/into", "a_b>ROOT/from/a-b broken>ROOT/from/broken c_d>ROOT/from/c_d own:600")
	r.fails(&LinkEach{From: "/none", Into: "/into"}, "no such file")
	r.fails(&LinkEach{From: "/from", Into: "/into/own"}, "not a directory")
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		replace    Replace
		text, want string
	}{
		{
			Replace{Old: "10.1.4.15", With: new("192.0.2.1"), Whole: true},
			"10.1.4.15 10.1.4.150 110.1.4.15 10-1-4-15 10.1.4.15.test 1.10.1.4.15 //10.1.4.15:80 10.1.4.15,10.1.4.15.",
			"192.0.2.1 10.1.4.150 110.1.4.15 10-1-4-15 10.1.4.15.test 1.10.1.4.15 //192.0.2.1:80 192.0.2.1,192.0.2.1.",
		},
		{Replace{Old: "quiet", With: new("quiet splash")}, "a quiet b quiet", "a quiet splash b quiet splash"},
		{Replace{Old: "a", With: new("bab")}, "aa", "babbab"},
		{Replace{Pattern: "^PORT=.*", With: new("PORT=$1")}, "#PORT=1\nPORT=2\n", "#PORT=1\nPORT=$1\n"},
		{Replace{Old: " old", With: new("")}, "the old way", "the way"},
	} {
		r := newRig(t, map[string]string{"/srv/file": c.text})
		r.chmod("/srv/file", 0o700)
		c.replace.Path = "/srv/link"
		r.fails(&c.replace, "no such file")
		r.repeat(&Link{Path: "/srv/link", Target: "file"}, &c.replace)
		r.holds("/srv/file", 0o700, c.want)
		r.lists("/srv", "file:700 link>file")
	}
}

func TestCopyOfAFolder(t *testing.T) {
	r := newRig(t, map[string]string{
		"/from/bin/tool": "#!/bin/sh\n", "/from/old/gone": "", "/from/read-only": "text",
		"/to/own": "", "/outside/kept": "",
	})
	r.chmod("/from/read-only", 0o444)
	testkit.Must(t, os.Symlink("nowhere", r.at("/from/link")))
	testkit.Must(t, os.Symlink("../outside", r.at("/to/bin")))
	step := &Copy{From: "/from", To: "/to", Mode: Mode{0o750, true}, Owner: "me"}
	r.repeat(step)
	r.holds("/to/old/gone", 0o644, "")

	testkit.Must(t, os.RemoveAll(r.at("/from/old")))
	r.repeat(step)
	r.lists("/to", "bin:700 bin/tool:700 link>nowhere own:600 read-only:600")
	r.lists("/outside", "kept:600")
	r.holds("/to/read-only", 0o644, "text")
	r.hasMode("/to", fs.ModeDir|0o750)
}

func TestCopyOfAFile(t *testing.T) {
	r := newRig(t, map[string]string{"/from/tool": "#!/bin/sh\n", "/to/there/own": ""})
	r.repeat(
		&Copy{From: "/from/tool", To: "/to/new/"},
		&Copy{From: "/from/tool", To: "/to/there"},
		&Copy{From: "/from/tool", To: "/to/renamed", Mode: Mode{0o400, true}},
	)
	r.lists("/to", "new:700 new/tool:700 renamed:400 there:700 there/own:600 there/tool:700")
	r.holds("/to/new/tool", 0o755, "#!/bin/sh\n")
}

func TestACopyOfAPrivateKeyIsPrivate(t *testing.T) {
	const key = "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----\r\n"
	const prose = "Starts with -----BEGIN PRIVATE KEY-----\n"
	r := newRig(t, map[string]string{"/from/both.pem": key, "/from/README": prose})
	r.repeat(
		&Copy{From: "/from", To: "/tree"},
		&Copy{From: "/from/both.pem", To: "/copied"},
		&File{From: "/from/both.pem", Path: "/written"},
		&Copy{From: "/from/both.pem", To: "/shared", Mode: Mode{0o640, true}},
	)
	for _, name := range []string{"/tree/both.pem", "/copied", "/written"} {
		r.holds(name, 0o600, key)
	}
	r.holds("/tree/README", 0o644, prose)
	r.holds("/shared", 0o640, key)

	for _, key := range []string{
		"# created: 2026\nAGE-SECRET-KEY-1QQ\n", "\ufeffPuTTY-User-Key-File-3: ssh-ed25519\r\n",
		"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n",
	} {
		r := newRig(t, map[string]string{"/from": key})
		r.repeat(&Copy{From: "/from", To: "/to"})
		r.holds("/to", 0o600, key)
	}
}

func TestCopyFailures(t *testing.T) {
	r := newRig(t, map[string]string{"/from/a": "", "/odd/a": "", "/full/a/own": ""})
	testkit.Must(t, syscall.Mkfifo(r.at("/odd/pipe"), 0o600))
	r.fails(&Copy{From: DriveDir + "/mcp/model", To: "/to"}, "the drive has no mcp/model")
	r.fails(&Copy{From: "/none", To: "/to"}, "no such file")
	r.fails(&Copy{From: "/odd", To: "/to"}, "pipe is not a file, folder or link")
	r.fails(&Copy{From: "/odd", To: "/odd/again"}, "/odd/again is inside /odd")
	r.fails(&Copy{From: "/from", To: "/odd/a"}, "not a directory")
	r.fails(&Copy{From: "/from", To: "/full"}, "directory not empty")
	r.lists("/full", "a:700 a/own:600")
}

func TestCopyWritesNothingAfterItsDeadline(t *testing.T) {
	r := newRig(t, map[string]string{"/from/a": ""})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, (&Copy{From: "/from", To: "/to"}).Run(ctx, r.host), "canceled")
	r.lists("/to", "")
}

func TestGPGImportsIntoAPrivateHome(t *testing.T) {
	r := newRig(t, map[string]string{"/key.asc": "key"})
	r.on("gpg", reply{}, reply{}, reply{said: "gpg: no valid OpenPGP data found.\n", err: exitStatus(2)})
	step := &GPG{Import: "/key.asc", Home: "/etc/salt/gpgkeys"}
	r.repeat(step)
	r.hasMode("/etc/salt/gpgkeys", fs.ModeDir|0o700)
	r.fails(step, "no valid OpenPGP data")
	r.fails(&GPG{Import: "/none", Home: step.Home}, "no such file")
	const command = "gpg --batch --homedir ROOT/etc/salt/gpgkeys --import ROOT/key.asc"
	r.ran(command, command, command)
}

func TestKnownHostsReplacesOnlyItsHost(t *testing.T) {
	r := newRig(t, map[string]string{
		"/home/me/.profile":      "",
		"/root/.ssh/known_hosts": "# note\ncfg01 ssh-rsa OLD\ncfg01,192.0.2.1 ssh-dss BOTH\ncfg011 ssh-rsa OTHER",
	})
	r.on("ssh-keyscan -- cfg01", reply{out: "# cfg01:22 SSH-2.0\ncfg01 ssh-rsa B\ncfg01 ssh-ed25519 A\n"})
	r.repeat(
		&KnownHosts{Host: "cfg01", Path: "/root/.ssh/known_hosts"},
		&KnownHosts{Host: "cfg01", Path: "/root/.ssh/second"},
		&KnownHosts{Host: "cfg01", Path: "/home/me/.ssh/known_hosts"},
	)
	const keys = "cfg01 ssh-ed25519 A\ncfg01 ssh-rsa B\n"
	kept := strings.Join([]string{"# note", "192.0.2.1 ssh-dss BOTH", "cfg011 ssh-rsa OTHER", keys}, "\n")
	r.holds("/root/.ssh/known_hosts", 0o644, kept)
	r.holds("/root/.ssh/second", 0o644, keys)
	r.holds("/home/me/.ssh/known_hosts", 0o644, keys)
	r.hasMode("/home/me/.ssh", fs.ModeDir|0o700)

	r.fails(&KnownHosts{Host: "cfg01", Path: "/home/none/.ssh/known_hosts"}, "no such file")
	r.on("ssh-keyscan -- cfg01", reply{out: "# nothing\n"}, reply{err: exitStatus(1)})
	r.fails(&KnownHosts{Host: "cfg01", Path: "/root/.ssh/known_hosts"}, "found no key of cfg01")
	r.fails(&KnownHosts{Host: "cfg01", Path: "/root/.ssh/known_hosts"}, "exit status 1")
	r.holds("/root/.ssh/known_hosts", 0o644, kept)
}
