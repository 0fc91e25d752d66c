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
	_, err := jsonpatch.Parse(p.Operations)
	if err != nil && p.isUnrendered() {
		// As a FieldError, this is passed over until the templates have been rendered.
		return BadField("operations", "are not valid JSON Patch")
	}
	return err
}

// isUnrendered reports whether a template stands anywhere but in an operation's value.
func (p *Patch) isUnrendered() bool {
	parts := []*pyyaml.Node{p.Operations}
	for _, op := range p.Operations.Items {
		parts = append(parts, op, op.Get("op"), op.Get("path"), op.Get("from"))
	}
	return slices.ContainsFunc(parts, func(part *pyyaml.Node) bool {
		return part != nil && (strings.Contains(part.Text, "{{") || strings.Contains(part.Text, "{%"))
	})
}

// Run implements Action.
func (p *Patch) Run(_ context.Context, h *Host) error {
	path := h.Path(p.Path)
	before, err := textfile.ReadBytes(path)
	if err != nil {
		return err
	}
	// A patch that adds to a list must not be applied twice.
	// So each version of the file has a record of the patches that led to it.
	record := func(content []byte) string {
		version := sha256.Sum256(append([]byte(p.Path+"\x00"), content...))
		return filepath.Join(h.Dir, "patched", fmt.Sprintf("%x", version))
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
	if err := p.keepOriginal(h, before); err != nil {
		return err
	}
	if err := WriteFile(record(after), append(applied, this...), 0o600); err != nil {
		return err
	}
	return writeFile(path, bytes.NewReader(after), Mode{}, sameOwner)
}

func (p *Patch) keepOriginal(h *Host, content []byte) error {
	original := h.Path(cmp.Or(p.Original, p.Path+".orig"))
	info, err := os.Stat(h.Path(p.Path))
	if err != nil || exists(original) {
		return err
	}
	return writeFile(original, bytes.NewReader(content), Mode{info.Mode().Perm(), true}, ownerOf(info))
}
