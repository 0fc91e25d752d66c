package install

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/ondrive/payload"
)

type directFile struct{ *os.File }

// OpenDisk opens a block device, or a file that stands for one. The kernel refuses a device that is mounted.
func OpenDisk(path string) (Device, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_DIRECT|unix.O_EXCL, 0)
	return directFile{file}, err
}

func (f directFile) WriteAt(data []byte, offset int64) (int, error) {
	if misalignment(data) != 0 {
		data = append(aligned(len(data))[:0], data...)
	}
	return f.File.WriteAt(data, offset)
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
