package tree

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// OutsideLinks says what becomes of a link that leaves its tree.
type OutsideLinks int

// A fetched tree's links are never followed: they would let its author read the builder's files.
const (
	RefuseOutside OutsideLinks = iota
	FollowOutside
	RefuseFetched
)

// judgeLinks deals with the links that leave root, whose real path is the last of trees.
func (s *scanner) judgeLinks(root *Entry, trees []string) {
	var leaving []string
	for at, entry := range root.All() {
		if !entry.IsLink() {
			continue
		}
		if _, leaves := root.resolve(at); leaves {
			leaving = append(leaving, at)
		}
	}
	for _, at := range leaving {
		link, where := root.Lookup(at), filepath.Join(trees[len(trees)-1], at)
		switch s.Outside {
		case FollowOutside:
			s.follow(link, where, trees)
		case RefuseFetched:
			s.refuse(where, "mend the link upstream: links in a fetched source are never followed", "the link to %s leaves its tree", link.Target)
		case RefuseOutside:
			s.refuse(where, "point it inside the tree with a relative path, or give --follow-links to pack what it points to",
				"the link to %s leaves its tree", link.Target)
		}
	}
}

func (s *scanner) follow(link *Entry, where string, trees []string) {
	target, err := RealPath(where)
	if err != nil {
		s.refuse(where, "", "cannot follow the link to %s: it leads nowhere", link.Target)
		return
	}
	if slices.ContainsFunc(trees, func(tree string) bool { return Holds(target, tree) }) {
		s.refuse(where, "", "cannot follow the link to %s: it leads to a folder that holds the link", link.Target)
		return
	}
	if slices.Contains(s.Omit, target) {
		s.refuse(where, "", "cannot follow the link to %s: that is an output of this build", link.Target)
		return
	}
	followed, err := s.tree(target, trees)
	if err != nil {
		s.refuse(where, "", "cannot follow the link: %v", err)
		return
	}
	followed.Name = link.Name
	*link = *followed
}

// Holds reports whether the clean path inner is outer or lies below it.
func Holds(outer, inner string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

// resolve follows the path at as the kernel would. It gives the entry there, if
// any, and reports whether the way ever steps out of the folder e.
func (e *Entry) resolve(at string) (found *Entry, leaves bool) {
	const mostHops = 40 // as in Linux, after which the link is a loop and leads nowhere
	var here []string
	ahead := strings.Split(at, "/")
	for hops := 0; len(ahead) > 0 && hops <= mostHops; {
		name := ahead[0]
		ahead = ahead[1:]
		switch {
		case name == "" || name == ".":
		case name == ".." && len(here) == 0:
			return nil, true
		case name == "..":
			here = here[:len(here)-1]
		default:
			next := path.Join(path.Join(here...), name)
			switch entry := e.Lookup(next); {
			case entry == nil || !entry.IsLink():
				here = append(here, name)
			case path.IsAbs(entry.Target):
				// A model's service classes point at the formulas that the node installs.
				return nil, !strings.Contains("/"+next, "/classes/service/") || slices.Contains(ahead, "..")
			default:
				ahead, hops = append(strings.Split(entry.Target, "/"), ahead...), hops+1
			}
		}
	}
	if len(ahead) > 0 {
		return nil, false
	} else if len(here) == 0 {
		return e, false
	}
	return e.Lookup(path.Join(here...)), false
}
