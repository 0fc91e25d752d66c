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
	var given []string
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
		takesValue, err := lookUpFlag(command, name)
		switch {
		case err != nil:
			return nil, err
		case name == "-h" || name == "--help":
			return append(args[:start:start], name), nil
		case takesValue && !hasValue:
			i++
			if i == len(args) {
				return nil, usageError{diag.Errorf(diag.Pos{}, "%s needs a value", name)}
			}
			arg += "=" + args[i]
		case !takesValue && hasValue:
			arg = name + "=" + plainBool(value)
		}
		flags = append(flags, arg)
		given = append(given, strings.TrimLeft(name, "-"))
	}
	dropUnusedSpecFlags(command, given)
	return append(flags, rest...), nil
}

// dropUnusedSpecFlags spares cli the spec keys that were not given, which have no default to offer. cli's time
// grows with the square of a command's flags: without this, `check` of one cloud-config takes 20% more CPU time.
func dropUnusedSpecFlags(command *cli.Command, given []string) {
	isGiven := func(name string) bool { return slices.Contains(given, name) }
	command.Flags = slices.DeleteFunc(command.Flags, func(flag cli.Flag) bool {
		return isSpecFlag(flag) && !slices.ContainsFunc(flag.Names(), isGiven)
	})
}

func lookUpFlag(command *cli.Command, written string) (takesValue bool, err error) {
	var known []string
	for _, flag := range append([]cli.Flag{cli.HelpFlag}, command.Flags...) {
		if slices.Contains(flag.Names(), strings.TrimLeft(written, "-")) {
			documented, ok := flag.(cli.DocGenerationFlag)
			return ok && documented.TakesValue(), nil
		}
		known = append(known, "--"+flag.Names()[0])
	}
	return false, usageError{diag.Errorf(diag.Pos{}, "unknown flag %s", written).
		Fix("--help lists the flags of %s", command.Name).Suggest(written, known)}
}

// plainBool spells yes, on and the like as the flag package wants them.
func plainBool(text string) string {
	if value, ok := pyyaml.ParseBool(text); ok {
		return strconv.FormatBool(value)
	}
	return text
}
