package boot

import (
	"bytes"
	"io"
	"maps"
	"os"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/image/partition"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

const menu = "menuentry Live {\n  linux /live/vmlinuz\n}\n"

// makeBase writes a hybrid image labelled LIVE, whose BIOS boot image is loader.bin. The real ones are in the e2e tests.
func makeBase(t testing.TB, extra map[string]string) string {
	t.Helper()
	files := map[string]string{
		"loader.bin": string(trees.Noise(1, 3001)), "boot/grub/grub.cfg": menu, "live/vmlinuz": "kernel",
	}
	maps.Copy(files, extra)
	root, options := trees.Of(t, files), iso.Options{Label: "LIVE", Epoch: tree.DefaultEpoch}
	write := func(image io.WriterAt) (int64, error) { return iso.Write(t.Context(), image, root, options) }
	plain := strings.NewReader(testkit.ReadFile(t, trees.Image(t, write)))
	header, err := iso.ReadHeader(plain, plain.Size())
	testkit.Must(t, err)
	catalog, loader, mbr := make([]byte, 2048), []byte(files["loader.bin"]), make([]byte, 512)
	options.Boot = &iso.Boot{Base: header, Files: []*tree.Entry{tree.NewFile(0o444, catalog), root.Lookup("loader.bin")}}
	options.Boot.Place = func(sectors []int64) {
		catalog[0], catalog[30], catalog[31], catalog[32] = 1, 0x55, 0xaa, 0x88
		le.PutUint32(catalog[40:], uint32(sectors[1]))
		le.PutUint32(loader[12:], uint32(sectors[1]))
		le.PutUint32(mbr[432:], uint32(4*sectors[1]))
		options.Boot.Files[1].SetData(loader)
	}
	return trees.Image(t, func(image io.WriterAt) (int64, error) {
		size, err := write(image)
		testkit.Must(t, err)
		mbr[446], mbr[450], mbr[510], mbr[511] = 0x80, 0x17, 0x55, 0xaa
		le.PutUint32(mbr[458:], uint32(size/512))
		_, err = image.WriteAt(mbr, 0)
		return size, err
	})
}

func join(t testing.TB, base *Base, root *tree.Entry) []byte {
	t.Helper()
	merged, err := base.Merge(root)
	testkit.Must(t, err)
	return []byte(testkit.ReadFile(t, trees.Image(t, func(image io.WriterAt) (int64, error) {
		return base.Write(t.Context(), image, merged, iso.Options{Label: "cidata", Epoch: tree.DefaultEpoch})
	})))
}

func TestAddressesFollowTheBootImage(t *testing.T) {
	var problems diag.List
	base := Open(makeBase(t, map[string]string{"check.cfg": "linux /checked rd.live.check quiet\n"}),
		Options{Label: "cidata", KernelArgs: []string{"new"}}, &problems)
	testkit.Must(t, problems.Err())
	defer base.Close()
	drive := trees.Of(t, map[string]string{"user-data": "text"})
	image := join(t, base, drive)
	if !bytes.Equal(image, join(t, base, drive)) {
		t.Error("a second image differs")
	}
	whole := io.NewSectionReader(bytes.NewReader(image), 0, int64(len(image)))
	header, err := iso.ReadHeader(whole, whole.Size())
	testkit.Must(t, err)
	listing, err := iso.Read(whole, whole.Size())
	testkit.Must(t, err)
	at := listing.Find("loader.bin").Extents[0].Offset
	for what, got := range map[string]int64{
		"catalog":    int64(le.Uint32(image[header.BootCatalog+40:])) * 2048,
		"info table": int64(le.Uint32(image[at+12:])) * 2048,
		"boot code":  int64(le.Uint32(image[432:])) * 512,
	} {
		if got != at {
			t.Errorf("the %s points at %d, not %d", what, got, at)
		}
	}
	if !bytes.Contains(image, []byte("linux /live/vmlinuz new\n")) ||
		!bytes.Contains(image, []byte("linux /checked quiet new\n")) {
		t.Error("a menu was not mended")
	}

	table, err := partition.Read(whole)
	testkit.Must(t, err)
	part := io.NewSectionReader(whole, table.Partitions[0].Offset, table.Partitions[0].Size)
	inPart, err := iso.Read(part, part.Size())
	testkit.Must(t, err)
	trees.Same(t, trees.ListVolume(t, inPart, part), trees.ListVolume(t, listing, whole))
	if inPart.Label != "cidata" || !table.Partitions[0].Bootable {
		t.Errorf("the partition is %+v, labelled %q", table.Partitions[0], inPart.Label)
	}
	if _, err := base.Merge(trees.Of(t, map[string]string{"live/vmlinuz": ""})); err == nil ||
		!strings.Contains(err.Error(), "live/vmlinuz") {
		t.Errorf("a clash gave %v", err)
	}
}

func TestBasesThatAreRefused(t *testing.T) {
	plan, args := Options{HasPlan: true}, Options{KernelArgs: []string{"autoinstall"}}
	for _, c := range []struct {
		options Options
		files   map[string]string
		want    string
	}{
		{plan, nil, ""},
		{plan, map[string]string{"live/filesystem.packages": "bash\t5.2\ncloud-init\t22.4\n"}, ""},
		{plan, map[string]string{"live/filesystem.squashfs": "hsqs, but broken"}, ""},
		{plan, map[string]string{"live/filesystem.packages": "bash\t5.2\n"}, "has no cloud-init"},
		{args, map[string]string{"casper/install-sources.yaml": ""}, ""},
		{plan, map[string]string{"casper/install-sources.yaml": ""}, "second virtual media"},
		{plan, map[string]string{"install.amd/vmlinuz": ""}, "is an installer"},
		{plan, map[string]string{".disk/info": "Ubuntu-Server 24.04"}, "is an installer"},
		{plan, map[string]string{"a.cfg": "menuentry 'Try or Install' {\n}"}, "is an installer"},
		{Options{HasPlan: true, KernelArgs: args.KernelArgs}, nil, "it boots with autoinstall"},
		{args, map[string]string{"boot/grub/grub.cfg": "chainloader /x"}, "no entry that starts Linux"},
		{args, map[string]string{"boot/grub/grub.cfg.sig": ""}, "is signed"},
		{args, map[string]string{"EFI/BOOT/BOOTX64.EFI": "MZ\x00" + menu}, "boot entries built in"},
		{plan, map[string]string{
			"EFI/BOOT/BOOTX64.EFI": "MZ\x00search --label LIVE --set root\n\x00",
		}, `BOOTX64.EFI has the old one, "LIVE"`},
		{plan, map[string]string{"a.cfg": "set volume=LIVE\n"}, "cannot mend: volume=LIVE"},
	} {
		var problems diag.List
		c.options.Label = "cidata"
		base := Open(makeBase(t, c.files), c.options, &problems)
		base.Close()
		if got := problems.Error(); !strings.Contains(got, c.want) || problems.Failed() != (c.want != "") {
			t.Errorf("%v: want %q, got %q", c.files, c.want, got)
		}
	}
}

func FuzzBase(f *testing.F) {
	path := makeBase(f, nil)
	sound := testkit.ReadFile(f, path)
	f.Add(uint32(450), []byte{0xee})
	f.Add(uint32(17*2048+71), []byte{16})
	f.Add(uint32(strings.Index(sound, "\x55\xaa\x88")+10), []byte{20})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		image := []byte(sound)
		copy(image[int(at)%len(image):], patch)
		testkit.Must(t, os.WriteFile(path, image, 0o600))
		var problems diag.List
		base := Open(path, Options{Label: "cidata", KernelArgs: []string{"new"}}, &problems)
		defer base.Close()
		if base != nil {
			joined := bytes.NewReader(join(t, base, tree.NewDir(0o755)))
			_, err := iso.Read(joined, joined.Size())
			testkit.Must(t, err)
		}
	})
}
