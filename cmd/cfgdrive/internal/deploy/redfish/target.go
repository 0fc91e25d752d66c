package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/serve"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
)

// A started node's record notes what became of its medium.
const (
	mediumNote = "medium"
	wasRead    = "read"   // the installer has had all that it needs
	wasUnread  = "unread" // the installer is known not to have finished
	wasLeft    = "left"   // it is still in a BMC that has its own copy
)

// target is one node's server. It is a deploy.Target.
type target struct {
	driver *Driver
	node   *deploy.Node
	keys   keys
	bmc    *client

	system  *system
	doubt   *diag.Problem // why it is not certain that this is the drive's server
	reading *reading

	loan    *serve.Loan
	slot    *slot  // holds our medium, or may; nil once that is ejected or left
	shownAs string // what the BMC calls our medium
	copied  bool   // the BMC is known to have its own copy
	started bool   // the node may have booted, and is not known to be done with the medium
	unsure  bool   // an interrupted run started the node, and it may or may not have got far enough
	noted   string // the mediumNote of the run that started it, if that was another
	told    int64  // the percentage read that the user last heard of
}

// mediumName is how a later run knows our medium. Some BMCs take only a name that ends in .iso.
func (t *target) mediumName() string { return "cfgdrive-" + t.node.Name + ".iso" }

func (t *target) Look(ctx context.Context) (id string, err error) {
	systems, err := t.bmc.logIn(ctx)
	if err != nil {
		return "", err
	}
	t.system, err = findSystem(ctx, t.bmc, systems)
	if err != nil {
		return "", err
	}
	t.doubt, err = t.system.identify(ctx, t.node.MACs)
	return t.system.id(), err
}

type step struct {
	text string
	do   func(context.Context) error
}

func (t *target) Plan(ctx context.Context) (texts []string, err error) {
	steps, err := t.plan(ctx)
	if err == nil && t.doubt != nil {
		t.node.Say("warning: %s", t.doubt.Message)
	}
	for _, step := range steps {
		if step.text != "" {
			texts = append(texts, step.text)
		}
	}
	return texts, err
}

