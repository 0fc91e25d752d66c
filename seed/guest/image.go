package guest

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Image is what only a disk image tells of a guest.
type Image struct {
	Arch         string // by Go's names; "" if it is not known
	HasCloudInit bool
	HasSystemd   bool
	DisabledBy   string // what keeps cloud-init from running, or ""

	Datasources     []string // nil if cloud-init may use any
	DatasourcesFile string
	NetworkFile     string // a file whose network settings outrank a drive's, or ""
}

// Read gives the guest whose files are root. What they do not tell comes from the table, if it has their release.
func Read(root fs.FS) (*Guest, error) {
	r := &reader{root: root}
	name := r.release()
	g := cmp.Or(Named(name), &Guest{Name: name})
	g.Root = root
	g.Users = r.accounts("passwd")
	g.Groups = r.accounts("group")
	if hashes := r.hashes(); hashes != nil {
		g.Hashes = hashes
	}
	packages := debianPackages(r.text("var/lib/dpkg/status"))
	cloudInit := cmp.Or(packages["cloud-init"], packages["cloud-init-base"], r.pythonPackage("cloud_init"))
	g.CloudInit = cmp.Or(cloudInit, r.cloudInitSource(), g.CloudInit)
	g.GnuPG = cmp.Or(packages["gnupg"], packages["gpg"], g.GnuPG)
	g.Git = cmp.Or(packages["git"], g.Git)
	g.Reclass = cmp.Or(r.pythonPackage("reclass"), packages["reclass"], packages["python-reclass"], g.Reclass)
	g.Image = &Image{
		Arch:         r.arch(),
		HasCloudInit: cloudInit != "" || r.hasProgram("cloud-init"),
		HasSystemd:   r.has("usr/lib/systemd/systemd") || r.has("lib/systemd/systemd") || r.hasProgram("systemctl"),
		DisabledBy:   r.disabledBy(),
	}
	r.readConfig(g)
	return g, r.err
}

// reader takes what cannot be read for absent, and keeps the first such error.
type reader struct {
	root fs.FS
	err  error
}

func (r *reader) succeeded(err error) bool {
	if r.err == nil && !errors.Is(err, fs.ErrNotExist) {
		r.err = err
	}
	return err == nil
}

func (r *reader) has(name string) bool {
	_, err := fs.Stat(r.root, name)
	return r.succeeded(err)
}

func (r *reader) hasProgram(name string) bool {
	folders := []string{"usr/bin", "usr/sbin", "bin", "sbin", "usr/local/bin", "usr/local/sbin"}
	return slices.ContainsFunc(folders, func(folder string) bool { return r.has(path.Join(folder, name)) })
}

// text is for files that only add to the facts, so it passes over one on a filesystem that cannot be read.
func (r *reader) text(name string) string {
	data, err := fs.ReadFile(r.root, name)
	if errors.Is(err, errors.ErrUnsupported) || !r.succeeded(err) {
		return ""
	}
	return string(data)
}

func (r *reader) glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(r.root, pattern) // The patterns are sound.
		names = append(names, found...)
	}
	return names
}

// valueOf finds the last line that starts with prefix, and gives the rest of it without quotes.
func valueOf(text, prefix string) (value string) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			value = strings.Trim(rest, "\"' \t\r\n")
		}
	}
	return value
}

// release names the system as the table does.
func (r *reader) release() string {
	text := cmp.Or(r.text("etc/os-release"), r.text("usr/lib/os-release"))
	id, version := cmp.Or(valueOf(text, "ID="), "linux"), valueOf(text, "VERSION_ID=")
	if id == "rocky" {
		version, _, _ = strings.Cut(version, ".")
	}
	name := strings.TrimSuffix(id+"-"+version, "-")
	if name == windows || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "linux"
	}
	return name
}

func (r *reader) accounts(file string) (names []string) {
	for line := range strings.Lines(r.text("etc/"+file) + "\n" + r.text("usr/lib/"+file)) {
		if name, _, ok := strings.Cut(line, ":"); ok {
			names = append(names, name)
		}
	}
	return names
}

// hashes looks in the crypt library for the prefixes of the methods that it was built with.
func (r *reader) hashes() []string {
	libraries := r.glob("lib/*-linux-gnu*/libcrypt.so.1", "usr/lib64/libcrypt.so.[12]", "usr/lib/libcrypt.so.[12]")
	if len(libraries) == 0 {
		return nil
	}
	library, always := r.text(libraries[0]), strings.Fields(glibcHashes)
	return slices.DeleteFunc(strings.Fields(xcryptHashes), func(method string) bool {
		return !slices.Contains(always, method) && !strings.Contains(library, "$"+method+"$\x00")
	})
}

// debianPackages gives the versions of the packages that dpkg has installed.
func debianPackages(status string) map[string]Version {
	packages := map[string]Version{}
	for entry := range strings.SplitSeq(status, "\n\n") {
		if strings.HasSuffix(valueOf(entry, "Status:"), " installed") {
			packages[valueOf(entry, "Package:")] = upstreamVersion(valueOf(entry, "Version:"))
		}
	}
	return packages
}

// upstreamVersion takes 2.39.5 from 1:2.39.5-0+deb12u2.
func upstreamVersion(text string) Version {
	text = text[strings.Index(text, ":")+1:]
	rest := strings.TrimLeft(text, "0123456789.")
	return Version(strings.Trim(text[:len(text)-len(rest)], "."))
}

func (r *reader) inPython(pattern string) []string {
	return r.glob("usr/local/lib/python*/*-packages/"+pattern, "usr/lib/python*/*-packages/"+pattern)
}

func (r *reader) pythonPackage(name string) Version {
	for _, found := range r.inPython(name + "-[0-9]*-info") {
		return upstreamVersion(strings.TrimPrefix(path.Base(found), name+"-"))
	}
	return ""
}

func (r *reader) cloudInitSource() Version {
	for _, found := range r.inPython("cloudinit/version.py") {
		return upstreamVersion(valueOf(r.text(found), "__VERSION__ ="))
	}
	return ""
}

// arch is that of the first program that is found of those which every system has.
func (r *reader) arch() string {
	for _, name := range []string{"sbin/init", "usr/lib/systemd/systemd", "lib/systemd/systemd", "bin/sh", "usr/bin/env"} {
		start := r.start(name)
		if !bytes.HasPrefix(start[:], []byte(elf.ELFMAG)) {
			continue
		}
		machine := binary.LittleEndian.Uint16(start[18:])
		if elf.Data(start[elf.EI_DATA]) == elf.ELFDATA2MSB {
			machine = binary.BigEndian.Uint16(start[18:])
		}
		return map[elf.Machine]string{
			elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_386: "386", elf.EM_ARM: "arm",
			elf.EM_PPC64: "ppc64", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64", elf.EM_LOONGARCH: "loong64",
		}[elf.Machine(machine)]
	}
	return ""
}

// start gives the first bytes of a file, and zeros for those that it lacks.
func (r *reader) start(name string) (start [20]byte) {
	file, err := r.root.Open(name)
	if !r.succeeded(err) {
		return start
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(len(start))))
	r.succeeded(err)
	copy(start[:], data)
	return start
}
