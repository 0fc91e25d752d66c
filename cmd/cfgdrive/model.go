package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
	"cfgdrive/model"
)

func modelCommand() *cli.Command {
	flags := func(more ...cli.Flag) []cli.Flag {
		return append([]cli.Flag{
			&cli.StringFlag{Name: "model", Value: ".", Usage: "`DIR` that holds nodes/ and classes/", TakesFile: true},
			&cli.StringFlag{Name: "formulas", Usage: "`DIR` of service classes: NAME/, or checkouts with metadata/service", TakesFile: true},
			&cli.StringFlag{Name: "reclass-config", Usage: "reclass's settings `FILE`, if not reclass-config.yml in the model", TakesFile: true},
			jsonFlag(),
		}, more...)
	}
	return &cli.Command{
		Name:  "model",
		Usage: "check, render or explain a reclass model",
		Subcommands: []*cli.Command{{
			Name: "check", Usage: "report every problem of every node, or of those named", ArgsUsage: "[NODE...]", Action: checkModel,
			Flags: flags(&cli.BoolFlag{Name: "without-formulas", Usage: "judge only what service classes cannot change, as build does", DisableDefaultText: true}),
		}, {
			Name: "render", Usage: "print one node, or a map of all", ArgsUsage: "[NODE]", Action: renderModel,
			Flags: flags(
				&cli.StringFlag{Name: "format", Value: string(model.JSON), Usage: "`json` or yaml"},
				&cli.BoolFlag{Name: "yaml", Usage: "print the result as YAML", DisableDefaultText: true},
			),
		}, {
			Name: "explain", Usage: "show a key's value and each line that set, merged or referenced it", ArgsUsage: "NODE KEY", Action: explainModel,
			Flags: flags(),
		}},
	}
}

func modelOptions(c *cli.Context) model.Options {
	return model.Options{
		Dir: c.String("model"), Formulas: c.String("formulas"), Config: c.String("reclass-config"),
		SkipServices: c.Bool("without-formulas"),
	}
}

func checkModel(c *cli.Context) error {
	if c.Bool("without-formulas") && c.IsSet("formulas") {
		return usagef(c, "--formulas and --without-formulas contradict each other")
	}
	result := model.Check(modelOptions(c), c.Args().Slice())
	failure := report(result.Problems())
	if c.Bool("json") {
		if err := textfile.WriteJSON(os.Stdout, result); err != nil {
			return err
		}
	} else if result.Nodes > 0 {
		fmt.Println(result.Summary())
	}
	return failure
}

func renderModel(c *cli.Context) error {
	if err := needArgs(c, 0, 1); err != nil {
		return err
	}
	format := model.Format(strings.ToLower(c.String("format")))
	if c.Bool("yaml") && !c.IsSet("format") {
		format = model.YAML
	}
	switch {
	case format != model.JSON && format != model.YAML:
		return usagef(c, "--format is json or yaml")
	case c.Bool("json") && format != model.JSON, c.Bool("yaml") && format != model.YAML:
		return usagef(c, "choose one of JSON and YAML")
	}
	m, err := model.Open(modelOptions(c))
	if err != nil {
		return err
	}
	nodes, result := m.RenderAll(c.Args().Slice())
	if err := report(result.Problems()); err != nil {
		return err
	}
	if c.Args().Present() {
		return nodes[0].Write(os.Stdout, format)
	}
	return model.WriteAll(os.Stdout, nodes, format)
}

func explainModel(c *cli.Context) error {
	if err := needArgs(c, 2, 2); err != nil {
		return err
	}
	m, err := model.Open(modelOptions(c))
	if err != nil {
		return err
	}
	var problems diag.List
	explanation := m.Explain(c.Args().Get(0), c.Args().Get(1), &problems)
	switch {
	case explanation == nil:
	case c.Bool("json"):
		problems.Add(diag.Pos{}, textfile.WriteJSON(os.Stdout, explanation))
	default:
		fmt.Print(explanation)
	}
	return report(problems)
}
