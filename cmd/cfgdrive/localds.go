package main

import "github.com/urfave/cli/v2"

func localdsCommand() *cli.Command {
	return &cli.Command{Name: "localds", ArgsUsage: ""}
}
