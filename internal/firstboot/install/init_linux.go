package install

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cfgdrive/internal/ondrive/payload"
)

// RunIfInit never returns if the kernel has started this program from an installer's initramfs. Otherwise it does nothing.
func RunIfInit() {
	if os.Args[0] != "/"+payload.InitPath || os.Getpid() != 1 || !exists("/", payload.JobPath) {
		return
	}
	for _, system := range [][2]string{{"devtmpfs", "/dev"}, {"sysfs", "/sys"}, {"proc", "/proc"}} {
		kind, folder := system[0], system[1]
		_ = os.Mkdir(folder, 0o755) // If it is missing, the mount says so.
		if err := (linux{}).Mount(kind, kind, folder); err != nil {
			fmt.Fprintf(os.Stderr, "cfgdrive: mounting %s: %v\n", folder, err)
		}
	}
	Machine{Root: "/", Kernel: linux{}, Console: openConsoles()}.Run(context.Background())
}

type linux struct{}

func (linux) LoadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = unix.FinitModule(int(file.Fd()), "", 0)
	if err == unix.ENOENT { //nolint:errorlint // A system call gives a bare number.
		return fmt.Errorf("it needs another module: %v", err) //nolint:errorlint // It must not pass for a missing file.
	}
	return err
}

func (linux) Mount(kind, device, folder string) error {
	var flags uintptr
	if kind == "iso9660" {
		flags = unix.MS_RDONLY
	}
	return unix.Mount(device, folder, kind, flags, "")
}

func (linux) Unmount(folder string) error { return unix.Unmount(folder, 0) }

func (linux) OpenDisk(device string) (Device, error) { return OpenDisk(device) }

func (linux) Restart() error {
	time.Sleep(time.Second) // for the last line to leave a serial port
	return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

// consoles are the screen, the two ports on which BMCs offer serial-over-LAN, and whatever else the kernel prints on.
type consoles []*os.File

func openConsoles() (opened consoles) {
	active := strings.Fields(attribute("/sys/class/tty/console/active"))
	names := slices.Concat(active, []string{"tty0", "ttyS0", "ttyS1"})
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		file, err := os.OpenFile("/dev/"+name, os.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if strings.HasPrefix(name, "ttyS") && !slices.Contains(active, name) {
			setSpeed("/dev/" + name)
		}
		if name == "tty0" {
			_, _ = file.WriteString("\x1b[9;0]") // Older kernels blank the screen after ten minutes.
		}
		opened = append(opened, file)
	}
	if len(opened) == 0 {
		return consoles{os.Stdout}
	}
	return opened
}

// setSpeed does nothing for a port that the machine lacks.
func setSpeed(port string) {
	fd, err := unix.Open(port, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	settings := unix.Termios{Cflag: unix.B115200 | unix.CS8 | unix.CLOCAL, Oflag: unix.OPOST | unix.ONLCR}
	_ = unix.IoctlSetTermios(fd, unix.TCSETS, &settings)
}

// Write lets no missing or stalled console stop the install.
func (c consoles) Write(text []byte) (int, error) {
	for _, file := range c {
		_ = file.SetWriteDeadline(time.Now().Add(2 * time.Second))
		_, _ = file.Write(text)
	}
	return len(text), nil
}
