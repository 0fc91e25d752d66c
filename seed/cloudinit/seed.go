package cloudinit

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/guest"
)

// Seed is all that cloud-init is told by one drive, but for the network.
type Seed struct {
	Layout     layout.Layout
	Guest      *guest.Guest // nil if unknown; the files are to be loaded for the same one
	InstanceID string       // if the user gave one
	Hostname   string
	Name       string // the short name, for config-2
	UserData   []*UserData
	Keys       []Key
	User       *User
	MetaData   *MetaData
	VendorData *VendorData
	Boothook   bool   // PackUserData will be given one
	Launcher   bool   // the boothook starts the agent
	EnvPath    string // the file that the boothook writes
	RouteHook  []byte // a boothook for vendor-data, where it leaves the user's own files alone
}

// Check reports what goes wrong only when the inputs are put together.
func (s *Seed) Check(problems *diag.List) {
	if s.User != nil {
		s.User.check(len(s.allKeys()) > 0, problems)
		checkHashMethod(s.guest(), s.User.Pos, s.User.readyHash(), problems)
	}
	if s.guest().Windows {
		s.checkWindows(problems)
		return
	}
	if slices.ContainsFunc(s.UserData, func(u *UserData) bool { return u.unread }) {
		return
	}
	a := arrange(s.UserData, problems)
	if len(a.parts) > MaxParts {
		problems.Errorf(a.parts[MaxParts].pos, "past the limit of %d parts in all user-data", MaxParts)
	}
	s.checkParts(a, problems)
	if at := slices.IndexFunc(a.parts, func(p *part) bool { return p.windows }); at >= 0 {
		if s.User != nil || s.Boothook {
			problems.Warnf(a.parts[at].pos, "this looks like user-data for Windows, but the drive is made for Linux").
				Under("other-reader").Fix("set `guest`, to windows or to the Linux that will boot it")
		}
		return
	}
	seen := a
	if files, changed := s.checkRendered(s.UserData, problems); changed {
		seen = arrange(files, new(diag.List))
	}
	if s.VendorData != nil {
		s.checkRendered(s.VendorData.files, problems)
	}
	config := seen.config
	if s.User != nil {
		beside := config
		if inner, takesUser := installedConfig(config); takesUser {
			beside = inner
		}
		if !s.User.checkBeside(beside, problems) {
			return
		}
		config, _ = s.userPart(a.config, secret.Hidden).apply(config)
	}
	if s.VendorData != nil && !isFalse(config.Get("vendor_data", "enabled")) {
		// User-data replaces the vendor's lists and scalars.
		config = mergeRule{"dict": nil}.merge(config, s.VendorData.config)
	}
	if seen.unseen == nil {
		s.checkAccountsTogether(config, problems)
		s.checkInstalled(config, problems)
	}
	s.checkEffects(config, problems)
}

// checkAccountsTogether needs the whole of the settings.
func (s *Seed) checkAccountsTogether(config *pyyaml.Node, problems *diag.List) {
	s.checkReach(config, problems)
	checkLocks(config, problems)
	s.checkUseradd(config, problems)
}

// Merged is the cloud-config as cloud-init will have it, and a comment on each other part.
func (s *Seed) Merged() ([]byte, error) {
	a := arrange(s.UserData, new(diag.List))
	known := filter(a.parts, func(p *part) bool { return p.kind != template })
	if s.User != nil {
		known = append(known, s.userPart(a.config, secret.Hidden))
	}
	text, err := marshalConfig(applyAll(pyyaml.NewMap(), known, new(diag.List)))
	if s.Boothook {
		text = append(text, "# Also packed: cfgdrive's boothook\n"...)
	}
	for _, p := range a.parts {
		if p.kind == template || p.isInclude() {
			text = fmt.Appendf(text, "# Not shown, as only the node can read it: %q (%s)\n", p.pos, p.kind)
		} else if !p.isConfig() {
			text = fmt.Appendf(text, "# Also packed: %q (%s)\n", p.pos, p.kind)
		}
	}
	return text, err
}

