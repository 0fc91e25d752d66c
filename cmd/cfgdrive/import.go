package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/heat"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:  "import",
		Usage: "write a spec from another tool's description of machines",
		Subcommands: []*cli.Command{{
			Name:      "heat",
			Usage:     "turn a HOT template into a spec with one drive per server",
			ArgsUsage: "TEMPLATE",
			Action:    importHeat,
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the `DIR` for drive.yaml and each SERVER.user-data", TakesFile: true},
				&cli.StringFlag{Name: "subnet", Usage: "give addresses from this `CIDR`, from its tenth upward"},
				&cli.StringSliceFlag{Name: "parameter", Aliases: []string{"P"}, Usage: "set a parameter: `NAME=VALUE`", KeepSpace: true},
				&cli.StringSliceFlag{Name: "environment", Aliases: []string{"e"}, Usage: "a Heat environment `FILE`; later ones win", TakesFile: true},
				&cli.StringSliceFlag{Name: "ssh-keys", Usage: "public keys for one key_name, as `NAME=FILE`, or FILE for every server"},
				&cli.StringSliceFlag{Name: "attr", Usage: "stand in for the cloud: `RESOURCE.ATTRIBUTE=VALUE`, or RESOURCE=ID", KeepSpace: true},
				&cli.StringFlag{Name: "gateway", Usage: "the gateway's `ADDRESS`, or none (default: the subnet's first)"},
				&cli.StringSliceFlag{Name: "dns-nameservers", Usage: "name servers' `ADDRESSES`, comma-separated"},
				&cli.StringFlag{Name: "interface", Usage: "configure the NIC that has this `NAME` (default: the one with a MAC made up for each drive)"},
				&cli.StringFlag{Name: "stack-name", Usage: "the `NAME` that OS::stack_name gives (default: the template's)"},
				&cli.BoolFlag{Name: "force", Usage: "replace files in DIR that differ", DisableDefaultText: true},
				jsonFlag(),
			},
		}},
	}
}

func importHeat(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	dir := c.String("output")
	if dir == "" || c.String("subnet") == "" {
		return usagef(c, "%s needs --subnet CIDR and -o DIR", c.Command.HelpName)
	}
	var problems diag.List
	result := heat.Import(heat.Options{
		Template: c.Args().First(), StackName: c.String("stack-name"),
		Parameters: c.StringSlice("parameter"), Environments: c.StringSlice("environment"),
		Subnet: c.String("subnet"), Gateway: c.String("gateway"),
		Nameservers: c.StringSlice("dns-nameservers"), Interface: c.String("interface"),
		Keys: c.StringSlice("ssh-keys"), Attributes: c.StringSlice("attr"),
	}, &problems)
	if err := report(problems); err != nil {
		return err
	}
	if err := result.Write(c.Context, dir, c.Bool("force")); err != nil {
		return err
	}
	path := filepath.Join(dir, heat.SpecName)
	if c.Bool("json") {
		return textfile.WriteJSON(os.Stdout, struct {
			Spec string `json:"spec"`
			*heat.Result
		}{path, result})
	}
	return printColumns(func(table io.Writer) {
		fmt.Fprintln(table, "drives:")
		for _, server := range result.Servers {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", server.Name, server.Hostname, server.Address)
		}
		if len(result.NotCarried) > 0 {
			fmt.Fprintln(table, "not carried over:")
		}
		for _, omitted := range result.NotCarried {
			fmt.Fprintf(table, "  %s\t%s\n", omitted.Resource, omitted.Type)
		}
		fmt.Fprintf(table, "wrote %s; next: cfgdrive build %s\n", path, path)
	})
}
