package partition

import (
	"bytes"
	"encoding/binary"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"

	"cfgdrive/seed/image/volume"
	"cfgdrive/test/testkit"
)

const (
	diskSize = 1 << 20
	diskGUID = "11111111-2222-4333-8444-555555555555"
)

type memory []byte

func (m memory) WriteAt(data []byte, offset int64) (int, error) { return copy(m[offset:], data), nil }

func (m memory) read() (*Table, error) {
	return Read(io.NewSectionReader(bytes.NewReader(m), 0, int64(len(m))))
}

// write gives table a data partition and an EFI one, and stores it on a disk that has boot code.
func write(t *testing.T, table Table) memory {
	t.Helper()
	data := Data("ISO9660")
	data.Extent = volume.Extent{Offset: 32 << 10, Size: 256 << 10}
	data.Bootable = true
	efi := Partition{Extent: volume.Extent{Offset: 512 << 10, Size: 64 << 10}, mbrType: mbr.EFISystem}
	table.Partitions = []Partition{data, efi}
	image := make(memory, diskSize)
	copy(image, "boot code")
	testkit.Must(t, table.Write(image, diskSize))
	return image
}

func TestTablesReadBackAsWritten(t *testing.T) {
	for name, table := range map[string]Table{
		"MBR":                  {},
		"MBR with a GPT":       {guid: diskGUID},
		"GPT":                  {guid: diskGUID, protective: true},
		"GPT with a boot flag": {guid: diskGUID, protective: true, flagged: true},
	} {
		t.Run(name, func(t *testing.T) {
			image := write(t, table)
			got, err := image.read()
			testkit.Must(t, err)
			if len(got.Partitions) != 2 || got.guid != table.guid || got.protective != table.protective {
				t.Fatalf("got %+v", got)
			}
			data, efi := got.Partitions[0], got.Partitions[1]
			if data.Offset != 32<<10 || data.Size != 256<<10 || data.IsEFI() || !efi.IsEFI() || efi.Number != 2 {
				t.Errorf("got %+v", got.Partitions)
			}
			if table.protective &&
				(got.flagged != table.flagged || efi.gptType != gpt.EFISystemPartition || efi.guid == data.guid) {
				t.Errorf("got %+v", got)
			}
			if hasBackup := bytes.HasPrefix(image[diskSize-SectorSize:], []byte("EFI PART")); hasBackup != got.HasGPT() {
				t.Errorf("a backup GPT: %v", hasBackup)
			}
			if !bytes.HasPrefix(image, []byte("boot code")) || !slices.Equal(image, write(t, table)) {
				t.Error("the boot code is lost, or a second disk differs")
			}

			larger := make(memory, 2*diskSize)
			testkit.Must(t, got.Write(larger, 2*diskSize))
			moved, err := larger.read()
			testkit.Must(t, err)
			if !reflect.DeepEqual(moved, got) {
				t.Errorf("on a larger disk it became %+v", moved)
			}
		})
	}
}

func TestDamagedTables(t *testing.T) {
	const entryCountAt, firstEntryAt = SectorSize + 80, 2 * SectorSize
	guarded := Table{guid: diskGUID, protective: true}
	hugeCount, badSum, stale := write(t, guarded), write(t, guarded), write(t, Table{guid: diskGUID})
	binary.LittleEndian.PutUint32(hugeCount[entryCountAt:], 1<<31)
	badSum[firstEntryAt]++
	stale[firstEntryAt]++
	for want, image := range map[string]memory{
		"its GPT: the header is broken": hugeCount,
		"damaged: its GPT":              badSum,
		"partition 2 ends past":         write(t, Table{})[:diskSize/2],
	} {
		if _, err := image.read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got, err := stale.read(); err != nil || len(got.Partitions) != 2 || got.HasGPT() {
		t.Errorf("a broken GPT beside an ordinary MBR gave %+v, %v", got, err)
	}
	if got, err := make(memory, 100).read(); err != nil || len(got.Partitions) > 0 {
		t.Errorf("a disk without a table gave %+v, %v", got, err)
	}
}

func TestLimitsOfAnMBR(t *testing.T) {
	image := make(memory, SectorSize)
	if (&Table{Partitions: make([]Partition, 5)}).Write(image, diskSize) == nil || new(Table).Write(image, 3<<40) == nil {
		t.Error("five partitions or 3 TiB passed")
	}
	// The last sector lies past the 1,024 cylinders that an entry can count.
	entry := mbrEntry(mbr.Linux, false, 64, 4<<20)
	if entry.StartHead != 2 || entry.StartSector != 1 || entry.EndHead != 0xfe || entry.EndCylinder != 0xff {
		t.Errorf("got %+v", entry)
	}
}
