// Command cfgdrive-agent runs a first-boot plan on the node that a config drive boots.
// Started by the kernel as the /init of an installer, it installs that node instead.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/agent"
	"cfgdrive/internal/firstboot/install"
	"cfgdrive/internal/version"
)

const usage = `Usage: cfgdrive-agent COMMAND [flags]

  run      run or resume the first-boot plan
  status   show each step's state and time
  unseal   open a sealed drive with the identity on standard input
  take-up  install a drive without running it, as the launcher does
  version  print the version

COMMAND --help lists its flags. The full output of a run is in ` + agent.LogPath + ".\n"

// usageError is a mistake on the command line: exit status 2.
type usageError struct{ *diag.Problem }

func (e usageError) Unwrap() error { return e.Problem }

func main() {
	install.RunIfInit()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// The run goes on if a step cuts the SSH session that it was started from.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	err := dispatch(ctx, os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	var problems diag.List
	problems.Add(diag.Pos{}, err)
	if !errors.Is(err, agent.ErrReported) {
		fmt.Fprintln(os.Stderr, problems.Error())
	}
	if _, wrongUsage := errors.AsType[usageError](err); wrongUsage {
		os.Exit(2)
	}
	os.Exit(1)
}

func dispatch(ctx context.Context, args []string) error {
	problem := diag.Errorf(diag.Pos{}, "cfgdrive-agent needs a command").
		Fix("the commands are run, status, unseal, take-up and version")
	if len(args) == 0 {
		return usageError{problem}
	}
	switch args[0] {
	case "run":
		return run(ctx, args[1:])
	case "status":
		return status(ctx, args[1:])
	case "unseal":
		return unseal(ctx, args[1:])
	case "take-up":
		return takeUp(ctx, args[1:])
	case "version", "--version":
		fmt.Println("cfgdrive-agent version", version.String())
		return nil
	case "help", "--help", "-h":
		fmt.Print(usage)
		return nil
	}
	problem.Message = fmt.Sprintf("unknown command %q", args[0])
	return usageError{problem.Suggest(args[0], []string{"run", "status", "unseal", "take-up", "version"})}
}

// parse uses the flag package, as the agent's few flags do not warrant the builder's library.
func parse(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Printf("Usage: cfgdrive-agent %s [flags]\n\n", flags.Name())
		flags.VisitAll(func(f *flag.Flag) {
			value, text := flag.UnquoteUsage(f)
			fmt.Printf("  %-21s %s\n", "--"+f.Name+" "+value, text)
		})
		return err
	}
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return wrongUsage(flags, err)
}

func wrongUsage(flags *flag.FlagSet, err error) error {
	if err == nil {
		return nil
	}
	return usageError{diag.Errorf(diag.Pos{}, "%v", err).Fix("see `cfgdrive-agent %s --help`", flags.Name())}
}
