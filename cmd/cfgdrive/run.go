package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/vm"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/spec"
)

func runCommand() *cli.Command {
	const hardware, watching = "Virtual machine", "Watching first boot"
	flags := requestFlags(strictFlag(), jsonFlag(), identityFlag(),
		&cli.StringFlag{Name: "keep-disk", Category: hardware, Usage: "keep the disk's changes in this new qcow2 `FILE`"},
		&cli.BoolFlag{Name: "uefi", Category: hardware, Usage: "boot by UEFI, not BIOS", DisableDefaultText: true},
		&cli.StringFlag{Name: "accel", Category: hardware, Usage: "the `ACCELERATOR`: kvm, hvf or tcg", DefaultText: "the best that works"},
		&cli.StringFlag{Name: "network", Category: hardware, Usage: "the first NIC's `NETWORK`: user, isolated, bridge:NAME or none", Value: "user"},
		&cli.StringSliceFlag{Name: "nic", Category: hardware, Usage: "the next NIC's `NETWORK`, and then perhaps ,mac=MAC"},
		&cli.IntFlag{Name: "ssh-port", Category: hardware, Usage: "forward SSH from this `PORT` on loopback", DefaultText: "a free one"},
		&cli.BoolFlag{Name: "wait", Category: watching, Usage: "stop the guest at first boot's verdict, and exit with it", DisableDefaultText: true},
		&cli.DurationFlag{Name: "timeout", Category: watching, Usage: "stop the guest after this `DURATION`", DefaultText: "with --wait 30m, or 4h for a plan"},
		&cli.BoolFlag{Name: "console", Category: watching, Usage: "show the whole serial console", DisableDefaultText: true},
		&cli.StringFlag{Name: "console-log", Category: watching, Usage: "keep the console in this `FILE`", DefaultText: "HOSTNAME-console.log"},
		&cli.StringFlag{Name: "junit", Category: watching, Usage: "write the steps to this JUnit `FILE`"},
	)
	return &cli.Command{
		Name:      "run",
		Usage:     "boot a cloud image with a drive under QEMU",
		ArgsUsage: "[SPEC|IMAGE]",
		Description: "A spec or flags are built first, as by build; that drive is thrown away unless --output is given.\n" +
			"The image is that of --image, or else the spec's. It is left untouched.\n\n" +
			"cfgdrive run drive.yaml --image cloud.qcow2\n" +
			"cfgdrive run cfg01-config.iso --image day01.qcow2 --memory 8G --nic isolated --wait --junit report.xml",
		Flags:  flags,
		Action: runVM,
	}
}

func runVM(c *cli.Context) error {
	machine, err := readVM(c)
	if err != nil {
		return err
	}
	if err := chooseDrive(c, &machine); err != nil {
		return err
	}
	machine.Progress = func(line string) {
		if !c.Bool("quiet") {
			fmt.Fprintln(os.Stderr, line)
		}
	}
	if c.Bool("console") {
		machine.Console = os.Stderr
	}
	machine.Started = func(result vm.Result) {
		machine.Progress(fmt.Sprintf("booting %s with %s; the console is in %s", machine.Image, result.Accelerator, result.ConsoleLog))
		if result.SSH != "" && c.Bool("json") {
			machine.Progress(result.SSH)
		} else if result.SSH != "" {
			fmt.Println(result.SSH)
		}
	}
	result, err := vm.Run(c.Context, machine)
	switch {
	case result == nil:
		return err
	case c.Bool("json"):
		err = cmp.Or(textfile.WriteJSON(os.Stdout, result), err)
	case result.Err() == nil && !c.Bool("quiet"):
		fmt.Println("first boot done")
	}
	var problems diag.List
	problems.Add(diag.Pos{}, result.Err())
	problems.Add(diag.Pos{}, err)
	return problems.Err()
}

func readVM(c *cli.Context) (machine vm.Options, err error) {
	machine = vm.Options{
		Image: c.String("image"), KeepDisk: c.String("keep-disk"),
		Arch: c.String("arch"), Accel: c.String("accel"), UEFI: c.Bool("uefi"), SSHPort: c.Int("ssh-port"),
		Wait: c.Bool("wait"), Timeout: c.Duration("timeout"),
		ConsoleLog: c.String("console-log"), JUnit: c.String("junit"), Identities: c.StringSlice("identity"),
	}
	machine.CPUs, _ = strconv.Atoi(cmp.Or(c.String("cpus"), "2"))
	switch {
	case machine.Image == "" && (!c.Args().Present() || vm.IsDrive(c.Args().First())):
		return machine, usagef(c, "%s needs --image, the cloud image to boot", c.Command.HelpName)
	case machine.CPUs < 1:
		return machine, usagef(c, "--cpus must be 1 or more")
	case machine.SSHPort < 0 || machine.SSHPort > 65535:
		return machine, usagef(c, "--ssh-port must be from 1 to 65535")
	case machine.Timeout < 0:
		return machine, usagef(c, "--timeout must be above 0")
	case !slices.Contains([]string{"", "kvm", "hvf", "tcg"}, machine.Accel):
		return machine, usagef(c, "--accel must be kvm, hvf or tcg")
	case !slices.Contains([]string{"", "amd64", "arm64"}, machine.Arch):
		return machine, usagef(c, "--arch must be amd64 or arm64")
	}
	machine.Memory, err = node.ParseSize(cmp.Or(c.String("memory"), "2G"))
	if err != nil || machine.Memory < 64<<20 {
		return machine, usagef(c, "--memory %s: write a size of 64M or more, such as 2G", c.String("memory"))
	}
	machine.DiskSize, err = node.ParseSize(c.String("disk-size"))
	if err != nil && c.IsSet("disk-size") {
		return machine, usagef(c, "--disk-size %s: %v", c.String("disk-size"), err)
	}
	for _, text := range append([]string{c.String("network")}, c.StringSlice("nic")...) {
		nic, err := vm.ParseNIC(text)
		if err != nil {
			return machine, usagef(c, "the network %q: %v", text, err)
		}
		machine.NICs = append(machine.NICs, nic)
	}
	return machine, needArgs(c, 0, 1)
}

func chooseDrive(c *cli.Context, machine *vm.Options) error {
	if path := c.Args().First(); vm.IsDrive(path) {
		for _, name := range c.LocalFlagNames() {
			if _, isKey := spec.Define(spec.Key(name)); isKey && !slices.Contains([]string{"arch", "image", "memory", "cpus", "disk-size"}, name) {
				return usagef(c, "--%s is for building a drive, and %s is built already", name, path)
			}
		}
		machine.Drive = path
		return nil
	}
	request, err := readRequest(c)
	machine.Request = &request
	machine.Report = func(problems diag.List) error { return reportUnlessQuiet(c, problems) }
	return err
}
