package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/textfile"
)

func renderCommand() *cli.Command {
	return &cli.Command{
		Name:      "render",
		Usage:     "preview a Salt or Ansible template",
		ArgsUsage: "TEMPLATE",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "context", Usage: "a YAML or JSON `FILE` of variables, or of grains, pillar and mine; later ones win", KeepSpace: true},
			&cli.StringFlag{Name: "dialect", Usage: "the `DIALECT`: salt or ansible (default: salt if grains, pillar or salt is used)"},
			strictFlag(),
			jsonFlag(),
		},
		Action: render,
	}
}

func render(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	if _, err := jinja.ChooseDialect(c.String("dialect"), "", nil); err != nil {
		return usagef(c, "%v", err)
	}
	read := jinja.Reader(textfile.ReadBytes)
	vars, err := read.Vars(c.StringSlice("context")...)
	if err != nil {
		return err
	}
	source, err := textfile.Read(c.Args().First())
	if err != nil {
		return err
	}
	dialect, _ := jinja.ChooseDialect(c.String("dialect"), string(source), vars)
	template, err := jinja.Parse(diag.Pos{File: c.Args().First()}, string(source), dialect)
	if err != nil {
		return err
	}
	var warnings diag.List
	text, err := template.Render(jinja.Context{Vars: vars, Files: c.StringSlice("context"), Load: read.Load, Warnings: &warnings})
	if err != nil {
		return err
	}
	if c.Bool("strict") {
		warnings = warnings.Strict()
	}
	if err := report(warnings); err != nil {
		return err
	}
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, map[string]string{"dialect": dialect.String(), "text": text})
	}
	_, err = os.Stdout.WriteString(text)
	return err
}
