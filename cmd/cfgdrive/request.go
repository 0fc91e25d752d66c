package main

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/heap"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/progress"
	"cfgdrive/seed"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
)

// requestFlags are the flags of every command that reads a spec: one for each of its keys, and those for fetching.
func requestFlags(more ...cli.Flag) []cli.Flag {
	var flags []cli.Flag
	for _, section := range spec.Sections {
		for _, key := range section.Keys {
			name := string(key.Key)
			switch key.Shape {
			case spec.Switch:
				flags = append(flags, &cli.BoolFlag{Name: name, Usage: key.Usage, Category: section.Title, DisableDefaultText: true})
			case spec.Text:
				aliases := map[spec.Key][]string{spec.Output: {"o"}}[key.Key]
				flags = append(flags, &cli.StringFlag{Name: name, Aliases: aliases, Usage: key.Usage, Category: section.Title})
			default:
				flags = append(flags, &cli.StringSliceFlag{Name: name, Usage: key.Usage, Category: section.Title, KeepSpace: true})
			}
		}
	}
	const fetching = "Remote sources"
	return append(append(flags,
		&cli.StringSliceFlag{Name: "drives", Aliases: []string{"drive"}, Usage: "take only the spec's drives of these `NAMES`, comma-separated"},
		&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print only warnings and errors", DisableDefaultText: true},
		&cli.StringFlag{Name: "cache", Category: fetching, Usage: "keep fetched sources in this `FOLDER`", DefaultText: "cfgdrive in the user's cache folder"},
		&cli.BoolFlag{Name: "offline", Category: fetching, Usage: "use only the cache", DisableDefaultText: true},
		&cli.BoolFlag{Name: "locked", Category: fetching, Usage: "fail if the lock file is missing or stale", DisableDefaultText: true},
		&cli.StringFlag{Name: "lock-file", Category: fetching, Usage: "the lock `FILE`", DefaultText: "drive.lock beside the spec"},
		&cli.DurationFlag{Name: "fetch-timeout", Category: fetching, Usage: "give up on a server that is silent for this `DURATION`", DefaultText: source.DefaultTimeout.String()},
	), more...)
}

func isSpecFlag(flag cli.Flag) bool {
	sorted, ok := flag.(cli.CategorizableFlag)
	if !ok || !slices.ContainsFunc(spec.Sections, func(s spec.Section) bool { return s.Title == sorted.GetCategory() }) {
		return false
	}
	_, isKey := spec.Define(spec.Key(flag.Names()[0]))
	return isKey
}

func strictFlag() cli.Flag {
	return &cli.BoolFlag{Name: "strict", Usage: "treat warnings as errors", DisableDefaultText: true}
}

// readRequest reads requestFlags and the spec's name. The caller stops the request's Progress.
func readRequest(c *cli.Context) (seed.Request, error) {
	request := seed.Request{
		Spec: c.Args().First(), Flags: spec.Settings{}, Strict: c.Bool("strict"), Checksums: c.Bool("checksums"),
		OnScan: heap.ExpectWork,
	}
	var problems diag.List
	for _, name := range c.LocalFlagNames() {
		if key, ok := spec.Define(spec.Key(name)); ok && key.Shape >= spec.List {
			request.Flags.SetFlag(key.Key, c.StringSlice(name), &problems)
		} else if ok {
			request.Flags.SetFlag(key.Key, []string{c.String(name)}, &problems)
		}
	}
	if err := needArgs(c, 0, 1); err != nil {
		return request, err
	}
	if problems.Failed() {
		return request, usageError{problems[0]}
	}
	if request.Spec == "" && len(request.Flags) == 0 {
		problem := diag.Errorf(diag.Pos{}, "%s needs a spec or flags", c.Command.HelpName).Fix("`cfgdrive init` writes a spec to start from")
		if _, err := os.Stat("drive.yaml"); err == nil {
			problem.Fix("a spec is read only when named: %s drive.yaml", c.Command.HelpName)
		}
		return request, usageError{problem}
	}
	for _, names := range c.StringSlice("drives") {
		request.Only = append(request.Only, strings.Split(names, ",")...)
	}
	request.Sources = source.Options{
		Cache: c.String("cache"), Offline: c.Bool("offline"), Locked: c.Bool("locked"),
		LockFile: c.String("lock-file"), Timeout: c.Duration("fetch-timeout"),
	}
	if !c.Bool("quiet") {
		meter := progress.Start("checking")
		request.Progress = meter
		request.Sources.Progress = func(event source.Event) {
			if line := event.Address + ": " + event.Status; event.Transient {
				meter.Stage(line, 0)
			} else {
				meter.Println(line)
			}
		}
	}
	return request, nil
}
