// Package manual writes the man page and the shell completions from the command
// definitions, so that they cannot fall behind --help. The completions are
// static: pressing Tab never runs the program.
package manual

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// command is the program or one of its commands, with what is hidden left out.
type command struct {
	*cli.Command
	path     []string // the program's name, then each command's
	children []*cli.Command
	options  []option
}

type option struct {
	names       []string // with their dashes
	placeholder string   // empty if it takes no value
	usage       string
}

// flatten lists the program and its commands, each before its subcommands.
func flatten(app *cli.App) []command {
	root := &cli.Command{Name: app.Name, Usage: app.Usage, Subcommands: app.Commands, Flags: []cli.Flag{cli.VersionFlag}}
	return walk(root, nil)
}

func walk(definition *cli.Command, parents []string) []command {
	c := command{Command: definition, path: append(slices.Clone(parents), definition.Name)}
	c.children = slices.DeleteFunc(definition.VisibleCommands(), func(child *cli.Command) bool { return child.Name == "help" })
	for _, flag := range definition.VisibleFlags() {
		if flag != cli.HelpFlag {
			c.options = append(c.options, describe(flag))
		}
	}
	all := []command{c}
	for _, child := range c.children {
		all = append(all, walk(child, c.path)...)
	}
	return all
}

func describe(flag cli.Flag) option {
	var o option
	for _, name := range flag.Names() {
		o.names = append(o.names, "--"[:min(len(name), 2)]+name)
	}
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		usage := documented.GetUsage()
		o.usage = strings.ReplaceAll(usage, "`", "")
		if documented.TakesValue() {
			o.placeholder = "VALUE"
			if quoted := strings.Split(usage, "`"); len(quoted) > 2 {
				o.placeholder = quoted[1]
			}
		}
	}
	return o
}

func (c command) name() string { return strings.Join(c.path, " ") }

// typed is what stands after the program's name, with a space after each word.
func (c command) typed() string { return strings.TrimPrefix(c.name()+" ", c.path[0]+" ") }
