//go:build bench

// Package bench times whole commands beside their peers. It reports ratios and
// asserts none: `make bench` runs it.
package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A race is one piece of work, done by cfgdrive and by each peer in turns.
type race struct {
	work   string
	dir    string
	ours   []string // cfgdrive's arguments
	rig    string   // a program to run in its place, for a part that has no command
	peers  []peer
	target float64  // times as fast as the fastest peer; 0 for none
	rounds int      // 0 for 11
	fails  bool     // the input is faulty, so exit status 1 is expected
	remove []string // outputs under dir to remove, untimed, before each run
}

type peer struct {
	name string
	argv []string
}

func shell(script string) []string { return []string{"sh", "-ec", script} }

// run prints one row: median times, peak memory and the ratio to the fastest peer. It returns our median.
func (r race) run(b *testing.B) time.Duration {
	b.Helper()
	program := cmp.Or(r.rig, filepath.Join(testkit.Bin(b), "cfgdrive"))
	runners := append([]peer{{"cfgdrive", append([]string{program}, r.ours...)}}, r.peers...)
	if r.rounds == 0 {
		r.rounds = 11
	}
	times := make([][]time.Duration, len(runners))
	cells := make([]string, len(runners))
	for i, runner := range runners { // This run also warms the caches.
		cells[i] = fmt.Sprintf("%d MiB", r.peakMemory(b, runner.argv)>>10)
	}
	for range r.rounds {
		for i, runner := range runners {
			times[i] = append(times[i], r.once(b, runner.argv))
		}
	}
	medians := make([]time.Duration, len(runners))
	for i, runner := range runners {
		slices.Sort(times[i])
		medians[i] = times[i][r.rounds/2]
		cells[i] = fmt.Sprintf("%s %.1f ms, %s", runner.name, medians[i].Seconds()*1000, cells[i])
	}
	fmt.Printf("| %s | %s | %s | %s |\n", r.work, cells[0], strings.Join(cells[1:], "; "), r.verdict(medians))
	return medians[0]
}

func (r race) verdict(medians []time.Duration) string {
	if len(r.peers) == 0 {
		return ""
	}
	ratio := float64(slices.Min(medians[1:])) / float64(medians[0])
	switch {
	case r.target == 0:
		return fmt.Sprintf("%.1fx", ratio)
	case ratio < r.target:
		return fmt.Sprintf("%.1fx, MISSES %gx", ratio, r.target)
	}
	return fmt.Sprintf("%.1fx, meets %gx", ratio, r.target)
}

// peakMemory is in KiB. It asks GNU time, as a child of ours would inherit our own peak.
func (r race) peakMemory(b *testing.B, argv []string) int {
	b.Helper()
	file := filepath.Join(b.TempDir(), "peak")
	if argv[0] == "sh" { // A peer whose pipeline is broken would otherwise look fast.
		argv = append([]string{"bash", "-o", "pipefail"}, argv[1:]...)
	}
	r.once(b, append([]string{"time", "-q", "-f", "%M", "-o", file}, argv...))
	peak, err := strconv.Atoi(strings.TrimSpace(testkit.ReadFile(b, file)))
	testkit.Must(b, err)
	return peak
}

func (r race) once(b *testing.B, argv []string) time.Duration {
	b.Helper()
	for _, name := range r.remove {
		testkit.Must(b, os.RemoveAll(filepath.Join(r.dir, name)))
	}
	syscall.Sync() // So that nobody pays for the previous runner's unsynced writes.
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = r.dir
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	if expected := r.fails && cmd.ProcessState.ExitCode() == 1; err != nil && !expected {
		b.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, &stderr)
	}
	return time.Since(start)
}
