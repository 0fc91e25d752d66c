package main

import (
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/spec"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:      "schema",
		Usage:     "print the JSON Schema of specs or plans, for editors",
		ArgsUsage: "spec|plan",
		Action:    printSchema,
	}
}

func printSchema(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	switch strings.ToLower(c.Args().First()) {
	case "spec":
		return textfile.WriteJSON(os.Stdout, spec.Schema())
	case "plan":
		return textfile.WriteJSON(os.Stdout, plan.Schema())
	}
	return usagef(c, "there are schemas for spec and plan, not for %q", c.Args().First())
}
