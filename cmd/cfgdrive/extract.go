package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
)

func extractCommand() *cli.Command {
	return &cli.Command{
		Name:      "extract",
		Usage:     "copy a drive's files into a new or empty folder, checking their hashes",
		ArgsUsage: "IMAGE DIR",
		Flags:     []cli.Flag{identityFlag(), jsonFlag()},
		Action:    extractDrive,
	}
}

func extractDrive(c *cli.Context) error {
	if err := needArgs(c, 2, 2); err != nil {
		return err
	}
	drives, closeAll, err := openDrives(c, c.Args().First())
	if err != nil {
		return err
	}
	defer closeAll()
	d := drives[0]
	d.Progress = progress.Start("extracting")
	result := d.Extract(c.Context, c.Args().Get(1))
	d.Progress.Stop()
	if result.Problems.Failed() && c.Err() != nil {
		return c.Err()
	}
	if err := report(result.Problems); err != nil {
		return err
	}
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, result)
	}
	fmt.Printf("%s: %s\n", result.Folder, countFiles(result.Files))
	return nil
}
