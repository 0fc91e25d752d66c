package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"cfgdrive/internal/firstboot/console"
)

// Split reads a console to its end, copies it to log, and gives each line to emit. It returns any failure to write.
func Split(serial io.Reader, log io.Writer, emit func(line string)) (logErr error) {
	const longestLine = 16 << 10
	var line []byte
	buffer := make([]byte, 32<<10)
	for {
		n, err := serial.Read(buffer)
		if logErr == nil {
			_, logErr = log.Write(buffer[:n])
		}
		for _, c := range buffer[:n] {
			line = append(line, c)
			if c == '\n' || len(line) == longestLine || isLoginPrompt(line) {
				emit(string(line))
				line = line[:0]
			}
		}
		if err != nil {
			return logErr
		}
	}
}

// isLoginPrompt recognises the one line that comes without a line end.
func isLoginPrompt(line []byte) bool {
	return bytes.HasSuffix(line, []byte(" login: ")) && !bytes.Contains(line, []byte(console.Prefix))
}

// Await reads lines until there is a new verdict. If lines closes or ctx ends first, CutShort gives the verdict.
// It may be called again, since a plan that has failed can be resumed.
func (b *Boot) Await(ctx context.Context, lines <-chan string) (verdict console.Line, settled bool) {
	var last outlook
	var doubtEnds <-chan time.Time
	for {
		if now := b.outlook(); now != last {
			last = now
			doubtEnds = nil
			if now.State != console.Running && now.Line != b.agreed {
				doubtEnds = time.After(now.doubt)
			}
		}
		select {
		case line, open := <-lines:
			if !open {
				return console.Line{}, false
			}
			b.read(line)
		case <-doubtEnds:
			b.agreed = last.Line
			return last.Line, true
		case <-ctx.Done():
			return console.Line{}, false
		}
	}
}

// Follow gives the first verdict. If lines closes before there is one, whyClosed gives the reason.
func (b *Boot) Follow(ctx context.Context, lines <-chan string, whyClosed func() string) console.Line {
	verdict, settled := b.Await(ctx, lines)
	switch {
	case settled:
		return verdict
	case ctx.Err() != nil:
		return b.CutShort(Reason(ctx))
	}
	return b.CutShort(whyClosed())
}

// Patience is how long to wait for a verdict, unless the user says.
func Patience(hasPlan bool) time.Duration {
	if hasPlan {
		return 4 * time.Hour // One Salt state can take an hour.
	}
	return 30 * time.Minute
}

// WithTimeout is a deadline that a verdict can name. A timeout of 0 is none.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, Stop(fmt.Sprintf("timed out after %s", timeout)))
}

// Stop is a cause for the end of a context, in the words that the verdict is to have.
type Stop string

func (s Stop) Error() string { return string(s) }

// Reason says why ctx has ended.
func Reason(ctx context.Context) string {
	if stop, ok := errors.AsType[Stop](context.Cause(ctx)); ok {
		return string(stop)
	}
	return "interrupted"
}
