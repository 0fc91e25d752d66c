package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// SaltReady waits until salt-call gets through to the master.
type SaltReady struct {
	Key     string `plan:"key"`     // a minion id that this node's master must have accepted
	Service string `plan:"service"` // a unit that must be active, since a ping runs inside salt-call
}

// Run implements Action.
func (s *SaltReady) Run(ctx context.Context, h *Host) error {
	h.SaltMayBeStarting = false
	answered := false
	return h.Poll(ctx, 150*time.Second, func(ctx context.Context) error {
		// The key comes first: with one that is not accepted, a ping takes long to fail.
		if err := s.keyReady(ctx, h); err != nil {
			return err
		}
		if !answered {
			if err := ping(ctx, h); err != nil {
				return err
			}
			answered = true
		}
		return s.serviceActive(ctx, h)
	})
}

func ping(ctx context.Context, h *Host) error {
	answer, err := h.saltCall(ctx, "test.ping")
	if err == nil && string(answer) != "true" {
		return errors.New("test.ping did not answer true")
	}
	return err
}

// keyReady blames a missing key on the service, if that is not running.
func (s *SaltReady) keyReady(ctx context.Context, h *Host) error {
	if s.Key == "" {
		return nil
	}
	keyErr := s.keyAccepted(ctx, h)
	if keyErr == nil || permanentOnly(keyErr) != nil {
		return keyErr
	}
	if err := s.serviceActive(ctx, h); err != nil {
		return err
	}
	return keyErr
}

func permanentOnly(err error) error {
	if _, ok := errors.AsType[permanentError](err); ok {
		return err
	}
	return nil
}

func (s *SaltReady) serviceActive(ctx context.Context, h *Host) error {
	if s.Service == "" {
		return nil
	}
	unit, err := h.Unit(ctx, s.Service)
	if err == nil && unit.State != "active" {
		return fmt.Errorf("%s is %s", s.Service, unit.State)
	}
	return err
}

func (s *SaltReady) keyAccepted(ctx context.Context, h *Host) error {
	out, err := h.Output(ctx, "salt-key", "--out=json")
	if err != nil {
		return err
	}
	var keys map[string][]string
	found := findJSON(out, &keys, func() bool { return true })
	if !found {
		return errors.New("salt-key gave no answer in JSON")
	}
	for _, verdict := range []string{"rejected", "denied"} {
		if slices.Contains(keys["minions_"+verdict], s.Key) {
			const refused = "the master has %s the key of %s; remove it with `salt-key -d %[2]s`"
			return Permanent(fmt.Errorf(refused, verdict, s.Key))
		}
	}
	switch {
	case slices.Contains(keys["minions"], s.Key):
		return nil
	case slices.Contains(keys["minions_pre"], s.Key):
		return fmt.Errorf("the key of %s is not accepted; accept it with `salt-key -a %[1]s`", s.Key)
	}
	return fmt.Errorf("the master has no key of %s", s.Key)
}
