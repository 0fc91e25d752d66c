package agent

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"cfgdrive/internal/firstboot/action"
)

// Node is all that the agent takes from the machine and the process that it runs in.
type Node struct {
	Root   string        // the folder that stands for /, also for consoles; empty on a real node
	Boot   string        // an id that differs after each reboot
	Runner action.Runner // starts programs; nil for the real ones
	Sync   func() error  // makes all that has been written durable

	// RunAgent runs another agent to its end. It returns ErrReported if that one has reported a failure.
	RunAgent func(ctx context.Context, argv []string, stdout, stderr io.Writer) error

	// The plan's variables are set in the process's own environment, because Go's libraries
	// look there: for PATH, the proxies and SSL_CERT_FILE.
	Environ []string
	Setenv  func(name, value string) error
}

// ThisNode is the real machine.
func ThisNode() Node {
	return Node{
		Boot:     action.ReadID("/proc/sys/kernel/random/boot_id"),
		Sync:     syncDisks,
		RunAgent: runAgent,
		Environ:  os.Environ(),
		Setenv:   os.Setenv,
	}
}

func runAgent(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
	agent := exec.Command(argv[0], argv[1:]...)
	agent.Stdin, agent.Stdout, agent.Stderr = os.Stdin, stdout, stderr
	// In a group of its own it gets Ctrl-C only once, from here. A second would end it without a word.
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := agent.Start(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = agent.Process.Signal(syscall.SIGTERM) }) // It may have ended.
	defer stop()
	err := agent.Wait()
	if agent.ProcessState.ExitCode() == 1 {
		return ErrReported
	}
	return err
}

func (n Node) host() *action.Host {
	host := &action.Host{Root: n.Root, Runner: n.Runner}
	host.Dir = host.Path(action.StateDir)
	return host
}

// path is where a path of the node is for this process.
func (n Node) path(onNode string) string { return n.host().Path(onNode) }

// has reports whether a path leads to something. An empty one, as for a setting that a plan leaves out, does not.
func (n Node) has(onNode string) bool {
	if !filepath.IsAbs(onNode) {
		return false
	}
	_, err := os.Stat(n.path(onNode))
	return err == nil
}
