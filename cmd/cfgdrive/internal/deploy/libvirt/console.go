package libvirt

import (
	"bytes"
	"context"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"filippo.io/age"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/firstboot/console"
)

// The console is logged to a volume. `virsh console` would need a terminal, keep the user out, and miss all that
// was printed while no deploy ran.

func (m *machine) wantsConsole() bool { return !m.options.NoConsole && m.host.canLogToPool() }

// HasConsole is that of deploy.Machine.
func (m *machine) HasConsole() bool {
	if m.Replacing || m.Before.Stage == deploy.Absent || m.Before.Stage == deploy.Begun {
		return m.wantsConsole()
	}
	return m.label.Console && !m.options.NoConsole
}

// Follow is that of deploy.Machine.
func (m *machine) Follow(ctx context.Context, identities []age.Identity) console.Line {
	say := func(event watch.Event) { m.Say("%s", event.Text) }
	boot := &watch.Boot{HasPlan: m.Facts.HasPlan, Say: say}
	var err error
	m.pool, err = m.host.openPool(ctx, m.label.Pool)
	if err != nil {
		return boot.CutShort(err.Error())
	}
	m.mayHaveKeys = m.Facts.Sealed && !m.isFresh // A run that was killed leaves them.
	log := &logReader{machine: m, identities: identities}
	if verdict, settled := log.catchUp(ctx, boot); settled {
		return verdict
	}

	reading, stop := context.WithCancel(ctx)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer stop()
	lines := make(chan string)
	reader.Go(func() { log.tail(reading, lines) })
	return boot.Follow(ctx, lines, func() string { return "the machine is shut off" })
}

// A logReader gives the lines that have been added to the console's volume.
type logReader struct {
	*machine
	identities []age.Identity

	offset    int64
	recent    []byte // what came just before offset
	partLine  []byte
	isWaiting bool // the agent has last asked for an identity
	trouble   string
}

// catchUp judges as a whole what is there already, where a failure may be followed by a run that mended it.
func (r *logReader) catchUp(ctx context.Context, boot *watch.Boot) (verdict console.Line, settled bool) {
	past := r.next(ctx)
	lines := make(chan string, len(past))
	for _, line := range past {
		lines <- line
	}
	close(lines)
	for more := true; more; {
		var passing console.Line
		passing, more = boot.Await(ctx, lines)
		if more {
			verdict = passing
		}
	}
	return verdict, verdict == boot.CutShort("")
}

// tail closes lines when the machine has stopped.
func (r *logReader) tail(ctx context.Context, lines chan<- string) {
	const pause = 2 * time.Second
	for {
		running, err := r.isRunning(ctx) // This is asked first, so that no last words are missed.
		for _, line := range r.next(ctx) {
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
		if !running && err == nil {
			close(lines)
			return
		}
		if !r.isWaiting {
			r.note(ctx, r.withdrawKeys(ctx))
		} else if r.identities != nil {
			r.note(ctx, r.offerKeys(ctx, r.identities))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// note tells of trouble once. It may pass, as when a connection is lost, and the timeout ends it if not.
func (r *logReader) note(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && err.Error() != r.trouble {
		r.trouble = err.Error()
		r.Say("%v; trying again", err)
	}
}

func (r *logReader) next(ctx context.Context) (lines []string) {
	added, err := r.download(ctx)
	r.note(ctx, err)
	text := append(r.partLine, added...)
	used := 0
	_ = watch.Split(bytes.NewReader(text), io.Discard, func(line string) {
		used += len(line)
		lines = append(lines, line)
		if said, ok := console.Parse(strings.TrimSpace(line)); ok {
			r.isWaiting = said.State == console.Waiting
		}
	})
	r.partLine = text[used:]
	return lines
}

// download reads a little of the old text again, to notice when virtlogd has set a long log aside and begun anew.
func (r *logReader) download(ctx context.Context) ([]byte, error) {
	const overlap = 256
	from := strconv.FormatInt(r.offset-int64(len(r.recent)), 10)
	output, err := r.host.virsh(ctx, "vol-download", "--pool", r.pool.name, "--vol", r.label.volume(consoleLog),
		"--offset", from, "--file", "/dev/stdout")
	if err != nil {
		return nil, err
	}
	added, goesOn := bytes.CutPrefix([]byte(output), r.recent)
	if !goesOn {
		r.offset, r.recent = 0, nil
		return r.download(ctx)
	}
	r.offset += int64(len(added))
	r.recent = []byte(output[max(0, len(output)-overlap):])
	return added, nil
}
