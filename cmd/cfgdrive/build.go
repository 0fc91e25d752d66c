package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed"
)

func buildCommand() *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "check everything, then write the drive or drives",
		ArgsUsage: "[SPEC]",
		Description: "Each key of a spec is also a flag, and the flag wins. A SOURCE is a local path, or a git or HTTP address.\n\n" +
			"cfgdrive build drive.yaml\n" +
			"cfgdrive build --hostname vm01 --user-data user-data.yaml --ssh-keys ~/.ssh/id_ed25519.pub",
		Flags: packFlags(),
		Action: func(c *cli.Context) error {
			results, err := pack(c, seed.Build)
			for _, result := range results {
				fmt.Printf("%s: %s, instance id %s\n", result.Path, progress.Size(result.Size), result.InstanceID)
			}
			return err
		},
	}
}

func packFlags(more ...cli.Flag) []cli.Flag {
	return requestFlags(append(more, strictFlag(), jsonFlag(),
		&cli.BoolFlag{Name: "checksums", Category: "Output", Usage: "write SHA256SUMS beside the images", DisableDefaultText: true},
		&cli.BoolFlag{Name: "clean-up", Category: "Output", Usage: "does nothing, as there is no staging folder", DisableDefaultText: true},
	)...)
}

// pack runs seed.Build or seed.Check. It returns the results that are still to be printed.
func pack(c *cli.Context, run func(context.Context, seed.Request) ([]seed.Result, diag.List)) ([]seed.Result, error) {
	request, err := readRequest(c)
	if err != nil {
		return nil, err
	}
	results, problems := run(c.Context, request)
	request.Progress.Stop()
	if c.Err() != nil && problems.Failed() {
		return nil, c.Err()
	}
	err = reportUnlessQuiet(c, problems)
	if c.Bool("json") {
		writeErr := textfile.WriteJSON(os.Stdout, struct {
			Drives   []seed.Result `json:"drives"`
			Problems diag.List     `json:"problems"`
		}{append([]seed.Result{}, results...), append(diag.List{}, problems...)})
		return nil, cmp.Or(writeErr, err)
	}
	if c.Bool("quiet") {
		return nil, err
	}
	return results, err
}

// reportUnlessQuiet is report, but leaves out the notes under --quiet.
func reportUnlessQuiet(c *cli.Context, problems diag.List) error {
	if c.Bool("quiet") {
		problems = slices.DeleteFunc(slices.Clone(problems), func(p *diag.Problem) bool { return p.Severity == diag.Note })
	}
	return report(problems)
}
