package vm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

func (p *platform) bestAccelerator(ctx context.Context, say func(string)) string {
	accel := map[string]string{"linux": "kvm", "darwin": "hvf"}[runtime.GOOS]
	if accel == "" || p.arch != runtime.GOARCH {
		say("emulating the guest, which is slow: this machine cannot accelerate " + p.arch)
		return "tcg"
	}
	if err := p.tryAccelerator(ctx, accel); err != nil {
		say(fmt.Sprintf("emulating the guest, which is slow: %s does not work here (%v)", accel, err))
		return "tcg"
	}
	return accel
}

var errCrawls = errors.New("it opens, but runs the firmware far slower than emulation")

// tryAccelerator runs the firmware, since in a nested VM an accelerator may open and then run
// nothing, or crawl. Emulation sets the pace, so that a slow or busy host counts against both.
func (p *platform) tryAccelerator(ctx context.Context, accel string) error {
	const slack = 5
	start := time.Now()
	emulated, err := p.runFirmware(ctx, "tcg", time.Minute)
	patience := max(2*time.Second, slack*time.Since(start))
	if err != nil { // Some builds of QEMU cannot emulate.
		emulated, patience = time.Minute, time.Minute
	}
	// A cold cache slows the first run and so stretches our patience. CPU time is not affected, so compare that too.
	cost, err := p.runFirmware(ctx, accel, patience)
	if err == nil && cost > max(time.Second, slack*emulated) {
		return errCrawls
	}
	return err
}

// runFirmware starts a machine with no disk, and waits for its firmware to get through.
func (p *platform) runFirmware(ctx context.Context, accel string, patience time.Duration) (cpu time.Duration, err error) {
	// With these flags a PC that has nothing to boot exits, so it does not outlive us if we are killed.
	args := append(p.machineArgs(accel), "-serial", "stdio", "-boot", "reboot-timeout=0", "-no-reboot")
	if p.arch == "arm64" {
		firmware, err := p.uefiArgs()
		if err != nil {
			return 0, err
		}
		args = append(args, firmware...)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var complaint strings.Builder
	qemu := exec.CommandContext(ctx, p.program, args...)
	qemu.Stderr = &complaint
	qemu.WaitDelay = time.Second
	serial, err := qemu.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := qemu.Start(); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { serial.Close() })()
	done := false
	for lines := bufio.NewScanner(serial); !done && lines.Scan(); {
		done = strings.Contains(lines.Text(), p.firmwareDone)
	}
	cancel()
	_ = qemu.Wait() // We have just killed it.
	if done {
		return qemu.ProcessState.UserTime() + qemu.ProcessState.SystemTime(), nil
	}
	reason, _, _ := strings.Cut(complaint.String(), "\n")
	return 0, errors.New(cmp.Or(reason, errCrawls.Error()))
}
