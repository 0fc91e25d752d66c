package source

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/seed/output"
	"cfgdrive/seed/source/apt"
	entries "cfgdrive/seed/tree"
)

// Wanted says which packages a node installs.
type Wanted struct {
	Words []string // of FORMULAS
	Arch  string
}

// Deb is a package's file, with its Sum.
type Deb struct {
	Name string // what problems call it
	File *entries.Entry
}

// Catalog is what some packages hold.
type Catalog struct {
	Packages []apt.Package `json:"packages"` // in the order given
	States   [][]string    `json:"states"`   // of each package; see [apt.HoldsState]
	Classes  string        `json:"-"`        // a folder with the service classes of the wanted packages
}

const (
	catalogFile = "catalog.json"
	classesDir  = "service"
	// catalogLayout is part of a catalog's key. Raise it when the same packages give another catalog.
	catalogLayout = "1"
)

// ReadCatalog unpacks packages that install their formulas below root, unless the cache has the result.
// A build from local files must not need a cache, so a temporary folder may stand in. Release removes that.
func ReadCatalog(ctx context.Context, cacheDir string, debs []Deb, wanted Wanted, root string) (_ *Catalog, release func(), _ error) {
	key := append([]string{catalogLayout, root, wanted.Arch}, wanted.Words...)
	for _, deb := range debs {
		key = append(key, hex.EncodeToString(deb.File.Sum[:]))
	}
	var made tree
	var unreadable error
	fill := func(t *tree) error {
		catalog, classes, err := unpackFormulas(debs, wanted, root)
		unreadable = err
		if err != nil {
			return err
		}
		return catalog.write(t.path, classes)
	}
	release = func() {}
	c, err := openCache(cacheDir)
	if err == nil {
		made, err = c.tree(ctx, "formulas", key, fill)
	}
	if err != nil && unreadable == nil && ctx.Err() == nil {
		made.path, err = output.Scratch("", "cfgdrive-formulas-")
		if err == nil {
			release = func() { os.RemoveAll(made.path) }
			err = fill(&made)
		}
	}
	if err != nil {
		return nil, release, err
	}
	text, err := os.ReadFile(filepath.Join(made.path, catalogFile))
	if err != nil {
		return nil, release, err
	}
	catalog := &Catalog{Classes: filepath.Join(made.path, classesDir)}
	return catalog, release, json.Unmarshal(text, catalog)
}

func unpackFormulas(debs []Deb, wanted Wanted, root string) (_ *Catalog, classes map[string][]byte, _ error) {
	catalog := &Catalog{Packages: make([]apt.Package, len(debs)), States: make([][]string, len(debs))}
	formulas := make([]*apt.Formula, len(debs))
	failures := make([]error, len(debs))
	parallel.Each(len(debs), func(i int) {
		formulas[i] = apt.NewFormula(root)
		catalog.Packages[i], failures[i] = readDeb(debs[i].File, formulas[i].Visit)
		catalog.States[i] = formulas[i].States()
	})
	var problems diag.List
	bySum := map[string]*apt.Formula{}
	for i, err := range failures {
		if err != nil {
			problems.Errorf(diag.Pos{File: debs[i].Name}, "this is not a sound package: %v", err).
				Fix("fetch or build it again; `dpkg-deb --contents` checks it")
		}
		bySum[catalog.Packages[i].SHA256] = formulas[i]
	}
	if problems.Failed() {
		return nil, nil, problems
	}
	installed := apt.NewFormula(root)
	for _, p := range apt.Choose(catalog.Packages, wanted.Words, wanted.Arch).Packages {
		installed.Join(bySum[p.SHA256])
	}
	return catalog, installed.ServiceClasses(), nil
}

// maxDeb limits a package, since it is read into memory.
const maxDeb = 512 << 20

func readDeb(file *entries.Entry, visit apt.Visit) (apt.Package, error) {
	if file.Size > maxDeb {
		return apt.Package{}, fmt.Errorf("it is over the limit of %d MiB", maxDeb>>20)
	}
	data, err := file.Bytes()
	if err != nil {
		return apt.Package{}, err
	}
	p, err := apt.ReadDeb(bytes.NewReader(data), visit)
	p.SHA256 = hex.EncodeToString(file.Sum[:])
	p.Size = file.Size
	return p, err
}

func (c *Catalog) write(dir string, classes map[string][]byte) error {
	if err := os.MkdirAll(filepath.Join(dir, classesDir), 0o777); err != nil {
		return err
	}
	for name, text := range classes {
		path := filepath.Join(dir, classesDir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o666); err != nil {
			return err
		}
	}
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, catalogFile), text, 0o666)
}