// Logins lists the named accounts that the user-data gives an SSH key or a password.
func (s *Seed) Logins() (names []string) {
	config := arrange(s.UserData, new(diag.List)).config
	changed := chpasswdNames(config.Get("chpasswd"))
	for _, a := range accounts(config) {
		name := a.settings.Get("name")
		if a.name == defaultUser && name != nil { // as `user` renames it
			a.name = name.Text
		}
		opens := len(keyNodes(a.settings.Get("ssh_authorized_keys"))) > 0 || a.password() != nil ||
			slices.Contains(changed, a.name)
		if opens && a.name != defaultUser && !slices.Contains(names, a.name) {
			names = append(names, a.name)
		}
	}
	return names
}

// HoldsSecrets reports whether the user's files hold a password, token or private key in plain text.
func (s *Seed) HoldsSecrets() bool {
	files := s.UserData
	if s.VendorData != nil {
		files = slices.Concat(files, s.VendorData.files)
	}
	return slices.ContainsFunc(files, func(u *UserData) bool { return u.holdsSecrets() })
}

// Digest changes with every input but User.Password, which a fast hash would expose to guessing.
func (s *Seed) Digest() []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q\n", s.Layout, s.Hostname, s.Name)
	for _, file := range s.UserData {
		fmt.Fprintf(hash, "user-data %x\n", file.digest)
	}
	for _, key := range s.Keys {
		fmt.Fprintf(hash, "key %q\n", key.Line)
	}
	if s.User != nil {
		fmt.Fprintf(hash, "user %q %q %t\n", s.User.Name, s.User.readyHash(), s.User.Password != "")
	}
	if s.guest().Windows {
		fmt.Fprintln(hash, "windows")
	}
	if s.MetaData != nil {
		fmt.Fprintf(hash, "meta-data %q\n", s.MetaData.text)
	}
	if s.VendorData != nil {
		fmt.Fprintf(hash, "vendor-data %x\n", s.VendorData.digest)
	}
	return hash.Sum(nil)
}

// PackUserData gives the user-data file, or nil if the drive needs none. The
// password's salt is derived from saltSeed. hook may be nil.
func (s *Seed) PackUserData(saltSeed, hook []byte) ([]byte, error) {
	if len(s.UserData) == 1 && s.User == nil && hook == nil {
		return append([]byte{}, s.UserData[0].packed...), nil
	}
	var problems diag.List
	var a arrangement
	if s.guest().Windows {
		a.parts = s.windowsParts()
	} else {
		a = arrange(s.UserData, &problems)
	}
	parts := a.parts
	if hook != nil { // First, so that the user's own boothooks find the env file.
		parts = slices.Insert(parts, 0, &part{kind: boothook, filename: "cfgdrive-boothook", body: hook})
	}
	if s.User != nil {
		hash, err := s.packedPassword(saltSeed)
		if err != nil {
			return nil, err
		}
		ours := s.userPart(a.config, hash)
		ours.body, err = marshalConfig(ours.config)
		if err != nil {
			return nil, err
		}
		parts = append(parts, ours)
	}
	switch {
	case len(parts) == 0 && s.Layout != layout.NoCloud:
		return nil, problems.Err()
	case len(parts) == 0:
		return []byte("#cloud-config\n{}\n"), problems.Err()
	case len(parts) == 1 && !parts[0].labelled && !isMIME(parts[0].body):
		return parts[0].body, problems.Err()
	}
	return writeMIME(parts), problems.Err()
}

// allKeys are the drive's public keys, each once.
func (s *Seed) allKeys() (keys []Key) {
	given := s.Keys
	if s.MetaData != nil {
		given = slices.Concat(s.MetaData.Keys, given)
	}
	seen := map[string]bool{}
	for _, key := range given {
		if !seen[key.Line] {
			seen[key.Line] = true
			keys = append(keys, key)
		}
	}
	return keys
}

func keyList(keys []Key) *pyyaml.Node {
	list := pyyaml.NewList()
	for _, key := range keys {
		text := pyyaml.NewString(key.Line)
		text.Pos = key.Pos
		list.Items = append(list.Items, text)
	}
	return list
}
