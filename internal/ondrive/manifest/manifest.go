// Package manifest is the format of cfgdrive/manifest.json, which the builder
// writes and the agent, verify and extract read. It also names the places on a
// drive that they agree on.
package manifest

import (
	"io/fs"
	"strconv"
)

// The formats. A sealed drive has its own, so that a release which cannot open one does not take it for empty.
const (
	Version       = 1
	SealedVersion = 2
)

// Places on a drive.
const (
	Path      = "cfgdrive/manifest.json"
	IDPath    = "cfgdrive/id" // the drive's id and a newline
	AgentPath = "cfgdrive/cfgdrive-agent"
	PlanPath  = "cfgdrive/plan.yaml"
	FleetPath = "cfgdrive/inventory.json" // the spec's drives, for templates

	ModelPath           = "mcp/model"
	MkPipelinesPath     = "mcp/mk-pipelines"
	PipelineLibraryPath = "mcp/pipeline-library"
	GPGKeyPath          = "mcp/gpg/salt_master_pillar.asc"
	FormulasPath        = "mcp/formulas"    // a flat, unsigned apt repository
	FormulaKeyPath      = "mcp/formula-key" // the key of the repository that the node fetches formulas from
)

// Manifest describes a drive.
type Manifest struct {
	Format  int      `json:"format"`
	ID      string   `json:"id"` // derived from the content, whatever the instance id is
	Plan    string   `json:"plan,omitempty"`
	Builder string   `json:"builder,omitempty"` // cfgdrive's version
	Sources []Source `json:"sources"`
	Entries []Entry  `json:"entries"` // all but the manifest itself, each folder before its content
}

// IsSealed reports whether the sources and most entries are listed elsewhere: see package sealed.
func (m *Manifest) IsSealed() bool { return m.Format == SealedVersion }

// Source says where a tree on the drive came from. A local one has only its
// Path and, if it is a whole checkout, its Commit, so that the image does not depend on the builder's folders.
type Source struct {
	Path       string            `json:"path"`
	Address    string            `json:"address,omitempty"` // without credentials
	Commit     string            `json:"commit,omitempty"`
	Submodules map[string]string `json:"submodules,omitempty"` // path to commit
	Refs       map[string]string `json:"refs,omitempty"`       // of a mirror
	SHA256     string            `json:"sha256,omitempty"`     // of a download
	Packages   []Package         `json:"packages,omitempty"`   // of an apt repository on the drive
}

// Package is a Debian package.
type Package struct {
	Name         string `json:"name"`
	Version      string `json:"version"`
	Architecture string `json:"architecture"`
	SHA256       string `json:"sha256"`
}

// Type is the kind of an entry.
type Type string

// The kinds of entry.
const (
	File Type = "file"
	Dir  Type = "dir"
	Link Type = "link"
)

// Entry is one file, folder or link.
type Entry struct {
	Path   string `json:"path"`
	Type   Type   `json:"type"`
	Mode   Mode   `json:"mode"`
	Size   int64  `json:"size,omitempty"`
	Target string `json:"target,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// Mode is permission bits, written in octal.
type Mode fs.FileMode

// MarshalText gives four octal digits.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.octal()), nil }

func (m Mode) octal() string {
	return string([]byte{'0', '0' + byte(m>>6&7), '0' + byte(m>>3&7), '0' + byte(m&7)})
}

// UnmarshalText reads what MarshalText writes.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 9)
	*m = Mode(bits)
	return err
}
