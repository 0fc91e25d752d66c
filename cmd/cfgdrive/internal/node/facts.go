// Package node says what a drive asks of the machine that boots it: the facts
// that are on the drive, and the hardware that the spec's keys name.
package node

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/network"
)

// UnknownUser stands for the image's default user, whom a drive does not name.
const UnknownUser = "USER"

// Facts are what a machine must know of its drive.
type Facts struct {
	Name       string // the hostname if it can be part of a file's name, or else cfgdrive
	InstanceID string
	HasPlan    bool
	Sealed     bool
	Arch       string          // the agent's, or ""
	Login      string          // a plain word, or UnknownUser; "" if no account gets a key or password
	Network    *network.Config // nil if the drive leaves it to DHCP
}

// Read ignores the drive's problems: the boot will show whether another tool's drive works.
func Read(d *drive.Drive) Facts {
	content, config := d.Seed(new(diag.List))
	facts := Facts{Name: "cfgdrive", HasPlan: d.HasPlan(), Sealed: d.IsSealed(), Network: config}
	logins := content.Logins()
	if len(logins) > 0 && isPlainWord(logins[0]) {
		facts.Login = logins[0]
	} else if len(logins) > 0 || content.OpensDefaultUser() {
		facts.Login = UnknownUser
	}
	if meta := content.MetaData; meta != nil {
		facts.InstanceID = meta.InstanceID
		if name := cmp.Or(meta.Hostname, "."); name == filepath.Base(console.OneLine(name)) && name[0] != '.' {
			facts.Name = name
		}
	}
	if agent, err := d.ReadFile(manifest.AgentPath); err == nil {
		if program, err := elf.NewFile(bytes.NewReader(agent)); err == nil {
			facts.Arch = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[program.Machine]
		}
	}
	return facts
}

// isPlainWord reports whether a shell and ssh would both take the text as it is.
func isPlainWord(text string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789._-"
	return text != "" && text[0] != '-' && strings.Trim(strings.ToLower(text), plain) == ""
}

// NICs lists those that the drive names, beginning with the one that has the default route.
func (f Facts) NICs() []network.NIC {
	if f.Network == nil {
		return nil
	}
	nics, gateway := f.Network.NICs(), f.Network.Gateway()
	slices.SortStableFunc(nics, func(a, b network.NIC) int { return rank(b, gateway) - rank(a, gateway) })
	return nics
}

func rank(nic network.NIC, gateway netip.Addr) int {
	switch {
	case slices.ContainsFunc(nic.Addresses, func(p netip.Prefix) bool { return p.Contains(gateway) }):
		return 3
	case nic.DHCP:
		return 2
	}
	return min(1, len(nic.Addresses))
}

// MAC is the address for a card, counted as in NICs: the drive's, or else one that is stable and differs between nodes.
func (f Facts) MAC(card int) string {
	if nics := f.NICs(); card < len(nics) && nics[card].MAC != "" {
		return nics[card].MAC
	}
	sum := sha256.Sum256(fmt.Append(nil, f.InstanceID, card))
	return "52:54:00:" + net.HardwareAddr(sum[:3]).String()
}
