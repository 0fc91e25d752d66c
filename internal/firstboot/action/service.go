package action

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Service enables, disables, starts, stops or restarts systemd units. A failure with one does not keep it from the next.
type Service struct {
	Names     []string `plan:"name,required"`
	State     string   `plan:"state,oneof=started|restarted|reloaded|stopped"`
	Enabled   *bool    `plan:"enabled"`
	IfPresent bool     `plan:"if-present"`
}

// Check implements Checker.
func (s *Service) Check() error {
	if s.State == "" && s.Enabled == nil {
		return errors.New("needs `state` or `enabled`")
	}
	if slices.ContainsFunc(s.Names, func(name string) bool { return name == "" || name[0] == '-' || strings.Contains(name, " ") }) {
		return BadField("name", "must be a unit's name, or a list of them")
	}
	return nil
}

// Run implements Action.
func (s *Service) Run(ctx context.Context, h *Host) error {
	var failures []error
	for _, name := range s.Names {
		failures = append(failures, s.change(ctx, h, name))
	}
	return errors.Join(failures...)
}

func (s *Service) change(ctx context.Context, h *Host, name string) error {
	unit, err := h.Unit(ctx, name)
	if err != nil || s.IfPresent && !unit.Exists {
		return err
	}
	var verbs []string
	if unit.Stale {
		if err := h.Exec(ctx, "systemctl", "daemon-reload"); err != nil {
			return err
		}
	}
	if s.Enabled != nil {
		verbs = append(verbs, map[bool]string{true: "enable", false: "disable"}[*s.Enabled])
	}
	if s.State == "stopped" {
		verbs = slices.Insert(verbs, 0, "stop")
	} else if s.State != "" {
		verbs = append(verbs, strings.TrimSuffix(s.State, "ed"))
	}
	for _, verb := range verbs {
		if failure := h.Exec(ctx, "systemctl", verb, name); failure != nil {
			err = errors.Join(err, errors.New("cannot "+verb+" "+name+": "+failure.Error()))
		}
	}
	return err
}

// Unit is what systemd says of a unit.
type Unit struct {
	Exists bool
	Stale  bool   // its file has changed since systemd read it
	State  string // active, failed and so on
	PID    string // "0" or empty if it has no main process
}

// Unit asks systemd about a unit.
func (h *Host) Unit(ctx context.Context, name string) (Unit, error) {
	out, err := h.Output(ctx, "systemctl", "show", "--property=LoadState,ActiveState,MainPID,NeedDaemonReload", name)
	shown := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		shown[key] = value
	}
	return Unit{shown["LoadState"] != "not-found", shown["NeedDaemonReload"] == "yes", shown["ActiveState"], shown["MainPID"]}, err
}
