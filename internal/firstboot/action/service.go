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
	var names []string
	for _, name := range s.Names {
		wanted, err := s.prepare(ctx, h, name)
		failures = append(failures, err)
		if wanted {
			names = append(names, name)
		}
	}
	verbs := s.verbs()
	// In one call, systemd stops units side by side where their order allows. If that fails, single calls name the unit.
	if s.State == "stopped" && len(names) > 1 {
		err := h.Exec(ctx, append([]string{"systemctl", "stop"}, names...)...)
		if err == nil {
			verbs = verbs[1:]
		}
	}
	for _, name := range names {
		for _, verb := range verbs { // Each is tried: a unit that cannot be enabled may still start.
			if err := h.Exec(ctx, "systemctl", verb, name); err != nil {
				failures = append(failures, fmt.Errorf("cannot %s %s: %w", verb, name, err))
			}
		}
	}
	return errors.Join(failures...)
}

// prepare has systemd read a unit's file again if need be, and reports whether to go on with the unit.
func (s *Service) prepare(ctx context.Context, h *Host, name string) (bool, error) {
	unit, err := h.Unit(ctx, name)
	if err != nil || s.IfPresent && !unit.Exists {
		return false, err
	}
	if unit.Stale {
		err = h.Exec(ctx, "systemctl", "daemon-reload")
	}
	return err == nil, err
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
