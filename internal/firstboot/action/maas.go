package action

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// MAAS logs in to a region controller, changes a package repository and clears notifications.
// A failed login fails the step; anything after it only warns.
type MAAS struct {
	Login              string   `plan:"login,required,absolute"` // a bash file that logs in and sets PROFILE
	Repository         string   `plan:"repository"`
	Settings           []string `plan:"settings"`
	ClearNotifications bool     `plan:"clear-notifications"`
}

// Run implements Action.
func (m *MAAS) Run(ctx context.Context, h *Host) error {
	login := h.Path(m.Login)
	if _, err := os.Stat(login); err != nil {
		return Permanent(err)
	}
	out, err := h.Output(ctx, "bash", "-ec", `. "$1"; printf '\n%s' "${PROFILE:?}"`, "login", login)
	if err != nil {
		return fmt.Errorf("cannot log in with %s: %w", m.Login, err)
	}
	session := maasSession{h, lastLine(out)}
	if m.Repository != "" {
		session.updateRepository(ctx, m.Repository, m.Settings)
	}
	if m.ClearNotifications {
		for _, notification := range session.list(ctx, "notifications") {
			session.try(ctx, "notification", "delete", notification.ID.String())
		}
	}
	return ctx.Err()
}

type maasSession struct {
	host    *Host
	profile string
}

type maasObject struct {
	ID   json.Number
	Name string
}

func (s maasSession) updateRepository(ctx context.Context, name string, settings []string) {
	repositories := s.list(ctx, "package-repositories")
	i := slices.IndexFunc(repositories, func(r maasObject) bool { return r.Name == name })
	if i < 0 {
		s.host.Warn("MAAS has no package repository " + name)
		return
	}
	for _, setting := range settings {
		s.try(ctx, "package-repository", "update", repositories[i].ID.String(), setting)
	}
}

// try runs a maas command, and turns its failure into a warning.
func (s maasSession) try(ctx context.Context, args ...string) (string, bool) {
	out, err := s.host.Output(ctx, append([]string{"maas", s.profile}, args...)...)
	if err != nil {
		s.host.Warn(fmt.Sprintf("%s %s: %v", args[0], args[1], err))
	}
	return out, err == nil
}

func (s maasSession) list(ctx context.Context, kind string) (objects []maasObject) {
	out, ok := s.try(ctx, kind, "read")
	if !ok {
		return nil
	}
	if err := json.Unmarshal([]byte(out), &objects); err != nil {
		s.host.Warn(kind + " read: the answer is not a list")
	}
	return objects
}
