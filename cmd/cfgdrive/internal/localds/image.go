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
	"cfgdrive/seed"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
)

// tarFolders says where each tar format puts the files.
var tarFolders = map[string]string{"tar": "", "tar-seed-local": "var/lib/cloud/seed/nocloud", "tar-seed-net": "var/lib/cloud/seed/nocloud-net"}

func (o Options) write(ctx context.Context, root *tree.Entry, stdout io.Writer) error {
	_, isTar := tarFolders[o.DiskFormat]
	converts := !isTar && o.DiskFormat != "raw"
	if o.Output != Stream && !converts {
		return output.File(o.Output, func(image *output.Pending) error { return o.fill(ctx, image, root) })
	}
	scratch, err := os.MkdirTemp("", "cfgdrive-localds")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	made := filepath.Join(scratch, "raw")
	if err := output.FileInBatch(made, func(image *output.Pending) error { return o.fill(ctx, image, root) }); err != nil {
		return err
	}
	if converts {
		if made, err = convert(ctx, made, o.DiskFormat); err != nil {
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
	return output.File(o.Output, func(image *output.Pending) error {
		_, err := image.WriteAt(data, 0)
		return err
	})
}

func (o Options) fill(ctx context.Context, image io.WriterAt, root *tree.Entry) (err error) {
	var problems diag.List
	epoch := seed.SourceDateEpoch(&problems)
	if problems.Failed() {
		return problems
	}
	switch label := layout.NoCloud.Label(); o.Filesystem {
	case "iso9660":
		_, err = iso.Write(ctx, image, root, iso.Options{Label: label, Epoch: epoch})
	case "vfat":
		_, err = fat.Write(ctx, image, root, fat.Options{Label: label, Epoch: epoch})
	default:
		err = writeTar(io.NewOffsetWriter(image, 0), root, tarFolders[o.Filesystem], epoch)
	}
	return err
}

func writeTar(w io.Writer, root *tree.Entry, folder string, epoch time.Time) error {
	archive := tar.NewWriter(w)
	header := tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755, ModTime: epoch, Uname: "root", Gname: "root"}
	if folder != "" {
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
	}
	for _, file := range root.Children {
		header.Typeflag, header.Name, header.Mode, header.Size = tar.TypeReg, path.Join(folder, file.Name), 0o600, file.Size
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
		return "", diag.Errorf(diag.Pos{}, "--disk-format %s needs qemu-img, which is not installed", format).Fix("install it, or use raw")
	}
	converted = raw + ".converted"
	if said, err := exec.CommandContext(ctx, program, "convert", "-f", "raw", "-O", format, raw, converted).CombinedOutput(); err != nil {
		return "", diag.Errorf(diag.Pos{}, "cannot convert to disk format %s: %v: %s", format, err, bytes.TrimSpace(bytes.ReplaceAll(said, []byte(converted+": "), nil)))
	}
	return converted, nil
}
