// Package archive unpacks tar and zip files, for the builder's sources and for a plan's `unpack` step.
// Nothing is ever written outside the destination, and a small archive cannot fill a disk.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Formats are go-getter's. Its readers are not used, since they turn links into empty files.
const Formats = "tar.gz tar.bz2 tar.xz tar.zst tgz tbz2 txz tzst tar zip gz bz2 xz zst"

// An archive may unpack to maxRatio times its size, or to freeBytes if that is more.
const (
	freeBytes  = 512 << 20
	maxRatio   = 200
	maxEntries = 500_000
	maxDepth   = 128
	maxTarget  = 4096
)

// FormatOf tells the format by a file's name. It is empty if that is no archive's.
func FormatOf(name string) string {
	for format := range strings.FieldsSeq(Formats) {
		if strings.HasSuffix(strings.ToLower(name), "."+format) {
			return format
		}
	}
	return ""
}

// HoldsTree tells the formats that hold a folder from those that only compress a file.
func HoldsTree(format string) bool { return format == "zip" || strings.HasPrefix(format, "t") }

// The failures for which a caller may have advice.
var (
	ErrUnsound  = errors.New("it is not a sound")
	ErrTooLarge = errors.New("it unpacks to more than the limit")
	ErrCase     = errors.New("the disk ignores letter case")
)

// refusal is a failure that is no sign of a damaged archive.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func failf(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Options say how to unpack.
type Options struct {
	Format      string // one of Formats
	FolderModes bool   // folders get the archive's modes, and not all 0755
	Limit       int64  // of the unpacked size; 0 for one that suits the archive's size
}

// Unpack makes dest from the archive: a folder, or a file if the format only compresses.
func Unpack(ctx context.Context, archive, dest string, options Options) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	limit := cmp.Or(options.Limit, max(freeBytes, maxRatio*info.Size()))
	u := &unpacker{ctx: ctx, limit: limit, folderModes: options.FolderModes, buffer: make([]byte, 256<<10)}
	err = u.unpack(file, info.Size(), options.Format, dest)
	_, explained := errors.AsType[refusal](err)
	if _, ofDisk := errors.AsType[*fs.PathError](err); err == nil || explained || ofDisk {
		return err
	}
	return fmt.Errorf("%w %s archive: %w", ErrUnsound, options.Format, err)
}

type unpacker struct {
	ctx            context.Context
	root           *os.Root
	folders, files map[string]bool
	entries        int
	written, limit int64
	folderModes    bool
	buffer         []byte
}

func (u *unpacker) unpack(file *os.File, size int64, format, dest string) error {
	stream, err := decompress(bufio.NewReaderSize(file, 1<<16), format)
	if err != nil {
		return err
	}
	defer stream.Close()
	// Counting the stream also covers tar's headers and what follows its end.
	limited := &io.LimitedReader{R: stream, N: u.limit + 1}
	if HoldsTree(format) {
		err = u.unpackTree(file, size, limited, format, dest)
	} else {
		err = u.writeFile(dest, limited)
	}
	if limited.N == 0 {
		return u.tooLarge()
	}
	return err
}

// unpackTree reads a zip from file, and a tar from stream.
func (u *unpacker) unpackTree(file *os.File, size int64, stream io.Reader, format, dest string) error {
	if err := os.Mkdir(dest, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dest)
	if err != nil {
		return err
	}
	defer root.Close()
	u.root = root
	u.folders = map[string]bool{".": true}
	u.files = map[string]bool{}
	if format == "zip" {
		return u.unzip(file, size)
	}
	return u.untar(stream)
}

func decompress(packed io.Reader, format string) (io.ReadCloser, error) {
	switch {
	case strings.HasSuffix(format, "gz"):
		return gzip.NewReader(packed)
	case strings.HasSuffix(format, "bz2"):
		return io.NopCloser(bzip2.NewReader(packed)), nil
	case strings.HasSuffix(format, "xz"):
		stream, err := xz.NewReader(packed)
		return io.NopCloser(stream), err
	case strings.HasSuffix(format, "zst"):
		stream, err := zstd.NewReader(packed)
		if err != nil {
			return nil, err
		}
		return stream.IOReadCloser(), nil
	}
	return io.NopCloser(packed), nil
}

func (u *unpacker) tooLarge() error {
	return failf("%w of %d MiB for an archive of its size", ErrTooLarge, u.limit>>20)
}

func (u *unpacker) untar(stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if u.entries == 0 {
				return failf("the archive is empty")
			}
			// The compressor's checksum comes after the last entry.
			return u.pour(io.Discard, stream)
		}
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		e := entry{
			name: header.Name, mode: header.FileInfo().Mode(), size: header.Size, content: archive,
			target: header.Linkname, hardLink: header.Typeflag == tar.TypeLink,
		}
		if err := u.add(e); err != nil {
			return err
		}
	}
}

