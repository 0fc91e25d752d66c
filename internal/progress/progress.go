// Package progress shows how far long work has come: on a terminal, after a
// second. Quick work and pipes see nothing.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// Meter keeps one line up to date. A nil Meter shows nothing. It is safe for concurrent use.
type Meter struct {
	done, total atomic.Int64

	mutex   sync.Mutex
	out     io.Writer
	label   string
	timer   *time.Timer
	shown   bool
	stopped bool
}

// Start returns a meter on standard error, or nil if that is no terminal.
func Start(label string) *Meter {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return start(os.Stderr, label, time.Second)
}

func start(out io.Writer, label string, delay time.Duration) *Meter {
	m := &Meter{out: out, label: label}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.timer = time.AfterFunc(delay, m.draw)
	return m
}

// Stage names what is being done now, and how many bytes that is; 0 if unknown.
func (m *Meter) Stage(label string, total int64) {
	if m != nil {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.label = label
		m.done.Store(0)
		m.total.Store(total)
	}
}

// Add counts bytes as done.
func (m *Meter) Add(n int64) {
	if m != nil {
		m.done.Add(n)
	}
}

// Println prints a line on standard error that stays, above the meter's.
func (m *Meter) Println(line string) {
	if m != nil {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.erase()
	}
	fmt.Fprintln(os.Stderr, line)
}

// Stop removes the line.
func (m *Meter) Stop() {
	if m != nil {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.stopped = true
		m.erase()
	}
}

func (m *Meter) erase() {
	if m.shown {
		fmt.Fprint(m.out, eraseLine)
	}
	m.shown = false
}

func (m *Meter) draw() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.stopped {
		return
	}
	line := m.label + " ..."
	switch done, total := m.done.Load(), m.total.Load(); {
	case total > 0:
		line = fmt.Sprintf("%s: %d%% of %s", m.label, min(done, total)*100/total, Size(total))
	case done > 0:
		line = m.label + ": " + Size(done)
	}
	fmt.Fprintf(m.out, "%s%.79s", eraseLine, line)
	m.shown = true
	m.timer.Reset(200 * time.Millisecond)
}

// Size words a number of bytes for people.
func Size(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && size >= 1024 {
		size, units = size/1024, units[1:]
	}
	if units[0] == "B" {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}
