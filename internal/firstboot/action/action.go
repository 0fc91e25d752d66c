// Package action holds the kinds of step that a plan can use, one to a file.
//
// An action is a struct whose fields are the step's settings, with a Run method
// that is safe to repeat after an interruption at any point. Package plan fills
// the fields from YAML by their tags:
//
//	Path  string `plan:"path,required,absolute"`
//	State string `plan:"state,oneof=started|stopped"`
//	Shell string `plan:"shell,raw"` // not rendered as a template
//
// A field may be a string, bool, int, time.Duration, encoding.TextUnmarshaler,
// *pyyaml.Node, or a pointer, list, map or struct of those. The fields of an
// embedded struct count as its parent's.
//
// What a step does to the run, beyond its own work, is declared by the fields of its Kind and
// by small interfaces: those below, [Footprinter] and [Reviewer]. Packages plan and agent never ask which action they have.
//
// The builder links this package to check plans, and only the agent calls Run.
package action

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"cfgdrive/internal/python/jinja"
)

// Action is one step's work. The context ends at the step's deadline.
type Action interface {
	Run(ctx context.Context, h *Host) error
}

// Checker is an action with rules beyond its tags. Check is called twice: on the fields as written,
// when the plan is loaded, and once they are rendered. A FieldError about a field that is still a
// template is ignored.
type Checker interface {
	Check() error
}

// DriveChecker is an action that can look at the drive's files at build time. Fields that only
// the node can render are left as written. OnDrive turns a path into a name in drive.
type DriveChecker interface {
	CheckDrive(drive fs.FS) error
}

// Rehearser is an action that can try its work at build time.
// It is asked to only if its step is sure to run and all its fields are known.
type Rehearser interface {
	Rehearse(drive fs.FS, scope jinja.Context) error
}

// Definer is an action that gives names to the steps after it, through Host.Define.
type Definer interface {
	Defines() []Name
}

// Name is what a Definer defines.
type Name struct {
	Name    string
	Boolean bool
}

// PillarReader is a Definer whose values come from the pillar, so that the builder can read them from the model.
type PillarReader interface {
	PillarKey(name string) PillarKey
}

// Stopper is an action that always fails. The next run goes back to the step resumeFrom, or to this one if
// that is empty, and evaluates the conditions from there on afresh.
type Stopper interface {
	Stop() (message, resumeFrom string)
}

// Kind describes one kind of step.
type Kind struct {
	Name    string
	New     func() Action
	Short   string        // the field that a lone value or list fills
	Timeout time.Duration // the step's deadline, unless the plan sets one; 0 for DefaultTimeout
	Retry   time.Duration // how long a failing step is tried again, unless the plan says

	TakesTrue     bool // it has no fields, and may be written as `NAME: true`
	DefinesFields bool // each field defines a name, whose value is the field's
	RendersFiles  bool // it renders templates that the plan's parser does not see
	Reboots       bool // the agent exits after it, and carries on at the next boot
	Waits         bool // it only waits, so it is repeated when a new boot resumes just after it
	AwaitsSalt    bool // once it has run, Salt is waited for again in each new boot
}

// DefaultTimeout is the deadline of most kinds of step.
const DefaultTimeout = 10 * time.Minute

// Kinds lists every kind of step.
func Kinds() []Kind {
	return []Kind{
		{Name: "run", New: fresh[Run], Short: "command", Timeout: time.Hour},
		{Name: "set", New: fresh[Set], DefinesFields: true},
		{Name: "warn", New: fresh[Warn], Short: "message"},
		{Name: "fail", New: fresh[Fail], Short: "message"},
		FileKind(),
		{Name: "link", New: fresh[Link]},
		{Name: "link-each", New: fresh[LinkEach]},
		{Name: "replace", New: fresh[Replace]},
		{Name: "copy", New: fresh[Copy], Timeout: time.Hour},
		{Name: "unpack", New: fresh[Unpack], Timeout: time.Hour},
		{Name: "download", New: fresh[Download], Timeout: time.Hour, Retry: 5 * time.Minute},
		{Name: "git", New: fresh[Git], Timeout: time.Hour, Retry: 2 * time.Minute},
		{Name: "gpg", New: fresh[GPG]},
		{Name: "repository", New: fresh[Repository], Retry: 2 * time.Minute},
		{Name: "packages", New: fresh[Packages], Short: "names", Timeout: time.Hour, Retry: 2 * time.Minute},
		{Name: "service", New: fresh[Service]},
		{Name: "salt", New: fresh[Salt], Short: "state", Timeout: 3 * time.Hour},
		{Name: "salt-ready", New: fresh[SaltReady], AwaitsSalt: true},
		{Name: "pillar", New: fresh[Pillar], Retry: time.Minute},
		{Name: "wait", New: fresh[Wait], Waits: true},
		{Name: "known-hosts", New: fresh[KnownHosts], Timeout: time.Minute},
		{Name: "maas", New: fresh[MAAS], Retry: 5 * time.Minute},
		{Name: "reboot", New: fresh[Reboot], TakesTrue: true, Reboots: true},
		{Name: "template", New: fresh[Template], RendersFiles: true},
		{Name: "patch", New: fresh[Patch]},
		{Name: "ca", New: fresh[CA]},
		{Name: "certificate", New: fresh[Certificate]},
		{Name: "kubeconfig", New: fresh[Kubeconfig]},
		{Name: "daemon", New: fresh[Daemon]},
	}
}

// FileKind describes File, which also writes a plan's done flag.
func FileKind() Kind { return Kind{Name: "file", New: fresh[File]} }

func fresh[T any, P interface {
	*T
	Action
}]() Action {
	return P(new(T))
}

// FieldError is a mistake in one field, so that it can be reported at that field's line.
type FieldError struct{ Field, Message string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Message }

// BadField makes a FieldError.
func BadField(field, format string, args ...any) error {
	return &FieldError{field, fmt.Sprintf(format, args...)}
}

// count tells how many of the conditions hold.
func count(conditions ...bool) int {
	n := 0
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
