package mcp

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// pullsModel reports whether the reclass formula will run git.latest in the packed model.
func (c checker) pullsModel() bool {
	// salt.master includes that state for a master whose pillar comes from reclass.
	applied := c.applies("reclass.storage.data") ||
		c.applies("salt.master.pillar") && c.pillar("salt:master:pillar:engine").TextOrEmpty() == "reclass"
	if !applied || c.pillar("reclass:storage:data_source:engine").TextOrEmpty() != "git" {
		return false
	}
	enabled := c.pillar("reclass:storage:enabled")
	folder := cmp.Or(c.pillar("reclass:storage:base_dir").TextOrEmpty(), "/srv/salt/reclass")
	leftToFormula := enabled.IsNull() && c.Node.Unchecked != ""
	return (leftToFormula || enabled.Truth()) && c.copiedTo(manifest.ModelPath) == path.Clean(folder)
}

func (c checker) checkModelSource() {
	top := c.Root.Lookup(manifest.ModelPath)
	if top == nil || !c.pullsModel() {
		return
	}
	const stayPut = "set reclass:storage:data_source:engine to local"
	source := c.pillar("reclass:storage:data_source")
	at := source.Get("engine").Pos
	r, err := openRepository(top, c.Guest.Git)
	if err == nil && r.dir == "." {
		err = errors.New("it is not a git checkout")
	}
	if err != nil {
		c.problems.Errorf(at, "the reclass state will pull the model with git, and fail: %v", err).
			Fix("%s, or give a whole clone or a git address as the model", stayPut).Under("model-not-pullable")
		return
	}
	wanted := cmp.Or(source.Get("revision").TextOrEmpty(), source.Get("branch").TextOrEmpty())
	branch, commit := r.head()
	tagged := r.ref("refs/tags/" + wanted)
	// An annotated tag has an id of its own, so a checkout by tag is taken at its word.
	isThere := len(wanted) >= 7 && strings.HasPrefix(commit, wanted) || tagged != "" && (tagged == commit || branch == "")
	switch {
	case wanted == "" || isThere:
	case branch != wanted || c.Locked:
		c.problems.Warnf(at, "the drive holds the model at %.12s, and the reclass state will move it to origin's %s",
			commit, wanted).
			Fix("%s, or its revision to a tag of that commit", stayPut).Under("model-moves")
	default:
		c.problems.Notef(at, "the reclass state will pull the model's branch %s, so the node must reach its git server",
			wanted).Under("model-pulled")
	}
}

// checkServiceLinks looks for links to formulas that the node will not have.
func (c checker) checkServiceLinks() {
	const folder = "classes/service"
	top := c.Root.Lookup(manifest.ModelPath)
	if top == nil || top.Lookup(folder) == nil || c.copiedTo(manifest.ModelPath) == "" {
		return
	}
	places := []string{"/usr/share/salt-formulas", "/srv/salt"}
	for _, step := range steps[*action.LinkEach](c.Forecast) {
		places = append(places, path.Dir(path.Dir(step.From)))
	}
	for _, step := range steps[*action.Copy](c.Forecast) {
		places = append(places, step.To)
	}
	for _, step := range steps[*action.Git](c.Forecast) {
		places = append(places, step.Path)
	}
	for name, link := range top.Lookup(folder).All() {
		if !link.IsLink() {
			continue
		}
		_, err := fs.Stat(top.FS(), folder+"/"+name)
		onNode := slices.ContainsFunc(places, func(place string) bool { return tree.Holds(place, path.Clean(link.Target)) })
		if err != nil && !onNode {
			c.problems.Warnf(c.posOf(spec.Model), "the model's %s/%s links to %s, which the node will not have",
				folder, name, link.Target).
				Fix("copy those classes into the model, or remove the link if the node installs that formula").
				Under("service-link")
		}
	}
}
