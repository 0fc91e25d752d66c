package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/progress"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/drive"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "show what is on a drive, and why cloud-init would get it wrong",
		ArgsUsage: "IMAGE",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "sbom", Usage: "list the sources, packages and agent's modules as CycloneDX JSON", DisableDefaultText: true},
			identityFlag(), showSecretsFlag(), jsonFlag(),
		},
		Action: inspectDrive,
	}
}

func showSecretsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "show-secrets", Usage: "do not hide passwords, tokens and private keys", DisableDefaultText: true}
}

func inspectDrive(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	drives, closeAll, err := openDrives(c, c.Args().First())
	if err != nil {
		return err
	}
	defer closeAll()
	d := drives[0]
	if c.Bool("sbom") {
		return printSBOM(d)
	}
	summary := d.Inspect(c.Bool("show-secrets"))
	if c.Bool("json") {
		err = textfile.WriteJSON(os.Stdout, summary)
	} else {
		_, err = fmt.Print(printable(summaryText(summary)))
	}
	return cmp.Or(err, report(summary.Problems))
}

func printSBOM(d *drive.Drive) error {
	bom, err := d.SBOM()
	if err != nil {
		return err
	}
	return textfile.WriteJSON(os.Stdout, bom)
}

func summaryText(s drive.Summary) string {
	var text strings.Builder
	row := func(name string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(&text, "%-13s%s\n", name, line)
				name = ""
			}
		}
	}
	format := []string{string(s.Format), string(s.Names), progress.Size(s.Size)}
	if s.Bootable {
		format = append(format, "bootable")
	}
	if !s.Manifest {
		format = append(format, "no manifest")
	}
	row("format", strings.Join(slices.DeleteFunc(format, func(word string) bool { return word == "" }), ", "))
	row("built by", s.Builder)
	if n := s.Installer; n != nil {
		row("installs", fmt.Sprintf("an image of %s, packed to %s", progress.Size(n.ImageSize), progress.Size(n.PackedSize)),
			"that boots by "+n.ImageFirmware())
		row("disk", n.Disk, fmt.Sprintf("of at least %d MiB", n.SmallestDisk>>20))
		row("wipe", map[bool]string{true: "yes, data on that disk is overwritten", false: "no, a disk with data is refused"}[n.Wipe])
		row("kernel", fmt.Sprintf("%s for %s, with %s", n.Kernel, n.Arch, count(n.Drivers, "module")), strings.Join(n.KernelArgs, " "))
		row("loaders", n.Loaders()...)
	}
	row("label", s.Label)
	row("layout", string(s.Layout))
	row("instance id", s.InstanceID)
	row("hostname", s.Hostname)
	row("network", s.Network...)
	row("plan", s.Plan)
	row("sealed", s.Sealed)
	row("env", each(slices.Sorted(maps.Keys(s.Env)), func(name string) string { return name + "=" + s.Env[name] })...)
	describe := func(p drive.Part) string {
		return fmt.Sprintf("%s: %s, %s", p.Name, p.Type, progress.Size(int64(p.Size)))
	}
	row("user-data", each(s.UserData, describe)...)
	row("vendor-data", each(s.VendorData, describe)...)
	row("sources", slices.Concat(each(s.Sources, sourceLines)...)...)
	row("contents", each(s.Contents, func(u drive.Usage) string {
		return fmt.Sprintf("%s: %s in %s", u.Path, progress.Size(u.Bytes), countFiles(u.Files))
	})...)
	for _, part := range slices.Concat(s.UserData, s.VendorData) {
		if part.Text != "" {
			fmt.Fprintf(&text, "\n--- %s\n%s\n", part.Name, strings.TrimSuffix(part.Text, "\n"))
		}
	}
	return text.String()
}

func sourceLines(source manifest.Source) []string {
	origin := cmp.Or(source.Address, "local") + " " + cmp.Or(source.Commit, source.SHA256)
	lines := []string{strings.TrimSpace(source.Path + ": " + origin)}
	for _, name := range slices.Sorted(maps.Keys(source.Submodules)) {
		lines = append(lines, "  "+name+" "+source.Submodules[name])
	}
	if n := len(source.Refs); n > 0 {
		lines = append(lines, "  "+count(n, "ref")+", which --json lists")
	}
	if n := len(source.Packages); n > 0 {
		lines = append(lines, "  "+count(n, "package")+", which --json lists")
	}
	return lines
}

func countFiles(n int) string { return count(n, "file") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// printable keeps a drive's text from steering the terminal.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
