package installer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/iso"
)

// biosModules are those that a menu uses. GRUB for UEFI has them built in.
const biosModules = "normal minicmd echo test serial search regexp part_gpt part_msdos chain drivemap boot linux"

// A menu is GRUB's script. It offers no choice: it starts the disk that has the drive and the image, or else the installer.
// The drive's partition is known by the UUID of its filesystem, and shows only once the disk is whole, since the
// partition table is written last.
type menu struct {
	machine           machine
	medium, installed iso.UUID
	args              []string
	efiPartition      int // of the image; 0 if it has none
}

const menuScript = `%s
echo "cfgdrive: looking for a disk that has this drive already"
if search --no-floppy --fs-uuid --set=installed %s; then
	if regexp --set=disk '^([^,]*),' "$installed"; then
		echo "cfgdrive: this drive is installed on $installed, so that disk is started"
		%s
		exit 1
	fi
fi
echo "cfgdrive: there is none, so the installer is started"
linux /%s %s
initrd /%s
boot
`

func (m menu) script(setUp, chain []string) []byte {
	return fmt.Appendf(nil, menuScript, strings.Join(setUp, "\n"), m.installed, strings.Join(chain, "\n\t\t"),
		kernelPath, strings.Join(boot.QuoteForGRUB(m.kernelArgs()), " "), initramfsPath)
}

func (m menu) forBIOS() []byte {
	var setUp []string
	for module := range strings.FieldsSeq(biosModules) {
		setUp = append(setUp, "insmod "+module)
	}
	port := regexp.MustCompile(`(?:^| )console=ttyS(\d)\b(?:,(\d+))?`).FindStringSubmatch(strings.Join(m.kernelArgs(), " "))
	if port != nil {
		setUp = append(setUp,
			fmt.Sprintf("if serial --unit=%s --speed=%s; then terminal_output --append serial; fi", port[1], cmp.Or(port[2], "9600")))
	}
	// A USB stick has taken the first disk's number, which the disk's own loader may count on.
	return m.script(setUp, []string{"set root=$disk", "drivemap -s (hd0) ($disk)", "chainloader +1", "boot"})
}

// forUEFI leaves the serial port to the firmware, which copies the screen to it.
func (m menu) forUEFI() []byte {
	setUp := []string{"insmod all_video", "search --no-floppy --fs-uuid --set=root " + m.medium.String()}
	chain := []string{`echo "cfgdrive: it has no EFI partition; set the firmware to boot by BIOS"`}
	if m.efiPartition > 0 {
		chain = []string{fmt.Sprintf("set root=$disk,%d", m.efiPartition), "chainloader /" + m.machine.firstProgram(), "boot"}
	}
	return m.script(setUp, chain)
}

// kernelArgs leaves out our serial console if the user names one, since Linux takes only the first of a kind.
func (m menu) kernelArgs() []string {
	args := []string{"quiet", "console=tty0"}
	namesSerial := func(arg string) bool {
		return strings.HasPrefix(arg, "console="+strings.TrimSuffix(m.machine.serial, "0"))
	}
	if !slices.ContainsFunc(m.args, namesSerial) {
		args = append(args, "console="+m.machine.serial+",115200")
	}
	return append(args, m.args...)
}
