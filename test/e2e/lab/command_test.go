//go:build e2e

// Package lab tests `cfgdrive run` with real QEMU, and `cfgdrive serve` with a real guest.
package lab

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// command is cfgdrive in the background, with its two outputs as one.
type command struct {
	*exec.Cmd
	t       *testing.T
	scratch string // its TMPDIR
	lines   *bufio.Scanner
	output  strings.Builder
}

func start(t *testing.T, dir string, args ...string) *command {
	t.Helper()
	return startProgram(t, dir, nil, append([]string{filepath.Join(testkit.Bin(t), "cfgdrive")}, args...)...)
}

func startProgram(t *testing.T, dir string, env []string, argv ...string) *command {
	t.Helper()
	c := &command{Cmd: exec.CommandContext(t.Context(), argv[0], argv[1:]...), t: t, scratch: t.TempDir()}
	c.Dir = dir
	c.Env = append(append(os.Environ(), "TMPDIR="+c.scratch), env...)
	output, err := c.StdoutPipe()
	testkit.Must(t, err)
	c.Stderr = c.Stdout
	c.lines = bufio.NewScanner(output)
	testkit.Must(t, c.Start())
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(dir, "*console.log"))
			for _, log := range logs {
				t.Log(testkit.ReadFile(t, log))
			}
			t.Log(c.output.String())
		}
	})
	return c
}

// await returns the next line that holds text.
func (c *command) await(text string) string {
	c.t.Helper()
	for c.lines.Scan() {
		c.output.WriteString(c.lines.Text() + "\n")
		if strings.Contains(c.lines.Text(), text) {
			return c.lines.Text()
		}
	}
	c.t.Fatalf("it ended without printing %q", text)
	return ""
}

// finish waits for the end, and wants a status, texts in the output, and nothing left behind.
func (c *command) finish(status int, texts ...string) string {
	c.t.Helper()
	for c.lines.Scan() {
		c.output.WriteString(c.lines.Text() + "\n")
	}
	err := c.Wait()
	if c.ProcessState.ExitCode() != status {
		c.t.Errorf("want status %d, got %v", status, err)
	}
	testkit.Contains(c.t, c.output.String(), texts...)
	if left := c.leftovers(); len(left) > 0 {
		c.t.Errorf("left behind: %q", left)
	}
	return c.output.String()
}

// leftovers lists the command's scratch files, and the processes that name them.
func (c *command) leftovers() []string {
	left, _ := filepath.Glob(filepath.Join(c.scratch, "*"))
	processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range processes {
		if args, _ := os.ReadFile(path); strings.Contains(string(args), c.scratch) {
			left = append(left, string(args))
		}
	}
	return left
}
