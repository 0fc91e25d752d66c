package network

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Load checks a user's file in any of the three formats.
func Load(name string, raw []byte, problems *diag.List) *Config {
	r := &reader{Config: &Config{}}
	text := textfile.Clean(raw)
	isJSON := json.Valid(text) ||
		strings.HasSuffix(strings.ToLower(name), ".json") && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	r.read(name, text, isJSON)
	r.finish(false, r.problems, problems)
	if len(r.flaws) == 0 && r.format != version2 && r.addGateways() {
		r.changed = true
	}
	if !r.changed && isJSON == (r.format == networkData) {
		r.text = text
		if !bytes.HasSuffix(text, []byte("\n")) {
			r.text = append(text, '\n')
		}
	}
	return r.Config
}

// Read checks the network file of a finished drive.
func Read(laidOut layout.Layout, name string, raw []byte, problems *diag.List) *Config {
	r := &reader{Config: &Config{}, onDrive: true}
	text := textfile.Clean(raw)
	whole := diag.Pos{File: name}
	isJSON := laidOut != layout.NoCloud
	if bytes.HasPrefix(raw, []byte("\xff\xfe")) || bytes.HasPrefix(raw, []byte("\xfe\xff")) ||
		isJSON && bytes.HasPrefix(raw, []byte("\ufeff")) {
		r.problems.Errorf(whole, "saved with a byte order mark, so cloud-init cannot read it").
			Fix("save it as UTF-8 without one")
	}
	r.read(name, text, isJSON)
	if r.format != flags && isJSON != (r.format == networkData) {
		r.problems.Errorf(whole, "this is the other layout's network format, in which cloud-init finds no interface here").
			Fix("`cfgdrive build` converts it")
	}
	r.finish(true, r.problems, problems)
	return r.Config
}

// A reader fills a Config from a file's tree, which it may mend in place.
type reader struct {
	*Config
	problems diag.List
	onDrive  bool
	changed  bool
	uses     []Value // the devices that settings name, but for members
}

func (r *reader) read(name string, text []byte, isJSON bool) {
	parse := pyyaml.Parse
	if isJSON {
		parse = pyyaml.ParseJSON
	}
	doc, err := parse(name, text)
	if r.problems.Add(diag.Pos{File: name}, err) {
		return
	}
	r.problems = append(r.problems, repeatedKeys(doc)...)
	doc.RefuseLaxSyntax(&r.problems)
	r.root = r.unwrap(doc.Root)
	if countMaps(r.root) > MaxEntries {
		r.problems.Errorf(r.root.Pos, "past the limit of %d interfaces, addresses and routes", MaxEntries)
		return
	}
	version := r.root.Get("version")
	config := r.root.Get("config")
	if text := version.TextOrEmpty(); !r.onDrive && (text == "1" || text == "2") && version.Kind == pyyaml.String {
		version.Kind = pyyaml.Int
		r.changed = true
	}
	switch {
	case r.root.Get("links") != nil || r.root.Get("networks") != nil || r.root.Get("services") != nil:
		r.format = networkData
		underRule("network-setting", &r.problems, r.readNetworkData)
	case config != nil && config.Text == "disabled":
		r.format = version1
		r.native = append(r.native, Value{"config: disabled", config.Pos})
	case version.Is(pyyaml.Int) && version.Text == "1":
		r.format = version1
		underRule("network-setting", &r.problems, r.readVersion1)
	case version.Is(pyyaml.Int) && version.Text == "2":
		r.format = version2
		underRule("network-setting", &r.problems, r.readVersion2)
	case version != nil:
		r.problems.Errorf(version.Pos, "version must be the number 1 or 2").
			Fix("write `version: 2` for netplan, without quotes")
	case r.onDrive && len(r.root.Pairs) == 0 && (r.root.Kind == pyyaml.Map || !isJSON && r.root.IsNull()): // cloud-init falls back to DHCP.
	default:
		r.problems.Errorf(r.root.Pos, "not a network configuration: it has neither version nor links").
			Fix("add `version: 2` beside ethernets, or `version: 1` beside config")
	}
}

// repeatedKeys refuses keys that are given twice. A bridge's tuning values only get a
// warning, since the node is reachable with either value.
func repeatedKeys(doc *pyyaml.Document) (problems diag.List) {
	doc.RefuseRepeats(&problems)
	for i, repeat := range doc.Repeats {
		if key := repeat.Again.Text; strings.HasPrefix(key, "bridge_") && key != "bridge_interfaces" {
			problems[i].Under("network-setting").Severity = diag.Warning
		}
	}
	return problems
}

// countMaps counts maps and the other items of lists.
func countMaps(n *pyyaml.Node) int {
	count := len(n.Items)
	for _, item := range n.Items {
		count += countMaps(item) - min(len(item.Pairs), 1)
	}
	for _, pair := range n.Pairs {
		count += countMaps(pair.Value)
	}
	return count + min(len(n.Pairs), 1)
}

// unwrap takes off `network:`, which older releases do not understand on a drive.
func (r *reader) unwrap(root *pyyaml.Node) *pyyaml.Node {
	inner := root.Get("network")
	if inner == nil || root.Get("links") != nil {
		return root
	}
	r.changed = true
	for _, pair := range root.Pairs {
		if key := pair.Key.Text; key == "version" || key == "config" || slices.Contains(v2Sections, key) {
			r.problems.Errorf(pair.Key.Pos, "%s stands beside network, where cloud-init ignores it", key).
				Fix("indent it under network")
		}
	}
	if r.onDrive {
		r.problems.Warnf(root.Pos, "cloud-init before 22.2 may not understand the `network:` wrapper").Fix("remove that line")
	}
	return inner
}
