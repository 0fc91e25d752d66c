package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
	"cfgdrive/model"
)

func modelCommand() *cli.Command {
	flags := func(more ...cli.Flag) []cli.Flag {
		return slices.Concat(modelSourceFlags(), more, []cli.Flag{jsonFlag()})
	}
	where := func() cli.Flag {
		return &cli.StringFlag{Name: "model", Value: ".", Usage: "the model's `SOURCE`: a folder, a git address, a spec or a drive", TakesFile: true}
	}
	return &cli.Command{
		Name:  "model",
		Usage: "check, render, explain or compare reclass models",
		Subcommands: []*cli.Command{{
			Name: "check", Usage: "report every problem of every node, or of those named", ArgsUsage: "[NODE...]", Action: checkModel,
			Flags: flags(where()),
		}, {
			Name: "render", Usage: "print one node, or a map of all", ArgsUsage: "[NODE]", Action: renderModel,
			Flags: flags(where(),
				&cli.BoolFlag{Name: "declared", Usage: "without NODE, add the nodes that Salt masters will generate", DisableDefaultText: true},
				&cli.StringFlag{Name: "format", Value: string(model.JSON), Usage: "`json` or yaml"},
				&cli.BoolFlag{Name: "yaml", Usage: "print the result as YAML", DisableDefaultText: true},
			),
		}, {
			Name: "explain", Usage: "show a key's value and each line that set, merged or referenced it", ArgsUsage: "NODE KEY", Action: explainModel,
			Flags: flags(where()),
		}, {
			Name: "diff", Usage: "show which nodes and keys change from one model to another, and why", ArgsUsage: "OLD NEW",
			Description: "OLD and NEW are each a folder, a git address, a spec or a drive.",
			Action:      comparing(diffModels), Flags: flags(exitCodeFlag(), showSecretsFlag()),
		}},
	}
}

func checkModel(c *cli.Context) error {
	options, release, err := findModel(c, c.String("model"))
	if err != nil {
		return err
	}
	defer release()
	result := model.Check(options, c.Args().Slice())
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
	m, release, err := openModel(c, c.String("model"))
	if err != nil {
		return err
	}
	defer release()
	names := c.Args().Slice()
	if len(names) == 0 && c.Bool("declared") {
		names = m.NodesWithDeclared()
	}
	nodes, result := m.RenderAll(names)
	problems := result.Problems()
	if len(result.Unchecked) > 0 {
		problems.Notef(diag.Pos{}, "the service classes are left out, and values that need them are null").
			Fix("give their folder with --formulas")
	}
	if err := report(problems); err != nil {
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
	m, release, err := openModel(c, c.String("model"))
	if err != nil {
		return err
	}
	defer release()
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

func diffModels(c *cli.Context) (same bool, err error) {
	var sides [2]model.Options
	for i := range sides {
		options, release, err := findModel(c, c.Args().Get(i))
		if err != nil {
			return false, err
		}
		defer release()
		sides[i] = options
	}
	notes := matchFormulas(&sides[0], &sides[1])
	var models [2]*model.Model
	for i, options := range sides {
		models[i], err = model.Open(options)
		if err != nil {
			return false, err
		}
	}
	difference, result := model.Diff(models[0], models[1], c.Bool("show-secrets"))
	if c.Bool("json") {
		err = textfile.WriteJSON(os.Stdout, difference)
	} else {
		_, err = fmt.Print(printable(difference.String()))
	}
	if err != nil {
		return false, err
	}
	return difference.Same, report(append(notes, result.Problems()...))
}

// matchFormulas reads both sides with service classes or both without, or else every such class would be a change.
func matchFormulas(lacking, other *model.Options) (notes diag.List) {
	if !lacking.SkipServices {
		lacking, other = other, lacking
	}
	switch {
	case !lacking.SkipServices || other.SkipServices:
	case other.Formulas != "":
		lacking.Formulas, lacking.SkipServices = other.Formulas, false
		notes.Notef(diag.Pos{}, "only one side names formulas, so both are read with those")
	default:
		other.SkipServices = true
		notes.Notef(diag.Pos{}, "one side has no formulas, so both are read without").
			Fix("give their folder with --formulas")
	}
	return notes
}
