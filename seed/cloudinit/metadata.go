package cloudinit

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// MetaData is a checked meta-data file.
type MetaData struct {
	InstanceID string
	Hostname   string
	Keys       []Key
	root       *pyyaml.Node
	text       []byte
}

// metaNames are a layout's names for the instance id, the hostname and the keys.
func metaNames(l layout.Layout) [3]string {
	if l == layout.NoCloud {
		return [...]string{"instance-id", "local-hostname", "public-keys"}
	}
	return [...]string{"uuid", "hostname", "public_keys"}
}

// LoadMetaData checks a user's file, which may be YAML or JSON with the names of either layout.
func LoadMetaData(name string, raw []byte, problems *diag.List) *MetaData {
	text := textfile.Clean(raw)
	m := parseMetaData(name, text, json.Valid(text), problems)
	m.read(layout.NoCloud, problems)
	m.read(layout.ConfigDrive, problems)
	return m
}

// ReadMetaData checks the meta-data of a finished drive.
func ReadMetaData(laidOut layout.Layout, name string, raw []byte, problems *diag.List) *MetaData {
	// PyYAML skips a UTF-8 mark, but cloud-init decodes nothing else, and JSON takes none.
	if mark := byteOrderMark(raw); mark != "" && (laidOut != layout.NoCloud || raw[0] != 0xef) {
		problems.Errorf(diag.Pos{File: name}, "saved %s, so cloud-init cannot read it", mark).Under("byte-order-mark").
			Fix("save it as UTF-8 without a byte order mark")
	}
	m := parseMetaData(name, textfile.Clean(raw), laidOut != layout.NoCloud, problems)
	m.read(laidOut, problems)
	names := metaNames(laidOut)
	if id := m.get(names[0]); id != nil && id.IsScalar() && id.Str() != id.Text && !id.IsNull() {
		problems.Warnf(id.Pos, "YAML 1.1 reads this %s as %s", names[0], id.Str()).Under("wrong-type").Fix("put it in quotes")
	}
	switch {
	case laidOut != layout.NoCloud && m.InstanceID == "" && m.root != nil:
		problems.Errorf(diag.Pos{File: name}, "has no uuid, so cloud-init rejects the whole drive").
			Under("missing-key").Fix(`add "uuid": "ID"`)
	case laidOut == layout.NoCloud && m.Hostname == "" && m.get("hostname") != nil:
		problems.Warnf(m.get("hostname").Pos, "NoCloud takes the hostname from local-hostname, not from hostname").
			Under("meta-data-layout")
	case laidOut == layout.NoCloud && m.get("public-keys") == nil && m.get("public_keys") != nil:
		problems.Errorf(m.get("public_keys").Pos, "NoCloud takes keys from public-keys, not from public_keys").
			Under("meta-data-layout")
	}
	return m
}

func parseMetaData(name string, text []byte, isJSON bool, problems *diag.List) *MetaData {
	m, parse := &MetaData{text: text}, pyyaml.Parse
	if isJSON {
		parse = pyyaml.ParseJSON
	}
	doc, err := parse(name, text)
	switch {
	case problems.Add(diag.Pos{File: name}, err), doc.Root.Kind == pyyaml.Null && !isJSON:
		return m
	case doc.Root.Kind != pyyaml.Map:
		problems.Errorf(doc.Root.Pos, "meta-data must be a map of keys, not %s", doc.Root.Kind).
			Fix("write `instance-id: NAME`, with a space after the colon")
		return m
	}
	checkSyntax(doc, problems)
	m.root = doc.Root
	m.checkOtherKeys(problems)
	return m
}

func (m *MetaData) get(keys ...string) *pyyaml.Node {
	if m == nil {
		return nil
	}
	return m.root.Get(keys...)
}

// read takes the values that are not yet set from the layout's keys.
func (m *MetaData) read(laidOut layout.Layout, problems *diag.List) {
	names := metaNames(laidOut)
	for i, value := range []*string{&m.InstanceID, &m.Hostname} {
		switch n := m.get(names[i]); {
		case n == nil || *value != "":
		case !n.IsScalar() || n.IsNull() || n.Text == "":
			problems.Errorf(n.Pos, "%s must be text that is not empty", names[i]).Fix("give it a value, or remove it")
		case strings.ContainsAny(n.Text, "\n\x00") || i == 1 && strings.ContainsAny(n.Text, " /"):
			problems.Errorf(n.Pos, "%s cannot be %.80q", names[i], n.Text)
		default:
			*value = n.Text
		}
	}
	m.Keys = append(m.Keys, keysIn(names[2], m.get(names[2]), problems)...)
}

