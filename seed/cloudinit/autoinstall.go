package cloudinit

import (
	"cmp"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/network"
)

// checkAutoinstall looks inside the settings of Ubuntu's installer. The key table has their names and types.
func (p *part) checkAutoinstall(installer *pyyaml.Node, problems *diag.List) {
	if inner := installer.Get("user-data"); inner.Is(pyyaml.Map) {
		p.checkSettings(inner, problems)
	}
	for _, key := range []string{"early-commands", "late-commands", "error-commands"} {
		for _, command := range installer.Get(key).Elements() { // Each is given to a shell of its own.
			if !p.checkCommand(key, command, problems) {
				continue
			}
			if fault := p.shellFault("sh", command.Text); fault != nil {
				fault.report(p.lineIn(command, fault.line), "this item of "+key, problems)
			}
		}
	}
	keysIn("ssh.authorized-keys", installer.Get("ssh", "authorized-keys"), problems)
	if hash := installer.Get("identity", "password"); hash.Is(pyyaml.String) && hash.Text != "" &&
		strings.IndexAny(hash.Text, "*!") != 0 && !secret.IsHash(hash.Text) && !isOldHash(hash.Text) {
		problems.Errorf(hash.Pos, "identity.password must be a whole password hash, so no password would match").
			Under("password-hash").Fix("make one with `openssl passwd -6`")
	}
	if settings := installer.Get("network"); settings.Is(pyyaml.Map) {
		checkInstallerNetwork(settings, problems)
	}
}

// checkInstallerNetwork writes the settings out as a file of their own, and moves the findings back to their places.
func checkInstallerNetwork(settings *pyyaml.Node, problems *diag.List) {
	text, err := pyyaml.Marshal(settings)
	if problems.Add(settings.Pos, err) {
		return
	}
	written, err := pyyaml.Parse(settings.Pos.File, text)
	if problems.Add(settings.Pos, err) {
		return
	}
	var origins []diag.Pos
	walk(settings, func(n *pyyaml.Node) { origins = append(origins, n.Pos) })
	places := map[diag.Pos]diag.Pos{}
	walk(written.Root, func(n *pyyaml.Node) {
		places[n.Pos] = origins[0]
		origins = origins[1:]
	})
	var found diag.List
	network.Load(settings.Pos.File, text, &found)
	for _, problem := range found {
		problem.Pos = cmp.Or(places[problem.Pos], settings.Pos)
	}
	addAs("autoinstall-network", found, problems)
}

// isMisplaced reports whether a top-level key is one at which the installer stops.
func isMisplaced(root *pyyaml.Node, key string) bool {
	table := keyTable()
	return root.Get("autoinstall") != nil && table.key(key) == nil && table.key("autoinstall").key(key) != nil
}

// installedConfig gives the cloud-config of the system that autoinstall sets up, if the cloud user can go there.
// Beside identity it cannot: older installers would replace that user with ours.
func installedConfig(config *pyyaml.Node) (inner *pyyaml.Node, takesUser bool) {
	installer := config.Get("autoinstall")
	inner = installer.Get("user-data")
	if !installer.Is(pyyaml.Map) || installer.Get("identity") != nil || inner != nil && inner.Kind != pyyaml.Map {
		return nil, false
	}
	return cmp.Or(inner, pyyaml.NewMap()), true
}

// checkInstalled is the part of Check for what autoinstall hands to the installed system.
func (s *Seed) checkInstalled(config *pyyaml.Node, problems *diag.List) {
	if config.Get("autoinstall") == nil {
		return
	}
	if _, takesUser := installedConfig(config); s.User != nil && !takesUser {
		problems.Warnf(s.User.Pos, "the cloud user is made only in the installer, and not in the installed system").
			Under("installer-only").Fix("remove autoinstall's identity, and make its user-data a map or leave that out")
	}
	if inner := config.Get("autoinstall", "user-data"); inner.Is(pyyaml.Map) {
		installed := Seed{Guest: s.Guest}
		installed.checkAccountsTogether(inner, problems)
		installed.checkEarlyFiles(inner, problems)
	}
}
