package vm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/vm/wire"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// process is a running QEMU.
type process struct {
	lines chan string // of the console, once listen is called; closed when QEMU has ended

	cmd       *exec.Cmd
	serial    io.Reader
	listening sync.Once
	monitor   *os.File
	pause     func() // called if QEMU pauses the guest
	stderr    bytes.Buffer
	watchdog  *exec.Cmd
	logErr    error
}

// monitorFD is the first of the files that QEMU inherits.
const monitorFD = 3

// watchdogScript ends QEMU and removes the scratch folder if we are killed, which closes its input.
// A parent-death signal would end QEMU too, but only on Linux.
const watchdogScript = `read -r _; kill -9 "$1"; PATH=$PATH:/usr/bin:/bin rm -rf -- "$2"`

// startProcess returns once QEMU has accepted its arguments. If we are killed, QEMU ends and scratch goes.
func startProcess(ctx context.Context, program string, qemu *command, scratch string, pause func()) (*process, error) {
	ours, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &process{lines: make(chan string), pause: pause, monitor: ours}

	// QEMU and the watchdog get process groups of their own, so that Ctrl-C leaves us time to shut the guest down.
	apart := &syscall.SysProcAttr{Setpgid: true}
	qemu.add("-serial", "stdio")
	qemu.add("-chardev", "socket,id=qmp,fd=%d", monitorFD)
	qemu.add("-mon", "chardev=qmp,mode=control")
	p.cmd = exec.Command(program, qemu.args...)
	p.cmd.ExtraFiles = append([]*os.File{theirs}, qemu.files...)
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = apart
	p.serial, err = p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.monitor.Close())
	}
	theirs.Close()

	p.watchdog = exec.Command("/bin/sh", "-c", watchdogScript, "cfgdrive-watchdog", strconv.Itoa(p.cmd.Process.Pid), scratch)
	p.watchdog.SysProcAttr = apart
	_, err = p.watchdog.StdinPipe()
	if err == nil {
		err = p.watchdog.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}

	ready := make(chan bool, 1)
	go p.readMonitor(ready)
	p.send("qmp_capabilities")
	select {
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), p.stop())
	case ok := <-ready:
		if !ok {
			p.drain(10 * time.Second)
			stopErr := p.stop() // The reason is known only once QEMU has ended.
			return nil, errors.Join(stopErr, p.refusal())
		}
	}
	return p, nil
}

func (p *process) refusal() error {
	problem := diag.Errorf(diag.Pos{}, "%s", p.whyEnded())
	if strings.Contains(problem.Message, "bridge helper") {
		problem.Fix("the bridge must exist, /etc/qemu/bridge.conf must say `allow BRIDGE`, and qemu-bridge-helper must run as root")
	}
	return problem
}

// listen begins to read the console, which waits in its pipe until then.
func (p *process) listen(log io.Writer) {
	p.listening.Do(func() {
		go func() {
			p.logErr = watch.Split(p.serial, log, func(line string) { p.lines <- line })
			_ = p.cmd.Wait() // whyEnded reads the status.
			close(p.lines)
		}()
	})
}

// readMonitor reports on ready whether QEMU answered, which it does only once the machine is made.
func (p *process) readMonitor(ready chan<- bool) {
	defer close(ready)
	scanner := bufio.NewScanner(p.monitor)
	answered := false
	for scanner.Scan() {
		var message struct {
			Event  string
			Return json.RawMessage
		}
		if err := json.Unmarshal(scanner.Bytes(), &message); err != nil {
			continue
		}
		switch {
		case message.Return != nil && !answered:
			answered = true
			ready <- true
		case message.Event == "STOP":
			p.pause()
		}
	}
}

// send ignores a failed write. It means that QEMU has ended, which shows when lines closes.
func (p *process) send(command string) { fmt.Fprintf(p.monitor, "{\"execute\": %q}\n", command) }

// drain passes over the console until QEMU ends, and reports whether it did so in time.
func (p *process) drain(patience time.Duration) bool {
	p.listen(io.Discard)
	timeUp := time.After(patience)
	for {
		select {
		case _, open := <-p.lines:
			if !open {
				return true
			}
		case <-timeUp:
			return false
		}
	}
}

// powerDown presses the power button, so that a disk to be kept is left clean.
func (p *process) powerDown(sayf func(string, ...any)) {
	const patience = 2 * time.Minute
	if p.drain(10 * time.Millisecond) {
		return
	}
	sayf("shutting the guest down")
	// A guest that is still booting misses a press.
	for end := time.Now().Add(patience); time.Now().Before(end); {
		p.send("system_powerdown")
		if p.drain(15 * time.Second) {
			return
		}
	}
	sayf("the guest did not shut down in %s, so its power is cut", patience)
}

// stop ends QEMU, and returns any failure to keep its console.
func (p *process) stop() error {
	const patience = 5 * time.Second // It flushes a kept disk.
	p.send("quit")
	if !p.drain(patience) {
		_ = p.cmd.Process.Kill() // It may have ended just now.
		for range p.lines {
		}
	}
	if p.watchdog.Process != nil {
		_ = p.watchdog.Process.Kill()
		_ = p.watchdog.Wait() // It ends by our signal.
	}
	return errors.Join(p.logErr, p.monitor.Close())
}

// whyEnded may be called once lines is closed.
func (p *process) whyEnded() string {
	lines := slices.DeleteFunc(strings.Split(p.stderr.String(), "\n"), func(line string) bool {
		return strings.HasSuffix(line, " with no nics") // The hub between a router and its cable needs none.
	})
	complaint := console.OneLine(strings.Join(lines, " "))
	if !p.cmd.ProcessState.Success() || strings.Contains(complaint, "terminating on signal") {
		return fmt.Sprintf("QEMU ended (%s): %s", p.cmd.ProcessState, complaint)
	}
	return "the guest powered off"
}
