package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/example"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

func initCommand() *cli.Command {
	description := "DIR is the working folder unless given, and nothing in it is replaced. The examples:\n"
	for _, e := range example.All {
		description += fmt.Sprintf("\n%-12s%s", e.Name, e.Summary)
	}
	return &cli.Command{
		Name:        "init",
		Usage:       "write a working drive.yaml and its inputs",
		ArgsUsage:   "[EXAMPLE] [DIR]",
		Description: description,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "plan", Usage: "write out the example's built-in plan as plan.yaml, to edit", DisableDefaultText: true},
			jsonFlag(),
		},
		Action: writeExample,
	}
}

func writeExample(c *cli.Context) error {
	if err := needArgs(c, 0, 2); err != nil {
		return err
	}
	var names []string
	for _, e := range example.All {
		names = append(names, e.Name)
	}
	name := cmp.Or(c.Args().First(), names[0])
	dir := cmp.Or(c.Args().Get(1), ".")
	if c.NArg() == 1 && strings.ContainsAny(name, "./") {
		name, dir = names[0], name
	}
	at := slices.Index(names, strings.ToLower(name))
	if at < 0 {
		return usageError{diag.Errorf(diag.Pos{}, "there is no example %q", name).
			Fix("the examples are %s; write a folder as ./%s", strings.Join(names, ", "), name).Suggest(name, names)}
	}
	if err := example.All[at].Write(dir, c.Bool("plan")); err != nil {
		return err
	}
	path := filepath.Join(dir, example.SpecName)
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, map[string]string{"spec": path})
	}
	fmt.Printf("wrote %s and its inputs\n", path)
	if needs := example.All[at].Needs; needs != "" {
		fmt.Println("first:", needs)
	}
	fmt.Println("next: cfgdrive build", path)
	return nil
}
