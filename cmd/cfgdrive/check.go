package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/textfile"
	"cfgdrive/seed"
	"cfgdrive/seed/cloudinit"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "run every check of build, and write nothing",
		ArgsUsage: "[SPEC]",
		Flags: packFlags(showSecretsFlag(),
			&cli.BoolFlag{Name: "merged", Usage: "print the user-data as cloud-init will see it", DisableDefaultText: true}),
		Action: func(c *cli.Context) error {
			if c.Bool("merged") {
				return printMerged(c)
			}
			results, err := pack(c, seed.Check)
			for _, result := range results {
				fmt.Printf("%s: ok\n", cmp.Or(result.Hostname, result.Path))
			}
			return err
		},
	}
}

func printMerged(c *cli.Context) error {
	job, err := preview(c)
	if err != nil {
		return err
	}
	type merged struct {
		Hostname string `json:"hostname,omitempty"`
		Merged   string `json:"merged"`
	}
	var drives []merged
	for _, d := range job.Drives {
		text, err := d.Seed.Merged()
		if err == nil && !c.Bool("show-secrets") {
			text, err = cloudinit.ShowMerged(text)
		}
		if err != nil {
			return err
		}
		drives = append(drives, merged{d.Seed.Hostname, string(text)})
	}
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, map[string][]merged{"drives": drives})
	}
	for _, d := range drives {
		if len(drives) > 1 {
			fmt.Printf("--- # %s\n", d.Hostname)
		}
		fmt.Print(d.Merged)
	}
	return nil
}

// preview prepares the drives for a command that only describes them.
func preview(c *cli.Context) (*seed.Job, error) {
	request, err := readRequest(c)
	if err != nil {
		return nil, err
	}
	request.Preview = true
	job, problems := seed.Prepare(c.Context, request)
	request.Progress.Stop()
	if c.Err() != nil {
		return nil, c.Err()
	}
	return job, reportUnlessQuiet(c, problems)
}
