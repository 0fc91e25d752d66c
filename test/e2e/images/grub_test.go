//go:build e2e

package images

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"testing"

	"github.com/ulikunitz/xz/lzma"

	"cfgdrive/seed/image/boot"
	"cfgdrive/test/testkit"
)

// TestGRUBIsLinkedAsByItsOwnTool compares the two images unpacked, since LZMA packers differ.
func TestGRUBIsLinkedAsByItsOwnTool(t *testing.T) {
	const folder, sizesAt, sectorsAt = "/usr/lib/grub/i386-pc", 2568, 2556
	ours, err := boot.LinkGRUB(os.DirFS(folder), nil)
	testkit.Must(t, err)
	dir := t.TempDir()
	testkit.Run(t, dir, "grub-mkimage", "-d", folder, "-O", "i386-pc-eltorito", "-p", "/boot/grub", "-o", "image", "biosdisk", "iso9660")
	theirs := testkit.ReadFile(t, dir, "image")

	unpacked := func(image []byte) []byte {
		start := len(image) - int(binary.LittleEndian.Uint32(image[sizesAt:]))
		if sectors := int(binary.LittleEndian.Uint16(image[sectorsAt:])); sectors != (len(image)+511)/512-5 {
			t.Errorf("%d sectors are loaded of an image of %d bytes", sectors, len(image))
		}
		header := append([]byte("\x5d\x00\x00\x01\x00"), image[sizesAt+4:sizesAt+8]...)
		stream, err := lzma.NewReader(bytes.NewReader(append(append(header, 0, 0, 0, 0), image[start:]...)))
		testkit.Must(t, err)
		core, err := io.ReadAll(stream)
		testkit.Must(t, err)
		clear(image[sizesAt : sizesAt+4])
		clear(image[sectorsAt : sectorsAt+2])
		return append(image[:start], core...)
	}
	if !bytes.Equal(unpacked(ours.Image), unpacked([]byte(theirs))) {
		t.Error("the images differ")
	}
}
