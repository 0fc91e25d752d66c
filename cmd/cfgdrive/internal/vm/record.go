package vm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/output"
)

// A run lists its guests in its scratch folder, so that a later one with Again can find them.
// It holds a lock on the list, which sets it apart from one that a power cut has left.
const recordName = "guests.json"

// runningGuest is an entry of that list.
type runningGuest struct {
	Source      string     `json:"source"` // the spec, the drive, or the folder in which flags were given
	Name        string     `json:"name"`
	SSH         sshAddress `json:"ssh"`
	Guest       Guest      `json:"guest"`
	ConsoleCopy string     `json:"console_copy"`

	record string
}

func (l *lab) source() string { return output.Resolve(cmp.Or(l.Drive, l.Request.Spec, ".")) }

func (l *lab) writeRecord() (io.Closer, error) {
	var guests []runningGuest
	for _, m := range l.machines {
		guest := m.guest()
		guest.ConsoleLog = absolute(guest.ConsoleLog)
		guests = append(guests, runningGuest{
			Source: l.source(), Name: m.Name, SSH: m.sshAt, Guest: guest, ConsoleCopy: absolute(m.consoleCopy()),
		})
	}
	file, err := createPrivate(filepath.Join(l.scratch, recordName))
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	if err == nil {
		err = json.NewEncoder(file).Encode(guests)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// readRecord gives nothing unless a run of this user's is still going on there.
func readRecord(path string) (guests []runningGuest) {
	folder, err := os.Lstat(filepath.Dir(path))
	if err != nil || !folder.IsDir() || int(folder.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	isFree := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
	if isFree || json.NewDecoder(file).Decode(&guests) != nil {
		return nil
	}
	return guests
}

// findRunning joins each machine with its guest in another run, if those are running.
func (l *lab) findRunning() (bool, error) {
	entries, err := os.ReadDir(node.ScratchBase())
	if err != nil {
		return false, err
	}
	byName := map[string][]runningGuest{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		path := filepath.Join(node.ScratchBase(), entry.Name(), recordName)
		for _, guest := range readRecord(path) {
			if guest.Source == l.source() {
				guest.record = path
				byName[guest.Name] = append(byName[guest.Name], guest)
			}
		}
	}
	var missing []string
	for _, m := range l.machines {
		switch found := byName[m.Name]; len(found) {
		case 0:
			missing = append(missing, m.Name)
		case 1:
			m.running = found[0]
			m.sshAt = m.running.SSH
			m.accel = m.running.Guest.Accelerator
			m.ports = m.running.Guest.Ports
			m.consoleLog = m.running.Guest.ConsoleLog
		default:
			return false, diag.Errorf(againFlag, "%d guests called %s are running", len(found), m.Name).Fix("stop all but one")
		}
	}
	if len(missing) > 0 && len(missing) < len(l.machines) {
		return false, diag.Errorf(againFlag, "not running: %s", strings.Join(missing, ", ")).
			Fix("choose those that are with --drives")
	}
	return len(missing) == 0, nil
}

// follow reads the guest's console from now on, until ctx or the guest's run ends.
func (g runningGuest) follow(ctx context.Context) (io.ReadCloser, error) {
	file, err := os.Open(g.ConsoleCopy)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &growingFile{file, func() bool { return ctx.Err() == nil && readRecord(g.record) != nil }}, nil
}

type growingFile struct {
	io.ReadCloser
	mayGrow func() bool
}

func (g *growingFile) Read(data []byte) (int, error) {
	for {
		mayGrow := g.mayGrow() // asked first, so that the last lines are not missed
		n, err := g.ReadCloser.Read(data)
		if !errors.Is(err, io.EOF) || !mayGrow {
			return n, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
