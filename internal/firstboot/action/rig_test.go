package action

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// rig is a node in a temporary folder, whose programs are scripted. Its methods take the node's own paths.
type rig struct {
	*testing.T
	host     *Host
	running  sync.Mutex // An action may run two programs at once.
	scripts  map[string][]reply
	commands []Command
	warnings []string
	defined  map[string]string
}

// reply is what a scripted program does.
type reply struct {
	out, said string // standard output and standard error
	err       error
	then      func() // its effect on the node
}

// exitStatus is the failure of a program that ran to its end.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
func (s exitStatus) Unwrap() error { return new(exec.ExitError) }

// newRig makes a node that has the given files. The user "me" and the group "mine" are the test's own.
func newRig(t *testing.T, files map[string]string) *rig {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	r := &rig{T: t, scripts: map[string][]reply{}, defined: map[string]string{}}
	r.host = &Host{
		Root:   root,
		Runner: r.runScripted,
		Dir:    filepath.Join(root, StateDir),
		Warn:   func(message string) { r.warnings = append(r.warnings, message) },
		Define: func(name string, value *pyyaml.Node) { r.defined[name] = value.Text },
		SetNote: func(note string) error {
			r.host.Note = note
			return nil
		},
	}
	r.write("/etc/passwd", fmt.Sprintf("me:x:%d:%d::/home/me:/bin/sh\n", os.Getuid(), os.Getgid()))
	r.write("/etc/group", fmt.Sprintf("mine:x:%d:\n", os.Getgid()))
	for name, text := range files {
		r.write(name, text)
	}
	testkit.Must(t, os.MkdirAll(r.host.Dir, 0o700))
	r.host.Log, err = os.OpenFile(r.at("/log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	t.Cleanup(func() { r.host.Log.Close() })
	return r
}

// on scripts the commands that start with prefix. They get the replies in turn, and then the last one again.
// The longest prefix wins. Without replies, they succeed in silence.
func (r *rig) on(prefix string, replies ...reply) {
	if len(replies) == 0 {
		replies = []reply{{}}
	}
	r.scripts[prefix] = replies
}

func (r *rig) runScripted(ctx context.Context, c Command, stdout, stderr *os.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.running.Lock()
	defer r.running.Unlock()
	r.commands = append(r.commands, c)
	line := r.line(c)
	var best string
	for prefix := range r.scripts {
		if strings.HasPrefix(line, prefix) && len(prefix) > len(best) {
			best = prefix
		}
	}
	if best == "" {
		r.Errorf("unexpected command: %s", line)
		return errors.New("not scripted")
	}
	replies := r.scripts[best]
	if len(replies) > 1 {
		r.scripts[best] = replies[1:]
	}
	fmt.Fprint(stdout, replies[0].out)
	fmt.Fprint(stderr, replies[0].said)
	if replies[0].then != nil {
		replies[0].then()
	}
	return replies[0].err
}

// line shows a command with ROOT in place of the node's folder.
func (r *rig) line(c Command) string {
	return strings.ReplaceAll(strings.Join(c.Argv, " "), r.host.Root, "ROOT")
}

// ran checks the commands since the last check, leaving out `systemctl show`.
func (r *rig) ran(want ...string) {
	r.Helper()
	var got []string
	for _, c := range r.commands {
		if line := r.line(c); !strings.HasPrefix(line, "systemctl show") {
			got = append(got, line)
		}
	}
	r.commands = nil
	if !slices.Equal(got, want) {
		r.Errorf("ran  %q\nwant %q", got, want)
	}
}

// warned checks the warnings since the last check, by a part of each.
func (r *rig) warned(parts ...string) {
	r.Helper()
	if !slices.EqualFunc(r.warnings, parts, strings.Contains) {
		r.Errorf("warned %q, want %q", r.warnings, parts)
	}
	r.warnings = nil
}

func (r *rig) at(name string) string { return r.host.Path(name) }

func (r *rig) read(name string) string {
	r.Helper()
	return testkit.ReadFile(r, r.at(name))
}

// write makes a file of mode 0644, or 0755 if it is a script.
func (r *rig) write(name, text string) {
	r.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	testkit.Must(r, WriteFile(r.at(name), []byte(text), mode))
}

func (r *rig) chmod(name string, mode fs.FileMode) {
	r.Helper()
	testkit.Must(r, os.Chmod(r.at(name), mode))
}

func (r *rig) yaml(text string) *pyyaml.Node {
	document, err := pyyaml.Parse("plan", []byte(text))
	testkit.Must(r, err)
	return document.Root
}

// run checks and runs steps, as the agent does.
func (r *rig) run(steps ...Action) {
	r.Helper()
	for _, step := range steps {
		if checker, ok := step.(Checker); ok {
			testkit.Must(r, checker.Check())
		}
		testkit.Must(r, step.Run(r.Context(), r.host))
	}
}

// repeat runs each step twice, and checks that the second run leaves the node's files as they are.
func (r *rig) repeat(steps ...Action) {
	r.Helper()
	for _, step := range steps {
		r.run(step)
		before := r.snapshot()
		r.run(step)
		if after := r.snapshot(); after != before {
			r.Errorf("repeating %+v changed\n%s\nto\n%s", step, before, after)
		}
	}
}

// fails runs a step that must fail, and checks a part of its error.
func (r *rig) fails(step Action, part string) {
	r.Helper()
	_ = r.failure(step, part)
}

// failure is fails for a test that looks further at the error.
func (r *rig) failure(step Action, part string) error {
	r.Helper()
	err := step.Run(r.Context(), r.host)
	wantError(r.T, err, part)
	return err
}

// snapshot describes the node's files, but for the log and git's own.
func (r *rig) snapshot() string {
	r.Helper()
	var text strings.Builder
	testkit.Must(r, filepath.WalkDir(r.host.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == r.at("/log") {
			return err
		}
		if strings.HasSuffix(path, ".git") {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		fmt.Fprintf(&text, "%s %v %q %s\n", path, info.Mode(), content, target)
		return nil
	}))
	return text.String()
}

func (r *rig) holds(name string, mode fs.FileMode, want string) {
	r.Helper()
	r.hasMode(name, mode)
	if got := r.read(name); got != want {
		r.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (r *rig) hasMode(name string, want fs.FileMode) {
	r.Helper()
	info, err := os.Stat(r.at(name))
	testkit.Must(r, err)
	if info.Mode() != want {
		r.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
	}
}

// lists checks a folder's listing.
func (r *rig) lists(dir, want string) {
	r.Helper()
	if got := strings.ReplaceAll(listing(r.T, r.at(dir)), r.host.Root, "ROOT"); got != want {
		r.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

// listing names all that is in a folder: a link with its target, anything else with its owner's permissions.
func listing(t *testing.T, dir string) string {
	t.Helper()
	var lines []string
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			lines = append(lines, name+">"+target)
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		lines = append(lines, fmt.Sprintf("%s:%o", name, info.Mode().Perm()&0o700))
		return nil
	}))
	return strings.Join(lines, " ")
}

// wantPermanent checks whether an error rules out another try.
func wantPermanent(t *testing.T, err error, want bool) {
	t.Helper()
	if _, got := errors.AsType[permanentError](err); got != want {
		t.Errorf("permanent is %v for %v", got, err)
	}
}
