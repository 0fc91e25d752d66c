package redfish

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"cfgdrive/internal/diag"
)

// uuid is "" for the values that a board's maker leaves in place of one.
func (s *system) uuid() string {
	parsed, err := uuid.Parse(s.UUID)
	if err != nil || parsed == uuid.Nil || parsed == uuid.Max || parsed.String() == "03000200-0400-0500-0006-000700080009" {
		return ""
	}
	return parsed.String()
}

// id is the same by whatever address the server is reached, if it has a UUID. Serial numbers are often placeholders.
func (s *system) id() string {
	return cmp.Or(s.uuid(), s.bmc.keys.origin.Host+systemsPath+"/"+url.PathEscape(path.Base(s.link)))
}

func (s *system) macs(ctx context.Context) (macs []string, err error) {
	links, err := s.bmc.members(ctx, s.EthernetInterfaces.ID)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		nic, err := get[ethernetInterface](ctx, s.bmc, link)
		if err != nil {
			return nil, err
		}
		for _, text := range []string{nic.MACAddress, nic.PermanentMACAddress} {
			mac, err := net.ParseMAC(text)
			if err == nil && strings.Trim(mac.String(), "0:") != "" && !slices.Contains(macs, mac.String()) {
				macs = append(macs, mac.String())
			}
		}
	}
	return macs, nil
}

// identify holds the server against the drive's MACs, and the serial number or UUID in the target.
// A server that contradicts them is an error. If nothing tells, doubt says why.
func (s *system) identify(ctx context.Context, driveMACs []string) (doubt *diag.Problem, err error) {
	keys := s.bmc.keys
	serial := s.bmc.quote(cmp.Or(strings.TrimSpace(s.SerialNumber), s.uuid()))
	if keys.serial != "" {
		isNamed := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), keys.serial) }
		if slices.ContainsFunc([]string{s.SerialNumber, s.SKU, s.uuid()}, isNamed) {
			return nil, nil
		}
		return nil, diag.Errorf(keys.at, "this is another server: its serial number is %q, and the target has %q", serial, keys.serial).
			Fix("check the BMC's address")
	}
	macs, err := s.macs(ctx)
	if err != nil {
		return nil, err
	}
	pin := ""
	if serial != "" {
		pin = ". If this is the right server, end the target with ?serial=" + url.QueryEscape(serial)
	}
	switch {
	// One is enough, since a BMC may not list the NICs of add-in cards.
	case slices.ContainsFunc(driveMACs, func(mac string) bool { return slices.Contains(macs, mac) }):
		return nil, nil
	case len(driveMACs) > 0 && len(macs) > 0:
		return nil, diag.Errorf(keys.at, "this is another server: it has the MACs %s, and the drive has %s",
			strings.Join(macs, ", "), strings.Join(driveMACs, ", ")).Fix("check the BMC's address%s", pin)
	case strings.EqualFold(path.Base(keys.system), s.uuid()):
		return nil, nil
	case len(macs) == 0:
		return diag.Errorf(keys.at, "nothing shows that this is the drive's server, since the BMC lists no MAC").
			Fix("check the BMC's address%s", pin), nil
	}
	return diag.Errorf(keys.at, "nothing shows that this is the drive's server, since the drive names no MAC").
		Fix("give the drive a `mac`; this server has %s%s", strings.Join(macs, ", "), pin), nil
}
