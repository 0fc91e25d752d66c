package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/term"

	"cfgdrive/internal/firstboot/agent"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/textfile"
)

func unseal(ctx context.Context, args []string) error {
	const name = "standard input"
	syscall.Umask(0o022)
	flags := flag.NewFlagSet("unseal", flag.ContinueOnError)
	if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
		fmt.Println("Usage: cfgdrive-agent unseal <identity\n\nOpens the sealed drive with an age identity or an SSH private key.")
		return nil
	}
	// An argument is not quoted, as it may be the identity. A terminal would show it too.
	if len(args) > 0 || term.IsTerminal(int(os.Stdin.Fd())) {
		return wrongUsage(flags, errors.New("unseal takes no arguments, and reads the identity from a pipe or a file"))
	}
	raw, err := textfile.ReadAll(name, os.Stdin)
	if err != nil {
		return err
	}
	identities, err := sealed.ParseIdentities(name, raw)
	if err != nil {
		return err
	}
	carriesOn, err := agent.ThisNode().Unseal(ctx, identities)
	if err != nil {
		return err
	}
	if carriesOn {
		fmt.Println("the drive is unsealed; follow first boot with `cfgdrive-agent status --wait`")
	} else {
		fmt.Println("the drive is unsealed; go on with `cfgdrive-agent run`")
	}
	return nil
}
