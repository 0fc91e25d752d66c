package example

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func named(name string) Example {
	return All[slices.IndexFunc(All, func(e Example) bool { return e.Name == name })]
}

func TestEachClusterGetsItsOwnPrivateSecrets(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	testkit.Must(t, named("kubernetes").Write(first, false))
	testkit.Must(t, named("kubernetes").Write(second, false))
	ignored := strings.Fields(testkit.ReadFile(t, first, ".gitignore"))
	for _, name := range []string{
		"ops", "secrets/join.env", "secrets/service-account.key", "secrets/cluster-ca.key", "secrets/etcd-ca.key",
	} {
		info, err := os.Stat(filepath.Join(first, name))
		testkit.Must(t, err)
		if info.Mode().Perm() != 0o600 || !slices.Contains(ignored, "/"+name) {
			t.Errorf("%s has the mode %v, and git ignores %v", name, info.Mode(), ignored)
		}
		if testkit.ReadFile(t, first, name) == testkit.ReadFile(t, second, name) {
			t.Errorf("two clusters have the same %s", name)
		}
	}
	for _, name := range []string{"cluster-ca", "etcd-ca"} {
		stem := filepath.Join(first, "secrets", name)
		_, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
		testkit.Must(t, err)
	}
	token := testkit.ReadFile(t, first, "secrets/join.env")
	if !regexp.MustCompile(`^KUBE_JOIN_TOKEN=[a-z0-9]{6}\.[a-z0-9]{16}\n$`).MatchString(token) {
		t.Errorf("%q is no bootstrap token", token)
	}
}

func TestOwnPlan(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{".gitignore": "mine\n"})
	testkit.Must(t, named("cfg01").Write(dir, true))
	if spec := testkit.ReadFile(t, dir, SpecName); !strings.Contains(spec, "\nplan: plan.yaml") {
		t.Errorf("the spec does not use the copy:\n%s", spec)
	}
	if !strings.Contains(testkit.ReadFile(t, dir, "plan.yaml"), "\nsteps:") {
		t.Error("the copy has no steps")
	}
	if got := testkit.ReadFile(t, dir, ".gitignore"); got != "mine\n" {
		t.Errorf("the user's ignore list became %q", got)
	}
}

func TestARefusalWritesNothing(t *testing.T) {
	for want, ownPlan := range map[string]bool{"it exists already": false, "uses no built-in plan": true} {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{SpecName: "mine"})
		if err := named("vm").Write(dir, ownPlan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || testkit.ReadFile(t, dir, SpecName) != "mine" {
			t.Errorf("%s: the folder changed, and holds %v", want, entries)
		}
	}
}
