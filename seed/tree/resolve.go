package tree

import (
	"path"
	"slices"
	"strings"
)

// Outcome is how the way along a path ends.
type Outcome int

// The outcomes.
const (
	Inside   Outcome = iota // at a path in the tree, where there need not be an entry
	Absolute                // at a link to an absolute path, or below it
	Escapes                 // above the top of the tree, or by ".." after an absolute link
	Loops
)

// Resolve follows the links along at as Linux would, in any kind of tree:
// targetAt gives the target of the link at a path, or "" if there is no link.
// The end is a path without links if Inside, and the link's own path if Absolute.
func Resolve(at string, targetAt func(at string) string) (end string, outcome Outcome) {
	const mostHops = 40 // as in Linux
	here, ahead := ".", strings.Split(at, "/")
	for hops := 0; len(ahead) > 0; {
		next := path.Join(here, ahead[0])
		ahead = ahead[1:]
		if next == ".." {
			return "", Escapes
		}
		switch target := targetAt(next); {
		case target == "":
			here = next
		case path.IsAbs(target) && slices.Contains(ahead, ".."):
			return "", Escapes
		case path.IsAbs(target):
			return next, Absolute
		case hops == mostHops:
			return "", Loops
		default:
			ahead = append(strings.Split(target, "/"), ahead...)
			hops++
		}
	}
	return here, Inside
}

func (e *Entry) targetAt(at string) string {
	if entry := e.Lookup(at); entry != nil {
		return entry.Target
	}
	return ""
}

// resolve gives the entry that at leads to inside the folder e, or nil.
func (e *Entry) resolve(at string) *Entry {
	end, outcome := Resolve(at, e.targetAt)
	switch {
	case outcome != Inside:
		return nil
	case end == ".":
		return e
	}
	return e.Lookup(end)
}
