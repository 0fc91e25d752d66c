package localds

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/image"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
)

// filesystems gives our format for each of cloud-localds' names.
var filesystems = map[string]string{"iso9660": "iso", "vfat": "vfat"}

// tarFolders says where each tar format puts the files.
var tarFolders = map[string]string{
	"tar":            "",
	"tar-seed-local": "var/lib/cloud/seed/nocloud",
	"tar-seed-net":   "var/lib/cloud/seed/nocloud-net",
}

func (o Options) write(ctx context.Context, root *tree.Entry, stdout io.Writer) error {
	_, isTar := tarFolders[o.DiskFormat]
	converts := !isTar && o.DiskFormat != "raw"
	if o.Output != Stream && !converts {
		return output.File(o.Output, func(file *output.Pending) error { return o.fill(ctx, file, root) })
	}
	scratch, err := output.Scratch("", "cfgdrive-localds")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	made := filepath.Join(scratch, "raw")
	if err := output.FileInBatch(made, func(file *output.Pending) error { return o.fill(ctx, file, root) }); err != nil {
		return err
	}
	if converts {
		made, err = convert(ctx, made, o.DiskFormat)
		if err != nil {
			return err
		}
	}
	data, err := os.ReadFile(made)
	switch {
	case err != nil:
		return err
	case o.Output == Stream:
		os.RemoveAll(scratch) // A closed pipe ends the process at once.
		_, err = stdout.Write(data)
		return err
	}
	return output.File(o.Output, func(file *output.Pending) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
}

func (o Options) fill(ctx context.Context, file io.WriterAt, root *tree.Entry) error {
	var problems diag.List
	epoch := tree.SourceDateEpoch(&problems)
	if problems.Failed() {
		return problems
	}
	if folder, isTar := tarFolders[o.Filesystem]; isTar {
		return writeTar(io.NewOffsetWriter(file, 0), root, folder, epoch)
	}
	content := image.Content{Root: root, Label: layout.NoCloud.Label(), Epoch: epoch}
	_, err := image.Named(filesystems[o.Filesystem]).Write(ctx, file, content)
	return err
}

func writeTar(w io.Writer, root *tree.Entry, folder string, epoch time.Time) error {
	archive := tar.NewWriter(w)
	header := tar.Header{
		Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755, ModTime: epoch, Uname: "root", Gname: "root",
	}
	if folder != "" {
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
	}
	for _, file := range root.Children {
		header.Typeflag = tar.TypeReg
		header.Name = path.Join(folder, file.Name)
		header.Mode = 0o600
		header.Size = file.Size
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := file.WriteTo(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}

func convert(ctx context.Context, raw, format string) (converted string, err error) {
	program, err := exec.LookPath("qemu-img")
	if err != nil {
		return "", diag.Errorf(diag.Pos{}, "--disk-format %s needs qemu-img, which is not installed", format).
			Fix("install it, or use raw")
	}
	converted = raw + ".converted"
	said, err := exec.CommandContext(ctx, program, "convert", "-f", "raw", "-O", format, raw, converted).CombinedOutput()
	if err != nil {
		said = bytes.TrimSpace(bytes.ReplaceAll(said, []byte(converted+": "), nil))
		return "", diag.Errorf(diag.Pos{}, "cannot convert to disk format %s: %v: %s", format, err, said)
	}
	return converted, nil
}
