package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/textfile"
	"cfgdrive/seed"
	"cfgdrive/seed/source"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin remote sources in drive.lock",
		ArgsUsage: "[SPEC]",
		Description: "Asks each server what its source stands for now, fills the cache, and writes drive.lock beside the spec.\n" +
			"Shows each pin, and the one that it replaces.",
		Flags:  requestFlags(jsonFlag()),
		Action: lock,
	}
}

func lock(c *cli.Context) error {
	if c.IsSet("drives") || c.Bool("locked") {
		return usagef(c, "lock pins all of a spec afresh, so it takes neither --drives nor --locked")
	}
	request, err := readRequest(c)
	if err != nil {
		return err
	}
	relock, problems := seed.Lock(c.Context, request)
	request.Progress.Stop()
	if c.Err() != nil && problems.Failed() {
		return c.Err()
	}
	if err := reportUnlessQuiet(c, problems); err != nil {
		return err
	}
	switch {
	case c.Bool("json"):
		return textfile.WriteJSON(os.Stdout, struct {
			Path string `json:"path"`
			source.Relock
		}{request.LockFile(), relock})
	case !c.Bool("quiet"):
		for _, line := range relock.Lines() {
			fmt.Println(line)
		}
		fmt.Printf("%s: %d pinned\n", request.LockFile(), len(relock.Pins))
	}
	return nil
}
