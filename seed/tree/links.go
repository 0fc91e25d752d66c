package tree

import (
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
		if s.leaves(root, at) {
			leaving = append(leaving, at)
		}
	}
	for _, at := range leaving {
		link, where := root.Lookup(at), filepath.Join(trees[len(trees)-1], at)
		switch s.Outside {
		case FollowOutside:
			s.follow(link, where, trees)
		case RefuseFetched:
			s.refuse(where, "mend the link upstream: links in a fetched source are never followed",
				"the link to %s leaves its tree", link.Target)
		case RefuseOutside:
			s.refuse(where,
				"point it inside the tree with a relative path, or give --follow-links to pack what it points to",
				"the link to %s leaves its tree", link.Target)
		}
	}
}

func (s *scanner) leaves(root *Entry, link string) bool {
	end, outcome := Resolve(link, root.targetAt)
	if outcome == Absolute {
		return s.KeepAbsolute == nil || !s.KeepAbsolute(end)
	}
	return outcome == Escapes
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
