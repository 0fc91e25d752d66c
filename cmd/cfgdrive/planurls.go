package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed"
)

type contactingDrive struct {
	Hostname string         `json:"hostname,omitempty"`
	Plan     string         `json:"plan,omitempty"`
	URLs     []plan.Contact `json:"urls"`
	Notes    []string       `json:"notes,omitempty"`
}

func printURLs(c *cli.Context, job *seed.Job) error {
	drives := make([]contactingDrive, len(job.Drives))
	for i, d := range job.Drives {
		drives[i] = contactingDrive{
			Hostname: d.Seed.Hostname,
			URLs:     append([]plan.Contact{}, d.Forecast.Contacts...),
			Notes:    d.ContactNotes(),
		}
		if d.Plan != nil {
			drives[i].Plan = d.Plan.Name
		}
	}
	return printDrives(c, drives)
}

func (d contactingDrive) print(table io.Writer) {
	name := cmp.Or(d.Hostname, "the drive")
	switch {
	case d.Plan == "":
		fmt.Fprintf(table, "%s has no plan: first boot is cloud-init's alone\n", name)
	case len(d.URLs) == 0:
		fmt.Fprintf(table, "%s, plan %s: names no address\n", name, d.Plan)
	default:
		fmt.Fprintf(table, "%s, plan %s:\n", name, d.Plan)
	}
	for _, contact := range d.URLs {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", contact.Outcome, contact.URL, contact.From)
	}
	for _, note := range d.Notes {
		fmt.Fprintf(table, "  note: %s\n", note)
	}
}
