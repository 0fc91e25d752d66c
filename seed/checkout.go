package seed

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/source/local"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// checkedOut is a local tree as it is packed.
type checkedOut struct {
	root   *tree.Entry
	commit string
}

// scanCheckout is scan, but leaves out of a local checkout what git ignores, and gives the part its commit.
func (j *Job) scanCheckout(ctx context.Context, d *Drive, p part) (part, *tree.Entry) {
	if p.Fetched || p.Path == "" {
		return p, j.scan(ctx, d, p)
	}
	dir, _ := tree.RealPath(p.Path) // The scan reports a path that leads nowhere.
	checkout, found := local.Find(dir)
	if dir == "" || !found {
		return p, j.scan(ctx, d, p)
	}
	if p.key == spec.Add && !checkout.IsTop() {
		return p, j.scanWithIgnored(ctx, d, p, checkout)
	}
	key := fmt.Sprint(p.key, d.Has(spec.FollowLinks), p.Path)
	packed := j.inputs.checkouts.get(key, &d.problems, func(problems *diag.List) (packed checkedOut) {
		var tracked map[string]bool
		var asking sync.WaitGroup
		asking.Go(func() { tracked = checkout.Tracked(ctx) })
		if checkout.IsTop() { // A commit elsewhere in a larger checkout must not change the drive.
			asking.Go(func() { packed.commit = checkout.Commit(ctx) })
		}
		if j.Sources.Locked {
			refuseUncommitted(ctx, checkout, p, problems)
		}
		root := j.scan(ctx, d, p)
		asking.Wait()
		packed.root = root
		if root != nil && hasUntracked(root, "", tracked) { // Only those can be ignored, and git takes long to say.
			ignored, err := checkout.Ignored(ctx)
			pruner := pruner{part: p, dir: dir, problems: problems}
			packed.root = pruner.prune(ctx, root, pruner.trusted(root, ignored, err))
		}
		return packed
	})
	j.scan(ctx, d, p) // Another drive may have made the scan, whose problems are this one's too.
	p.Source.Commit = packed.commit
	return p, packed.root
}

// scanWithIgnored is scan, and names the files in it that git ignores. They stay, since what `add`
// takes from within a project is often ignored for the very reason that it is built or secret.
func (j *Job) scanWithIgnored(ctx context.Context, d *Drive, p part, checkout local.Checkout) *tree.Entry {
	root := j.scan(ctx, d, p)
	if root == nil || !root.IsDir() {
		return root
	}
	j.inputs.checkouts.get(fmt.Sprint(p.Pos, p.Path), &d.problems, func(problems *diag.List) checkedOut {
		ignored, _ := checkout.Ignored(ctx) // Where git cannot tell, the same files are packed.
		ignored = packedAmong(root, ignored)
		if len(ignored) > 0 && without(root, "", ignored) != nil {
			problems.Notef(p.Pos, "files that git ignores are packed: %s", diag.Some(ignored)).Under("ignored-files")
		}
		return checkedOut{}
	})
	return root
}

// packedAmong drops the paths that the scan has left out, such as the build's own outputs. They must not change what is said.
func packedAmong(root *tree.Entry, paths []string) []string {
	return slices.DeleteFunc(paths, func(at string) bool { return root.Lookup(at) == nil })
}

// hasUntracked reports whether a folder holds a file that git does not track, such as a submodule's.
func hasUntracked(folder *tree.Entry, prefix string, tracked map[string]bool) bool {
	return slices.ContainsFunc(folder.Children, func(child *tree.Entry) bool {
		at := prefix + child.Name
		if child.IsDir() && at != ".git" {
			return hasUntracked(child, at+"/", tracked)
		}
		return at != ".git" && !tracked[at]
	})
}

func refuseUncommitted(ctx context.Context, checkout local.Checkout, p part, problems *diag.List) {
	changed, err := checkout.Uncommitted(ctx)
	if err != nil {
		problems.Errorf(p.Pos, "cannot tell whether %s is committed: %v", p.key, err).Under("uncommitted")
	} else if len(changed) > 0 {
		problems.Errorf(p.Pos, "--locked is given, and %s has changes that are not committed: %s", p.key,
			diag.Some(changed)).
			Fix("commit or undo them").Under("uncommitted")
	}
}

// pruner takes the ignored files out of one part's tree.
type pruner struct {
	part
	dir      string
	problems *diag.List
}

// trusted gives git's list of the ignored files below root. Where git failed, only a tree without rules may go on.
func (p pruner) trusted(root *tree.Entry, ignored []string, err error) []string {
	if err == nil {
		return ignored
	}
	for at, entry := range root.All() {
		if entry.Name == ".gitignore" {
			p.problems.Errorf(p.Pos, "cannot tell which files %s keeps off the drive: %v", at, err).
				Fix("install git and mend the checkout, or pack a copy that has no .git")
			break
		}
	}
	return nil
}

func (p pruner) prune(ctx context.Context, root *tree.Entry, ignored []string) *tree.Entry {
	for at, entry := range root.All() {
		if entry.Name != ".git" || at == ".git" {
			continue
		}
		folder := path.Dir(at)
		nested, _ := local.Find(filepath.Join(p.dir, folder))
		names, err := nested.Ignored(ctx)
		for _, name := range p.trusted(root.Lookup(folder), names, err) {
			ignored = append(ignored, path.Join(folder, name))
		}
	}
	ignored = packedAmong(root, ignored)
	if len(ignored) == 0 {
		return root
	}
	if without(root, "", ignored) == nil { // It is no part of the checkout around it, and was asked for by name.
		return root
	}
	var needed, left []string
	for _, at := range ignored {
		if p.key == spec.Model && isReadByReclass(at, root.Lookup(at)) {
			needed = append(needed, at)
		} else {
			left = append(left, at)
		}
	}
	if len(needed) > 0 {
		p.problems.Errorf(p.Pos, "git ignores files that are part of the model: %s", diag.Some(needed)).
			Fix("commit or remove them, or allow this rule to pack them").Under("ignored-class")
	}
	if len(left) > 0 {
		p.problems.Notef(p.Pos, "files that git ignores are left off the drive: %s", diag.Some(left)).Under("ignored-files")
	}
	return without(root, "", left)
}

// isReadByReclass picks what the model was checked with, less what the node makes for itself.
func isReadByReclass(at string, entry *tree.Entry) bool {
	isUnder := func(folder string) bool { return tree.Holds(folder, at) }
	mayHoldClasses := !entry.IsFile() || slices.Contains([]string{".yml", ".yaml"}, path.Ext(at))
	return at == "reclass-config.yml" || mayHoldClasses &&
		(isUnder("classes") && !isUnder("classes/service") || isUnder("nodes") && !isUnder("nodes/_generated"))
}

// without copies the tree less some paths. It gives nil for a folder that this empties.
func without(entry *tree.Entry, at string, paths []string) *tree.Entry {
	below := map[string][]string{}
	for _, name := range paths {
		if name == at {
			return nil
		}
		child, _, _ := strings.Cut(strings.TrimPrefix(name, at+"/"), "/")
		below[child] = append(below[child], name)
	}
	if len(below) == 0 {
		return entry
	}
	rest := *entry
	rest.Children = nil
	for _, child := range entry.Children {
		if kept := without(child, path.Join(at, child.Name), below[child.Name]); kept != nil {
			rest.Children = append(rest.Children, kept)
		}
	}
	if len(rest.Children) == 0 {
		return nil
	}
	return &rest
}
