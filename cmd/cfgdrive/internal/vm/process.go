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
	"strconv"
	"strings"
	"syscall"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// process is a running QEMU.
type process struct {
	lines chan string // of the console; closed once QEMU has ended
	pause func()

	cmd      *exec.Cmd
	monitor  *os.File
	stderr   bytes.Buffer
	watchdog *exec.Cmd
	logErr   error
}

// watchdogScript ends QEMU and removes the scratch folder if we are killed, which closes its input.
// A parent-death signal would end QEMU too, but only on Linux.
const watchdogScript = `read -r _; kill -9 "$1"; PATH=$PATH:/usr/bin:/bin rm -rf -- "$2"`

// startProcess returns once QEMU has accepted its arguments. If we are killed, QEMU ends and scratch goes.
func startProcess(ctx context.Context, program string, args []string, scratch string, log io.Writer, pause func()) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	theirs := os.NewFile(uintptr(pair[1]), "monitor")
	defer theirs.Close()
	p := &process{lines: make(chan string), pause: pause, monitor: os.NewFile(uintptr(pair[0]), "monitor")}

	// QEMU and the watchdog get process groups of their own, so that Ctrl-C leaves us time to shut the guest down.
	apart := &syscall.SysProcAttr{Setpgid: true}
	args = append(args, "-serial", "stdio", "-chardev", "socket,id=qmp,fd=3", "-mon", "chardev=qmp,mode=control")
	p.cmd = exec.Command(program, args...)
	p.cmd.ExtraFiles = []*os.File{theirs}
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = apart
	serial, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.monitor.Close())
	}
	theirs.Close()
	go p.readConsole(serial, log)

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

func (p *process) readConsole(serial io.Reader, log io.Writer) {
	p.logErr = watch.Split(serial, log, func(line string) { p.lines <- line })
	_ = p.cmd.Wait() // whyEnded reads the status.
	close(p.lines)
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
func (p *process) powerDown(say func(string)) {
	const patience = 2 * time.Minute
	if p.drain(10 * time.Millisecond) {
		return
	}
	say("shutting the guest down")
	// A guest that is still booting misses a press.
	for end := time.Now().Add(patience); time.Now().Before(end); {
		p.send("system_powerdown")
		if p.drain(15 * time.Second) {
			return
		}
	}
	say(fmt.Sprintf("the guest did not shut down in %s, so its power is cut", patience))
}

// stop ends QEMU, and returns any failure to keep its console.
func (p *process) stop() error {
	p.send("quit")
	if !p.drain(5 * time.Second) {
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
	complaint := console.OneLine(p.stderr.String())
	if !p.cmd.ProcessState.Success() || strings.Contains(complaint, "terminating on signal") {
		return fmt.Sprintf("QEMU ended (%s): %s", p.cmd.ProcessState, complaint)
	}
	return "the guest powered off"
}
