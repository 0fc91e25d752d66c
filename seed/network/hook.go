package network

import (
	"cmp"
	"fmt"
	"slices"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/ondrive/layout"
)

// RouteHook gives a boothook that adds routes on guests that would otherwise lose them. It leaves
// out those that the layout's file gives as gateways, and is nil if no route remains.
func (c *Config) RouteHook(laidOut layout.Layout) []byte {
	var calls []byte
	gateways := c.soleGateways()
	if c.format == version2 && laidOut == layout.NoCloud { // netplan objects to a gateway beside its route.
		gateways = nil
	}
	add := func(d *device, r route) {
		if r.gateway || r.special || r.isDefault() && slices.Contains(gateways, r.via) {
			return
		}
		own := "''"
		if subnet := d.subnetOf(cmp.Or(r.via, r.to.Addr())); subnet != nil {
			own = subnet.Addr().String()
		}
		via := r.via.WithZone("")
		calls = fmt.Appendf(calls, "add %s %s %s", cmp.Or(via, everywhere(r.to.Addr()).Addr()), own, r.to)
		if via.IsValid() {
			calls = fmt.Appendf(calls, " via %s", via)
		}
		if r.metric != 0 {
			calls = fmt.Appendf(calls, " metric %d", r.metric)
		}
		if r.onLink {
			calls = append(calls, " onlink"...)
		}
		calls = append(calls, '\n')
	}
	for _, d := range c.devices {
		for _, r := range d.routes {
			add(d, r)
		}
	}
	for _, r := range c.routes {
		add(&device{}, r)
	}
	if calls == nil || c.invalid {
		return nil
	}
	return append([]byte("#cloud-boothook\n#!/bin/sh\n"+guest.Routes), calls...)
}
