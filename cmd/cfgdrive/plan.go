package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/textfile"
)

func planCommand() *cli.Command {
	return &cli.Command{
		Name:      "plan",
		Usage:     "list the steps that first boot will run, skip or decide on the node, and why",
		ArgsUsage: "[SPEC]",
		Flags: requestFlags(strictFlag(), jsonFlag(), &cli.BoolFlag{
			Name: "urls", Usage: "list the addresses that first boot will contact, in place of the steps",
		}),
		Action: printPlans,
	}
}

type plannedDrive struct {
	Hostname string          `json:"hostname,omitempty"`
	Plan     string          `json:"plan,omitempty"`
	Steps    []plan.Expected `json:"steps"`
}

func printPlans(c *cli.Context) error {
	job, err := preview(c)
	if err != nil {
		return err
	}
	if c.Bool("urls") {
		return printURLs(c, job)
	}
	drives := make([]plannedDrive, len(job.Drives))
	for i, d := range job.Drives {
		drives[i] = plannedDrive{Hostname: d.Seed.Hostname, Steps: append([]plan.Expected{}, d.Forecast.Steps...)}
		if d.Plan != nil {
			drives[i].Plan = d.Plan.Name
		}
	}
	return printDrives(c, drives)
}

// printDrives prints one description for each drive, as JSON or in columns.
func printDrives[Drive interface{ print(io.Writer) }](c *cli.Context, drives []Drive) error {
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, map[string][]Drive{"drives": drives})
	}
	return printColumns(func(table io.Writer) {
		for _, d := range drives {
			d.print(table)
		}
	})
}

func (d plannedDrive) print(table io.Writer) {
	name := cmp.Or(d.Hostname, "the drive")
	if d.Plan == "" {
		fmt.Fprintf(table, "%s has no plan: first boot is cloud-init's alone\n", name)
		return
	}
	count := map[plan.Outcome]int{}
	for _, step := range d.Steps {
		count[step.Outcome]++
	}
	fmt.Fprintf(table, "%s, plan %s: %d to run, %d to skip, %d decided on the node\n",
		name, d.Plan, count[plan.Run], count[plan.Skip], count[plan.OnTheNode])
	for i, step := range d.Steps {
		fmt.Fprintf(table, "%3d\t%s\t%s\t%s\n", i+1, step.Outcome, step.Name, step.Why)
	}
}
