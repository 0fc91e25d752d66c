package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/test/testkit"
)

// machine is a node in a temporary folder. It starts no program: it notes each one, and plays the tools for discs.
type machine struct {
	t       *testing.T
	root    string
	boots   int
	environ []string
	syncErr error

	// These hold for one run. Each names a command line, or the start of one.
	failAt, killAt string

	exported map[string]string
	calls    []string
	kill     context.CancelFunc
}

const (
	planPath      = "/plan.yaml"
	discDir       = "/disc" // the files of the attached disc
	secondDiscDir = "/second-disc"
)

func newMachine(t *testing.T, planText string) *machine {
	t.Helper()
	m := &machine{t: t, root: t.TempDir()}
	m.write(map[string]string{planPath: planText, "/proc/self/exe": "the agent"})
	return m
}

func (m *machine) node() Node {
	return Node{
		Root: m.root, Boot: fmt.Sprint("boot-", m.boots), Runner: m.play, Environ: m.environ,
		Sync: func() error { return m.syncErr },
		RunAgent: func(_ context.Context, argv []string, _, _ io.Writer) error {
			m.calls = append(m.calls, m.read(argv[0])+" "+strings.Join(argv[1:], " "))
			return nil
		},
		Setenv: func(name, value string) error {
			m.exported[name] = value
			return nil
		},
	}
}

// play answers a command. One that starts with `say` prints its arguments, and `shout` does so and fails.
func (m *machine) play(ctx context.Context, c action.Command, stdout, _ *os.File) error {
	line := strings.Join(c.Argv, " ")
	last := c.Argv[len(c.Argv)-1]
	switch c.Argv[0] {
	case "blkid":
		for _, dir := range []string{discDir, secondDiscDir} {
			if m.has(dir) {
				fmt.Fprintln(stdout, m.path(dir))
			}
		}
		return nil
	case "mount":
		if strings.HasSuffix(c.Argv[2], ",loop") { // a download
			return os.CopyFS(last, os.DirFS(m.path(discDir)))
		}
		return os.CopyFS(last, os.DirFS(c.Argv[3]))
	case "umount":
		return os.RemoveAll(last)
	case "salt-call":
		line = c.Argv[3] // the function, after two options
		answers := map[string]string{"test.ping": "true", "pillar.item": `{"role": "web"}`}
		fmt.Fprintf(stdout, `{"local": %s}`, answers[line])
	case "systemctl":
		if last == "absent.service" {
			fmt.Fprintln(stdout, "LoadState=not-found")
		}
	case "say", "shout":
		fmt.Fprintln(stdout, strings.Join(c.Argv[1:], " "))
	}
	m.calls = append(m.calls, line)
	switch {
	case m.killAt != "" && strings.HasPrefix(line, m.killAt):
		m.kill()
		return ctx.Err()
	case m.failAt != "" && strings.HasPrefix(line, m.failAt), c.Argv[0] == "shout":
		return errors.New("exit status 1")
	case line == "hang":
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

// outcome is what one run of the agent did.
type outcome struct {
	calls  string // joined by commas
	output string
	err    error
}

func (m *machine) options(options Options, output *strings.Builder) Options {
	options.Node = m.node()
	options.MaxWait = time.Millisecond
	options.Stdout, options.Stderr = output, output
	return options
}

func (m *machine) run(options Options) outcome {
	ctx, cancel := context.WithCancel(m.t.Context())
	defer cancel()
	m.kill = cancel
	m.calls = nil
	m.exported = map[string]string{}
	var output strings.Builder
	err := Run(ctx, m.options(options, &output))
	m.failAt, m.killAt = "", ""
	return outcome{calls: strings.Join(m.calls, ", "), output: output.String(), err: err}
}

// dryRun gives the forecast as lines of "name outcome why", and what was printed.
func (m *machine) dryRun(options Options) (forecast, printed string, err error) {
	var output, lines strings.Builder
	steps, err := DryRun(m.options(options, &output))
	for _, step := range steps {
		fmt.Fprintln(&lines, strings.TrimSpace(step.Name+" "+string(step.Outcome)+" "+step.Why))
	}
	return lines.String(), output.String(), err
}

func (m *machine) status() Status {
	m.t.Helper()
	status, err := m.node().ReadStatus()
	testkit.Must(m.t, err)
	return status
}

func (m *machine) path(onNode string) string { return filepath.Join(m.root, onNode) }

func (m *machine) has(onNode string) bool { return m.node().has(onNode) }

func (m *machine) write(files map[string]string) {
	m.t.Helper()
	testkit.WriteFiles(m.t, m.root, files)
}

func (m *machine) read(onNode string) string {
	m.t.Helper()
	return testkit.ReadFile(m.t, m.path(onNode))
}

func (m *machine) remove(onNode string) {
	m.t.Helper()
	testkit.Must(m.t, os.RemoveAll(m.path(onNode)))
}

// turn is one run of the agent in a story: what happens before it, how it is started, and what it must do.
type turn struct {
	reboot         bool
	write          map[string]string
	remove         string
	failAt, killAt string
	options        Options
	noPlan         bool // leave out --plan

	calls    string
	fails    bool
	says     string
	there    string // a path that must be there afterwards
	notThere string
}

// story is a plan and the runs that are made of it on one machine.
type story struct {
	plan  string
	turns []turn
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newMachine(t, story.plan).take(story.turns...)
		})
	}
}

func (m *machine) take(turns ...turn) {
	m.t.Helper()
	for i, turn := range turns {
		if turn.reboot {
			m.boots++
		}
		if turn.remove != "" {
			m.remove(turn.remove)
		}
		m.write(turn.write)
		m.failAt, m.killAt = turn.failAt, turn.killAt
		if !turn.noPlan {
			turn.options.Plan = planPath
		}
		got := m.run(turn.options)
		if got.calls != turn.calls || (got.err != nil) != turn.fails || !strings.Contains(got.output, turn.says) {
			m.t.Fatalf("run %d called %q and returned %v; want %q, failure %t and the words %q in:\n%s",
				i+1, got.calls, got.err, turn.calls, turn.fails, turn.says, got.output)
		}
		if turn.there != "" && !m.has(turn.there) {
			m.t.Fatalf("after run %d, %s is missing", i+1, turn.there)
		}
		if m.has(turn.notThere) {
			m.t.Fatalf("after run %d, %s is there", i+1, turn.notThere)
		}
	}
}

func settings(text string) map[string]string { return map[string]string{plan.DefaultEnvPath: text} }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}
