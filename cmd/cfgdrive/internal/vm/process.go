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

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// process is a running QEMU.
type process struct {
	lines  chan string // of the console; closed once QEMU has ended
	paused chan struct{}

	cmd      *exec.Cmd
	monitor  *os.File
	stderr   bytes.Buffer
	watchdog *exec.Cmd
	logErr   error
}

// watchdogScript outlives us if we are killed, and wakes when its input ends. Only Linux has a way without one.
const watchdogScript = `read -r _; kill -9 "$1"; PATH=$PATH:/usr/bin:/bin rm -rf -- "$2"`

// startProcess returns once QEMU has accepted its arguments. If we are killed, QEMU ends and scratch goes.
func startProcess(ctx context.Context, program string, args []string, scratch string, log io.Writer) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	theirs := os.NewFile(uintptr(pair[1]), "monitor")
	defer theirs.Close()
	p := &process{lines: make(chan string), paused: make(chan struct{}, 1), monitor: os.NewFile(uintptr(pair[0]), "monitor")}

	// In groups of their own, neither gets the terminal's Ctrl-C before we have shut the guest down.
	apart := &syscall.SysProcAttr{Setpgid: true}
	p.cmd = exec.Command(program, append(args, "-serial", "stdio", "-chardev", "socket,id=qmp,fd=3", "-mon", "chardev=qmp,mode=control")...)
	p.cmd.ExtraFiles, p.cmd.Stderr, p.cmd.SysProcAttr = []*os.File{theirs}, &p.stderr, apart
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
	if _, err = p.watchdog.StdinPipe(); err == nil {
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
			return nil, errors.Join(p.stop(), p.refusal())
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
	const longestLine = 16 << 10
	var line []byte
	for buffer := make([]byte, 32<<10); ; {
		n, err := serial.Read(buffer)
		if p.logErr == nil {
			_, p.logErr = log.Write(buffer[:n])
		}
		for _, c := range buffer[:n] {
			// A login prompt has no line end.
			if line = append(line, c); c == '\n' || len(line) == longestLine || bytes.HasSuffix(line, []byte(" login: ")) && !bytes.Contains(line, []byte(console.Prefix)) {
				p.lines <- string(line)
				line = line[:0]
			}
		}
		if err != nil {
			break
		}
	}
	_ = p.cmd.Wait() // whyEnded reads the status.
	close(p.lines)
}

// readMonitor reports on ready whether QEMU answered, which it does only once the machine is made.
func (p *process) readMonitor(ready chan<- bool) {
	defer close(ready)
	for scanner, answered := bufio.NewScanner(p.monitor), false; scanner.Scan(); {
		var message struct {
			Event  string
			Return json.RawMessage
		}
		switch {
		case json.Unmarshal(scanner.Bytes(), &message) != nil:
		case message.Return != nil && !answered:
			answered = true
			ready <- true
		case message.Event == "STOP" && len(p.paused) == 0:
			p.paused <- struct{}{}
		}
	}
}

// send ignores a failure, which means that QEMU has ended: lines tells of that.
func (p *process) send(command string) { fmt.Fprintf(p.monitor, "{\"execute\": %q}\n", command) }

// drain passes over the console until QEMU ends, and reports whether it did so in time.
func (p *process) drain(patience time.Duration) bool {
	for timeUp := time.After(patience); ; {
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
		if p.send("system_powerdown"); p.drain(15 * time.Second) {
			return
		}
	}
	say(fmt.Sprintf("the guest did not shut down in %s, so its power is cut", patience))
}

// stop ends QEMU, and returns any failure to keep its console.
func (p *process) stop() error {
	if p.send("quit"); !p.drain(5 * time.Second) {
		_ = p.cmd.Process.Kill() // It may have ended just now.
		for range p.lines {
		}
	}
	if p.watchdog.Process != nil {
		_, _ = p.watchdog.Process.Kill(), p.watchdog.Wait() // It ends by our signal.
	}
	return errors.Join(p.logErr, p.monitor.Close())
}

// whyEnded may be called once lines is closed.
func (p *process) whyEnded() string {
	if complaint := console.OneLine(p.stderr.String()); !p.cmd.ProcessState.Success() || strings.Contains(complaint, "terminating on signal") {
		return fmt.Sprintf("QEMU ended (%s): %s", p.cmd.ProcessState, complaint)
	}
	return "the guest powered off"
}
