package main

import (
	"context"
	"fmt"
	"math"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/drive"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check each drive's structure, its label against its layout, and every hash",
		ArgsUsage: "IMAGE...",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    verifyDrives,
	}
}

// verifyDrives goes on after a damaged drive, and fails at the end.
func verifyDrives(c *cli.Context) (failure error) {
	if err := needArgs(c, 1, math.MaxInt); err != nil {
		return err
	}
	for _, path := range c.Args().Slice() {
		verdict := verify(c.Context, path)
		switch {
		case c.Err() != nil:
			return c.Err()
		case c.Bool("json"):
			err := textfile.WriteJSON(os.Stdout, struct {
				Path string `json:"path"`
				drive.Verdict
			}{path, verdict})
			if err != nil {
				return err
			}
		case verdict.OK && verdict.Installer:
			fmt.Printf("%s: ok, the image, kernel and loaders as built, and the drive's %s as in the manifest\n",
				path, countFiles(verdict.Files))
		case verdict.OK && verdict.Hashed:
			fmt.Printf("%s: ok, %s as in the manifest\n", path, countFiles(verdict.Files))
		case verdict.OK:
			fmt.Printf("%s: structure and label ok; it has no manifest, so the content of its %s is unchecked\n", path, countFiles(verdict.Files))
		}
		if err := report(verdict.Problems); err != nil {
			failure = err
		}
	}
	return failure
}

func verify(ctx context.Context, path string) (verdict drive.Verdict) {
	d, err := drive.Open(path)
	if verdict.Problems.Add(diag.Pos{}, err) {
		return verdict
	}
	defer d.Close()
	d.Progress = progress.Start("verifying")
	defer d.Progress.Stop()
	return d.Verify(ctx)
}