// Start plans again, since the server may have changed while other nodes had their turn.
func (t *target) Start(ctx context.Context) error {
	steps, err := t.plan(ctx)
	if err != nil {
		return err
	}
	t.reading, err = newReading(t.node.Medium, t.node.Installer)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if step.text != "" {
			t.node.Say("%s", step.text)
		}
		if err := step.do(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) plan(ctx context.Context) ([]step, error) {
	if err := t.system.refresh(ctx); err != nil {
		return nil, err
	}
	slots, err := t.system.slots(ctx)
	if err != nil {
		return nil, err
	}
	isOn := !t.system.isOff()
	if t.goesOn(isOn) {
		return t.planToGoOn(slots)
	}
	wipes := t.node.Installer && t.node.Keys.Has(spec.Wipe)
	switch {
	case isOn && !t.node.Restart:
		return nil, diag.Errorf(t.keys.at, "the server is powered on").Fix("power it off, or let deploy restart it with --restart")
	case t.doubt != nil && wipes:
		return nil, t.doubtStops("`wipe`")
	case t.doubt != nil && isOn:
		return nil, t.doubtStops("a restart")
	}
	steps, err := t.planToInsert(slots)
	if err != nil {
		return nil, err
	}
	if isOn { // Only now, so that a medium that does not go in leaves the server running.
		steps = append(steps, step{"shut the server down", t.system.shutDown})
	}
	if t.node.Installer {
		steps = append(steps, step{"boot from the virtual CD once", t.system.bootCDOnce})
	}
	return append(steps, step{"power on", t.powerOn}), nil
}

func (t *target) doubtStops(what string) error {
	return diag.Errorf(t.keys.at, "%s; %s needs that", t.doubt.Message, what).Fix("%s", t.doubt.Hint)
}

// goesOn reports whether an earlier run's start stands. An installer that may have finished is never booted again
// unasked: it may have been rebuilt with other bytes, as a sealed one always is, and would overwrite the first.
func (t *target) goesOn(isOn bool) bool {
	note := t.node.Before.Notes[mediumNote]
	switch {
	case t.node.Before.Stage != deploy.Started || t.node.Replacing:
		return false
	case t.node.Installer:
		return note != wasUnread
	}
	return isOn && (note == wasLeft || !t.node.Restart)
}

// planToGoOn takes over a node that an earlier run has started with this drive.
func (t *target) planToGoOn(slots []*slot) ([]step, error) {
	note := t.node.Before.Notes[mediumNote]
	adopt := step{do: func(context.Context) error {
		t.started = true
		t.noted = note
		t.copied = note == wasLeft
		t.unsure = note == ""
		if i := slices.IndexFunc(slots, func(s *slot) bool { return s.holds(t.mediumName()) }); i >= 0 {
			t.slot = slots[i]
		}
		return nil
	}}
	if t.system.isOff() {
		return []step{adopt, {"power on", t.system.powerOn}}, nil
	}
	if note != "" || t.node.Installer {
		return []step{adopt}, nil
	}
	// The node may yet want its drive, to be unsealed or to resume.
	steps, err := t.planToInsert(slots)
	return append([]step{adopt}, steps...), err
}

// planToInsert empties every CD drive for an installer, since the firmware might boot any of them.
func (t *target) planToInsert(slots []*slot) (steps []step, _ error) {
	isOthers := func(s *slot) bool { return s.Inserted && !s.holds(t.mediumName()) }
	switch free := slices.DeleteFunc(slices.Clone(slots), isOthers); {
	case t.node.Installer:
	case len(free) > 0:
		slots = free
	default:
		slots = slots[:1]
	}
	for _, s := range slots {
		name := t.bmc.quote(cmp.Or(s.content(), "a medium"))
		if isOthers(s) && !t.driver.options.EjectOther {
			return nil, diag.Errorf(t.keys.at, "the virtual CD drive %s holds %s, which may be in use", t.bmc.quote(s.link), name).
				Fix("eject it, or let deploy do so with --eject-other")
		}
		if s.Inserted {
			steps = append(steps, step{"eject " + name, s.eject})
		}
	}
	text := fmt.Sprintf("insert %s in %s", t.mediumName(), t.bmc.quote(slots[0].link))
	return append(steps, step{text, func(ctx context.Context) error { return t.insert(ctx, slots) }}), nil
}

// insert takes the first slot that accepts, since some BMCs list drives that only their console can use.
func (t *target) insert(ctx context.Context, slots []*slot) error {
	server, warnings, err := t.driver.server(t.bmc.local)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		t.node.Say("warning: %s", warning.Message)
	}
	t.loan, err = server.Lend(t.node.Medium, t.mediumName(), t.reading.sent)
	if err != nil {
		return err
	}
	t.bmc.secrets = append(t.bmc.secrets, t.loan.Secret)
	var first error
	for _, s := range slots {
		t.slot = s
		err = s.insert(ctx, t.loan.URL)
		if err == nil {
			t.shownAs = s.content()
			t.copied = s.TransferMethod == "Upload"
			return nil
		}
		first = cmp.Or(first, err)
		if !isWrongForm(err) {
			break
		}
	}
	if problem, ok := errors.AsType[*diag.Problem](first); ok && problem.Hint == "" && !t.reading.progress().reached {
		problem.Fix("%s", t.unreadHint())
	}
	return first
}

func (t *target) unreadHint() string {
	hint := "the BMC has fetched nothing from " + t.loan.Origin +
		"; if it cannot reach that, open the port, or use --listen or --advertise"
	if t.driver.options.NoTLS {
		return hint
	}
	return hint + "; if it wants a certificate that it trusts, use --tls-cert; if it knows only HTTP, use --no-tls"
}

func (t *target) powerOn(ctx context.Context) error {
	note := ""
	if t.node.Installer && t.hasCopy() { // The install would outlive even a kill of this process.
		note = wasLeft
	}
	if err := t.note(ctx, note); err != nil {
		return err
	}
	t.reading.restart()
	err := t.system.powerOn(ctx)
	refused, ok := errors.AsType[refusal](err)
	t.started = !ok || refused.method != http.MethodPost
	if !t.started {
		return joinProblems(err, t.note(ctx, wasUnread))
	}
	return err
}
