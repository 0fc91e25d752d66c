//go:build conformance

// Package heat_test imports the corpus's Heat template, and builds its drives.
package heat_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func arguments(t *testing.T, count string) []string {
	return []string{
		"import", "heat", testkit.Corpus(t, "heat/template.yaml"), "--subnet", "192.0.2.0/24", "-o", "stack",
		"-P", "k8s_minion_count=" + count, "-P", "ostack_tenant=t1", "-P", "ostack_username=u1", "-P", "ostack_password=not-a-real-password",
	}
}

func TestDrivesHoldHeatsUserData(t *testing.T) {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, arguments(t, "3")...)
	testkit.Cfgdrive(t, dir, "build", "stack/drive.yaml", "-o", "drives")
	if drives, _ := filepath.Glob(filepath.Join(dir, "drives", "*.iso")); len(drives) != 4 {
		t.Fatalf("built %v", drives)
	}
	for _, name := range []string{"k8s_master", "k8s_minion_0", "k8s_minion_1", "k8s_minion_2"} {
		testkit.Cfgdrive(t, dir, "extract", "drives/"+strings.ReplaceAll(name, "_", "-")+"-config.iso", name)
		if testkit.ReadFile(t, dir, name, "openstack/latest/user_data") != testkit.ReadFile(t, testkit.Corpus(t, "heat/expected/kubeadm", name+".user-data")) {
			t.Errorf("the user-data of %s differs", name)
		}
	}
}

func TestCountPastItsConstraint(t *testing.T) {
	cmd := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), arguments(t, "9")...)
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	left, _ := filepath.Glob(filepath.Join(cmd.Dir, "*"))
	if want := "Parameter 'k8s_minion_count' is invalid: Must be between 2 and 4 machines (Current Project Limit)"; err == nil || !strings.Contains(string(out), want) || len(left) > 0 {
		t.Errorf("%v, left %v:\n%s", err, left, out)
	}
}
