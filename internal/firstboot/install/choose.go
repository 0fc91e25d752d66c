package install

import (
	"errors"
	"fmt"
	"strings"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/payload"
)

// A survey is what the machine has.
type survey struct {
	disks    []disk // that could be written: no CD drive, and no copy of this installer
	medium   string // the device that is mounted on mediumFolder, if one was found
	problems []error
}

func names(disks []disk) []payload.Disk {
	names := make([]payload.Disk, len(disks))
	for i, d := range disks {
		names[i] = d.Disk
	}
	return names
}

func (s survey) matches(job payload.Job) []int {
	rule, _ := payload.ParseRule(job.Disk) // ParseJob has checked it.
	return rule.Match(names(s.disks))
}

// choose gives the one disk that the job may overwrite.
func (s survey) choose(job payload.Job) (disk, error) {
	const fix = "Build again with the rule of a disk that is listed above"
	matches := s.matches(job)
	switch {
	case s.medium == "":
		return disk{}, fmt.Errorf("the installer's own medium was not found%s. "+
			"Attach the ISO as a CD, or copy it byte for byte to a whole USB stick", s.causes())
	case len(s.disks) == 0:
		return disk{}, fmt.Errorf("the rule %s matches no disk, as the machine shows none but the installer's medium%s. "+
			"A RAID controller needs a volume, and the kernel its driver", job.Disk, s.causes())
	case len(matches) == 0:
		return disk{}, fmt.Errorf("the rule %s matches no disk of the %d here%s. %s", job.Disk, len(s.disks), s.causes(), fix)
	case len(matches) > 1:
		return disk{}, fmt.Errorf("the rule %s matches %d disks. %s", job.Disk, len(matches), fix)
	}
	target := s.disks[matches[0]]
	if err := target.suits(job); err != nil {
		return disk{}, fmt.Errorf("%s %w", target.Paths[0], err)
	}
	for i, other := range s.disks {
		isTarget := i == matches[0] || other.WWN != "" && other.WWN == target.WWN // by a second path
		if other.hasDrive && !isTarget {
			return disk{}, fmt.Errorf("%s has the drive of an earlier install, which first boot could take for this one. "+
				"Install over that disk, or clear it or take it out", other.Paths[0])
		}
	}
	return target, nil
}

// causes is what may explain a missing device.
func (s survey) causes() string {
	if len(s.problems) == 0 {
		return ""
	}
	return " (" + strings.ReplaceAll(errors.Join(s.problems...).Error(), "\n", "; ") + ")"
}

func (d disk) suits(job payload.Job) error {
	smallest := payload.SmallestDisk(job.Image.DiskSize, job.Drive.Size)
	switch {
	case d.isReadOnly:
		return errors.New("is read-only")
	case d.sectorSize != payload.SectorSize:
		return fmt.Errorf("has sectors of %d bytes, and the image boots only from sectors of %d. "+
			"Choose another disk, or format this one for such sectors", d.sectorSize, payload.SectorSize)
	case d.Size < smallest:
		return fmt.Errorf("is too small: it has %d MiB, and the image and the drive need %d", d.Size>>20, smallest>>20)
	case d.unreadable != nil:
		return fmt.Errorf("cannot be read, so it may hold data: %w", d.unreadable)
	case len(d.holds) > 0 && !job.Wipe:
		return fmt.Errorf("holds data (%s). To overwrite it, build again with --wipe", strings.Join(d.holds, ", "))
	}
	return nil
}

func (m Machine) list(disks []disk) {
	for i, d := range disks {
		text := fmt.Sprintf("%s, %s, model %q, serial %q, %s; rule: %s", d.Paths[0], payload.FormatSize(d.Size),
			d.Model, d.Serial, d.state(), payload.RuleFor(names(disks), i))
		m.say(console.InstallLine{Stage: console.InstallDisk, Detail: text})
	}
}

func (d disk) state() string {
	switch {
	case d.unreadable != nil:
		return "unreadable"
	case d.isInstalled:
		return "has this drive"
	case d.hasDrive:
		return "holds an earlier install"
	case len(d.holds) > 0:
		return "holds " + strings.Join(d.holds, " and ")
	case d.isUnfinished:
		return "half installed"
	}
	return "blank"
}
