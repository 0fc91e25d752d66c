package boot

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/ondrive/align"

	"github.com/ulikunitz/xz/lzma"
)

// GRUBFolder is where the GRUB of a new medium looks for its menu, and for a folder of its modules.
const GRUBFolder = "boot/grub"

// BIOSLoader is GRUB for a BIOS, put together from the files of a distribution's package.
type BIOSLoader struct {
	Image   []byte            // for El Torito
	MBR     []byte            // starts that image from a USB stick
	Modules map[string][]byte // those that the image does not hold, by file name
}

// LinkGRUB does for a folder such as /usr/lib/grub/i386-pc what `grub-mkimage -O i386-pc-eltorito` does. That program
// must be of the folder's own release, and the one in a disk image cannot be run from here.
func LinkGRUB(folder fs.FS, modules []string) (*BIOSLoader, error) {
	g := &grubFiles{folder: folder, needs: map[string][]string{}}
	for line := range strings.Lines(string(g.read("moddep.lst"))) {
		name, needs, _ := strings.Cut(line, ":")
		g.needs[name] = strings.Fields(needs)
	}
	loader := &BIOSLoader{MBR: g.read("boot_hybrid.img"), Modules: map[string][]byte{}}
	var builtIn [][]byte
	for _, name := range g.takeNew("biosdisk", "iso9660") {
		builtIn = append(builtIn, g.read(name+".mod"))
	}
	for _, name := range g.takeNew(modules...) {
		loader.Modules[name+".mod"] = g.read(name + ".mod")
	}
	forDiscs, forDisks := g.read("cdboot.img"), g.read("diskboot.img")
	unpacker, kernel := g.read("lzma_decompress.img"), g.read("kernel.img")
	if g.err != nil {
		return nil, g.err
	}
	if len(forDiscs) != grubDiscLoaderSize || len(forDisks) != loadUnit || len(loader.MBR) != loadUnit || len(unpacker) < 16 {
		return nil, errors.New("its boot sectors are not of GRUB's sizes")
	}
	core, err := grubCore(kernel, builtIn)
	if err != nil {
		return nil, fmt.Errorf("kernel.img: %w", err)
	}
	packed, err := packGRUB(core)
	if err != nil {
		return nil, err
	}
	le.PutUint32(unpacker[8:], uint32(len(packed)))
	le.PutUint32(unpacker[12:], uint32(len(core)))
	le.PutUint16(forDisks[loadUnit-4:], uint16(align.Up(int64(len(unpacker)+len(packed)), loadUnit)/loadUnit))
	loader.Image = slices.Concat(forDiscs, forDisks, unpacker, packed)
	return loader, nil
}

const grubDiscLoaderSize = 2048

// grubFiles keeps the first error in reading a folder.
type grubFiles struct {
	folder fs.FS
	needs  map[string][]string
	taken  []string
	err    error
}

func (g *grubFiles) read(name string) (data []byte) {
	if g.err == nil {
		data, g.err = fs.ReadFile(g.folder, name)
	}
	return data
}

// takeNew lists the modules and all that they need, each after its needs, less those that were taken before.
func (g *grubFiles) takeNew(names ...string) (order []string) {
	for _, name := range names {
		if !slices.Contains(g.taken, name) {
			g.taken = append(g.taken, name)
			order = append(append(order, g.takeNew(g.needs[name]...)...), name)
		}
	}
	return order
}

// grubCore is the kernel as it lies in memory, and then a list of objects: the modules and the prefix.
func grubCore(kernel []byte, modules [][]byte) ([]byte, error) {
	const moduleObject, prefixObject, objectHeader, listHeader, largest = 0, 3, 8, 12, 256 << 10
	program, err := elf.NewFile(bytes.NewReader(kernel))
	if err != nil {
		return nil, err
	}
	var core, objects []byte
	for _, segment := range program.Progs {
		start := segment.Vaddr - program.Entry
		if segment.Type != elf.PT_LOAD || segment.Filesz == 0 || start >= largest { // A note may be loaded far away.
			continue
		}
		data, err := io.ReadAll(segment.Open())
		if err != nil {
			return nil, err
		}
		core = append(core, make([]byte, max(0, int(start)+len(data)-len(core)))...)
		copy(core[start:], data)
	}
	if len(core) == 0 {
		return nil, errors.New("it holds no code")
	}
	add := func(kind uint32, data []byte) {
		size := align.Up(int64(len(data)), 4)
		objects = le.AppendUint32(le.AppendUint32(objects, kind), uint32(objectHeader+size))
		objects = append(append(objects, data...), make([]byte, int(size)-len(data))...)
	}
	for _, module := range modules {
		add(moduleObject, module)
	}
	add(prefixObject, []byte("/"+GRUBFolder+"\x00"))
	core = le.AppendUint32(append(core, "mimg"...), listHeader)
	core = le.AppendUint32(core, uint32(listHeader+len(objects)))
	return append(core, objects...), nil
}

// packGRUB gives a bare LZMA stream, of the one model that GRUB's unpacker knows.
func packGRUB(core []byte) ([]byte, error) {
	config := lzma.WriterConfig{Properties: &lzma.Properties{LC: 3, PB: 2}, DictCap: 64 << 10, Size: int64(len(core))}
	var packed bytes.Buffer
	writer, err := config.NewWriter(&packed)
	if err != nil {
		return nil, err
	}
	if _, err := writer.Write(core); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes()[lzma.HeaderLen:], nil
}
