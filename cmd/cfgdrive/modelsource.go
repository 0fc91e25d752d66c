package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/model"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
)

// modelSourceFlags are the flags that findModel reads.
func modelSourceFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "formulas", Usage: "`SOURCE` of service classes: NAME/, or checkouts with metadata/service", TakesFile: true},
		&cli.BoolFlag{Name: "without-formulas", Usage: "leave the service classes out, as build does", DisableDefaultText: true},
		&cli.StringFlag{Name: "reclass-config", Usage: "reclass's settings `FILE`, if not reclass-config.yml in the model", TakesFile: true},
		&cli.StringFlag{Name: "guest", Usage: "render as the reclass of this `SYSTEM` does, such as " + guest.MCP},
		&cli.StringFlag{Name: "drive", Usage: "take the model of the spec's drive of this `NAME`"},
		&cli.StringFlag{Name: "cache", Usage: "keep fetched sources in this `FOLDER`", DefaultText: "cfgdrive in the user's cache folder"},
		&cli.BoolFlag{Name: "offline", Usage: "use only the cache", DisableDefaultText: true},
	}
}

// openModel opens what findModel finds.
func openModel(c *cli.Context, address string) (m *model.Model, release func(), err error) {
	options, release, err := findModel(c, address)
	if err != nil {
		return nil, nil, err
	}
	m, err = model.Open(options)
	if err != nil {
		release()
	}
	return m, release, err
}

// findModel takes a folder, a remote address, a spec or a drive. Call release when done with the model.
func findModel(c *cli.Context, address string) (options model.Options, release func(), err error) {
	if c.Bool("without-formulas") && c.IsSet("formulas") {
		return options, nil, usagef(c, "--formulas and --without-formulas contradict each other")
	}
	var isFile, isExtracted bool
	if !source.IsRemote(address) {
		info, err := os.Stat(address)
		isFile = err == nil && !info.IsDir()
		_, err = os.Stat(filepath.Join(address, manifest.Path))
		isExtracted = err == nil
	}
	switch extension := strings.ToLower(filepath.Ext(address)); {
	case !isFile && !isExtracted:
		options, release, err = folderModel(c, address)
	case isFile && (extension == ".yaml" || extension == ".yml"):
		options, release, err = specModel(c, address, "")
	default:
		options, release, err = driveModel(c, address)
		if errors.Is(err, drive.ErrNotADrive) && extension != ".iso" && extension != ".img" {
			options, release, err = specModel(c, address, "")
		}
	}
	if c.Bool("without-formulas") {
		options.Formulas, options.SkipServices = "", true
	}
	return options, release, err
}

// folderModel takes a local or remote folder. Unlike a spec or a drive, it needs its service classes unless told.
func folderModel(c *cli.Context, address string) (options model.Options, release func(), err error) {
	if source.IsRemote(address) || source.IsRemote(c.String("formulas")) {
		options, release, err = specModel(c, "", address)
		options.SkipServices = false
		return options, release, err
	}
	options, err = withLocalFlags(c, model.Options{Dir: address})
	return options, func() {}, err
}

func withLocalFlags(c *cli.Context, options model.Options) (model.Options, error) {
	var problems diag.List
	options.Formulas, options.Config = c.String("formulas"), c.String("reclass-config")
	options.SkipServices = options.SkipServices && options.Formulas == ""
	if c.IsSet("guest") {
		options.Old = seed.HasOldReclass(guest.Lookup(c.String("guest"), diag.Pos{File: "--guest"}, &problems))
	}
	return options, problems.Err()
}

// specModel reads a spec, or else a model's address, under the flags.
func specModel(c *cli.Context, specPath, address string) (model.Options, func(), error) {
	request := seed.Request{
		Spec: specPath, Flags: spec.Settings{},
		Sources: source.Options{Cache: c.String("cache"), Offline: c.Bool("offline")},
	}
	if c.IsSet("drive") {
		request.Only = []string{c.String("drive")}
	}
	var problems diag.List
	if address != "" {
		request.Flags.SetFlag(spec.Model, []string{address}, &problems)
	}
	for _, key := range []spec.Key{spec.Formulas, spec.ReclassConfig, spec.Guest} {
		if c.IsSet(string(key)) {
			request.Flags.SetFlag(key, []string{c.String(string(key))}, &problems)
		}
	}
	if problems.Failed() {
		return model.Options{}, nil, problems
	}
	options, release, problems := seed.FindModel(c.Context, request)
	if problems.Failed() {
		release()
	}
	return options, release, report(problems)
}

func driveModel(c *cli.Context, path string) (options model.Options, release func(), err error) {
	d, err := drive.Open(path)
	if err != nil {
		return options, nil, err
	}
	options, found := d.Model()
	switch {
	case d.IsSealed():
		err = diag.Errorf(diag.Pos{File: path}, "the drive is sealed").
			Fix("name the folder that `cfgdrive extract --identity FILE` makes of it")
	case !found:
		err = diag.Errorf(diag.Pos{File: path}, "the drive holds no model at %s", manifest.ModelPath)
	case source.IsRemote(c.String("formulas")):
		err = usagef(c, "with a drive, --formulas must be a local folder")
	default:
		options, err = withLocalFlags(c, options)
	}
	if err != nil {
		d.Close()
	}
	return options, func() { d.Close() }, err
}
