package main

import "github.com/urfave/cli/v2"

func lockCommand() *cli.Command {
	return &cli.Command{Name: "lock", ArgsUsage: "[SPEC]"}
}
