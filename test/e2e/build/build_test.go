//go:build e2e

// Package build tests what only a real process shows: signals, other users and tight limits.
package build

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// startSlowBuild returns once the build is writing dir/out/drive.iso from dir/big.
func startSlowBuild(t *testing.T, dir string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	testkit.WriteFiles(t, dir, map[string]string{"big": "", "out/drive.iso": "old"})
	testkit.Must(t, os.Truncate(filepath.Join(dir, "big"), 3<<30))
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), filepath.Join(testkit.Bin(t), "cfgdrive"), "build", "--add", "big", "-o",
		"out/drive.iso")
	cmd.Dir, cmd.Stderr = dir, &stderr
	testkit.Must(t, cmd.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", cmd.Process.Pid))
		if slices.ContainsFunc(open, func(fd string) bool {
			target, _ := os.Readlink(fd)
			return filepath.Base(target) == "big"
		}) {
			return cmd, &stderr
		}
	}
	t.Fatal("the build never began to read")
	return nil, nil
}

func TestAStoppedBuildLeavesOnlyTheOldImage(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*os.Process, string) error
		want    string
	}{
		"Ctrl-C":  {func(p *os.Process, _ string) error { return p.Signal(os.Interrupt) }, "error: interrupted\n"},
		"SIGTERM": {func(p *os.Process, _ string) error { return p.Signal(syscall.SIGTERM) }, "error: interrupted\n"},
		"SIGKILL": {func(p *os.Process, _ string) error { return p.Kill() }, ""},
		"the input changes": {
			func(_ *os.Process, dir string) error { return os.Truncate(filepath.Join(dir, "big"), 1) },
			"big: error: the file changed while it was being read\n  hint: build again once nothing writes to it\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			cmd, stderr := startSlowBuild(t, dir)
			testkit.Must(t, c.disturb(cmd.Process, dir))
			if err := cmd.Wait(); err == nil || !strings.HasSuffix(stderr.String(), c.want) ||
				strings.Count(stderr.String(), "error") > 1 {
				t.Errorf("got %v: %s", err, stderr)
			}
			left, _ := os.ReadDir(filepath.Join(dir, "out"))
			if len(left) != 1 || testkit.ReadFile(t, dir, "out/drive.iso") != "old" {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestAPlainUserWithFewFilesAndNoProgramsGetsRootsBytes(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	testkit.Must(t, os.Chmod(dir, 0o777))
	testkit.Run(t, dir, "cp", "-R", testkit.Bin(t), "bin")
	testkit.Cfgdrive(t, dir, "init", "cfg01", "lab")
	files := map[string]string{}
	for i := range 3000 {
		files[fmt.Sprintf("lab/model/extra/%d/%d", i%300, i)] = fmt.Sprint(i)
	}
	testkit.WriteFiles(t, dir, files)
	testkit.Cfgdrive(t, dir, "build", "lab/drive.yaml", "-o", "root.iso")

	asNobody := func(command string) (string, error) {
		cmd := exec.Command("/bin/sh", "-c",
			"ulimit -n 64; umask 027; exec bin/cfgdrive "+command+" lab/drive.yaml --cache cache -o nobody.iso")
		cmd.Dir, cmd.Env = dir, []string{"PATH=/nowhere", "TMPDIR=/nowhere", "TZ=Pacific/Auckland"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := asNobody("build"); err != nil {
		t.Fatal(out, err)
	}
	testkit.Run(t, dir, "cmp", "root.iso", "nobody.iso")

	testkit.Must(t, os.Chmod(filepath.Join(dir, "lab/model/extra/7/7"), 0o600))
	for _, command := range []string{"check", "build"} {
		if out, err := asNobody(command); err == nil || !strings.HasSuffix(out, "extra/7/7: permission denied\n") {
			t.Errorf("%s gave %v: %s", command, err, out)
		}
	}
	testkit.Run(t, dir, "cmp", "root.iso", "nobody.iso")
}

func TestCtrlCEndsACommandThatWaitsForInput(t *testing.T) {
	for _, command := range []string{
		"check --user-data pipe", "localds out pipe", "plan pipe", "render pipe",
		"import heat pipe --subnet 192.0.2.0/24 -o out", "run pipe", "deploy pipe",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			dir, scratch := t.TempDir(), t.TempDir()
			testkit.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
			var stderr strings.Builder
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			cmd := exec.CommandContext(ctx, filepath.Join(testkit.Bin(t), "cfgdrive"), strings.Fields(command)...)
			cmd.Dir, cmd.Stderr = dir, &stderr
			cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
			testkit.Must(t, cmd.Start())
			go func() {
				pipe, _ := os.OpenFile(filepath.Join(dir, "pipe"), os.O_WRONLY, 0) // This returns once the command reads.
				defer pipe.Close()
				_ = cmd.Process.Signal(os.Interrupt)
				<-ctx.Done()
			}()
			err := cmd.Wait()
			left, _ := os.ReadDir(scratch)
			if cmd.ProcessState.ExitCode() != 1 || stderr.String() != "error: interrupted\n" || len(left) > 0 {
				t.Errorf("got %v and %q, and %v is left", err, &stderr, left)
			}
		})
	}
}
