package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// usageError is a mistake on the command line: exit status 2.
type usageError struct{ *diag.Problem }

func (e usageError) Unwrap() error { return e.Problem }

func usagef(c *cli.Context, format string, args ...any) error {
	return usageError{diag.Errorf(diag.Pos{}, format, args...).Fix("see `%s --help`", c.Command.HelpName)}
}

// needArgs refuses a call with fewer than least or more than most arguments.
func needArgs(c *cli.Context, least, most int) error {
	switch {
	case c.NArg() < least:
		return usagef(c, "%s takes %s", c.Command.HelpName, c.Command.ArgsUsage)
	case c.NArg() > most:
		return usagef(c, "unexpected argument %q", c.Args().Get(most))
	}
	return nil
}

func onUsageError(c *cli.Context, err error, _ bool) error { return usagef(c, "%v", err) }

func needCommand(c *cli.Context) error {
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	problem := diag.Errorf(diag.Pos{}, "%s needs a command", c.Command.HelpName)
	if c.Args().Present() {
		problem = diag.Errorf(diag.Pos{}, "unknown command %q", c.Args().First())
	}
	return usageError{problem.Fix("the commands are %s", strings.Join(names, ", ")).Suggest(c.Args().First(), names)}
}

func treatMistakesAsUsage(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		command.HideHelpCommand = true
		if len(command.Subcommands) > 0 {
			command.Action = needCommand
			treatMistakesAsUsage(command.Subcommands)
		}
	}
}

// flagsFirst moves a command's flags before its arguments, because cli stops
// reading flags at the first argument.
func flagsFirst(app *cli.App, args []string) ([]string, error) {
	command := &cli.Command{Subcommands: app.Commands}
	start := 1
	for ; start < len(args) && command.Command(args[start]) != nil; start++ {
		command = command.Command(args[start])
	}
	if len(command.Subcommands) > 0 || command.SkipFlagParsing {
		return args, nil
	}
	flags := slices.Clone(args[:start])
	rest := []string{"--"}
	known := flagsByName(command)
	given := map[cli.Flag]bool{}
	for i := start; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			rest = append(rest, args[i+1:]...)
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			rest = append(rest, arg)
			continue
		}
		name, value, hasValue := strings.Cut(arg, "=")
		flag := known[strings.TrimLeft(name, "-")]
		switch {
		case flag == nil:
			return nil, unknownFlag(command, name)
		case name == "-h" || name == "--help":
			return append(args[:start:start], name), nil
		case takesValue(flag) && !hasValue:
			i++
			if i == len(args) {
				return nil, usageError{diag.Errorf(diag.Pos{}, "%s needs a value", name)}
			}
			arg += "=" + args[i]
		case !takesValue(flag) && hasValue:
			arg = name + "=" + plainBool(value)
		}
		flags = append(flags, arg)
		given[flag] = true
	}
	dropUnused(app, args[1], command, given)
	return append(flags, rest...), nil
}

// dropUnused spares cli the other commands, and the spec keys that were not given, which have no default to offer. cli
// sorts the flags of all, in a time that grows with their square: without this, `check` of one cloud-config takes 30% more CPU time.
func dropUnused(app *cli.App, chosen string, command *cli.Command, given map[cli.Flag]bool) {
	app.Commands = []*cli.Command{app.Command(chosen)}
	command.Flags = slices.DeleteFunc(command.Flags, func(flag cli.Flag) bool { return !given[flag] && isSpecFlag(flag) })
}

func flagsByName(command *cli.Command) map[string]cli.Flag {
	flags := make(map[string]cli.Flag, 2*len(command.Flags))
	for _, flag := range append([]cli.Flag{cli.HelpFlag}, command.Flags...) {
		for _, name := range flag.Names() {
			flags[name] = flag
		}
	}
	return flags
}

func takesValue(flag cli.Flag) bool {
	documented, ok := flag.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}

func unknownFlag(command *cli.Command, written string) error {
	known := []string{"--help"}
	for _, flag := range command.Flags {
		known = append(known, "--"+flag.Names()[0])
	}
	return usageError{diag.Errorf(diag.Pos{}, "unknown flag %s", written).
		Fix("--help lists the flags of %s", command.Name).Suggest(written, known)}
}

// plainBool spells yes, on and the like as the flag package wants them.
func plainBool(text string) string {
	if value, ok := pyyaml.ParseBool(text); ok {
		return strconv.FormatBool(value)
	}
	return text
}
