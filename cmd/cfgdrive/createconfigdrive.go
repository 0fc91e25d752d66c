package main

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/spec"
)

func createConfigDriveCommand() *cli.Command {
	return &cli.Command{
		Name:      "create-config-drive",
		Usage:     "make a NoCloud drive from the arguments of Mirantis' create_config_drive.sh",
		ArgsUsage: "IMAGE",
		Description: "It writes the layout that master_config.yaml reads on MCP's release branches.\n" +
			"Linked under the name create-config-drive or create_config_drive.sh, cfgdrive runs this command.",
		Flags: []cli.Flag{
			textFlag("ssh-key", "k", "a `FILE` of public keys, packed as root_auth_keys"),
			textFlag("gpg-key", "g", "the `FILE` of the private key that decrypts the pillar"),
			textFlag("user-data", "u", "user-data `FILE`"),
			textFlag("vendor-data", "v", "vendor-data `FILE`"),
			textFlag("hostname", "h", "the node's `NAME`"),
			textFlag("model", "m", "the reclass model's `FOLDER`, packed below model/ under its own name"),
			textFlag("mk-pipelines", "mp", "the mk-pipelines repository's `FOLDER`"),
			textFlag("pipeline-library", "p", "the pipeline-library repository's `FOLDER`"),
		},
		HideHelp:        true, // -h is the hostname.
		SkipFlagParsing: true,
		Action:          runCreateConfigDrive,
	}
}

func runCreateConfigDrive(c *cli.Context) error {
	flags, args, err := getopt(c)
	if _, wantsHelp := flags["help"]; wantsHelp {
		return cli.ShowSubcommandHelp(c)
	}
	if err != nil {
		return err
	}
	if len(args) != 1 || args[0] == "" {
		return usagef(c, "%s takes %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	var problems diag.List
	request := shellToolRequest(flags, args[0], &problems)
	if problems.Failed() {
		return report(problems)
	}
	job, found := seed.Prepare(c.Context, request)
	problems = append(problems, found...)
	if job == nil {
		return report(problems)
	}
	results, err := job.Build(c.Context)
	problems.Add(diag.Pos{}, err)
	for _, result := range results {
		fmt.Printf("%s: %s, instance id %s\n", result.Path, progress.Size(result.Size), result.InstanceID)
	}
	return report(problems)
}

// shellToolRequest asks for what the shell tool writes. Its flags but --ssh-key mean what our keys of the same names do.
func shellToolRequest(flags map[string]string, image string, problems *diag.List) seed.Request {
	settings := spec.Settings{}
	settings.SetFlag(spec.Output, []string{image}, problems)
	settings.SetFlag(spec.Layout, []string{"nocloud"}, problems)
	for name, value := range flags {
		settings.SetFlag(spec.Key(name), []string{value}, problems)
	}
	if file := settings.Get(spec.SSHKey); file.IsSet() {
		keys, err := textfile.ReadBytes(file.Path())
		if !problems.Add(file.Pos, err) {
			cloudinit.ParseKeys(diag.Pos{File: file.Path()}, keys, problems)
		}
		settings[spec.Add] = []spec.Value{{Text: file.Text + ":root_auth_keys", Pos: file.Pos}}
	}
	delete(settings, spec.SSHKey)
	model := filepath.Base(flags["model"])
	if strings.Trim(model, "./") == "" { // Of such a folder, cp copies the content.
		model = ""
	}
	return seed.Request{Flags: settings, Places: map[spec.Key]string{
		spec.Model:           path.Join("model", model),
		spec.GPGKey:          "gpg/salt_master_pillar.asc",
		spec.MkPipelines:     "mk-pipelines",
		spec.PipelineLibrary: "pipeline-library",
	}}
}
