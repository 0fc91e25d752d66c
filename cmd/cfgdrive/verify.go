package main

import (
	"fmt"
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
		Usage:     "check a drive's structure, its label against its layout, and every hash",
		ArgsUsage: "IMAGE",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    verifyDrive,
	}
}

func verifyDrive(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	var verdict drive.Verdict
	path := c.Args().First()
	d, err := drive.Open(path)
	verdict.Problems.Add(diag.Pos{}, err)
	if err == nil {
		defer d.Close()
		d.Progress = progress.Start("verifying")
		verdict = d.Verify(c.Context)
		d.Progress.Stop()
	}
	switch {
	case c.Err() != nil:
		return c.Err()
	case c.Bool("json"):
		if err := textfile.WriteJSON(os.Stdout, verdict); err != nil {
			return err
		}
	case verdict.OK && verdict.Hashed:
		fmt.Printf("%s: ok, %s as in the manifest\n", path, countFiles(verdict.Files))
	case verdict.OK:
		fmt.Printf("%s: structure and label ok; it has no manifest, so the content of its %s is unchecked\n", path, countFiles(verdict.Files))
	}
	return report(verdict.Problems)
}
