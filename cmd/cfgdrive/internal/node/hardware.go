package node

import (
	"cmp"
	"strconv"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
)

// Hardware is the virtual machine that a drive's keys ask for.
type Hardware struct {
	Memory   Size
	CPUs     int
	DiskSize Size // 0 keeps the image's
}

// ReadHardware checks memory, cpus and disk-size, and fills in the defaults.
func ReadHardware(settings spec.Settings, problems *diag.List) Hardware {
	var h Hardware
	var err error
	memory := settings.Get(spec.Memory)
	h.Memory, err = ParseSize(cmp.Or(memory.Text, "2G"))
	if err != nil || h.Memory < 64<<20 {
		problems.Errorf(memory.Pos, "memory cannot be %q", memory.Text).Fix("write a size of 64M or more, such as 2G")
	}
	cpus := settings.Get(spec.CPUs)
	h.CPUs, err = strconv.Atoi(cmp.Or(cpus.Text, "2"))
	if err != nil || h.CPUs < 1 {
		problems.Errorf(cpus.Pos, "cpus cannot be %q", cpus.Text).Fix("write a whole number, 1 or more")
	}
	disk := settings.Get(spec.DiskSize)
	h.DiskSize, err = ParseSize(disk.Text)
	if err != nil && disk.IsSet() {
		problems.Errorf(disk.Pos, "disk-size cannot be %q", disk.Text).Fix("%v", err)
	}
	return h
}
