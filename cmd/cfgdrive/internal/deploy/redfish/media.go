package redfish

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// slot is one virtual CD drive, as last read.
type slot struct {
	virtualMedia
	bmc  *client
	link string
}

// slots finds the virtual CD drives under the system or, failing that, its managers. Those with an action come first.
func (s *system) slots(ctx context.Context) ([]*slot, error) {
	found, err := listSlots(ctx, s.bmc, s.VirtualMedia.ID)
	for _, link := range s.Links.ManagedBy {
		if len(found) > 0 || err != nil {
			break
		}
		var owner manager
		owner, err = get[manager](ctx, s.bmc, link.ID)
		if err == nil {
			found, err = listSlots(ctx, s.bmc, owner.VirtualMedia.ID)
		}
	}
	if len(found) == 0 && err == nil {
		return nil, diag.Errorf(s.bmc.keys.at, "the BMC has no virtual CD drive").
			Fix("enable virtual media in the BMC; some need a license for it")
	}
	return found, err
}

func listSlots(ctx context.Context, bmc *client, collection string) ([]*slot, error) {
	links, err := bmc.members(ctx, collection)
	if err != nil {
		return nil, err
	}
	var byAction, byPatch []*slot
	for _, link := range links {
		s := &slot{bmc: bmc, link: link}
		if err := s.refresh(ctx); err != nil {
			return nil, err
		}
		switch {
		case !slices.Contains(s.MediaTypes, "CD") && !slices.Contains(s.MediaTypes, "DVD"):
		case s.Actions.Insert.Target != "":
			byAction = append(byAction, s)
		default:
			byPatch = append(byPatch, s)
		}
	}
	return append(byAction, byPatch...), nil
}

func (s *slot) refresh(ctx context.Context) error {
	now, err := get[virtualMedia](ctx, s.bmc, s.link)
	if err == nil {
		s.virtualMedia = now
	}
	return err
}

// content is the medium's file name, or "" if the BMC does not say. The rest of its address may be a secret.
func (s *slot) content() string {
	address, _, _ := strings.Cut(cmp.Or(s.Image, s.ImageName), "?")
	_, name := path.Split(address)
	return name
}

func (s *slot) holds(name string) bool { return s.Inserted && s.content() == name }

// insert sends as little as it can: Supermicro refuses Inserted in the action, and Lenovo needs it in a PATCH.
func (s *slot) insert(ctx context.Context, address string) error {
	body := insertion{Image: address}
	send := func() error { return s.bmc.change(ctx, newRequest(http.MethodPost, s.Actions.Insert.Target, body)) }
	if s.Actions.Insert.Target == "" {
		body = insertion{Image: address, Inserted: true, WriteProtected: true}
		send = func() error { return s.bmc.patch(ctx, newRequest(http.MethodPatch, s.link, body)) }
	}
	err := send()
	if mentions(err, "TransferProtocolType") {
		scheme, _, _ := strings.Cut(address, ":")
		body.TransferProtocolType = strings.ToUpper(scheme)
		err = send()
	}
	if mentions(err, "TransferMethod") {
		body.TransferMethod = "Stream"
		err = send()
	}
	if err != nil {
		return err
	}
	return s.awaitInserted(ctx, true, "the BMC took the medium's address, but has not inserted it")
}

func (s *slot) eject(ctx context.Context) (err error) {
	if s.Actions.Eject.Target == "" {
		err = s.bmc.patch(ctx, newRequest(http.MethodPatch, s.link, ejection{}))
	} else {
		err = s.bmc.change(ctx, newRequest(http.MethodPost, s.Actions.Eject.Target, struct{}{}))
	}
	if err != nil {
		return err
	}
	return s.awaitInserted(ctx, false, "the BMC took the order to eject, but the medium is still in")
}

func (s *slot) awaitInserted(ctx context.Context, want bool, failure string) error {
	reached, err := s.bmc.await(ctx, s.bmc.pace.busy, func() (bool, error) {
		err := s.refresh(ctx)
		return s.Inserted == want, err
	})
	if err == nil && !reached {
		return diag.Errorf(s.bmc.keys.at, "%s after %v", failure, s.bmc.pace.busy)
	}
	return err
}
