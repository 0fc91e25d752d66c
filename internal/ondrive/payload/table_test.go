package payload

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

const mib = 1 << 20

// head gives the table that sfdisk wrote for an image of 6 MiB. The GPT has partitions 1, 14 and 15, as Debian's has.
func head(t testing.TB, scheme string) []byte {
	data := make([]byte, HeadSize)
	copy(data, testkit.ReadFile(t, "testdata", scheme+".head"))
	return data
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		scheme    string
		disk, end int64
		inSfdisk  string
	}{
		{"gpt", SmallestDisk(6*mib, mib), 8 * mib, `2 : start=       12288, size=        4096, type=0FC63DAF`},
		{"gpt", 480103981056, 457861 * mib, `15 : start=        3072, size=        1024, type=C12A7328`},
		{"gpt", 3 << 40, 3<<40 - mib, `uuid=AAAAAAAA-0000-4000-8000-000000000001, name="root"`},
		{"mbr", 20*mib + 512, 19 * mib, `2 : start=       34816, size=        4096, type=83`},
		{"mbr", 3 << 40, 2<<40 - mib, `1 : start=        2048, size=       10240, type=83, bootable`},
	} {
		before := head(t, c.scheme)
		layout, err := Plan(before, 6*mib, mib, c.disk)
		testkit.Must(t, err)
		partitions := Partitions(layout.Head)
		if layout.Drive != (Extent{c.end - 2*mib, 2 * mib}) || partitions[layout.Number-1] != layout.Drive ||
			len(partitions) != len(Partitions(before))+1 {
			t.Errorf("%+v: the drive is at %v, among %v", c, layout.Drive, partitions)
		}
		if c.scheme == "gpt" && layout.Stale != (Extent{6*mib - 33*512, 33 * 512}) {
			t.Errorf("%+v: the old backup is at %v", c, layout.Stale)
		}
		askSfdisk(t, layout, c.disk, c.inSfdisk)
	}
}

// askSfdisk has a second opinion, where sfdisk is installed and the filesystem has holes.
func askSfdisk(t *testing.T, layout Layout, size int64, want string) {
	if _, err := exec.LookPath("sfdisk"); err != nil {
		return
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	testkit.Must(t, err)
	testkit.Must(t, file.Truncate(size))
	for offset, data := range map[int64][]byte{0: layout.Head, size - int64(len(layout.Tail)): layout.Tail} {
		_, err := file.WriteAt(data, offset)
		testkit.Must(t, err)
	}
	testkit.Must(t, file.Close())
	said, err := exec.Command("sh", "-c", `export LC_ALL=C; sfdisk -d "$0" && sfdisk -V "$0"`, file.Name()).CombinedOutput()
	text := string(said)
	complains := strings.Contains(text, "corrupt") || strings.Contains(text, "mismatch") ||
		strings.Contains(text, "not on the end")
	if err != nil || complains || !strings.Contains(text, want) || !strings.Contains(text, "No errors detected") {
		t.Errorf("sfdisk: %v, want %s in:\n%s", err, want, text)
	}
}

func TestPlanRefuses(t *testing.T) {
	patched := func(scheme string, offset int, data string) []byte {
		image := head(t, scheme)
		copy(image[offset:], data)
		return image
	}
	entry := string(head(t, "mbr")[446:462])
	for want, c := range map[string]struct {
		head      []byte
		imageSize int64
	}{
		"no partition table": {make([]byte, HeadSize), 6 * mib},
		"no partitions":      {patched("mbr", 446, string(zeros[:16])), 6 * mib},
		"all 4 entries":      {patched("mbr", 446, strings.Repeat(entry, 4)), 6 * mib},
		"truncated":          {head(t, "mbr"), 5 * mib},
		"no room":            {head(t, "mbr"), 2 << 40},
		"wrong checksum":     {patched("gpt", 1100, "x"), 6 * mib},
		"not for sectors":    {patched("gpt", 512, "\x00"), 6 * mib},
	} {
		_, err := Plan(c.head, c.imageSize, mib, SmallestDisk(c.imageSize, mib))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHybridMBRIsKept(t *testing.T) {
	image := head(t, "gpt")
	copy(image[462:], head(t, "mbr")[446:462])
	layout, err := Plan(image, 6*mib, mib, 100*mib)
	testkit.Must(t, err)
	if !bytes.Equal(layout.Head[:SectorSize], image[:SectorSize]) {
		t.Error("the MBR has changed")
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(head(f, "gpt")[:3072])
	f.Add(head(f, "mbr")[:512])
	f.Fuzz(func(t *testing.T, start []byte) {
		image := make([]byte, HeadSize)
		copy(image, start)
		if found, _ := readTable(image); found != nil && found.entries != nil {
			copy(image[SectorSize:], sealed(found.header, found.entries)) // or few inputs would get past the checksum
		}
		layout, err := Plan(image, 6*mib, mib, 100*mib)
		if err == nil && len(Partitions(layout.Head)) != len(Partitions(image))+1 {
			t.Errorf("%v became %v", Partitions(image), Partitions(layout.Head))
		}
	})
}
