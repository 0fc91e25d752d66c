package network

import (
	"net/netip"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
)

// Pack gives the layout's network file. It is nil if the Config had errors, or the layout cannot express it.
func (c *Config) Pack(laidOut layout.Layout, problems *diag.List) []byte {
	if c.invalid || c.root == nil && c.format != flags {
		return nil
	}
	c.checkGuest(laidOut, problems)
	root, toJSON := c.root, laidOut != layout.NoCloud
	if c.format == flags || toJSON != (c.format == networkData) {
		if len(c.flaws) > 0 {
			c.refuseToConvert(problems)
			return nil
		}
		w := writer{Config: c, byID: c.byID(), target: "version 1 of network-config", otherLayout: layout.ConfigDrive, toJSON: toJSON}
		if toJSON {
			w.target, w.otherLayout = "network_data.json", layout.NoCloud
		}
		root = w.convert()
		*problems = append(*problems, w.problems...)
		if w.problems.Failed() {
			return nil
		}
	} else if c.text != nil {
		return c.text
	}
	if toJSON {
		return append(root.AppendJSON(nil, 0), '\n')
	}
	text, err := pyyaml.Marshal(root)
	problems.Add(root.Pos, err)
	return text
}

// refuseToConvert keeps an allowed error from dropping a part of the network in silence.
func (c *Config) refuseToConvert(problems *diag.List) {
	if len(c.flaws.Without(c.allowed)) == 0 {
		problems.Errorf(c.flaws[0].Pos, "this cannot be allowed in a file that must be converted: %s", c.flaws[0].Message).
			Fix("mend it, or use the other layout, which takes the file as it is")
	}
}

// addGateways repeats a plain default route as its subnet's gateway. Without
// netplan, cloud-init adds routes with net-tools, and a guest that lacks them is left with none.
func (c *Config) addGateways() (added bool) {
	for _, via := range c.soleGateways() {
		if d := c.deviceFor(via); d != nil {
			if subnet := d.subnetOf(via); subnet != nil && subnet.subnet.Get("gateway").TextOrEmpty() == "" &&
				!slices.ContainsFunc(d.routes, func(r route) bool { return r.gateway && r.via == via }) {
				subnet.subnet.Set("gateway", pyyaml.NewString(via.String()))
				added = true
			}
		}
	}
	return added
}

// soleGateways lists, for each address family, the default route that can be written as a gateway.
// A gateway has no metric, and ifupdown fails to add one if another default route is there first.
func (c *Config) soleGateways() (gateways []netip.Addr) {
	for _, is4 := range []bool{true, false} {
		routes := slices.DeleteFunc(c.defaultRoutes(), func(r route) bool { return r.via.Is4() != is4 })
		slices.SortStableFunc(routes, func(a, b route) int { return a.metric - b.metric })
		dynamic := slices.ContainsFunc(c.devices, func(d *device) bool { return is4 && d.dhcp4 || !is4 && d.auto6 != "" })
		if len(routes) > 0 && !dynamic && !slices.ContainsFunc(routes, func(r route) bool { return r.gateway }) {
			gateways = append(gateways, routes[0].via)
		}
	}
	return gateways
}
