package drive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/secret"
	"cfgdrive/model"
	"cfgdrive/seed/image/volume"
)

// Difference is what changed from one drive to another.
type Difference struct {
	Same    bool          `json:"same"`
	Drive   []ValueChange `json:"drive"`   // label, layout, plan, an installer's settings
	Sources []ValueChange `json:"sources"` // addresses, commits and checksums
	Files   []FileChange  `json:"files"`

	Sealed string `json:"sealed,omitempty"` // says so if a part could not be compared

	// Model is set if the files of the drives' reclass models differ, and both models can be opened.
	Model *model.Difference `json:"model,omitempty"`
}

// ValueChange is a named value on either drive; "" where it has none.
type ValueChange struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Change is what became of an entry.
type Change string

// The kinds of change.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// FileChange is one entry that differs.
type FileChange struct {
	Path    string   `json:"path"`
	Change  Change   `json:"change"`
	Details []string `json:"details,omitempty"`
	Diff    string   `json:"diff,omitempty"` // unified, for text
}

// side is one of two drives with its files' sums.
type side struct {
	*Drive
	sums     []sum
	problems diag.List
}

// Diff compares what two drives hold, whatever their formats. It reads every
// file, and fails on a drive that does not match its manifest. Times are not
// compared, nor modes unless both drives keep them.
func Diff(ctx context.Context, before, after *Drive, showSecrets bool) (*Difference, error) {
	a, b := &side{Drive: before}, &side{Drive: after}
	var hashing sync.WaitGroup
	for _, s := range []*side{a, b} {
		hashing.Go(func() { s.sums = s.checkContent(ctx, &s.problems) })
	}
	hashing.Wait()
	if err := append(a.problems, b.problems...).Err(); err != nil {
		return nil, err
	}
	both := before.Format != Dir && after.Format != Dir
	difference := &Difference{
		Drive:   compareValues(before.facts(both), after.facts(both)),
		Sources: compareValues(before.sourceFacts(), after.sourceFacts()),
		Files:   []FileChange{},
	}
	if before.SealedNote() != "" || after.SealedNote() != "" {
		difference.Sealed = "what is sealed was not compared, and its bytes differ with every build; give --identity FILE"
	}
	screen := sync.OnceValue(func() *secret.Screen {
		if showSecrets {
			return nil
		}
		return screenFor(a, b)
	})
	for _, at := range allPaths(before, after) {
		change, err := compareEntries(a, b, at, screen)
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if change.Change != "" {
			difference.Files = append(difference.Files, change)
		}
	}
	inModel := func(file FileChange) bool { return strings.HasPrefix(file.Path, manifest.ModelPath+"/") }
	if slices.ContainsFunc(difference.Files, inModel) {
		difference.Model = compareModels(before, after, showSecrets)
	}
	difference.Same = len(difference.Drive)+len(difference.Sources)+len(difference.Files) == 0
	return difference, nil
}

func (d *Drive) facts(withLabel bool) map[string]string {
	facts := map[string]string{"layout": string(d.Layout)}
	if withLabel {
		facts["label"] = d.Label
	}
	if d.Manifest != nil {
		facts["plan"] = d.Manifest.Plan
	}
	if d.Installer != nil {
		maps.Copy(facts, d.Installer.Facts())
	}
	return facts
}

func (d *Drive) sourceFacts() map[string]string {
	facts := map[string]string{}
	if d.Manifest == nil {
		return facts
	}
	for _, source := range d.Manifest.Sources {
		facts[source.Path+" address"] = source.Address
		facts[source.Path+" commit"] = source.Commit
		facts[source.Path+" sha256"] = source.SHA256
		for at, commit := range source.Submodules {
			facts[source.Path+" submodule "+at] = commit
		}
		for ref, commit := range source.Refs {
			facts[source.Path+" "+ref] = commit
		}
	}
	return facts
}

func compareValues(before, after map[string]string) []ValueChange {
	names := maps.Clone(before)
	maps.Copy(names, after)
	changes := []ValueChange{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if before[name] != after[name] {
			changes = append(changes, ValueChange{name, before[name], after[name]})
		}
	}
	return changes
}

// allPaths leaves out the manifest and the id, which only follow from the rest.
func allPaths(before, after *Drive) (paths []string) {
	for _, d := range []*Drive{before, after} {
		for i := range d.volume.Entries {
			at := d.volume.Entries[i].Path
			listed := d != before && before.volume.Find(at) != nil
			if !listed && at != manifest.Path && at != manifest.IDPath {
				paths = append(paths, at)
			}
		}
	}
	slices.SortFunc(paths, strings.Compare)
	return slices.Compact(paths)
}

func compareEntries(a, b *side, at string, screen func() *secret.Screen) (change FileChange, err error) {
	i, inBefore := a.volume.Index(at)
	j, inAfter := b.volume.Index(at)
	switch {
	case !inBefore:
		return FileChange{Path: at, Change: Added, Details: []string{describe(&b.volume.Entries[j])}}, nil
	case !inAfter:
		return FileChange{Path: at, Change: Removed, Details: []string{describe(&a.volume.Entries[i])}}, nil
	}
	old, now := &a.volume.Entries[i], &b.volume.Entries[j]
	switch {
	case old.Mode.Type() != now.Mode.Type() || old.Target != now.Target:
		change.Details = append(change.Details, describe(old)+" -> "+describe(now))
	case a.sums[i] != b.sums[j]:
		var detail string
		detail, change.Diff, err = compareText(a.Drive, b.Drive, at, screen)
		change.Details = append(change.Details, detail)
	}
	if old.Mode.Type() == now.Mode.Type() && old.Mode != now.Mode && a.knowsModes() && b.knowsModes() {
		change.Details = append(change.Details, fmt.Sprintf("mode %04o -> %04o", old.Mode.Perm(), now.Mode.Perm()))
	}
	change.Path = at
	if change.Details != nil {
		change.Change = Changed
	}
	return change, err
}

func (d *Drive) knowsModes() bool { return d.keepsModes() || d.Manifest != nil }

func describe(entry *volume.Entry) string {
	switch kind := typeOf(entry.Mode); kind {
	case manifest.File:
		return fmt.Sprintf("%d bytes", entry.Size)
	case manifest.Link:
		return "link to " + entry.Target
	case manifest.Dir:
		return "folder"
	default:
		return string(kind)
	}
}
