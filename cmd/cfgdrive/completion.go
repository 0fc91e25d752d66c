package main

import (
	_ "embed"
	"fmt"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/manual"
)

//go:embed manual.roff
var manClosing string

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", Usage: "print a shell's completion script", ArgsUsage: "bash|zsh|fish", Hidden: true,
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 1, 1); err != nil {
				return err
			}
			script, known := manual.Completion(wholeApp(), c.Args().First())
			if !known {
				return usagef(c, "there are completions for bash, zsh and fish, not for %q", c.Args().First())
			}
			_, err := fmt.Print(script)
			return err
		},
	}
}

func manCommand() *cli.Command {
	return &cli.Command{
		Name: "man", Usage: "print the man page", Hidden: true,
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 0, 0); err != nil {
				return err
			}
			_, err := fmt.Print(manual.Man(wholeApp(), manClosing))
			return err
		},
	}
}

// wholeApp has all commands. The one that is running has dropped the others.
func wholeApp() *cli.App {
	app := newApp()
	app.Setup()
	return app
}
