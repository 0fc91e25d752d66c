package action

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// gitRig is a node with the real git, and a repository in /origin.
// Its branch main has the commit "one", which is tagged v1. Its branch dev adds "dev".
type gitRig struct{ *rig }

func newGitRig(t *testing.T) gitRig {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r := gitRig{newRig(t, map[string]string{"/origin/file": ""})}
	r.host.Runner = nil
	r.git("/origin", "init", "--quiet")
	r.git("/origin", "checkout", "--quiet", "-b", "main")
	r.commit("one")
	r.git("/origin", "tag", "--annotate", "--message=first", "v1")
	r.git("/origin", "checkout", "--quiet", "-b", "dev")
	r.commit("dev")
	r.git("/origin", "checkout", "--quiet", "main")
	return r
}

func (r gitRig) git(dir string, args ...string) string {
	r.Helper()
	argv := []string{"git", "-C", r.at(dir), "-c", "user.name=a", "-c", "user.email=a@b.test"}
	out, err := r.host.Output(r.Context(), append(argv, args...)...)
	if err != nil {
		r.Fatal(err)
	}
	return strings.TrimSpace(out)
}

func (r gitRig) commit(text string) {
	r.write("/origin/file", text)
	r.git("/origin", "add", ".")
	r.git("/origin", "commit", "--quiet", "--message="+text)
}

func (r gitRig) checkedOut(step *Git, want string) {
	r.Helper()
	r.repeat(step)
	if got := r.read(step.Path + "/file"); got != want {
		r.Errorf("ref %q gives %q, want %q", step.Ref, got, want)
	}
}

func TestGitRepeatsWithEveryKindOfRef(t *testing.T) {
	r := newGitRig(t)
	commit := r.git("/origin", "rev-parse", "dev")
	refs := []struct{ ref, first, later string }{
		{"", "one", "two"},
		{"HEAD", "one", "two"},
		{"main", "one", "two"},
		{"refs/heads/main", "one", "two"},
		{"v1", "one", "one"},
		{"dev", "dev", "rewritten"},
		{"origin/dev", "dev", "rewritten"},
		{commit, "dev", "dev"},
		{commit[:7], "dev", "dev"},
	}
	for _, c := range refs {
		r.checkedOut(&Git{URL: "/origin", Path: "/work/at-" + c.ref, Ref: c.ref, Owner: "me"}, c.first)
	}
	r.commit("two")
	r.git("/origin", "checkout", "--quiet", "-B", "dev")
	r.commit("rewritten")
	r.git("/origin", "checkout", "--quiet", "main")
	for _, c := range refs {
		r.checkedOut(&Git{URL: "/origin", Path: "/work/at-" + c.ref, Ref: c.ref, Owner: "me"}, c.later)
	}
}

func TestGitFollowsAChangedRef(t *testing.T) {
	r := newGitRig(t)
	at := func(ref string) *Git { return &Git{URL: "/origin", Path: "/work", Ref: ref} }
	r.checkedOut(at("dev"), "dev")
	r.commit("two")
	r.checkedOut(at(r.git("/origin", "rev-parse", "--short", "main")), "two")
	r.git("/origin", "update-ref", "refs/changes/1", "dev")
	r.checkedOut(at("refs/changes/1"), "dev")
	r.checkedOut(at("v1"), "one")
	r.git("/origin", "tag", "--force", "v1")
	r.checkedOut(at("v1"), "two")

	r.git("/origin", "branch", "-D", "dev")
	r.fails(at("dev"), "exit status 128")
	r.fails(at("unknown"), "exit status 128")

	r.write("/work/file", "edited")
	wantPermanent(t, r.failure(at("refs/changes/1"), "exit status 128"), true)
	if got := r.read("/work/file"); got != "edited" {
		t.Errorf("an edit became %q", got)
	}
}

func TestGitDoesNotTakeATouchedFileForAnEdit(t *testing.T) {
	r := newGitRig(t)
	step := &Git{URL: "/origin", Path: "/work"}
	r.run(step)
	testkit.Must(t, os.Chtimes(r.at("/work/file"), time.Time{}, time.Unix(1e9, 0)))
	r.commit("two")
	r.checkedOut(step, "two")
}

func TestGitMirrorsEveryRef(t *testing.T) {
	r := newGitRig(t)
	step := &Git{URL: "/origin", Path: "/mirror.git", Mirror: true}
	r.repeat(step)
	r.commit("two")
	r.git("/origin", "tag", "v2")
	r.git("/origin", "branch", "-D", "dev")
	r.repeat(step)
	if got, want := r.git("/mirror.git", "show-ref"), r.git("/origin", "show-ref"); got != want {
		t.Errorf("the mirror has\n%s\nwant\n%s", got, want)
	}
}

func TestGitFailuresLeaveNothing(t *testing.T) {
	r := newGitRig(t)
	r.write("/srv/own/file", "")
	r.write("/srv/.cfgdrive-new/half", "from a killed agent")
	wantPermanent(t, r.failure(&Git{URL: "/none", Path: "/srv/work"}, "/none: git: exit status 128"), false)
	wantPermanent(t, r.failure(&Git{URL: "/origin", Path: "/srv/work", Ref: "unknown"}, "exit status"), true)
	r.lists("/srv", "own:700 own/file:600")

	err := r.failure(&Git{URL: "/origin", Path: "/srv/own", Owner: "54321"}, "/srv/own holds files, but no such clone")
	info, statErr := os.Stat(r.at("/srv/own/file"))
	if statErr != nil || ownerOf(info).uid != os.Getuid() || strings.Contains(err.Error(), "chown") {
		t.Errorf("files that are no clone were given away: %v", err)
	}
}

func TestGitKeepsNoPassword(t *testing.T) {
	t.Setenv("no_proxy", "*")
	r := newGitRig(t)
	r.git("/origin", "update-server-info")
	server := httptest.NewServer(http.FileServer(http.Dir(r.at("/origin"))))
	defer server.Close()
	address := strings.Replace(server.URL, "//", "//me:s3cret@", 1)
	r.checkedOut(&Git{URL: address + "/.git", Path: "/work"}, "one")
	if got := r.git("/work", "config", "remote.origin.url"); got != server.URL+"/.git" {
		t.Errorf("the clone keeps %s", got)
	}
	err := r.failure(&Git{URL: address + "/none", Path: "/failed"}, server.URL+"/none: git")
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the password shows in %v", err)
	}
}
