//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

const checkLog = "check.log"

// emulation is one run of QEMU, and how it should end.
type emulation struct {
	dir        string
	args       []string
	checks     bool // it must end with a passed check
	cutPowerAt string
	failAt     []string
	readScreen bool
	timeout    time.Duration
}

func (e emulation) run(t testing.TB) Result {
	t.Helper()
	testkit.WriteFiles(t, e.dir, map[string]string{checkLog: ""})
	live, err := os.Create(filepath.Join(e.dir, "console.log")) // for whoever wonders why a test is slow
	testkit.Must(t, err)
	defer live.Close()
	defer Slot(t)()

	ctx, cutPower := context.WithTimeout(t.Context(), cmp.Or(e.timeout, 15*time.Minute))
	defer cutPower()
	var result Result
	var complaints bytes.Buffer
	var reading sync.WaitGroup
	bad := append([]string{"end Kernel panic"}, e.failAt...)
	console := &watcher{text: e.cutPowerAt, found: cutPower, bad: bad, fail: cutPower}
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", e.args...)
	qemu.Dir = e.dir
	qemu.Stdout = io.MultiWriter(console, live)
	qemu.Stderr = &complaints
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if e.readScreen {
		screen := attachScreen(t, qemu)
		console.found = func() {
			reading.Go(func() {
				defer cutPower()
				result.Screen = screen.await(ctx, e.cutPowerAt)
			})
		}
	}
	err = qemu.Run()
	timedOut := ctx.Err()
	cutPower()
	reading.Wait()

	result.Console = strings.ReplaceAll(console.output.String(), "\r", "")
	result.Output = testkit.ReadFile(t, e.dir, checkLog)
	switch {
	case console.failedAt != "":
		t.Fatalf("the console showed %q\n%s", console.failedAt, result)
	case console.seen:
	case err != nil:
		t.Fatalf("QEMU: %v\n%s%s", cmp.Or(timedOut, err), &complaints, result)
	case e.cutPowerAt != "":
		t.Fatalf("the console never showed %q\n%s", e.cutPowerAt, result)
	case e.checks && !strings.Contains(result.Output, "\nCHECK-EXIT=0\n"):
		t.Fatalf("the check failed or never ran\n%s", result)
	}
	t.Logf("the guest took %s of CPU", (qemu.ProcessState.UserTime() + qemu.ProcessState.SystemTime()).Round(time.Second))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(result)
		}
	})
	return result
}

// watcher keeps the console. It calls found when that first shows text, and fail when it shows one of bad.
type watcher struct {
	output   bytes.Buffer
	text     string
	found    func()
	seen     bool
	bad      []string
	fail     func()
	failedAt string
}

func (w *watcher) Write(data []byte) (int, error) {
	from := max(0, w.output.Len()-1024)
	w.output.Write(data)
	recent := string(w.output.Bytes()[from:])
	shows := func(text string) bool { return text != "" && strings.Contains(recent, text) }
	if !w.seen && shows(w.text) {
		w.seen = true
		w.found()
	}
	for _, text := range w.bad {
		if shows(text) {
			w.failedAt = text
			w.fail()
		}
	}
	return len(data), nil
}
