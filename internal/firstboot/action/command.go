package action

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run. Its output goes to the log.
type Command struct {
	Argv    []string
	Dir     string
	Env     []string // added to the agent's own
	Capture bool     // also return standard output
}

// Runner runs a command to its end, with its output going to the two files.
type Runner func(ctx context.Context, c Command, stdout, stderr *os.File) error

// runProgram is the Runner of a real node. When ctx ends, the whole process group is stopped.
func runProgram(ctx context.Context, c Command, stdout, stderr *os.File) error {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.SysProcAttr = childAttributes()
	cmd.Env = append(cmd.Environ(), c.Env...)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	if err == nil || ctx.Err() == nil {
		return err
	}
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // The group may be gone already.
	}
	return ctx.Err()
}

// CommandError is a program's failure.
type CommandError struct {
	Program string
	Cause   error
	Output  string // the end of standard error, or of standard output if that is all there is
}

func (e *CommandError) Error() string {
	text := fmt.Sprintf("%s: %v", e.Program, e.Cause)
	if errors.Is(e.Cause, context.DeadlineExceeded) {
		text = e.Program + ": stopped at its deadline"
	}
	if line := lastLine(e.Output); line != "" {
		text += ": " + line
	}
	return text
}

func (e *CommandError) Unwrap() error { return e.Cause }

// Exec runs a program.
func (h *Host) Exec(ctx context.Context, argv ...string) error {
	_, err := h.Run(ctx, Command{Argv: argv})
	return err
}

// Output runs a program and returns its standard output, even if it fails.
func (h *Host) Output(ctx context.Context, argv ...string) (string, error) {
	return h.Run(ctx, Command{Argv: argv, Capture: true})
}

// maxCapture bounds the memory that one program's answer takes.
const maxCapture = 256 << 20

// Run runs a command.
// Output goes to files, since a daemon that the command leaves behind would hold a pipe open.
func (h *Host) Run(ctx context.Context, c Command) (stdout string, err error) {
	out, err := os.CreateTemp(h.Dir, "output")
	if err != nil {
		return "", err
	}
	defer out.Close()
	os.Remove(out.Name())

	h.Logf("$ %q", c.Argv)
	logged := sizeOf(h.Log)
	run := h.Runner
	if run == nil {
		run = runProgram
	}
	err = run(ctx, c, out, h.Log)
	said := tail(h.Log, logged)
	if strings.TrimSpace(said) == "" {
		said = tail(out, 0)
	}
	_, logErr := io.Copy(h.Log, io.NewSectionReader(out, 0, sizeOf(out)))
	if c.Capture {
		data, readErr := io.ReadAll(io.NewSectionReader(out, 0, maxCapture))
		stdout = string(data)
		logErr = errors.Join(logErr, readErr)
	}
	if missing, ok := errors.AsType[*exec.Error](err); ok {
		return "", Permanent(&CommandError{Program: c.Argv[0], Cause: missing.Err})
	}
	if err != nil {
		return stdout, &CommandError{Program: filepath.Base(c.Argv[0]), Cause: err, Output: said}
	}
	return stdout, logErr
}

func sizeOf(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// tail returns the last whole lines after offset.
// Half a line could hold half a secret, which no redactor would know.
func tail(file *os.File, offset int64) string {
	start := max(offset, sizeOf(file)-16<<10)
	data, _ := io.ReadAll(io.NewSectionReader(file, start, 16<<10)) // It only adds to a message.
	text := string(data)
	if start > offset {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
