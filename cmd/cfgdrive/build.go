package main

import "github.com/urfave/cli/v2"

func buildCommand() *cli.Command {
	return &cli.Command{Name: "build", ArgsUsage: "[SPEC]"}
}
