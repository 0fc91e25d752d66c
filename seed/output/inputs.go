package output

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/tree"
)

// Inputs lists what a command reads, so that no output replaces it. The zero value is ready for use.
type Inputs struct {
	list     []input
	seen     map[string]bool
	followed int // how many of the list have had their links added
}

type input struct {
	path string // resolved
	info fs.FileInfo
	pos  diag.Pos
}

// Add notes a file or folder, and where it was named. One that does not exist is passed over.
func (in *Inputs) Add(path string, pos diag.Pos) {
	if in.seen[path] {
		return
	}
	if in.seen == nil {
		in.seen = map[string]bool{}
	}
	in.seen[path] = true
	if info, err := os.Stat(path); err == nil {
		in.list = append(in.list, input{Resolve(path), info, pos})
	}
}

// Check refuses an output that is an input under any name, or holds one. Unless isEarlier takes what is
// there for an earlier output, it also refuses one that lies in an input folder, or where a link in that leads.
func (in *Inputs) Check(path string, isEarlier func(path string) bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // Nothing is there to be replaced.
	}
	target := Resolve(path)
	at := slices.IndexFunc(in.list, func(i input) bool { return os.SameFile(info, i.info) || tree.Holds(target, i.path) })
	if at < 0 && slices.ContainsFunc(in.list, input.isFolder) && !isEarlier(target) {
		in.addLinked()
		at = slices.IndexFunc(in.list, func(i input) bool { return tree.Holds(i.path, target) })
	}
	if at < 0 {
		return nil
	}
	return diag.Errorf(in.list[at].pos, "the output %s would replace this input, or a part of it", path).
		Fix("name another output")
}

func (i input) isFolder() bool { return i.info.IsDir() }

// addLinked adds what the links in the folders lead to, but for a folder above the link, which nothing follows.
func (in *Inputs) addLinked() {
	for ; in.followed < len(in.list); in.followed++ {
		from := in.list[in.followed]
		_ = filepath.WalkDir(from.path, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type() != fs.ModeSymlink {
				return nil //nolint:nilerr // What cannot be read is no input.
			}
			if end := Resolve(path); !tree.Holds(from.path, end) && !tree.Holds(end, path) {
				in.Add(end, from.pos)
			}
			return nil
		})
	}
}
