package action

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// SaltReady waits until salt-call gets through to the master.
type SaltReady struct {
	Key     string `plan:"key"`     // a minion id that this node's master must have accepted
	Service string `plan:"service"` // a unit that must be active, since a ping runs inside salt-call
	Call    string `plan:"call"`    // a function to probe with instead of test.ping, which saves a start of salt-call
}

// Check implements Checker.
func (s *SaltReady) Check() error {
	if strings.HasPrefix(s.Call, "state.") {
		return BadField("call", "apply states with `salt`, which checks their results")
	}
	return nil
}

// Run implements Action.
func (s *SaltReady) Run(ctx context.Context, h *Host) error {
	h.SaltMayBeStarting = false
	answered := false
	return h.Poll(ctx, 150*time.Second, func(ctx context.Context) error {
		// The key comes first: with one that is not accepted, a ping takes long to fail.
		keys, err := s.acceptedKeys(ctx, h)
		if err != nil {
			return err
		}
		if !answered {
			if err := s.ping(ctx, h); err != nil {
				return keys.explain(err, s.Key)
			}
			answered = true
		}
		return s.serviceActive(ctx, h)
	})
}

func (s *SaltReady) ping(ctx context.Context, h *Host) error {
	if s.Call != "" { // Whatever the function, salt-call first signs in to the master and gets its pillar.
		return (&Salt{Call: []string{s.Call}}).Run(ctx, h)
	}
	answer, err := h.saltCall(ctx, "test.ping")
	if err == nil && string(answer) != "true" {
		return errors.New("test.ping did not answer true")
	}
	return err
}

// acceptedKeys gives the master's keys if ours is accepted. It blames a missing one on the service, if that is down.
func (s *SaltReady) acceptedKeys(ctx context.Context, h *Host) (saltKeys, error) {
	var keys saltKeys
	if s.Key == "" {
		return keys, nil
	}
	if filedAsAccepted(ctx, h, s.Key) {
		return keys, nil
	}
	keyErr := keys.read(ctx, h)
	if keyErr == nil {
		keyErr = keys.accept(s.Key)
	}
	if keyErr == nil || permanentOnly(keyErr) != nil {
		return keys, keyErr
	}
	if err := s.serviceActive(ctx, h); err != nil {
		return keys, err
	}
	return keys, keyErr
}

// masterKeys has a folder for each of salt-key's lists, unless the master's pki_dir is set.
const masterKeys = "/etc/salt/pki/master"

// filedAsAccepted gives the master a moment to file the key, and reports whether it is accepted and nothing else.
// All other cases are left to salt-key, each run of which takes a core from the daemons while they start.
func filedAsAccepted(ctx context.Context, h *Host, id string) bool {
	if !exists(h.Path(path.Dir(masterKeys))) { // The master makes its own folder as it starts.
		return false
	}
	var filed []string
	h.watch(ctx, 10*time.Second, func() bool {
		filed = slices.DeleteFunc([]string{"minions", "minions_pre", "minions_rejected", "minions_denied"},
			func(list string) bool { return !exists(h.Path(path.Join(masterKeys, list, id))) })
		return len(filed) > 0
	})
	return slices.Equal(filed, []string{"minions"})
}

// watch gives a condition that costs little to test some time to come true. Unlike Retry, it never slows down.
func (h *Host) watch(ctx context.Context, patience time.Duration, holds func() bool) {
	ctx, cancel := context.WithTimeout(ctx, h.capped(patience))
	defer cancel()
	for !holds() && ctx.Err() == nil {
		sleep(ctx, 25*time.Millisecond)
	}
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

// saltKeys are the ids of the minions that the master knows.
type saltKeys struct {
	Accepted []string `json:"minions"`
	Pending  []string `json:"minions_pre"`
	Rejected []string `json:"minions_rejected"`
	// Denied only records that a second key once claimed the id. It keeps no minion out.
	Denied []string `json:"minions_denied"`
}

func (k *saltKeys) read(ctx context.Context, h *Host) error {
	out, err := h.Output(ctx, "salt-key", "--out=json")
	if err != nil {
		return err
	}
	found := findJSON(out, k, func() bool { return true })
	if !found {
		return errors.New("salt-key gave no answer in JSON")
	}
	return nil
}

func (k *saltKeys) accept(id string) error {
	switch {
	case slices.Contains(k.Rejected, id):
		return Permanent(keyRefused("rejected", id))
	case slices.Contains(k.Accepted, id):
		return nil
	case slices.Contains(k.Pending, id):
		return fmt.Errorf("the key of %s is not accepted; accept it with `salt-key -a %[1]s`", id)
	case slices.Contains(k.Denied, id):
		return keyRefused("denied", id)
	}
	return fmt.Errorf("the master has no key of %s", id)
}

// explain tells a ping that failed because the accepted key is another machine's, and the denied one ours.
func (k *saltKeys) explain(pingErr error, id string) error {
	if slices.Contains(k.Denied, id) && strings.Contains(pingErr.Error(), "has rejected this minion's public key") {
		return Permanent(keyRefused("denied", id))
	}
	return pingErr
}

func keyRefused(verdict, id string) error {
	return fmt.Errorf("the master has %s the key of %s; remove it with `salt-key -d %[2]s`", verdict, id)
}
