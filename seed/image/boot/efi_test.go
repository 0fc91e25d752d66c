package boot

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ulikunitz/xz/lzma"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

const labelledMenu = "search --label LIVE\nlinux /live/vmlinuz\n"

// makeEFIBase appends to a base an EFI partition whose menu names the label. The catalog may list it as well.
func makeEFIBase(t *testing.T, inCatalog bool) string {
	t.Helper()
	var efi memory
	root := trees.Of(t, map[string]string{"grub.cfg": labelledMenu})
	_, err := fat.Write(t.Context(), &efi, root, fat.Options{Epoch: tree.DefaultEpoch})
	testkit.Must(t, err)
	image := []byte(testkit.ReadFile(t, makeBase(t, nil)))
	const secondPartition, efiType = 462, 0xef
	image[secondPartition+4] = efiType
	le.PutUint32(image[secondPartition+8:], uint32(len(image)/partition.SectorSize))
	le.PutUint32(image[secondPartition+12:], uint32(len(efi)/partition.SectorSize))
	if inCatalog {
		header, err := iso.ReadHeader(bytes.NewReader(image), int64(len(image)))
		testkit.Must(t, err)
		section := image[header.BootCatalog+2*slotSize:]
		copy(section, []byte{0x91, platformEFI, 1})
		section[slotSize] = 0x88
		le.PutUint32(section[slotSize+8:], uint32(len(image)/iso.SectorSize))
	}
	return saved(t, append(image, efi...))
}

func saved(t *testing.T, image []byte) string {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"base.iso": string(image)})
	return filepath.Join(dir, "base.iso")
}

// rebuilt gives the base at path the label cidata and the kernel argument "new".
func rebuilt(t *testing.T, path string) *io.SectionReader {
	t.Helper()
	var problems diag.List
	base := Open(path, Options{Label: "cidata", KernelArgs: []string{"new"}}, &problems)
	testkit.Must(t, problems.Err())
	defer base.Close()
	image := join(t, base, tree.NewDir(0o755))
	return io.NewSectionReader(bytes.NewReader(image), 0, int64(len(image)))
}

// textAt reads a file from the filesystem at offset.
func textAt(t *testing.T, image *io.SectionReader, offset int64, read func(io.ReaderAt, int64) (*volume.Volume, error), at string) string {
	t.Helper()
	filesystem := io.NewSectionReader(image, offset, image.Size()-offset)
	listing, err := read(filesystem, filesystem.Size())
	testkit.Must(t, err)
	text, err := readAll(listing.Find(at), filesystem)
	testkit.Must(t, err)
	return string(text)
}

func TestMenuInTheEFIImageIsMended(t *testing.T) {
	for _, inCatalog := range []bool{false, true} {
		image := rebuilt(t, makeEFIBase(t, inCatalog))
		table, err := partition.Read(image)
		testkit.Must(t, err)
		if len(table.Partitions) != 2 || !table.Partitions[1].IsEFI() {
			t.Fatalf("the partitions are %+v", table.Partitions)
		}
		places := []int64{table.Partitions[1].Offset}
		if inCatalog {
			header, err := iso.ReadHeader(image, image.Size())
			testkit.Must(t, err)
			slot := make([]byte, slotSize)
			testkit.Must(t, volume.ReadFull(image, slot, header.BootCatalog+3*slotSize))
			places = append(places, int64(le.Uint32(slot[8:]))*iso.SectorSize)
		}
		for _, offset := range places {
			got := textAt(t, image, offset, fat.Read, "grub.cfg")
			if got != "search --label cidata\nlinux /live/vmlinuz new\n" {
				t.Errorf("the menu at %d is %q", offset, got)
			}
		}
	}
}

func TestChecksumListFollowsAMendedMenu(t *testing.T) {
	list := func(menu string) string {
		return fmt.Sprintf("%x  ./boot/grub/grub.cfg\n%x  ./live/vmlinuz\n", sha256.Sum256([]byte(menu)),
			sha256.Sum256([]byte("kernel")))
	}
	image := rebuilt(t, makeBase(t, map[string]string{"sha256sum.txt": list(menu)}))
	mended := textAt(t, image, 0, iso.Read, "boot/grub/grub.cfg")
	if got := textAt(t, image, 0, iso.Read, "sha256sum.txt"); mended == menu || got != list(mended) {
		t.Errorf("the list is %q for the menu %q", got, mended)
	}
}

func TestMenuPackedIntoGRUBIsFound(t *testing.T) {
	var stream bytes.Buffer
	packer, err := lzma.WriterConfig{DictCap: 64 << 10, Size: int64(len(labelledMenu))}.NewWriter(&stream)
	testkit.Must(t, err)
	_, err = io.WriteString(packer, labelledMenu)
	testkit.Must(t, err)
	testkit.Must(t, packer.Close())
	packed := stream.Bytes()[lzma.HeaderLen:]
	const unpackerAt = 2560
	loader := bytes.Repeat([]byte{0x90}, unpackerAt+64)
	le.PutUint32(loader[unpackerAt+8:], uint32(len(packed)))
	le.PutUint32(loader[unpackerAt+12:], uint32(len(labelledMenu)))
	base := makeBase(t, map[string]string{"loader.bin": string(loader) + string(packed)})
	wantRefusal(t, base, `the BIOS boot image has the old one, "LIVE"`)
}

func TestFilesThatAreNoBase(t *testing.T) {
	plain := trees.Image(t, func(image io.WriterAt) (int64, error) {
		return iso.Write(t.Context(), image, tree.NewDir(0o755), iso.Options{Epoch: tree.DefaultEpoch})
	})
	sound := testkit.ReadFile(t, makeBase(t, nil))
	wantRefusal(t, t.TempDir(), "not a regular file")
	wantRefusal(t, plain+".missing", "cannot read the base: no such file")
	wantRefusal(t, saved(t, []byte("text")), "not an ISO image")
	wantRefusal(t, plain, "not bootable")
	wantRefusal(t, saved(t, []byte(sound[:len(sound)-8192])), "truncated")
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	var problems diag.List
	Open(path, Options{Label: "cidata"}, &problems).Close()
	if !problems.Failed() || !strings.Contains(problems.Error(), want) {
		t.Errorf("got %q, want %q", problems.Error(), want)
	}
}
