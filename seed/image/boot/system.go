package boot

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/volume"
)

// checkSystem refuses a base that would not run a plan, where its files show that.
func (b *Base) checkSystem(m *mender, problems *diag.List) {
	const fix = "use a live ISO with cloud-init, or leave out the plan"
	if sign := b.installerSign(m); sign != "" {
		problems.Errorf(b.pos(),
			"the base is an installer (%s): cloud-init would run the plan in the installer, not in the installed system", sign).
			Under("base-is-installer").Fix("%s, or leave out the plan; `format: installer` installs a cloud image", secondMedia)
		return
	}
	if !b.mayHoldLinux() {
		problems.Errorf(b.pos(), "the base holds no Linux system, so no cloud-init would start the plan").
			Under("base-no-linux").Fix(fix)
		return
	}
	if witness := b.withoutCloudInit(); witness != "" {
		problems.Errorf(b.pos(), "the base's system has no cloud-init, which starts the plan: %s shows none", witness).
			Under("base-no-cloud-init").Fix(fix)
	}
}

func isNamed(entry volume.Entry, patterns ...string) bool {
	return entry.Mode.IsRegular() && slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, strings.ToLower(path.Base(entry.Path))) // The patterns are sound.
		return matched
	})
}

// mayHoldLinux goes by names and room, since iPXE and Memtest86+ start with the header of a Linux kernel.
func (b *Base) mayHoldLinux() bool {
	const smallestSystem = 8 << 20
	unlisted := b.image.Size()
	for _, entry := range b.volume.Entries {
		if entry.Size >= smallestSystem || isNamed(entry, "vmlinu*", "bzimage*", "initr*", "linux", "kernel", "*squashfs*") {
			return true
		}
		unlisted -= entry.Size
	}
	return unlisted >= smallestSystem
}

// withoutCloudInit names a file which shows that the base has no cloud-init, or gives "". A list of packages counts
// only if the root filesystem cannot be read, since it may be older than that.
func (b *Base) withoutCloudInit() (witness string) {
	var roots, lists []volume.Entry
	for _, entry := range b.volume.Entries {
		switch {
		case isNamed(entry, "*.squashfs", "*.sfs", "squashfs.img"):
			roots = append(roots, entry)
		case isNamed(entry, "filesystem.packages", "filesystem.manifest", "pkglist.*.txt") && entry.Size < maxMenuSize:
			lists = append(lists, entry)
		}
	}
	allRead := len(roots) > 0
	for _, root := range roots {
		programs := listPrograms(root.Open(b.image))
		if slices.Contains(programs, "cloud-init") {
			return ""
		}
		allRead = allRead && len(programs) > 0
	}
	if allRead {
		return roots[0].Path
	}
	for _, list := range lists {
		text, err := readAll(&list, b.image)
		if err != nil || len(text) == 0 || strings.Contains(string(text), "cloud-init") {
			return ""
		}
		witness = list.Path
	}
	return witness
}

// storage is as much of a file as go-diskfs needs.
type storage struct {
	backend.Storage
	data io.ReaderAt
}

func (s storage) ReadAt(p []byte, offset int64) (int, error) { return s.data.ReadAt(p, offset) }

// listPrograms gives none for a squashfs that cannot be read, or that holds no system.
func listPrograms(image *io.SectionReader) (names []string) {
	defer func() {
		if recover() != nil { // go-diskfs trusts the sizes that it reads.
			names = nil
		}
	}()
	files, err := squashfs.Read(storage{data: image}, image.Size(), 0, 0)
	if err != nil {
		return nil
	}
	programs, err := files.ReadDir("usr/bin")
	if err != nil {
		return nil
	}
	local, _ := files.ReadDir("usr/local/bin") // It need not exist.
	for _, entry := range slices.Concat(programs, local) {
		names = append(names, entry.Name())
	}
	return names
}
