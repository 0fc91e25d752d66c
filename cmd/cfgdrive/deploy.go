package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/deploy/libvirt"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

func deployCommand() *cli.Command {
	const deploying, machines, watching = "Deployment", "libvirt", "Watching first boot"
	toggle := func(name, category, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Category: category, Usage: usage, DisableDefaultText: true}
	}
	flags := requestFlags(strictFlag(), jsonFlag(), identityFlag(),
		toggle("dry-run", deploying, "say what would be done, and change nothing"),
		toggle("replace", deploying, "put a drive that has changed in the place of the deployed one"),
		toggle("recreate", deploying, "deploy the nodes anew, even if their drives have not changed"),
		toggle("restart", deploying, "restart a server that is powered on"),
		&cli.IntFlag{Name: "parallel", Category: deploying, Usage: "start this `NUMBER` of nodes at once", Value: 8},
		&cli.StringFlag{Name: "state", Category: deploying, Usage: "remember in this `FOLDER` what each server was given",
			DefaultText: "~/.local/state/cfgdrive/deploy"},

		&cli.StringFlag{Name: "pool", Category: machines, Usage: "the storage pool's `NAME`", Value: "default"},
		&cli.StringFlag{Name: "network", Category: machines, Usage: "the first NIC's `NETWORK`: a name, bridge:NAME or user",
			DefaultText: "default, or user in session mode"},
		&cli.StringSliceFlag{Name: "nic", Category: machines, Usage: "the next NIC's `NETWORK`"},
		toggle("uefi", machines, "boot by UEFI, not BIOS"),

		toggle("wait", watching, "follow each node to first boot's verdict"),
		&cli.DurationFlag{Name: "timeout", Category: watching, Usage: "give a node up this `DURATION` after its start",
			DefaultText: "with --wait 30m, or 4h for a plan; 2h more for an installer"},
		toggle("ssh", watching, "follow libvirt's machines over ssh too, and keep no log of their consoles"),
		&cli.StringFlag{Name: "ssh-user", Category: watching, Usage: "log in as this `USER`", DefaultText: "the drive's"},
		&cli.StringFlag{Name: "ssh-config", Category: watching, Usage: "have ssh read this `FILE`, and not ~/.ssh/config"},
		toggle("trust-new-host", watching, "send the identity to a node whose host key your ssh does not know"),
	)
	return &cli.Command{
		Name:      "deploy",
		Usage:     "put each drive on its target, by libvirt or Redfish, and start it",
		ArgsUsage: "[SPEC]",
		Description: "A node that fails does not stop the others. Run it again to go on: deployed nodes are left alone.\n\n" +
			"cfgdrive deploy site.yaml --dry-run\n" +
			"cfgdrive deploy drive.yaml --image cloud.qcow2 --target qemu:///system --wait",
		Flags:  append(flags, redfishFlags()...),
		Action: deployDrives,
	}
}

func deployDrives(c *cli.Context) error {
	options, err := readDeployment(c)
	if err != nil {
		return err
	}
	options.Drivers, err = deployDrivers(c)
	if err != nil {
		return err
	}
	for _, driver := range options.Drivers {
		if shared, ok := driver.(io.Closer); ok {
			defer shared.Close()
		}
	}
	options.Request, err = readRequest(c)
	if err != nil {
		return err
	}
	problems := diag.List{}
	options.Report = func(found diag.List) error {
		problems = append(problems, found...)
		return reportUnlessQuiet(c, found)
	}
	options.Say = func(node, line string) {
		if !c.Bool("quiet") {
			fmt.Fprintf(os.Stderr, "%s: %s\n", node, line)
		}
	}

	results, err := deploy.Run(c.Context, options)
	if err == nil {
		err = summarize(c, results)
	} else if !problems.Failed() {
		problems.Add(diag.Pos{}, err)
	}
	if !c.Bool("json") {
		return err
	}
	writeErr := textfile.WriteJSON(os.Stdout, struct {
		Nodes    []deploy.Result `json:"nodes"`
		Problems diag.List       `json:"problems"`
	}{append([]deploy.Result{}, results...), problems.Unique()})
	return cmp.Or(err, writeErr)
}

func readDeployment(c *cli.Context) (deploy.Options, error) {
	options := deploy.Options{
		State: c.String("state"), Parallel: c.Int("parallel"), DryRun: c.Bool("dry-run"),
		Replace: c.Bool("replace"), Recreate: c.Bool("recreate"), Restart: c.Bool("restart"),
		Wait: c.Bool("wait"), Timeout: c.Duration("timeout"), Identities: c.StringSlice("identity"),
		SSH: deploy.SSH{User: c.String("ssh-user"), Config: c.String("ssh-config"), TrustNewHost: c.Bool("trust-new-host")},
	}
	switch {
	case options.Parallel < 1:
		return options, usagef(c, "--parallel must be 1 or more")
	case options.Timeout < 0:
		return options, usagef(c, "--timeout must be above 0")
	case len(options.Identities) > 0 && !options.Wait:
		return options, usagef(c, "--identity needs --wait, since a node is unsealed when it asks")
	case c.IsSet("output"):
		return options, usagef(c, "deploy keeps no image, so it takes no --output")
	case options.State != "":
		return options, nil
	}
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return options, usagef(c, "%v, so name a folder with --state", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	options.State = filepath.Join(base, "cfgdrive", "deploy")
	return options, nil
}

func deployDrivers(c *cli.Context) ([]deploy.Driver, error) {
	machines, err := libvirt.New(libvirt.Options{
		Pool: c.String("pool"), Networks: append([]string{c.String("network")}, c.StringSlice("nic")...),
		UEFI: c.Bool("uefi"), NoConsole: c.Bool("ssh"),
	})
	if err != nil {
		return nil, usagef(c, "%v", err)
	}
	servers, err := redfishDriver(c)
	return []deploy.Driver{machines, servers}, err
}

// summarize prints each node's problems and outcome, and fails if any node did.
func summarize(c *cli.Context, results []deploy.Result) error {
	var failed []string
	for _, result := range results {
		for _, problem := range result.Problems {
			fmt.Fprintf(os.Stderr, "%s: %s\n", result.Hostname, problem)
		}
		if result.Outcome == deploy.HasFailed {
			failed = append(failed, result.Hostname)
		}
	}
	for _, result := range results {
		if c.Bool("json") || c.Bool("quiet") {
			break
		}
		fmt.Printf("%s: %s on %s\n", result.Hostname, result.Outcome, result.Target)
		for _, step := range result.Plan {
			fmt.Println("  would", step)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	if len(results) == 1 {
		return errReported
	}
	return diag.Errorf(diag.Pos{}, "%d of %d nodes failed: %s", len(failed), len(results), strings.Join(failed, ", ")).
		Fix("deploy again to go on with them; the others are left alone")
}
