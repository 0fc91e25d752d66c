package install

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/ondrive/payload"
)

// Direct I/O needs aligned memory. In huge pages a request is also one piece and not 512, which took a third
// off the writer's time on a virtio disk, the copy included.
const (
	hugePage  = 2 << 20
	transfers = 6
)

type directFile struct {
	*os.File
	memory []byte
	pages  chan []byte
}

// OpenDisk opens a block device, or a file that stands for one. The kernel refuses a device that is mounted.
func OpenDisk(path string) (Device, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_DIRECT|unix.O_EXCL, 0)
	if err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(-1, 0, (transfers+1)*hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		file.Close()
		return nil, err
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // Small pages work too.
	f := directFile{file, memory, make(chan []byte, transfers)}
	start := hugePage - uintptr(unsafe.Pointer(&memory[0]))%hugePage
	for page := range slices.Chunk(memory[start:][:transfers*hugePage], hugePage) {
		f.pages <- page
	}
	return f, nil
}

func (f directFile) Close() error {
	_ = unix.Munmap(f.memory) // It fails only for memory that is not mapped.
	return f.File.Close()
}

func (f directFile) WriteAt(data []byte, offset int64) (int, error) {
	return f.transfer(data, offset, func(part, page []byte, offset int64) (int, error) {
		copy(page, part)
		return f.File.WriteAt(page, offset)
	})
}

func (f directFile) ReadAt(data []byte, offset int64) (int, error) {
	return f.transfer(data, offset, func(part, page []byte, offset int64) (int, error) {
		count, err := f.File.ReadAt(page, offset)
		return copy(part, page[:count]), err
	})
}

func (f directFile) transfer(data []byte, offset int64, move func(part, page []byte, offset int64) (int, error)) (int, error) {
	page := <-f.pages
	defer func() { f.pages <- page }()
	done := 0
	for part := range slices.Chunk(data, hugePage) {
		count, err := move(part, page[:len(part)], offset+int64(done))
		done += count
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// Zero lets the disk free the extent if it promises zeros then. Otherwise the kernel writes them, which all since 3.7 can.
func (f directFile) Zero(extent payload.Extent) error {
	if unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, extent.Offset, extent.Size) == nil {
		return nil
	}
	// The ioctl takes two 64-bit numbers, as an Extent is.
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), unix.BLKZEROOUT, uintptr(unsafe.Pointer(&extent))); errno != 0 {
		return &os.PathError{Op: "zero", Path: f.Name(), Err: errno}
	}
	return nil
}
