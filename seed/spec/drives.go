package spec

import (
	"maps"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

// Drive is the final settings of one drive.
type Drive struct {
	Settings
	Pos       diag.Pos // of its entry in drives; else of the spec, if there is one
	OwnOutput bool     // its entry names the output, which the other drives do not share
}

// Drives applies flags to each of the spec's drives, or to its top level if it lists none.
func (f *File) Drives(flags Settings, problems *diag.List) []Drive {
	entries := f.drives
	if len(entries) == 0 {
		entries = []entry{{pos: diag.Pos{File: f.Path}}}
	}
	drives := make([]Drive, len(entries))
	for i, own := range entries {
		top, flags := f.top, flags
		if _, given := own.Settings[Plan]; given && own.Get(Plan).Text != top.Get(Plan).Text {
			top, flags = maps.Clone(top), maps.Clone(flags)
			top.remove(planBound)
			flags.remove(planBound)
		}
		drives[i] = Drive{top.overlaid(own.Settings).overlaid(flags), own.pos, own.Has(Output) && !flags.Has(Output)}
		var found diag.List
		drives[i].checkRivals(&found)
		drives[i].settleInterface(f.Path != "", &found)
		drives[i].settleNames(&found)
		*problems = append(*problems, found.Without(drives[i].Texts(Allow))...)
	}
	return drives
}

// checkRivals refuses two ways of saying one thing that the layers have not settled.
func (d Drive) checkRivals(problems *diag.List) {
	if d.Has(SkipNetwork) && d.Has(IP) {
		problems.Warnf(d.Get(IP).Pos, "ip is not used, because of skip-network").Under("unused-ip").Fix("remove one of them")
		d.remove(rivals[0][0])
	}
	for _, ways := range rivals {
		var first Key
		for _, way := range ways {
			at := slices.IndexFunc(way, d.Has)
			switch {
			case at < 0:
			case first == "" || first == Interface: // An interface alone configures nothing, so it has no rival.
				first = way[at]
			default:
				problems.Errorf(d.Get(way[at]).Pos, "%s and %s (%s) cannot be used together", way[at], first,
					d.Get(first).Pos).
					Fix("remove one of them")
			}
		}
	}
}

func (d Drive) settleInterface(fromSpec bool, problems *diag.List) {
	switch address := d.Get(IP); {
	case !d.Has(IP) || d.Has(MAC) || d.Has(Interface):
	case fromSpec:
		problems.Errorf(address.Pos, "ip needs mac or interface, to say which NIC gets the address").
			Fix("add `mac: \"52:54:00:12:34:56\"` or `interface: ens3`")
	default:
		problems.Notef(address.Pos, "no --mac or --interface is given, so the address goes to ens3")
		d.Settings[Interface] = []Value{{Text: "ens3", Pos: address.Pos}}
	}
}

// settleNames derives name and hostname from each other as create_config_drive.py does.
func (d Drive) settleNames(problems *diag.List) {
	name, hostname := d.Get(Name), d.Get(Hostname)
	if hostname.IsSet() && !ValidHostname(hostname.Text) {
		problems.Errorf(hostname.Pos, "%q is not a valid hostname", hostname.Text).
			Fix("use letters, digits and hyphens, with up to 63 between dots")
	}
	switch {
	case !name.IsSet():
		if hostname.IsSet() {
			hostname.Text, _, _ = strings.Cut(hostname.Text, ".")
			d.Settings[Name] = []Value{hostname}
		}
	case strings.Contains(name.Text, ".") || !ValidHostname(name.Text):
		problems.Errorf(name.Pos, "name takes a short host name, not %q", name.Text).
			Fix("give the name with its domain as hostname")
	case !strings.Contains(hostname.Text, "."):
		if hostname.IsSet() && hostname.Text != name.Text {
			problems.Warnf(hostname.Pos, "the hostname has no domain, so the name %q takes its place", name.Text).
				Under("hostname-replaced").
				Fix("give only one of them")
		}
		d.Settings[Hostname] = []Value{name}
	}
}

// ValidHostname reports whether name can be a node's name and part of a file's. It lets underscores pass, as Linux does.
func ValidHostname(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "-") != label ||
			strings.Trim(strings.ToLower(label), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253
}

// Pick marks the drives that have one of names as their hostname or name; all of them if there are no names.
func Pick(drives []Drive, names []string, problems *diag.List) []bool {
	picked := slices.Repeat([]bool{len(names) == 0}, len(drives))
	for _, name := range names {
		var known []string
		found := false
		for i, drive := range drives {
			known = append(known, drive.Get(Hostname).Text)
			if strings.EqualFold(name, known[i]) || strings.EqualFold(name, drive.Get(Name).Text) {
				picked[i], found = true, true
			}
		}
		if !found {
			problems.Errorf(diag.Pos{File: "--drives"}, "the spec has no drive named %q", name).
				Fix("give a hostname, such as %s", known[0]).Suggest(name, known)
		}
	}
	return picked
}
