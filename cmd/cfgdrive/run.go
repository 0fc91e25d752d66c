package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/vm"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec"
)

func runCommand() *cli.Command {
	const hardware, watching, again = "Virtual machine", "Watching first boot", "Trying a changed plan"
	text := func(category, name, usage, byDefault string) cli.Flag {
		return &cli.StringFlag{Name: name, Category: category, Usage: usage, DefaultText: byDefault}
	}
	toggle := func(category, name, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Category: category, Usage: usage, DisableDefaultText: true}
	}
	flags := requestFlags(strictFlag(), identityFlag(),
		toggle("", "json", "print each event as a line of JSON, and the result last"),
		text(hardware, "keep-disk", "keep the disk's changes in this new qcow2 `FILE`, or in a folder", ""),
		toggle(hardware, "uefi", "boot by UEFI, not BIOS"),
		text(hardware, "accel", "the `ACCELERATOR`: kvm, hvf or tcg", "the best that works"),
		&cli.StringFlag{Name: "network", Category: hardware, Value: "user",
			Usage: "the first NIC's `NETWORK`: user, isolated, bridge:NAME or none"},
		&cli.StringSliceFlag{Name: "nic", Category: hardware, Usage: "the next NIC's `NETWORK`, and then perhaps ,mac=MAC"},
		&cli.IntFlag{Name: "ssh-port", Category: hardware, DefaultText: "a free one",
			Usage: "forward SSH from this `PORT` on loopback, and count up for further guests"},
		text(hardware, "ssh-user", "log in as this `USER`", "the drive's"),
		&cli.StringSliceFlag{Name: "forward", Category: hardware,
			Usage: "forward a further port from loopback: `[NAME=][HOSTPORT:]PORT[/udp]`"},
		toggle(watching, "wait", "stop the guests at first boot's verdict, and exit with it"),
		&cli.DurationFlag{Name: "timeout", Category: watching, DefaultText: "with --wait 30m, or 4h for a plan",
			Usage: "stop the guests after this `DURATION`"},
		toggle(watching, "console", "show the whole serial console"),
		text(watching, "console-log", "keep the console in this `FILE`, or in a folder", "HOSTNAME-console.log"),
		text(watching, "junit", "write the steps to this JUnit `FILE`", ""),
		toggle(again, "again", "give the drives to the guests that are running, or else to those of --keep-disk"),
		text(again, "from", "with --again, start at this `STEP` or group", ""),
	)
	return &cli.Command{
		Name:      "run",
		Usage:     "boot a spec's drives under QEMU, on one network",
		ArgsUsage: "[SPEC|IMAGE]",
		Description: "A spec or flags are built first, as by build; the drives are thrown away unless --output is given.\n" +
			"The image is that of --image, or else the spec's. It is left untouched. An installer gets a blank disk.\n\n" +
			"cfgdrive run drive.yaml --image cloud.qcow2\n" +
			"cfgdrive run drive.yaml --image cloud.qcow2 --again\n" +
			"cfgdrive run cfg01-config.iso --image day01.qcow2 --memory 8G --nic isolated --wait --junit report.xml",
		Flags:  flags,
		Action: runVM,
	}
}

func runVM(c *cli.Context) error {
	options, err := readVM(c)
	if err != nil {
		return err
	}
	if err := chooseDrives(c, &options); err != nil {
		return err
	}
	events := json.NewEncoder(os.Stdout)
	events.SetEscapeHTML(false)
	options.Report = func(problems diag.List) error { return reportUnlessQuiet(c, problems) }
	options.Say = func(event vm.Event) {
		showEvent(c, event)
		if c.Bool("json") {
			_ = events.Encode(event) // A failure shows when the result is written.
		}
	}
	if c.Bool("console") {
		options.Console = os.Stderr
	}
	result, err := vm.Run(c.Context, options)
	switch {
	case result == nil:
		return err
	case c.Bool("json"):
		err = errors.Join(err, events.Encode(result))
	case result.Err() == nil && !c.Bool("quiet"):
		fmt.Println("first boot done")
	}
	var problems diag.List
	problems.Add(diag.Pos{}, result.Err())
	problems.Add(diag.Pos{}, err)
	return problems.Err()
}

func showEvent(c *cli.Context, event vm.Event) {
	var label, comment string
	if event.OneOfSeveral {
		label, comment = event.Drive+": ", " # "+event.Drive
	}
	if !c.Bool("quiet") && !event.IsResultToo {
		fmt.Fprintln(os.Stderr, label+event.Text)
	}
	switch {
	case event.Guest == nil || event.Guest.SSH == "":
	case !c.Bool("json"):
		fmt.Println(event.Guest.SSH + comment)
	case !c.Bool("quiet"):
		fmt.Fprintln(os.Stderr, event.Guest.SSH+comment)
	}
}

func readVM(c *cli.Context) (vm.Options, error) {
	options := vm.Options{
		Identities: c.StringSlice("identity"), Accel: c.String("accel"), UEFI: c.Bool("uefi"),
		SSHPort: c.Int("ssh-port"), SSHUser: c.String("ssh-user"),
		Wait: c.Bool("wait"), Timeout: c.Duration("timeout"), Again: c.Bool("again"), From: c.String("from"),
		KeepDisk: c.String("keep-disk"), ConsoleLog: c.String("console-log"), JUnit: c.String("junit"),
	}
	switch {
	case c.String("image") == "" && !c.Args().Present():
		return options, usagef(c, "%s needs --image, the cloud image to boot", c.Command.HelpName)
	case options.SSHPort < 0 || options.SSHPort > 65535:
		return options, usagef(c, "--ssh-port must be from 1 to 65535")
	case strings.HasPrefix(options.SSHUser, "-"):
		return options, usagef(c, "--ssh-user must be a user's name")
	case options.Timeout < 0:
		return options, usagef(c, "--timeout must be above 0")
	case options.From != "" && !options.Again:
		return options, usagef(c, "--from needs --again")
	case !slices.Contains([]string{"", "kvm", "hvf", "tcg"}, options.Accel):
		return options, usagef(c, "--accel must be kvm, hvf or tcg")
	}
	for _, text := range append([]string{c.String("network")}, c.StringSlice("nic")...) {
		nic, err := vm.ParseNIC(text)
		if err != nil {
			return options, usagef(c, "the network %q: %v", text, err)
		}
		options.NICs = append(options.NICs, nic)
	}
	for _, text := range c.StringSlice("forward") {
		forward, err := vm.ParseForward(text)
		if err != nil {
			return options, usagef(c, "--forward %s: %v", text, err)
		}
		options.Forwards = append(options.Forwards, forward)
	}
	return options, nil
}

func chooseDrives(c *cli.Context, options *vm.Options) (err error) {
	if path := c.Args().First(); vm.IsDrive(path) {
		options.Drive = path
		for _, name := range c.LocalFlagNames() {
			key, isKey := spec.Define(spec.Key(name))
			if isKey && !slices.Contains([]spec.Key{spec.Arch, spec.Image, spec.Memory, spec.CPUs, spec.DiskSize}, key.Key) {
				return usagef(c, "--%s is for building a drive, and %s is built already", name, path)
			}
		}
	}
	options.Request, err = readRequest(c)
	if err != nil {
		return err
	}
	var problems diag.List
	node.ReadHardware(options.Request.Flags, &problems)
	if problems.Failed() {
		options.Request.Progress.Stop()
		return usageError{problems[0]}
	}
	return nil
}
