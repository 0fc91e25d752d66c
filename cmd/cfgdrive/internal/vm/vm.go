// Package vm boots a drive in a virtual machine under QEMU.
//
// Run needs nothing in the guest but cloud-init. It learns how first boot goes
// from the serial console alone, where the agent reports each step and
// cloud-init its stages and failures:
//
//	drive -> NICs that suit it -> QEMU on an overlay -> console lines -> a verdict
package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed"
)

// Options are what the user asks of a virtual machine.
type Options struct {
	Image    string    // the cloud image, which is never written; the Request's, if that names one
	KeepDisk string    // a new file for the overlay; "" throws it away
	DiskSize node.Size // 0 keeps the image's
	Memory   node.Size
	CPUs     int
	Arch     string // amd64 or arm64; "" for that of the drive's agent, or else of this machine
	Accel    string // kvm, hvf or tcg; "" for the best that works
	UEFI     bool
	NICs     []NIC // the first is for the drive's default route
	SSHPort  int   // 0 for any that is free

	Wait       bool          // stop the machine at the verdict
	Timeout    time.Duration // 0 for none or, with Wait, one that suits the drive
	ConsoleLog string        // "" for HOSTNAME-console.log
	JUnit      string

	Request *seed.Request // the drive to build, or nil
	Drive   string        // the image of one that is built already

	Identities []string // files that open a sealed drive

	Report   func(diag.List) error // gets the build's problems
	Progress func(line string)
	Console  io.Writer // gets the whole console, if not nil
	Started  func(Result)
}

// Result is how first boot went.
type Result struct {
	State       console.State  `json:"state"`
	Step        string         `json:"step,omitempty"`
	Detail      string         `json:"detail,omitempty"`
	Steps       []console.Line `json:"steps"`
	Accelerator string         `json:"accelerator"`
	SSH         string         `json:"ssh,omitempty"`
	ConsoleLog  string         `json:"console_log"`
	Disk        string         `json:"disk,omitempty"`
}

// Err is nil only if first boot was seen to succeed.
func (r *Result) Err() error {
	if r.State == console.Done {
		return nil
	}
	what := "first boot failed"
	if r.Step != "" {
		what += fmt.Sprintf(" at step %q", r.Step)
	}
	return diag.Errorf(diag.Pos{}, "%s: %s", what, r.Detail).Fix("the console is in %s", r.ConsoleLog)
}

// Run boots the machine and follows it until it powers off, the time is up, ctx
// ends or, with Wait, there is a verdict. The Result is nil if it never started.
func Run(ctx context.Context, options Options) (*Result, error) {
	if options.Request != nil {
		defer options.Request.Progress.Stop()
	}
	if _, err := exec.LookPath("qemu-img"); err != nil {
		return nil, needQEMU("QEMU is not installed: qemu-img is not in PATH", options.Arch)
	}
	// An overlay can outgrow /tmp, which is often in memory.
	scratch, err := os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "cfgdrive-run-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	m := machine{Options: options, scratch: scratch}
	if err := m.prepare(ctx); err != nil {
		return nil, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	qemu, log, err := m.start(ctx, func() {
		end(watch.Stop("QEMU paused the guest, as it does when the disk is full or the accelerator fails"))
	})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	result := &Result{
		State: console.Running, Accelerator: m.Accel, SSH: m.sshCommand(),
		ConsoleLog: m.ConsoleLog, Disk: m.KeepDisk,
	}
	options.Started(*result)

	boot := watch.Boot{HasPlan: m.drive.HasPlan, Say: func(e watch.Event) { options.Progress(e.Text) }}
	ctx, cancel := watch.WithTimeout(ctx, m.Timeout)
	defer cancel()
	verdict := m.follow(ctx, qemu, &boot)
	if m.KeepDisk != "" && boot.IsAlive() {
		qemu.powerDown(options.Progress)
	}
	err = qemu.stop()
	result.State, result.Step, result.Detail = verdict.State, verdict.Step, verdict.Detail
	result.Steps = boot.Steps()
	junitErr := m.writeJUnit(boot.Steps(), verdict) // The report is wanted even if the log failed.
	return result, errors.Join(err, junitErr)
}

// machine is a VM with its defaults settled.
type machine struct {
	Options
	scratch  string
	inputs   []string // what the drive was built from
	drive    *driveFacts
	platform *platform
	cards    []card

	imageWasFetched bool
}

func (m *machine) prepare(ctx context.Context) (err error) {
	if m.Request != nil {
		if err := m.build(ctx); err != nil {
			return err
		}
	}
	m.inputs = append(m.inputs, m.Identities...)
	m.drive, err = m.readDrive(ctx)
	if err != nil {
		return err
	}
	m.platform, err = findPlatform(cmp.Or(m.Arch, m.drive.Arch))
	if err != nil {
		return err
	}
	if m.drive.Arch != "" && m.drive.Arch != m.platform.arch {
		return diag.Errorf(diag.Pos{File: "--arch"}, "the drive's agent is for %s", m.drive.Arch)
	}
	m.ConsoleLog = cmp.Or(m.ConsoleLog, m.drive.Name+"-console.log")
	if err := m.checkOutputs(); err != nil {
		return err
	}
	if m.Timeout == 0 && m.Wait {
		m.Timeout = watch.Patience(m.drive.HasPlan)
	}
	return m.arrangeCards()
}

func (m *machine) start(ctx context.Context, pause func()) (qemu *process, log *os.File, err error) {
	disk := cmp.Or(m.KeepDisk, filepath.Join(m.scratch, "disk.qcow2"))
	if err := m.makeOverlay(ctx, disk); err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			os.Remove(disk)
			discardLog(log)
		}
	}()
	if m.Accel == "" {
		m.Accel = m.platform.bestAccelerator(ctx, m.Progress)
	}
	args, err := m.qemuArgs(disk)
	if err != nil {
		return nil, nil, err
	}
	log, err = createPrivate(m.ConsoleLog)
	if err != nil {
		return nil, nil, err
	}
	serial := io.MultiWriter(log, cmp.Or(m.Console, io.Discard))
	qemu, err = startProcess(ctx, m.platform.program, args, m.scratch, serial, pause)
	return qemu, log, err
}

// follow feeds the console to boot, and returns the verdict when the machine is to stop.
func (m *machine) follow(ctx context.Context, qemu *process, boot *watch.Boot) console.Line {
	for {
		verdict, settled := boot.Await(ctx, qemu.lines)
		switch {
		case !settled && ctx.Err() != nil:
			return boot.CutShort(watch.Reason(ctx))
		case !settled:
			return boot.CutShort(qemu.whyEnded())
		case m.Wait:
			return verdict
		}
		m.Progress(watch.Text(verdict) + "; the guest runs on until Ctrl-C")
	}
}
