package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Service enables, disables, starts, stops or restarts systemd units. It tries every unit, even if one fails.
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
	isBad := func(name string) bool { return name == "" || name[0] == '-' || strings.Contains(name, " ") }
	if slices.ContainsFunc(s.Names, isBad) {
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
	if err != nil {
		return err
	}
	if s.IfPresent && !unit.Exists {
		return nil
	}
	if unit.Stale {
		if err := h.Exec(ctx, "systemctl", "daemon-reload"); err != nil {
			return err
		}
	}
	// Each verb is tried: a unit that cannot be enabled may still start.
	var failures []error
	for _, verb := range s.verbs() {
		if err := h.Exec(ctx, "systemctl", verb, name); err != nil {
			failures = append(failures, fmt.Errorf("cannot %s %s: %w", verb, name, err))
		}
	}
	return errors.Join(failures...)
}

// verbs lists what to ask of systemctl, in order.
func (s *Service) verbs() (verbs []string) {
	if s.State == "stopped" {
		verbs = append(verbs, "stop")
	}
	switch {
	case s.Enabled == nil:
	case *s.Enabled:
		verbs = append(verbs, "enable")
	default:
		verbs = append(verbs, "disable")
	}
	if s.State != "" && s.State != "stopped" {
		verbs = append(verbs, strings.TrimSuffix(s.State, "ed"))
	}
	return verbs
}

// Unit is what systemd says of a unit.
type Unit struct {
	Exists   bool
	Stale    bool   // its file has changed since systemd read it
	State    string // active, failed and so on
	PID      string // "0" or empty if it has no main process
	Restarts int    // always 0 before systemd 235
}

// Unit asks systemd about a unit.
func (h *Host) Unit(ctx context.Context, name string) (Unit, error) {
	const properties = "LoadState,ActiveState,MainPID,NeedDaemonReload,NRestarts"
	out, err := h.Output(ctx, "systemctl", "show", "--property="+properties, name)
	shown := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		shown[key] = value
	}
	restarts, _ := strconv.Atoi(shown["NRestarts"])
	return Unit{
		Exists:   shown["LoadState"] != "not-found",
		Stale:    shown["NeedDaemonReload"] == "yes",
		State:    shown["ActiveState"],
		PID:      shown["MainPID"],
		Restarts: restarts,
	}, err
}
