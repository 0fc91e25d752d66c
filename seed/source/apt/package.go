// Package apt knows Debian packages and their repositories: it reads both, chooses
// packages as apt-get would, and writes a flat repository. It talks to no server.
package apt

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"pault.ag/go/debian/control"
	"pault.ag/go/debian/dependency"
	"pault.ag/go/debian/version"

	"cfgdrive/internal/ondrive/manifest"
)

// Package is one .deb, as its control file or an index describes it.
type Package struct {
	manifest.Package
	Size   int64             `json:"size"`
	File   string            `json:"file"`   // where it was found, from the top of its repository or folder
	Fields map[string]string `json:"fields"` // those of keptFields that it has, each on one line

	Compression string `json:"compression,omitempty"` // of its files, such as xz; an index does not say
}

// keptFields are those by which apt chooses and orders packages, and the few that it shows.
var keptFields = []string{
	"Multi-Arch", "Essential", "Priority", "Section", "Maintainer", "Installed-Size", "Pre-Depends", "Depends",
	"Recommends", "Suggests", "Conflicts", "Breaks", "Replaces", "Provides", "Description",
}

const (
	digits  = "0123456789"
	lower   = "abcdefghijklmnopqrstuvwxyz"
	letters = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func madeOf(text, characters string) bool { return text != "" && strings.Trim(text, characters) == "" }

// FileName is the package's name in a folder of ours. It has no colon, which FAT and apt's addresses lack.
func (p Package) FileName() string {
	return p.Name + "_" + strings.ReplaceAll(p.Version, ":", "_") + "_" + p.Architecture + ".deb"
}

// Valid reports whether the package has a checksum, and names that are safe in a path and an index.
func (p Package) Valid() bool {
	return p.checkNames() == nil && len(p.SHA256) == 64 && madeOf(p.SHA256, digits+"abcdef")
}

func (p Package) checkNames() error {
	_, err := version.Parse(p.Version)
	switch {
	case !madeOf(p.Name, lower+digits+"+-.") || !madeOf(p.Name[:1], lower+digits):
		return fmt.Errorf("%q is not the name of a package", p.Name)
	case err != nil || !madeOf(p.Version, letters+digits+"+-.~:"):
		return fmt.Errorf("%s has the version %q, which dpkg refuses", p.Name, p.Version)
	case !madeOf(p.Architecture, lower+digits+"-"):
		return fmt.Errorf("%s has the architecture %q", p.Name, p.Architecture)
	}
	return nil
}

func (p Package) parsedVersion() version.Version {
	parsed, _ := version.Parse(p.Version) // checkNames has seen it.
	return parsed
}

// relations parses fields such as Depends. Each relation is a list of alternatives.
func (p Package) relations(fields ...string) (all []dependency.Relation, err error) {
	for _, field := range fields {
		if p.Fields[field] == "" {
			continue
		}
		parsed, err := dependency.Parse(p.Fields[field])
		if err != nil {
			return nil, fmt.Errorf("the %s of %s cannot be read: %w", field, p.Name, err)
		}
		all = append(all, parsed.Relations...)
	}
	return all, nil
}

// paragraph holds the fields of a control file by their names in lower case, since their case means nothing.
type paragraph map[string]string

// eachParagraph reads a control file or an index.
func eachParagraph(text io.Reader, do func(paragraph) error) error {
	reader, err := control.NewParagraphReader(text, nil)
	if err != nil {
		return err
	}
	for {
		read, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		fields := make(paragraph, len(read.Order))
		for _, name := range read.Order {
			fields[strings.ToLower(name)] = read.Values[name]
		}
		if err := do(fields); err != nil {
			return err
		}
	}
}

func (fields paragraph) describe() Package {
	p := Package{Fields: map[string]string{}}
	p.Name = strings.ToLower(fields["package"])
	p.Version = fields["version"]
	p.Architecture = fields["architecture"]
	for _, name := range keptFields {
		value := fields[strings.ToLower(name)]
		if name == "Description" {
			value, _, _ = strings.Cut(value, "\n")
		}
		value = strings.Join(strings.Fields(value), " ")
		if value != "" {
			p.Fields[name] = value
		}
	}
	return p
}
