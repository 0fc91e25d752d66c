package action

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func listing(t *testing.T, dir string) string {
	t.Helper()
	var lines []string
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			lines = append(lines, name+">"+target)
			return nil
		}
		info, err := entry.Info()
		lines = append(lines, fmt.Sprintf("%s:%o", name, info.Mode().Perm()&0o700))
		return err
	}))
	return strings.Join(lines, " ")
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		replace    Replace
		text, want string
	}{
		{Replace{Old: "10.1.4.15", With: new("192.0.2.1"), Whole: true},
			"10.1.4.15 10.1.4.150 110.1.4.15 10-1-4-15 10.1.4.15.test 1.10.1.4.15 //10.1.4.15:80 10.1.4.15,10.1.4.15.",
			"192.0.2.1 10.1.4.150 110.1.4.15 10-1-4-15 10.1.4.15.test 1.10.1.4.15 //192.0.2.1:80 192.0.2.1,192.0.2.1."},
		{Replace{Old: "quiet", With: new("quiet splash")}, "a quiet b quiet", "a quiet splash b quiet splash"},
		{Replace{Old: "a", With: new("bab")}, "aa", "babbab"},
		{Replace{Pattern: "^PORT=.*", With: new("PORT=$1")}, "#PORT=1\nPORT=2\n", "#PORT=1\nPORT=$1\n"},
		{Replace{Old: " old", With: new("")}, "the old way", "the way"},
	} {
		dir := t.TempDir()
		c.replace.Path = filepath.Join(dir, "link")
		testkit.Must(t, os.WriteFile(dir+"/file", []byte(c.text), 0o700))
		testkit.Must(t, os.Symlink("file", c.replace.Path))
		twice(t, scratchHost(t), &c.replace)
		if got := testkit.ReadFile(t, dir, "file"); got != c.want || listing(t, dir) != "file:700 link>file" {
			t.Errorf("got %q in %s, want %q", got, listing(t, dir), c.want)
		}
	}
}

func TestFileAndLink(t *testing.T) {
	h, dir := scratchHost(t), t.TempDir()
	t.Setenv("NAME", "$OTHER")
	for _, a := range []Action{
		&File{Path: dir + "/a/made", Content: new("$NAME ${NAME}s $ $1 $UNSET_HERE"), Substitute: true, Mode: Mode{0o400, true}},
		&File{Path: dir + "/a/made"},
		&File{Path: dir + "/b/inner/touched"},
		&File{Path: dir + "/b", State: "empty"},
		&File{Path: dir + "/c/d", State: "directory"},
		&File{Path: dir + "/c", State: "absent"},
		&Link{Path: dir + "/link", Target: "old"},
		&Link{Path: dir + "/link", Target: "a"},
	} {
		twice(t, h, a)
	}
	if got := listing(t, dir) + " " + testkit.ReadFile(t, dir, "a/made"); got != "a:700 a/made:400 b:700 link>a $OTHER $OTHERs $ $1 $UNSET_HERE" {
		t.Error(got)
	}
	wantError(t, (&Link{Path: dir + "/a", Target: "b"}).Run(t.Context(), h), "is a folder")
	wantError(t, (&File{Path: dir + "/x", Owner: "no-such-user"}).Run(t.Context(), h), `has no "no-such-user"`)
}

func TestCopy(t *testing.T) {
	h, from, to, outside := scratchHost(t), t.TempDir(), t.TempDir(), t.TempDir()
	testkit.WriteFiles(t, from, map[string]string{"bin/tool": "#!/bin/sh\n", "old/gone": "", "read-only": ""})
	testkit.WriteFiles(t, to, map[string]string{"own": ""})
	testkit.Must(t, os.Chmod(from+"/read-only", 0o444))
	testkit.Must(t, os.Symlink("/nowhere", from+"/link"))
	testkit.Must(t, os.Symlink(outside, to+"/bin"))
	twice(t, h, &Copy{From: from, To: to})
	testkit.Must(t, os.RemoveAll(from+"/old"))
	twice(t, h, &Copy{From: from, To: to})
	twice(t, h, &Copy{From: from + "/bin/tool", To: to + "/sbin/"})
	if got := listing(t, to) + listing(t, outside); got != "bin:700 bin/tool:700 link>/nowhere own:600 read-only:600 sbin:700 sbin/tool:700" {
		t.Error(got)
	}
	wantError(t, (&Copy{From: from, To: from + "/bin/again"}).Run(t.Context(), h), "is inside")
}

func TestGit(t *testing.T) {
	h, origin, dir := scratchHost(t), t.TempDir(), t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	commit := func(text string) {
		testkit.WriteFiles(t, origin, map[string]string{"file": text})
		testkit.Run(t, origin, "sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b.test commit -qm "+text+"; git tag "+text)
	}
	for _, text := range []string{"one", "two"} {
		commit(text)
		twice(t, h, &Git{URL: origin, Path: dir + "/mirror", Mirror: true})
		twice(t, h, &Git{URL: origin, Path: dir + "/work"})
		twice(t, h, &Git{URL: origin, Path: dir + "/pinned", Ref: "one"})
	}
	got := testkit.Run(t, dir, "git", "--git-dir=mirror", "tag") + testkit.ReadFile(t, dir, "work/file") + testkit.ReadFile(t, dir, "pinned/file")
	if got != "one\ntwo\ntwoone" {
		t.Errorf("got %q", got)
	}
	wantError(t, (&Git{URL: origin + "/none", Path: dir + "/failed"}).Run(t.Context(), h), "exit status 128")
	wantError(t, (&Git{URL: origin, Path: dir}).Run(t.Context(), h), "holds files, but no such clone")
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("a failed clone left %v", entries)
	}
}
