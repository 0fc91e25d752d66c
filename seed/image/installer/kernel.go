package installer

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"pault.ag/go/debian/version"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/boot"
)

// OtherKernel is the fix for a kernel that will not do.
const OtherKernel = "name another with installer-kernel: a disk image, a kernel's .deb, or a folder with boot/ and lib/modules/"

// A kernel is one that has its modules beside it.
type kernel struct {
	System
	release string
	file    string
	modules string // the folder
}

// findKernel takes the one that the system's loader would start, or else its newest.
func findKernel(system System) (kernel, error) {
	kernels := listKernels(system)
	if len(kernels) == 0 {
		return kernel{}, diag.Errorf(diag.Pos{}, "%s has no kernel: no boot/vmlinuz-RELEASE with its lib/modules/RELEASE",
			system.Name).Fix(OtherKernel)
	}
	chosen := path.Base(defaultKernel(system.Files))
	for _, folder := range []string{"boot", "."} {
		if target, err := fs.ReadLink(system.Files, path.Join(folder, chosen)); err == nil {
			chosen = path.Base(target)
		}
	}
	for _, k := range kernels {
		if strings.HasSuffix(strings.TrimSuffix(chosen, signedSuffix), "-"+k.release) {
			return k, nil
		}
	}
	return slices.MaxFunc(kernels, func(a, b kernel) int {
		return version.Compare(version.Version{Version: a.release}, version.Version{Version: b.release})
	}), nil
}

// signedSuffix marks the signed copy of a kernel in Ubuntu 16.04.
const signedSuffix = ".efi.signed"

func listKernels(system System) (kernels []kernel) {
	for _, top := range []string{"usr/lib/modules", "lib/modules"} {
		releases, _ := fs.ReadDir(system.Files, top) // One of them is absent.
		for _, entry := range releases {
			k := kernel{System: system, release: entry.Name(), modules: path.Join(top, entry.Name())}
			inBoot := "boot/vmlinuz-" + k.release
			k.file = firstFile(system.Files, inBoot+signedSuffix, inBoot, k.modules+"/vmlinuz")
			if k.file != "" {
				kernels = append(kernels, k)
			}
		}
	}
	return kernels
}

// firstFile gives the first of the paths at which there is a file, or "".
func firstFile(files fs.FS, paths ...string) string {
	for _, at := range paths {
		if info, err := fs.Stat(files, at); err == nil && info.Mode().IsRegular() {
			return at
		}
	}
	return ""
}

// defaultKernel gives the path that GRUB's menu or its saved loader entry has for the kernel, or "".
func defaultKernel(files fs.FS) string {
	text := func(at string) string {
		data, _ := fs.ReadFile(files, at) // Without a menu, the newest kernel is taken.
		return string(data)
	}
	for _, folder := range []string{"boot/grub", "boot/grub2"} {
		saved := lineAfter(text(folder+"/grubenv"), "saved_entry=")
		inEntry := lineAfter(text("boot/loader/entries/"+saved+".conf"), "linux ")
		if found := cmp.Or(inEntry, boot.DefaultKernel(text(folder+"/grub.cfg"), saved)); found != "" {
			return found
		}
	}
	return ""
}

func lineAfter(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

func (k kernel) String() string { return fmt.Sprintf("the kernel %s of %s", k.release, k.Name) }

func (k kernel) read(m machine) ([]byte, error) {
	data, err := fs.ReadFile(k.Files, k.file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", k, err)
	}
	has := func(at int, mark string) bool {
		return len(data) > at+len(mark) && string(data[at:][:len(mark)]) == mark
	}
	arch := ""
	switch {
	case has(0x202, "HdrS"):
		arch = "amd64"
	case has(0x38, "ARM\x64"), has(4, "zimg"), has(0, "\x1f\x8b"): // plain, or packed in either of two ways
		arch = "arm64"
	}
	if arch != m.arch {
		return nil, diag.Errorf(diag.Pos{}, "%s is not a Linux kernel for %s", k, m.arch).Fix("set arch, or %s", OtherKernel)
	}
	return data, nil
}
