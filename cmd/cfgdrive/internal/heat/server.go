package heat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// serverName is the name property, or else one made of the resource's path.
func (r *resource) serverName() string {
	return cmp.Or(r.property("name").StrOrEmpty(), strings.ReplaceAll(r.path, ".", "_"))
}

// serverAttributes gives those that a drive has. There is one network, which answers to any name in path.
func (r *resource) serverAttributes(path []*node) *node {
	asked := func(names ...string) bool { return len(path) == 0 || slices.Contains(names, path[0].Text) }
	network := "private"
	address := pyyaml.NewString(r.address().String())
	family := 4
	if r.address().Is6() {
		family = 6
	}
	if len(path) > 1 && asked("networks", "addresses") {
		network = path[1].Text
	} else if asked("networks", "addresses", "show") {
		for _, nic := range slices.Backward(r.property("networks").Elements()) {
			name := cmp.Or(nic.Get("network"), nic.Get("uuid")).StrOrEmpty()
			if name != "" && !strings.Contains(name, placeholderPrefix) {
				network = name
			}
		}
	}
	details := pyyaml.NewMap().Set("addr", address).Set("version", pyyaml.NewInt(family))
	all := pyyaml.NewMap().Set("first_address", address).Set("accessIPv"+strconv.Itoa(family), address).
		Set("networks", pyyaml.NewMap().Set(network, pyyaml.NewList(address))).
		Set("addresses", pyyaml.NewMap().Set(network, pyyaml.NewList(details)))
	if asked("name", "show") { // Only if it is asked for, since the name may itself depend on an address.
		all.Set("name", pyyaml.NewString(r.serverName()))
	}
	if len(path) > 1 && asked("show") {
		return pyyaml.NewMap().Set("show", all.Set("id", r.id()))
	}
	return all
}

// server makes the drive. Taken holds the names and hostnames in use.
func (r *resource) server(taken map[string]bool) *Server {
	name := r.serverName()
	r.known(pyyaml.NewString(name), r.pos, "the name of "+r.path)
	if r.redact(name) != name {
		r.problems.Warnf(r.pos, "the name of %s holds a hidden value, so its drive is named after the resource", r.path)
		name = strings.ReplaceAll(r.path, ".", "_")
	}
	s := &Server{
		Name: fileName(name), Resource: r.path, Hostname: hostname(name), Address: r.address().String(), UserData: r.userData(),
	}
	for first, i := *s, len(taken)/2; taken["file "+strings.ToLower(s.Name)] || taken["host "+s.Hostname]; i++ {
		label, domain, _ := strings.Cut(first.Hostname, ".")
		s.Name = fmt.Sprintf("%s_%d", first.Name, i)
		s.Hostname = strings.TrimSuffix(fmt.Sprintf("%.56s-%d.%s", label, i, domain), ".")
		r.problems.Warnf(r.pos, "several servers are named %s, so the later ones get a number", name).
			Fix("put %%index%% in the name of a group's member")
	}
	taken["file "+strings.ToLower(s.Name)], taken["host "+s.Hostname] = true, true
	if r.options.Interface == "" {
		s.MAC = macFor(r.address())
	}
	if len(r.property("networks").Elements()) > 1 {
		r.problems.Warnf(r.pos, "a server has several networks, and its drive gets one, with one address for all its ports").
			Fix("give the drive a network-config")
	}
	if metadata := r.property("metadata"); metadata.Truth() {
		s.metadata = r.metadata(metadata)
	}
	r.addKeys(s)
	return s
}

func (r *resource) userData() string {
	written := r.property("user_data").OrNull()
	if !written.IsScalar() {
		r.problems.Errorf(r.pos, "user_data of %s must be text, not %s", r.path, written.Kind).
			Fix("check the spelling of its function")
		return ""
	}
	text := r.configText(written.StrOrEmpty())
	r.known(pyyaml.NewString(text), r.pos, "the user-data of "+r.path)
	switch format := cmp.Or(r.property("user_data_format").StrOrEmpty(), "HEAT_CFNTOOLS"); {
	case format == "HEAT_CFNTOOLS" && text != "" && (r.configs[written.Text] != nil || !strings.HasPrefix(text, "#!")):
		r.problems.Warnf(r.pos,
			"without user_data_format: RAW, Heat would only try to run this user_data as a program; on the drive, cloud-init reads it")
	case format != "HEAT_CFNTOOLS" && format != "RAW" && format != "SOFTWARE_CONFIG":
		r.problems.Errorf(r.pos, "user_data_format of %s must be RAW, SOFTWARE_CONFIG or HEAT_CFNTOOLS", r.path)
	}
	return text
}

// metadata is Nova's meta: a map of text.
func (r *resource) metadata(written *node) *node {
	meta := pyyaml.NewMap()
	places := map[string]int{}
	for _, pair := range written.Pairs {
		value := pair.Value
		if findUnknown(value) != nil {
			r.problems.Warnf(pair.Key.Pos, "the metadata %s needs a value that only a cloud has, and is left out",
				pair.Key.Text).Fix("give the value with --attr")
			continue
		}
		if value.Kind != pyyaml.String {
			value = pyyaml.NewString(pythonJSON(value))
		}
		key := pair.Key.Str()
		if place, repeated := places[key]; repeated {
			meta.Pairs[place].Value = value
			continue
		}
		places[key] = len(meta.Pairs)
		meta.Pairs = append(meta.Pairs, pyyaml.Pair{Key: pyyaml.NewString(key), Value: value})
	}
	return meta
}

func (r *resource) addKeys(s *Server) {
	name := r.property("key_name").StrOrEmpty()
	s.keyFiles = r.keys[""]
	if name == "" {
		return
	}
	s.keyFiles = slices.Concat(s.keyFiles, r.keys[name])
	if pair := r.keyPairs[name]; pair != nil && r.known(pair.property("public_key"), pair.pos, "the key "+name) {
		s.key = strings.TrimSpace(pair.property("public_key").StrOrEmpty())
	}
	if len(s.keyFiles) == 0 && s.key == "" && !strings.Contains(name, placeholderPrefix) {
		r.problems.Warnf(diag.Pos{File: r.options.Template},
			"no public key was given for key_name %s, so its drives carry none", name).Fix("add --ssh-keys %s=FILE", name)
	}
}

func isAlphanumeric(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// fileName keeps a server's name from leading out of the folder.
func fileName(name string) string {
	safe := strings.Map(func(c rune) rune {
		if isAlphanumeric(c) || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, name)
	return fmt.Sprintf("%.200s", cmp.Or(strings.TrimLeft(safe, ".-"), "server"))
}

// hostname is Nova's rule: lower case, hyphens for spaces and underscores, and nothing else but letters, digits and dots.
func hostname(name string) string {
	var labels []string
	for label := range strings.SplitSeq(strings.ToLower(name), ".") {
		label = strings.Map(func(c rune) rune {
			if c == ' ' || c == '_' || c == '-' {
				return '-'
			}
			if isAlphanumeric(c) {
				return c
			}
			return -1
		}, label)
		label = strings.Trim(fmt.Sprintf("%.63s", label), "-")
		if label != "" {
			labels = append(labels, label)
		}
	}
	return cmp.Or(strings.Join(labels, "."), "server")
}
