package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"cfgdrive/internal/firstboot/agent"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/textfile"
)

func status(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("status", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "print JSON")
	asJUnit := flags.Bool("junit", false, "print JUnit XML, with one test case for each step")
	wait := flags.Bool("wait", false, "first wait until the run is done or has failed")
	limit := flags.Duration("max-wait", 12*time.Hour, "give up --wait after this `DURATION` (default 12h)")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *asJSON && *asJUnit {
		return wrongUsage(flags, errors.New("choose one of --json and --junit"))
	}
	node := agent.ThisNode()
	now, err := node.ReadStatus()
	if *wait {
		now, err = node.AwaitStatus(ctx, *limit)
	}
	if err != nil {
		return err
	}
	switch {
	case *asJSON:
		err = textfile.WriteJSON(os.Stdout, now)
	case *asJUnit:
		err = console.WriteJUnit(os.Stdout, cmp.Or(now.Plan, "first boot"), now.Lines())
	default:
		for _, line := range now.Lines() {
			fmt.Println(strings.TrimPrefix(line.String(), console.Prefix))
		}
		if now.State == console.Running {
			fmt.Println("first boot is running")
		}
	}
	switch now.State {
	case console.Pending:
		return errors.New("no plan has run on this node")
	case console.Failed:
		return cmp.Or(err, agent.ErrReported)
	default:
		return err
	}
}
