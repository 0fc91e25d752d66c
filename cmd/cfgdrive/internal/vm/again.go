package vm

import (
	"archive/tar"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

//go:embed again.sh
var againScript string

var againFlag = diag.Pos{File: "--again"}

// findKept marks the machines whose disks an earlier run has kept. Others, such as a new drive's, start afresh.
func (l *lab) findKept() error {
	for _, m := range l.machines {
		_, err := os.Stat(m.keptDisk)
		m.wasKept = err == nil
	}
	switch {
	case !slices.ContainsFunc(l.machines, func(m *machine) bool { return m.wasKept }):
		return diag.Errorf(againFlag, "no guest of this spec is running, and none is kept").
			Fix("leave the flag out for a first boot, or name the earlier run's --keep-disk")
	case l.From != "":
		return diag.Errorf(diag.Pos{File: "--from"}, "a kept guest begins its plan by itself, as it boots").
			Fix("boot it without --from and --wait, and use --from while it runs")
	}
	return nil
}

// tryOnRunning gives the drives to the guests of another run, which go on running.
func (l *lab) tryOnRunning(ctx context.Context) (*Result, error) {
	l.machines = slices.DeleteFunc(l.machines, func(m *machine) bool { return !m.HasPlan })
	if len(l.machines) == 0 {
		return nil, diag.Errorf(againFlag, "there is no plan to try, and cloud-init reads a drive only at boot").
			Fix("stop the guest, and run it anew")
	}
	for _, m := range l.machines {
		if err := m.checkLogin(); err != nil {
			return nil, m.named(err)
		}
	}
	if err := l.checkOutputs(); err != nil {
		return nil, err
	}
	l.Wait = true
	return l.follow(ctx, func(ctx context.Context, m *machine) error { return m.tryAgain(ctx) })
}

func (m *machine) tryAgain(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	lines := make(chan string)
	serial, err := m.running.follow(ctx)
	if err != nil {
		m.conclude(m.newBoot(), console.Line{State: console.Failed, Detail: "its console cannot be read"})
		return err
	}
	defer serial.Close()
	helpers.Go(func() { passAfterMark(ctx, serial, lines) })
	helpers.Go(func() { m.push(ctx, end) })
	boot := m.newBoot()
	verdict := boot.Follow(ctx, lines, func() string { return "the guest has stopped" })
	m.sayVerdict(verdict)
	m.conclude(boot, verdict)
	return nil
}

// passAfterMark leaves out the last words of the run that is being replaced.
func passAfterMark(ctx context.Context, serial io.Reader, lines chan<- string) {
	defer close(lines)
	marked := false
	_ = watch.Split(serial, io.Discard, func(line string) { // Discard cannot fail.
		marked = marked || strings.Contains(line, watch.AgainMark)
		if marked {
			select {
			case lines <- line:
			case <-ctx.Done():
			}
		}
	})
}

func (m *machine) checkLogin() error {
	switch {
	case m.sshAt.Host == "":
		return diag.Errorf(againFlag, "the drive goes to the guest over SSH, and its network has no way in")
	case m.login() == "":
		return diag.Errorf(againFlag, "the drive goes to the guest over SSH, and gives no account a key").
			Fix("set `cloud-user-name` and `ssh-keys`, or name the image's own login with --ssh-user")
	case m.login() == node.UnknownUser:
		return diag.Errorf(againFlag, "the drive goes to the guest over SSH, and does not name the image's default user").
			Fix("name it with --ssh-user")
	}
	return nil
}

// push has the guest run the drive's plan. The verdict comes by the console, since a plan may reboot.
// So a failure here ends the watch only if the console then has nothing more to say.
func (m *machine) push(ctx context.Context, end context.CancelCauseFunc) {
	if err := m.checkLogin(); err != nil {
		end(watch.Stop(err.Error()))
		return
	}
	m.sayf("giving the drive to the guest over SSH")
	before := m.stepLines.Load()
	err := m.runAgainScript(ctx)
	if err == nil || ctx.Err() != nil {
		return
	}
	const consoleLag = 2 * time.Second
	select {
	case <-ctx.Done():
	case <-time.After(consoleLag):
	}
	if m.stepLines.Load() == before {
		end(watch.Stop("the guest did not take the drive: " + err.Error()))
	}
}

func (m *machine) runAgainScript(ctx context.Context) error {
	remote := []string{"sh", "-c", againScript, "again.sh", watch.AgainMark}
	if m.lab.From != "" {
		remote = append(remote, "--from="+m.lab.From)
	}
	if m.login() != "root" {
		remote = slices.Insert(remote, 0, "sudo", "-n")
	}
	ssh := exec.CommandContext(ctx, "ssh", slices.Concat([]string{"-T"}, m.sshArgs(), []string{shellWords(remote...)})...)
	var complaint strings.Builder
	ssh.Stderr = &complaint
	ssh.WaitDelay = time.Second
	input, err := ssh.StdinPipe()
	if err != nil {
		return err
	}
	if err := ssh.Start(); err != nil {
		return err
	}
	sendErr := m.sendMedia(input)
	input.Close()
	if err := ssh.Wait(); err != nil {
		return errors.New(cmp.Or(console.OneLine(complaint.String()), err.Error()))
	}
	return sendErr
}

func (m *machine) sendMedia(w io.Writer) error {
	archive := tar.NewWriter(w)
	if err := addFile(archive, "drive", m.bareDrive); err != nil {
		return err
	}
	if m.keyMedium != "" {
		if err := addFile(archive, "keys", m.keyMedium); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
