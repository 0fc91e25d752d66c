package seed

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/disk"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/output"
	"cfgdrive/seed/source/apt"
	"cfgdrive/seed/spec"
)

const kernelForms = "installer-kernel takes a qcow2 or raw disk image, a .deb, a folder of .debs, or a folder " +
	"with boot/ and lib/modules/, such as an unpacked RPM"

// openKernel gives the files of `installer-kernel`, and what releases them.
func (j *Job) openKernel(ctx context.Context, kernel part) (system installer.System, release func(), err error) {
	j.inputs.note(spec.Value{Text: kernel.Path, Pos: kernel.Pos})
	system.Name = string(spec.InstallerKernel)
	info, err := os.Stat(kernel.Path)
	if err != nil {
		return system, nil, err
	}
	switch packages := debsAt(kernel.Path, info); {
	case len(packages) > 0:
		system.Files, release, err = unpackKernel(ctx, packages)
	case info.IsDir():
		system.Files, release, err = openFolder(kernel.Path)
	default:
		system.Files, release, err = openSystem(kernel)
	}
	return system, release, err
}

// debsAt lists the file at a path if it is a Debian package, or else those in the folder there.
func debsAt(at string, info fs.FileInfo) (packages []string) {
	if info.Mode().IsRegular() && startsWith(at, "!<arch>\n") {
		return []string{at}
	}
	if !info.IsDir() {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(at), "*.[dD][eE][bB]") // The pattern is sound.
	for _, name := range names {
		packages = append(packages, filepath.Join(at, name))
	}
	return packages
}

func startsWith(at, mark string) bool {
	file, err := os.Open(at)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(mark)))) // Whoever reads it next reports that.
	return string(start) == mark
}

func openFolder(at string) (fs.FS, func(), error) {
	root, err := os.OpenRoot(at)
	if err != nil {
		return nil, nil, err
	}
	return root.FS(), func() { root.Close() }, nil
}

func openSystem(kernel part) (fs.FS, func(), error) {
	opened, err := disk.Open(kernel.Path, disk.Options{Alone: kernel.Fetched})
	if err == nil {
		var root *disk.Root
		root, err = opened.Root()
		if err == nil {
			return root, func() { opened.Close() }, nil
		}
		opened.Close()
	}
	return nil, nil, diag.Errorf(diag.Pos{}, "cannot read installer-kernel as a disk image: %v", err).Fix(kernelForms)
}

// unpackKernel puts packages in a temporary folder, since a module tells what it needs only when it is read.
func unpackKernel(ctx context.Context, packages []string) (fs.FS, func(), error) {
	folder, err := output.Scratch("", "cfgdrive-kernel-")
	if err != nil {
		return nil, nil, err
	}
	for _, at := range packages {
		if err := unpackDeb(ctx, at, folder); err != nil {
			os.RemoveAll(folder)
			return nil, nil, fmt.Errorf("cannot unpack %s: %w", filepath.Base(at), err)
		}
	}
	return os.DirFS(folder), func() { os.RemoveAll(folder) }, nil
}

// unpackDeb makes only plain files, and leaves out the three quarters of a kernel that no disk's driver needs.
func unpackDeb(ctx context.Context, at, folder string) error {
	file, err := os.Open(at)
	if err != nil {
		return err
	}
	defer file.Close()
	unneeded := []string{"/kernel/sound/", "/kernel/net/", "/drivers/net/", "/drivers/media/", "/drm/amd/", "/usr/share/"}
	_, err = apt.ReadDeb(file, func(name string, header *tar.Header, content io.Reader) error {
		isIn := func(part string) bool { return strings.Contains(name, part) }
		if header.Typeflag != tar.TypeReg || slices.ContainsFunc(unneeded, isIn) {
			return ctx.Err()
		}
		if err := os.MkdirAll(filepath.Join(folder, path.Dir(name)), 0o700); err != nil {
			return err
		}
		unpacked, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		if _, err := io.Copy(unpacked, content); err != nil {
			unpacked.Close()
			return err
		}
		return unpacked.Close()
	})
	return err
}
