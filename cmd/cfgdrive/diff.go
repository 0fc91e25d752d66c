package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/drive"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show what changed from one drive to another: files, text and source commits",
		ArgsUsage: "OLD NEW",
		Flags:     []cli.Flag{exitCodeFlag(), identityFlag(), showSecretsFlag(), jsonFlag()},
		Action:    comparing(diffDrives),
	}
}

func exitCodeFlag() cli.Flag {
	return &cli.BoolFlag{Name: "exit-code", Usage: "exit with 1 if the two differ, and with 2 on trouble", DisableDefaultText: true}
}

// comparing makes a command of OLD NEW. Under --exit-code status 1 means a difference, so trouble gets 2.
func comparing(compare func(*cli.Context) (same bool, err error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := needArgs(c, 2, 2); err != nil {
			return err
		}
		same, err := compare(c)
		switch {
		case !c.Bool("exit-code") || err == nil && same:
			return err
		case err == nil:
			return errReported
		case !errors.Is(err, errReported) && c.Err() == nil:
			var problems diag.List
			problems.Add(diag.Pos{}, err)
			fmt.Fprintln(os.Stderr, problems.Error())
		}
		return errors.Join(errReported, usageError{diag.Errorf(diag.Pos{}, "the two cannot be compared")})
	}
}

func diffDrives(c *cli.Context) (same bool, err error) {
	drives, closeAll, err := openDrives(c, c.Args().Slice()...)
	if err != nil {
		return false, err
	}
	defer closeAll()
	before, after := drives[0], drives[1]
	meter := progress.Start("comparing")
	before.Progress, after.Progress = meter, meter
	difference, err := drive.Diff(c.Context, before, after, c.Bool("show-secrets"))
	meter.Stop()
	if err != nil {
		return false, err
	}
	if c.Bool("json") {
		err = textfile.WriteJSON(os.Stdout, difference)
	} else {
		_, err = fmt.Print(printable(differenceText(difference)))
	}
	return difference.Same, err
}

// differenceText lists all changes first, since the changed lines may fill screens.
func differenceText(difference *drive.Difference) string {
	var list, lines strings.Builder
	if difference.Sealed != "" && !difference.Same {
		fmt.Fprintf(&list, "sealed: %s\n", difference.Sealed)
	}
	for _, value := range slices.Concat(difference.Drive, difference.Sources) {
		fmt.Fprintf(&list, "%s: %s -> %s\n", value.Name, cmp.Or(value.Old, "none"), cmp.Or(value.New, "none"))
	}
	if difference.Model != nil {
		fmt.Fprintf(&list, "model: %s\n", difference.Model.Summary())
	}
	for _, file := range difference.Files {
		fmt.Fprintf(&list, "%-8s%s (%s)\n", file.Change, file.Path, strings.Join(file.Details, ", "))
		if file.Diff != "" {
			lines.WriteString("\n" + file.Diff)
		}
	}
	return list.String() + lines.String()
}
