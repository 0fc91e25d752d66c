package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/drive"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show what changed from one drive to another: files, text and source commits",
		ArgsUsage: "OLD NEW",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "exit-code", Usage: "exit with 1 if the drives differ", DisableDefaultText: true},
			showSecretsFlag(), jsonFlag(),
		},
		Action: diffDrives,
	}
}

func diffDrives(c *cli.Context) error {
	if err := needArgs(c, 2, 2); err != nil {
		return err
	}
	before, err := drive.Open(c.Args().Get(0))
	if err != nil {
		return err
	}
	defer before.Close()
	after, err := drive.Open(c.Args().Get(1))
	if err != nil {
		return err
	}
	defer after.Close()
	meter := progress.Start("comparing")
	before.Progress, after.Progress = meter, meter
	difference, err := drive.Diff(c.Context, before, after, c.Bool("show-secrets"))
	meter.Stop()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		err = textfile.WriteJSON(os.Stdout, difference)
	} else {
		_, err = fmt.Print(printable(differenceText(difference)))
	}
	if err == nil && c.Bool("exit-code") && !difference.Same {
		return errReported
	}
	return err
}

// differenceText lists all changes first, since the changed lines may fill screens.
func differenceText(difference *drive.Difference) string {
	var list, lines strings.Builder
	for _, value := range slices.Concat(difference.Drive, difference.Sources) {
		fmt.Fprintf(&list, "%s: %s -> %s\n", value.Name, cmp.Or(value.Old, "none"), cmp.Or(value.New, "none"))
	}
	for _, file := range difference.Files {
		fmt.Fprintf(&list, "%-8s%s (%s)\n", file.Change, file.Path, strings.Join(file.Details, ", "))
		if file.Diff != "" {
			lines.WriteString("\n" + file.Diff)
		}
	}
	return list.String() + lines.String()
}
