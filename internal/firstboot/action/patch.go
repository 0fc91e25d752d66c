package action

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/python/jsonpatch"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Patch applies JSON Patch to a YAML or JSON file, and keeps the file as it was before its first patch.
type Patch struct {
	Path       string       `plan:"path,required,absolute"`
	Operations *pyyaml.Node `plan:"operations,required"`
	Original   string       `plan:"original,absolute"` // PATH.orig unless given
}

// Check implements Checker.
func (p *Patch) Check() error {
	if p.Original == p.Path {
		return BadField("original", "must be another file than `path`")
	}
	// Values may still be templates here. If more than values are, the check waits for them.
	isTemplate := func(n *pyyaml.Node) bool {
		return n != nil && (strings.Contains(n.Text, "{{") || strings.Contains(n.Text, "{%"))
	}
	_, err := jsonpatch.Parse(p.Operations)
	if err != nil && (isTemplate(p.Operations) || slices.ContainsFunc(p.Operations.Items, func(op *pyyaml.Node) bool {
		return slices.ContainsFunc([]*pyyaml.Node{op, op.Get("op"), op.Get("path"), op.Get("from")}, isTemplate)
	})) {
		return BadField("operations", "are not valid JSON Patch")
	}
	return err
}

// Run implements Action.
func (p *Patch) Run(_ context.Context, h *Host) error {
	before, err := textfile.ReadBytes(p.Path)
	if err != nil {
		return err
	}
	// Adding to a list twice is not adding once, so each result has a record of the patches that made it.
	record := func(content []byte) string {
		return filepath.Join(h.Dir, "patched", fmt.Sprintf("%x", sha256.Sum256(append([]byte(p.Path+"\x00"), content...))))
	}
	applied, err := os.ReadFile(record(before))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	this := fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(p.Operations.Repr())))
	if bytes.Contains(applied, this) {
		h.Logf("%s has this patch already", p.Path)
		return nil
	}
	patch, err := jsonpatch.Parse(p.Operations)
	if err != nil {
		return err
	}
	after, err := patch.Apply(p.Path, before)
	if err != nil {
		return err
	}
	if err := p.keepOriginal(before); err != nil {
		return err
	}
	if err := WriteFile(record(after), append(applied, this...), 0o600); err != nil {
		return err
	}
	return writeFile(p.Path, bytes.NewReader(after), Mode{}, sameOwner)
}

func (p *Patch) keepOriginal(content []byte) error {
	original := cmp.Or(p.Original, p.Path+".orig")
	info, err := os.Stat(p.Path)
	if err != nil || exists(original) {
		return err
	}
	return writeFile(original, bytes.NewReader(content), Mode{info.Mode().Perm(), true}, ownerOf(info))
}
