package main

import (
	"context"
	"errors"
	"flag"
	"syscall"

	"cfgdrive/internal/firstboot/agent"
)

func takeUp(ctx context.Context, args []string) error {
	syscall.Umask(0o022)
	flags := flag.NewFlagSet("take-up", flag.ContinueOnError)
	id := flags.String("id", "", "the `ID` of the attached drive whose agent and plan are to be installed")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *id == "" {
		return wrongUsage(flags, errors.New("--id is missing"))
	}
	return agent.ThisNode().TakeUp(ctx, *id)
}