func (m *MetaData) checkOtherKeys(problems *diag.List) {
	known := []string{
		"instance-id", "local-hostname", "public-keys", "dsmode", "seedfrom", "network-interfaces", "uuid", "hostname",
		"public_keys",
	}
	for _, pair := range m.root.Pairs {
		key := pair.Key.Text
		if meant := diag.Nearest(key, known); meant != "" && !slices.Contains(known, key) && m.get(meant) == nil {
			problems.Errorf(pair.Key.Pos, "unknown key %q, which cloud-init would ignore", key).
				Under("unknown-key").Fix("did you mean %q?", meant)
		} else if slices.Contains([]string{"users", "runcmd", "write_files", "packages", "ssh_authorized_keys", "chpasswd"},
			key) {
			problems.Errorf(pair.Key.Pos, "%s does nothing in meta-data", key).Under("unknown-key").Fix("move it to user-data")
		}
	}
	if mode := m.dsmode(); mode != nil && mode.Text != "net" && mode.Text != "local" {
		problems.Errorf(mode.Pos, "with dsmode %.20q, cloud-init would not use this drive as asked", mode.Text).
			Under("dsmode").Fix("use net or local")
	}
	if seed := m.get("random_seed"); seed != nil {
		if _, err := base64.StdEncoding.DecodeString(seed.Text); err != nil || !seed.Is(pyyaml.String) {
			problems.Errorf(seed.Pos, "random_seed must be base64, or cloud-init rejects a config-2 drive").Under("random-seed")
		}
	}
}

func (m *MetaData) dsmode() *pyyaml.Node {
	if mode := m.get("dsmode"); mode != nil {
		return mode
	}
	return m.get("meta", "dsmode")
}

// PackMetaData gives the layout's meta-data file: the user's own keys, under the drive's id, hostname and SSH keys.
func (s *Seed) PackMetaData(instanceID string) ([]byte, error) {
	if s.Layout == layout.NoCloud {
		return pyyaml.Marshal(s.metaTree(instanceID))
	}
	return marshalJSON(s.metaTree(instanceID)), nil
}

func (s *Seed) metaTree(instanceID string) *pyyaml.Node {
	names := metaNames(s.Layout)
	out := pyyaml.NewMap()
	out.Set(names[0], pyyaml.NewString(instanceID))
	hostname := s.Hostname
	if hostname == "" && s.MetaData != nil {
		hostname = s.MetaData.Hostname
	}
	if hostname != "" {
		out.Set(names[1], pyyaml.NewString(hostname))
	}
	if s.Name != "" && s.Layout != layout.NoCloud && s.MetaData.get("name") == nil {
		out.Set("name", pyyaml.NewString(s.Name))
	}
	if keys := s.allKeys(); len(keys) > 0 {
		out.Set(names[2], s.packKeys(keys))
	}
	if s.MetaData != nil && s.MetaData.root != nil {
		s.MetaData.addOthers(s.Layout, out)
	}
	return out
}

func (s *Seed) packKeys(keys []Key) *pyyaml.Node {
	list := keyList(keys)
	if s.Layout == layout.NoCloud {
		return list
	}
	named := pyyaml.NewMap()
	for i, key := range list.Items {
		named.Pairs = append(named.Pairs, pyyaml.Pair{Key: pyyaml.NewString(strconv.Itoa(i)), Value: key})
	}
	return named
}

func (m *MetaData) addOthers(laidOut layout.Layout, out *pyyaml.Node) {
	noCloud := metaNames(layout.NoCloud)
	configDrive := metaNames(layout.ConfigDrive)
	for _, pair := range m.root.Pairs {
		key := pair.Key.Text
		ownHostname := key == "hostname" && laidOut == layout.NoCloud // Templates may use it.
		if ownHostname || !slices.Contains(noCloud[:], key) && !slices.Contains(configDrive[:], key) {
			out.Pairs = append(out.Pairs, pair)
		}
	}
	if mode := m.dsmode(); mode != nil && laidOut == layout.NoCloud {
		out.Set("dsmode", mode)
	} else if mode != nil {
		meta := pyyaml.NewMap()
		if given := m.get("meta"); given != nil {
			meta.Pairs = slices.Clone(given.Pairs)
		}
		out.Set("meta", meta.Set("dsmode", mode))
	}
}

func marshalJSON(n *pyyaml.Node) []byte { return append(n.AppendJSON(nil, 0), '\n') }