func (u *unpacker) unzip(file *os.File, size int64) error {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	// The table of contents lets a zip be refused before anything is written.
	declared := unpacker{limit: u.limit}
	for _, member := range archive.File {
		if err := declared.count(sizeOf(member)); err != nil {
			return err
		}
	}
	for _, member := range archive.File {
		if err := u.addZipped(member); err != nil {
			return err
		}
	}
	return nil
}

func sizeOf(member *zip.File) int64 { return int64(min(member.UncompressedSize64, math.MaxInt64)) }

func (u *unpacker) addZipped(member *zip.File) error {
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	e := entry{name: member.Name, mode: member.Mode(), size: sizeOf(member), content: content}
	const unix, macOS = 3, 19
	if system := member.CreatorVersion >> 8; system != unix && system != macOS {
		// Windows has no modes, and its PowerShell writes backslashes.
		e.name = strings.ReplaceAll(e.name, `\`, "/")
		e.mode = 0o644
		if member.Mode().IsDir() || strings.HasSuffix(e.name, "/") {
			e.mode = fs.ModeDir | 0o755
		}
	}
	if e.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, maxTarget))
		if err != nil {
			return err
		}
		e.target = string(target)
	}
	return u.add(e)
}

type entry struct {
	name, target string
	mode         fs.FileMode
	size         int64
	hardLink     bool
	content      io.Reader
}

// add makes one entry. A link may point anywhere, since nothing is ever written through one.
func (u *unpacker) add(e entry) error {
	name := path.Clean(e.name)
	if !IsInside(e.name) {
		return failf("the archive's entry %q would lie outside its folder", e.name)
	}
	if err := u.ctx.Err(); err != nil {
		return err
	}
	if err := u.count(e.size); err != nil {
		return err
	}
	if strings.Count(name, "/") >= maxDepth {
		return failf("the archive is nested deeper than the limit of %d folders", maxDepth)
	}
	if e.mode.IsDir() {
		return u.listedFolder(name, e.mode)
	}
	if u.folders[name] {
		return failf("the archive has both a folder and a file named %q", name)
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	if u.files[name] { // As with tar, a later entry replaces an earlier one.
		if e.hardLink && path.Clean(e.target) == name {
			return nil
		}
		if err := u.root.Remove(name); err != nil {
			return err
		}
	}
	err := u.create(name, e)
	u.files[name] = true
	if errors.Is(err, fs.ErrExist) {
		return failf("%w, so %q clashes with another entry", ErrCase, name)
	}
	return err
}

// IsInside reports whether a name is relative, and never goes up.
func IsInside(name string) bool {
	return !path.IsAbs(name) && !slices.Contains(strings.Split(name, "/"), "..")
}

func (u *unpacker) count(size int64) error {
	u.entries++
	if u.entries > maxEntries {
		return failf("the archive has more than the limit of %d entries", maxEntries)
	}
	if size > u.limit-u.written {
		return u.tooLarge()
	}
	u.written += size
	return nil
}

func (u *unpacker) listedFolder(name string, mode fs.FileMode) error {
	if err := u.folder(name); err != nil || !u.folderModes {
		return err
	}
	return u.root.Chmod(name, mode.Perm()|0o700)
}

func (u *unpacker) folder(name string) error {
	if u.folders[name] {
		return nil
	}
	if err := u.count(0); err != nil {
		return err
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	err := u.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return failf("the archive has entries inside %q, which is a link or a file", name)
	}
	u.folders[name] = true
	return err
}

func (u *unpacker) create(name string, e entry) error {
	switch {
	case e.hardLink:
		target := path.Clean(e.target)
		info, err := u.root.Lstat(target)
		if err != nil || !u.files[target] {
			return failf("the archive's entry %q is a hard link to %q, which is no file in it", e.name, e.target)
		}
		// On a drive, each name takes its own space.
		if err := u.count(info.Size()); err != nil {
			return err
		}
		return u.root.Link(target, name)
	case e.mode&fs.ModeSymlink != 0:
		return u.root.Symlink(e.target, name)
	case !e.mode.IsRegular():
		return failf("the archive's entry %q is a device or a pipe", e.name)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = u.pour(file, e.content)
	if err == nil {
		err = file.Chmod(e.mode.Perm() | 0o400)
	}
	return cmp.Or(err, file.Close())
}

func (u *unpacker) writeFile(name string, content io.Reader) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return cmp.Or(u.pour(file, content), file.Close())
}

// pour copies until from ends, or the context does.
func (u *unpacker) pour(to io.Writer, from io.Reader) error {
	for u.ctx.Err() == nil {
		// The struct hides a file's ReadFrom, which would make a buffer of its own.
		copied, err := io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, int64(len(u.buffer))), u.buffer)
		if err != nil || copied < int64(len(u.buffer)) {
			return err
		}
	}
	return u.ctx.Err()
}
