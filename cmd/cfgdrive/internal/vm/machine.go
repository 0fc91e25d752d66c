package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/spec"
)

// machine is one guest.
type machine struct {
	node.Facts
	node.Hardware
	lab      *lab
	settings spec.Settings
	folder   string // its part of scratch

	drive           string          // as it was built or given
	medium          string          // the drive as it can be attached
	bareDrive       string          // the same, without any installer around it
	keyMedium       string          // the image that unseals it, if any
	installer       *installer.Info // if the medium is one
	blank           blankDisk       // what that is to write
	image           string          // the cloud image, which is never written
	imageWasFetched bool
	keptDisk        string
	wasKept         bool // an earlier run made keptDisk
	consoleLog      string

	arch, accel string
	platform    *platform
	cards       []card
	ports       []Port
	sshAt       sshAddress

	running   runningGuest // if another run has started it
	qemu      *process
	paused    context.Context // ends if QEMU pauses the guest
	logs      []*os.File
	stepLines atomic.Int64  // how many the console has shown
	state     console.State // of its last verdict
	result    watch.Result
}

// named says which guest an error is about, if there are several.
func (m *machine) named(err error) error {
	if len(m.lab.machines) == 1 {
		return err
	}
	var problems diag.List
	problems.Add(diag.Pos{}, err)
	for _, problem := range problems {
		problem.Message = cmp.Or(m.Name, m.settings.Get(spec.Hostname).Text) + ": " + problem.Message
	}
	return problems
}

func (m *machine) choosePlatform() (err error) {
	m.platform, err = findPlatform(cmp.Or(m.arch, m.Arch))
	if err == nil && m.Arch != "" && m.Arch != m.platform.arch {
		return diag.Errorf(diag.Pos{File: "--arch"}, "the drive's agent is for %s", m.Arch)
	}
	return err
}

func (m *machine) prepareDisk(ctx context.Context) error {
	switch {
	case m.installer != nil:
		return m.prepareInstall(ctx)
	case m.wasKept:
		return nil
	case m.image == "":
		return diag.Errorf(diag.Pos{}, "run needs --image, the cloud image to boot")
	}
	return m.makeOverlay(ctx)
}

func (m *machine) start(ctx context.Context) (err error) {
	var qemu command
	defer qemu.closeFiles()
	if err := m.describe(&qemu); err != nil {
		return err
	}
	var pause func()
	m.paused, pause = context.WithCancel(context.Background())
	m.qemu, err = startProcess(ctx, m.platform.program, &qemu, m.lab.scratch, pause)
	return err
}

// consoleCopy is where another run can follow the console, wherever the user has sent the log.
func (m *machine) consoleCopy() string { return filepath.Join(m.folder, "console") }

func (m *machine) listen() error {
	var outputs []io.Writer
	for _, path := range []string{m.consoleLog, m.consoleCopy()} {
		log, err := createPrivate(path)
		if err != nil {
			return err
		}
		m.logs = append(m.logs, log)
		outputs = append(outputs, log)
	}
	if m.lab.Console != nil {
		outputs = append(outputs, &shownConsole{machine: m})
	}
	m.qemu.listen(io.MultiWriter(outputs...))
	return nil
}

// run follows a machine that has started, and stops it.
func (m *machine) run(ctx context.Context) error {
	var pushing sync.WaitGroup
	defer pushing.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(m.paused, func() {
		end(watch.Stop("QEMU paused the guest, as it does when the disk is full or the accelerator fails"))
	})()
	boot := m.newBoot()
	for mayForce := m.wasKept; ; mayForce = false {
		verdict, settled := boot.Await(ctx, m.qemu.lines)
		if !settled {
			break
		}
		if mayForce && m.HasPlan && (boot.HadFinished() || m.installer != nil) { // An installed disk has its own drive.
			pushing.Go(func() { m.push(ctx, end) })
			continue
		}
		m.sayVerdict(verdict)
		m.lab.judge(m, verdict)
	}
	reason := watch.Reason(ctx)
	if ctx.Err() == nil {
		reason = m.qemu.whyEnded()
	}
	m.conclude(boot, boot.CutShort(reason))
	if m.keptDisk != "" && boot.IsAlive() {
		m.qemu.powerDown(m.sayf)
	}
	return m.stop()
}

func (m *machine) newBoot() *watch.Boot {
	return &watch.Boot{HasPlan: m.HasPlan, Say: m.sayNews}
}

func (m *machine) conclude(boot *watch.Boot, verdict console.Line) {
	m.result = boot.Result(m.Name, verdict)
	m.lab.judge(m, verdict)
}

func (m *machine) stop() (err error) {
	if m.qemu != nil {
		err = m.qemu.stop()
	}
	for _, log := range m.logs {
		err = errors.Join(err, log.Close())
	}
	return err
}

// shownConsole keeps the lines of several guests apart.
type shownConsole struct {
	*machine
	line []byte
}

func (s *shownConsole) Write(data []byte) (int, error) {
	s.lab.lock.Lock()
	defer s.lab.lock.Unlock()
	if len(s.lab.machines) == 1 {
		return s.lab.Console.Write(data)
	}
	const longestLine = 4 << 10
	for _, c := range data {
		if c != '\n' && len(s.line) < longestLine {
			s.line = append(s.line, c)
		}
		if c != '\n' {
			continue
		}
		if _, err := fmt.Fprintf(s.lab.Console, "%s| %s\n", s.Name, s.line); err != nil {
			return 0, err
		}
		s.line = s.line[:0]
	}
	return len(data), nil
}
