package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/localds"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/spec/allow"
)

func localdsCommand() *cli.Command {
	return &cli.Command{
		Name:      "localds",
		Usage:     "make a NoCloud seed from the arguments of cloud-localds",
		ArgsUsage: "OUTPUT USER-DATA [META-DATA]",
		Description: "OUTPUT may be - for standard output, and USER-DATA - for standard input.\n" +
			"Linked under the name cloud-localds, cfgdrive runs this command.",
		Flags: []cli.Flag{
			textFlag("disk-format", "d",
				"`FORMAT`: raw (the default), tar, tar-seed-local, tar-seed-net, or one of qemu-img's"),
			textFlag("filesystem", "f", "`TYPE`: iso9660 (the default) or vfat"),
			textFlag("hostname", "H", "the node's `NAME`; not with META-DATA"),
			textFlag("interfaces", "i", "an /etc/network/interfaces `FILE`; not with META-DATA"),
			textFlag("dsmode", "m", "`MODE`: local or net; not with META-DATA"),
			textFlag("network-config", "N", "network configuration `FILE`"),
			textFlag("vendor-data", "V", "vendor-data `FILE`"),
			textFlag("output", "o", "`FILE` is ignored, as in cloud-localds"),
			&cli.StringFlag{Name: "guest", Usage: "judge the seed for this `SYSTEM`, such as ubuntu-24.04"},
			&cli.StringFlag{Name: "allow", Usage: "pass over the findings of these `RULES`, comma-separated"},
			&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "say what was written", DisableDefaultText: true},
		},
		SkipFlagParsing: true,
		Action:          runLocalds,
	}
}

func runLocalds(c *cli.Context) error {
	flags, args, err := getopt(c)
	if _, wantsHelp := flags["help"]; wantsHelp {
		return cli.ShowSubcommandHelp(c)
	}
	if err != nil {
		return err
	}
	if len(args) < 2 || len(args) > 3 || args[0] == "" || args[1] == "" {
		return usagef(c, "%s takes %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	options := localds.Options{
		Output: args[0], UserData: args[1], MetaData: append(args, "")[2],
		VendorData: flags["vendor-data"], NetworkConfig: flags["network-config"], Interfaces: flags["interfaces"],
		Hostname: flags["hostname"], DSMode: flags["dsmode"], DiskFormat: flags["disk-format"],
		Filesystem: flags["filesystem"], Guest: flags["guest"], Allow: allow.Split(flags["allow"]),
	}
	if problem, wrong := errors.AsType[*diag.Problem](options.Validate()); wrong {
		return usageError{problem}
	}
	var problems diag.List
	localds.Write(c.Context, options, os.Stdin, os.Stdout, &problems)
	if c.Err() != nil && problems.Failed() {
		return c.Err()
	}
	if _, verbose := flags["verbose"]; verbose && !problems.Failed() {
		fmt.Fprintf(os.Stderr, "wrote %s with filesystem=%s and diskformat=%s\n", options.Output, options.Filesystem,
			options.DiskFormat)
	}
	return report(problems)
}

// getopt reads flags as GNU getopt does, since scripts written for cloud-localds
// rely on it: -Hname, -vN FILE, and any start of a long name that is not ambiguous.
func getopt(c *cli.Context) (flags map[string]string, args []string, err error) {
	flags = map[string]string{}
	for rest := c.Args().Slice(); len(rest) > 0; {
		arg := rest[0]
		rest = rest[1:]
		if arg == "--" {
			return flags, append(args, rest...), nil
		}
		if len(arg) < 2 || arg[0] != '-' {
			args = append(args, arg)
			continue
		}
		written, value, attached := strings.Cut(arg, "=")
		isShort := arg[1] != '-'
		if isShort {
			written, value, attached = arg[:2], arg[2:], len(arg) > 2
		}
		name, err := longName(c, written)
		switch isSwitch := name == "verbose" || name == "help"; {
		case err != nil:
			return flags, nil, err
		case isSwitch && attached && isShort:
			rest = slices.Insert(rest, 0, "-"+value)
		case isSwitch, attached:
		case len(rest) == 0:
			return flags, nil, usagef(c, "%s needs a value", written)
		default:
			value, rest = rest[0], rest[1:]
		}
		if name == "allow" { // The only flag that may be repeated.
			value = flags[name] + "," + value
		}
		flags[name] = value
	}
	return flags, args, nil
}

func longName(c *cli.Context, written string) (string, error) {
	for _, flag := range c.Command.Flags { // A command may take -h for itself.
		if names := flag.Names(); slices.Contains(names[1:], written[1:]) {
			return names[0], nil
		}
	}
	var matches []string
	for _, flag := range append([]cli.Flag{cli.HelpFlag}, c.Command.Flags...) {
		names := flag.Names()
		start, isLong := strings.CutPrefix(written, "--")
		if isLong && strings.HasPrefix(names[0], start) || slices.Contains(names[1:], written[1:]) {
			matches = append(matches, names[0])
		}
	}
	slices.Sort(matches)
	matches = slices.Compact(matches)
	if len(matches) != 1 {
		return "", usagef(c, "unknown or ambiguous flag %s", written)
	}
	return matches[0], nil
}

// textFlag is a string flag with a long and a short name.
func textFlag(long, short, usage string) cli.Flag {
	return &cli.StringFlag{Name: long, Aliases: []string{short}, Usage: usage}
}
