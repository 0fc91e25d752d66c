// Package vm boots drives in virtual machines under QEMU, for as long as one command runs.
//
// Run needs nothing in a guest but cloud-init. It learns how first boot goes from the serial console alone:
//
//	drives -> NICs that suit them -> a QEMU for each, on an overlay -> console lines -> verdicts
//
// The guests share a network, which package wire switches.
package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/vm/wire"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed"
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
)

// mostGuests keeps a fleet's spec from taking all of this machine's memory.
const mostGuests = 32

// Options are what the user asks of a run. Each machine's image and hardware are among its drive's settings.
type Options struct {
	Request    seed.Request // the drives to build
	Drive      string       // the image of one that is built already; of the Request, only its flags then count
	Identities []string     // files that open sealed drives

	Accel    string // kvm, hvf or tcg; "" for the best that works
	UEFI     bool
	NICs     []NIC // the first is for the drive's default route
	SSHPort  int   // the first guest's; 0 for any that are free
	SSHUser  string
	Forwards []Forward

	Wait    bool          // stop the machines at the verdict
	Timeout time.Duration // 0 for none or, with Wait, one that suits the drives
	Again   bool          // give the drives to guests that are running or were kept
	From    string        // the step at which those begin

	KeepDisk   string // a new file for the overlay, or a folder; "" throws it away
	ConsoleLog string // a file or a folder; "" for this one
	JUnit      string

	Report  func(diag.List) error // gets the build's problems
	Say     func(Event)           // gets one event at a time
	Console io.Writer             // gets the whole of each console, if not nil
}

// lab is one run.
type lab struct {
	Options
	scratch  string
	inputs   []string // what the drives were built from
	made     []string // files and folders that go again if the machines do not start
	machines []*machine
	wire     wire.Switch
	end      context.CancelCauseFunc // stops all machines
	lock     sync.Mutex              // for Say, Console and the machines' states
}

// Run boots the machines and follows them until they power off, the time is up, ctx
// ends or, with Wait, there is a verdict. The Result is nil if they never started.
func Run(ctx context.Context, options Options) (*Result, error) {
	defer options.Request.Progress.Stop()
	if _, err := exec.LookPath("qemu-img"); err != nil {
		return nil, needQEMU("QEMU is not installed: qemu-img is not in PATH", options.Request.Flags.Get(spec.Arch).Text)
	}
	scratch, err := output.Scratch(node.ScratchBase(), scratchPrefix)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	l := &lab{Options: options, scratch: scratch}
	defer l.wire.Close()
	if err := l.gather(ctx); err != nil {
		return nil, err
	}
	output.Hold() // It is never released, since the result is still to be printed after that.
	if l.Again {
		running, err := l.findRunning()
		if err != nil {
			return nil, err
		}
		if running {
			return l.tryOnRunning(ctx)
		}
	}
	record, err := l.start(ctx)
	if err != nil {
		return nil, errors.Join(err, l.abandon())
	}
	defer record.Close()
	for _, m := range l.machines {
		m.announce()
	}
	return l.follow(ctx, func(ctx context.Context, m *machine) error { return m.run(ctx) })
}

const scratchPrefix = "cfgdrive-run-"

// start leaves the logs of an earlier run alone until every QEMU has accepted its arguments.
func (l *lab) start(ctx context.Context) (record io.Closer, err error) {
	if err := l.prepare(ctx); err != nil {
		return nil, err
	}
	accelerators := map[string]string{}
	for _, m := range l.machines {
		m.accel = cmp.Or(l.Accel, accelerators[m.platform.arch])
		if m.accel == "" {
			m.accel = m.platform.bestAccelerator(ctx, func(text string) { l.say(Event{Kind: Progress, Text: text}) })
		}
		accelerators[m.platform.arch] = m.accel
		if err := m.start(ctx); err != nil {
			return nil, m.named(err)
		}
	}
	for _, m := range l.machines {
		if err := m.listen(); err != nil {
			return nil, err
		}
	}
	return l.writeRecord()
}

func (l *lab) prepare(ctx context.Context) error {
	for _, m := range l.machines {
		if err := m.choosePlatform(); err != nil {
			return m.named(err)
		}
	}
	if err := l.placeOutputs(); err != nil {
		return err
	}
	if l.Again {
		if err := l.findKept(); err != nil {
			return err
		}
	}
	for _, m := range l.machines {
		if err := m.prepareDisk(ctx); err != nil {
			return m.named(err)
		}
	}
	return l.arrangeNetwork()
}

// abandon takes back a start that has failed.
func (l *lab) abandon() (err error) {
	for _, m := range l.machines {
		err = errors.Join(err, m.stop())
	}
	for _, path := range slices.Backward(l.made) {
		os.Remove(path)
	}
	return err
}

// follow has watchOne take each machine to its result, all at once.
func (l *lab) follow(ctx context.Context, watchOne func(context.Context, *machine) error) (*Result, error) {
	if l.Timeout == 0 && l.Wait {
		l.Timeout = watch.Patience(slices.ContainsFunc(l.machines, func(m *machine) bool { return m.HasPlan }))
	}
	ctx, cancel := watch.WithTimeout(ctx, l.Timeout)
	defer cancel()
	ctx, l.end = context.WithCancelCause(ctx)
	defer l.end(nil)
	failures := make([]error, len(l.machines))
	var all sync.WaitGroup
	for i, m := range l.machines {
		all.Go(func() { failures[i] = watchOne(ctx, m) })
	}
	all.Wait()
	junitErr := l.writeJUnit() // The report is wanted even if a log failed.
	return l.result(), errors.Join(append(failures, junitErr)...)
}

// judge takes note of a verdict. A guest that is done runs on until all are, since the others may need it.
func (l *lab) judge(m *machine, verdict console.Line) {
	l.lock.Lock()
	defer l.lock.Unlock()
	m.state = verdict.State
	switch {
	case !l.Wait:
	case verdict.State == console.Failed:
		l.end(watch.Stop(fmt.Sprintf("stopped, as %s has failed", m.Name)))
	case !slices.ContainsFunc(l.machines, func(m *machine) bool { return m.state != console.Done }):
		l.end(nil)
	}
}
