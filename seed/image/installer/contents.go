package installer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/tree"
)

// contentsPath lists what the job does not. It has the job's format version.
const contentsPath = "installer/contents.json"

// Boot describes how an installer starts.
type Boot struct {
	Arch       string   `json:"arch"`
	Kernel     string   `json:"kernel"`  // its release
	Drivers    int      `json:"drivers"` // the number of modules
	KernelArgs []string `json:"kernel_args"`
	BIOS       string   `json:"bios"` // where the loader came from; "" if there is none
	UEFI       string   `json:"uefi"`
	Shim       bool     `json:"shim"` // UEFI starts a signed shim, as Secure Boot needs

	// The firmware that can boot the installed disk.
	ImageBIOS bool `json:"image_bios"`
	ImageUEFI bool `json:"image_uefi"`
}

type contents struct {
	Boot  Boot              `json:"boot"`
	MBR   string            `json:"mbr"`    // its SHA-256
	Files map[string]string `json:"files"`  // likewise, by path
	Sum   string            `json:"sha256"` // of the rest of this list
}

func hexSum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (c contents) encode() []byte {
	text, _ := json.MarshalIndent(c, "", "  ") // Strings and numbers cannot fail.
	return append(text, '\n')
}

// sealed is the list with its own sum.
func (c contents) sealed() []byte {
	c.Sum = ""
	c.Sum = hexSum(c.encode())
	return c.encode()
}

func (n *Installer) listContents(root *tree.Entry, mbr []byte) []byte {
	kit := n.Kit
	c := contents{MBR: hexSum(mbr), Files: map[string]string{}, Boot: Boot{
		Arch: kit.machine.arch, Kernel: kit.release, Drivers: kit.drivers, KernelArgs: append([]string{}, n.KernelArgs...),
		ImageBIOS: n.Image.hasBootCode, ImageUEFI: n.Image.efiPartition > 0,
	}}
	if kit.bios != nil {
		c.Boot.BIOS = kit.bios.from
	}
	if kit.efi != nil {
		c.Boot.UEFI = kit.efi.from
		c.Boot.Shim = kit.efi.shim != nil
	}
	for at, entry := range root.All() {
		if entry.IsFile() && !isListedElsewhere(at) {
			c.Files[at] = fmt.Sprintf("%x", entry.Sum)
		}
	}
	return c.sealed()
}

func isListedElsewhere(at string) bool {
	return at == payload.ImagePath || at == payload.DrivePath || at == contentsPath
}
