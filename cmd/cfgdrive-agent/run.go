package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"syscall"

	"cfgdrive/internal/firstboot/agent"
	"cfgdrive/internal/textfile"
)

func run(ctx context.Context, args []string) error {
	syscall.Umask(0o022) // What steps create must not depend on the caller's shell.
	options := agent.Options{Node: agent.ThisNode(), Stdout: os.Stdout, Stderr: os.Stderr}
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.StringVar(&options.Plan, "plan", "",
		"a built-in `NAME` (cfg01, mirror) or a file; by default the last run's, or the drive's")
	flags.StringVar(&options.Drive, "drive", "", "take up the drive in this `FILE` or device, with its env, plan and agent")
	flags.DurationVar(&options.MaxWait, "max-wait", 0, "cap every wait and retry at this `DURATION`, such as 90s")
	flags.StringVar(&options.From, "from", "", "start at this `STEP` or group, even if it has run")
	flags.Func("skip", "leave out this `STEP` or group; may be repeated", func(name string) error {
		options.Skip = append(options.Skip, name)
		return nil
	})
	flags.BoolVar(&options.Force, "force", false, "start over, even on a node that has finished")
	flags.BoolVar(&options.AtBoot, "console", false, "run as the unit does at boot: even a failure to begin goes to the consoles")
	dry := flags.Bool("dry-run", false, "list what would run, and change nothing")
	asJSON := flags.Bool("json", false, "print the dry run, or the status after the run, as JSON")
	if err := parse(flags, args); err != nil {
		return err
	}
	switch {
	case options.MaxWait < 0:
		return wrongUsage(flags, errors.New("--max-wait must not be negative"))
	case *dry && options.Drive != "":
		return wrongUsage(flags, errors.New("--dry-run mounts nothing, so it cannot be used with --drive"))
	case *dry:
		return dryRun(options, *asJSON)
	case !*asJSON:
		return agent.Run(ctx, options)
	}
	options.Stdout = os.Stderr
	runErr := agent.Run(ctx, options)
	now, err := options.ReadStatus()
	if err == nil {
		err = textfile.WriteJSON(os.Stdout, now)
	}
	return errors.Join(runErr, err)
}

func dryRun(options agent.Options, asJSON bool) error {
	steps, err := agent.DryRun(options)
	if err != nil {
		return err
	}
	if asJSON {
		return textfile.WriteJSON(os.Stdout, steps)
	}
	for i, step := range steps {
		outcome := strings.Replace(string(step.Outcome), "node", "decide then", 1)
		line := fmt.Sprintf("[%d/%d] %s ... would %s", i+1, len(steps), step.Name, outcome)
		if step.Why != "" {
			line += ": " + step.Why
		}
		fmt.Println(line)
	}
	return nil
}
