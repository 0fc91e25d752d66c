package redfish

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
)

// system is one server, as last read.
type system struct {
	computerSystem
	bmc  *client
	link string
}

func findSystem(ctx context.Context, bmc *client, systems string) (*system, error) {
	s := &system{bmc: bmc, link: bmc.keys.system}
	if s.link != "" {
		if err := s.refresh(ctx); !refusedWith(err, http.StatusNotFound) {
			return s, err
		}
	}
	links, err := bmc.members(ctx, systems)
	listed := bmc.quote(strings.Join(links, ", "))
	switch {
	case err != nil:
		return nil, err
	case len(links) == 0:
		return nil, diag.Errorf(bmc.keys.at, "the BMC lists no system")
	case s.link != "":
		return nil, diag.Errorf(bmc.keys.at, "the BMC has no system %s", s.link).Fix("end the target with one of %s", listed)
	case len(links) > 1:
		return nil, diag.Errorf(bmc.keys.at, "the BMC has %d systems", len(links)).Fix("end the target with one of %s", listed)
	}
	s.link = links[0]
	return s, s.refresh(ctx)
}

func (s *system) refresh(ctx context.Context) error {
	now, err := get[computerSystem](ctx, s.bmc, s.link)
	if err == nil {
		s.computerSystem = now
	}
	return err
}

// isOff is false if the BMC does not say, so that such a server is not restarted unasked.
func (s *system) isOff() bool { return s.PowerState == "Off" }

func (s *system) powerOn(ctx context.Context) error {
	return s.mustSwitch(ctx, false, "On", "ForceOn", "PushPowerButton")
}

func (s *system) cutPower(ctx context.Context) error {
	return s.mustSwitch(ctx, true, "ForceOff")
}

// shutDown lets a running system stop by itself, and cuts the power of one that does not.
func (s *system) shutDown(ctx context.Context) error {
	off, err := s.switchPower(ctx, true, s.bmc.pace.shutdown, s.resetType("GracefulShutdown", "PushPowerButton"))
	if off || err != nil && !refusedWith(err, http.StatusBadRequest) {
		return err
	}
	return s.cutPower(ctx)
}

// resetType is the first of types that the BMC offers, or else the first.
func (s *system) resetType(types ...string) string {
	offered := slices.IndexFunc(types, func(name string) bool { return slices.Contains(s.Actions.Reset.ResetTypes, name) })
	return types[max(offered, 0)]
}

func (s *system) mustSwitch(ctx context.Context, off bool, types ...string) error {
	resetType := s.resetType(types...)
	switched, err := s.switchPower(ctx, off, s.bmc.pace.busy, resetType)
	if err == nil && !switched {
		return diag.Errorf(s.bmc.keys.at, "the BMC took the reset %s, but after %v the power is still %q",
			resetType, s.bmc.pace.busy, s.bmc.quote(s.PowerState))
	}
	return err
}

func (s *system) switchPower(ctx context.Context, off bool, patience time.Duration, resetType string) (bool, error) {
	hasSwitched := func() (bool, error) {
		err := s.refresh(ctx)
		return err == nil && s.isOff() == off, err
	}
	// iDRAC refuses a switch to the state that it is in, and the power button would undo it.
	if already, err := hasSwitched(); already || err != nil {
		return already, err
	}
	target := cmp.Or(s.Actions.Reset.Target, strings.TrimSuffix(s.link, "/")+"/Actions/ComputerSystem.Reset")
	if err := s.bmc.change(ctx, newRequest(http.MethodPost, target, struct{ ResetType string }{resetType})); err != nil {
		return false, err
	}
	return s.bmc.await(ctx, patience, hasSwitched)
}

// bootCDOnce has the next boot take the virtual CD.
func (s *system) bootCDOnce(ctx context.Context) error {
	for _, manager := range s.Links.ManagedBy {
		if !strings.Contains(manager.ID, "/iDRAC") {
			continue
		}
		// To many iDRACs, Cd is the physical drive.
		once := map[string]string{"ServerBoot.1.FirstBootDevice": "VCD-DVD", "ServerBoot.1.BootOnce": "Enabled"}
		body := struct{ Attributes map[string]string }{once}
		if err := s.bmc.patch(ctx, newRequest(http.MethodPatch, manager.ID+"/Attributes", body)); !isWrongForm(err) {
			return err
		}
	}
	// Supermicro's X11 and X12 list both, and the virtual drive is the USB one. On its ARS models it is not.
	isSupermicro := strings.EqualFold(s.Manufacturer, "Supermicro") && !strings.HasPrefix(strings.ToUpper(s.Model), "ARS-")
	if slices.Contains(s.Boot.Targets, "UsbCd") && (isSupermicro || !slices.Contains(s.Boot.Targets, "Cd")) {
		return s.bootOnce(ctx, "UsbCd")
	}
	return s.bootOnce(ctx, "Cd")
}

// bootDisk ends an override that still names the CD: one that was not used, or that the BMC has made Continuous.
func (s *system) bootDisk(ctx context.Context) error {
	if err := s.refresh(ctx); err != nil {
		return err
	}
	if s.Boot.Enabled == "Disabled" || s.Boot.Target != "Cd" && s.Boot.Target != "UsbCd" {
		return nil
	}
	return s.bootOnce(ctx, "Hdd")
}

// bootOnce tries the forms that BMCs are known to need, the standard one first.
func (s *system) bootOnce(ctx context.Context, target string) error {
	patch := func(link string, override bootOverride) error {
		return s.bmc.patch(ctx, newRequest(http.MethodPatch, link, struct{ Boot bootOverride }{override}))
	}
	standard := bootOverride{Target: target, Enabled: "Once"}
	err := patch(s.link, standard)
	if settings := s.Settings.SettingsObject.ID; isWrongForm(err) && settings != "" {
		err = patch(settings, standard)
	}
	if isWrongForm(err) && s.Boot.Mode != "" { // AMI wants all three.
		err = patch(s.link, bootOverride{Target: target, Enabled: "Once", Mode: s.Boot.Mode})
	}
	if isWrongForm(err) && s.Boot.Enabled == "Once" { // Some refuse a value that is set already.
		err = patch(s.link, bootOverride{Target: target})
	}
	return err
}

// isWrongForm reports whether the BMC might take the same request in another form.
func isWrongForm(err error) bool {
	return refusedWith(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}
