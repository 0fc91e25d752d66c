package cloudinit

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// An arrangement is the user's parts in the order that they are packed.
type arrangement struct {
	parts  []*part
	config *pyyaml.Node // what cloud-init makes of them, with templates in outline
	unseen *part        // a part whose settings only the node will know
}

func (p *part) isConfig() bool {
	return p.kind == cloudConfig || p.kind == configPatch || p.renders == cloudConfig || p.renders == configPatch
}

func (p *part) isInclude() bool { return p.kind == include || p.kind == includeOnce }

// isBlank reports whether the part does nothing but draw a warning on the node.
func (p *part) isBlank() bool {
	return p.empty || len(strings.TrimSpace(string(p.body[:min(len(p.body), 4096)]))) == 0 && len(p.body) < 4096
}

// arrange orders the parts of several files so that cloud-init merges them as overlay does:
// lists append, and later scalars win. cloud-init has no such rule, so the cloud-configs
// are packed in reverse order, each with underRule.
func arrange(files []*UserData, problems *diag.List) arrangement {
	var a arrangement
	var configs [][]*part
	for _, file := range files {
		parts := slices.DeleteFunc(slices.Clone(file.parts), (*part).isBlank)
		if len(files) > 1 {
			if own := filter(parts, (*part).isConfig); len(own) > 0 {
				configs = append(configs, own)
			}
			parts = slices.DeleteFunc(parts, (*part).isConfig)
		}
		a.parts = append(a.parts, parts...)
	}
	var patches []*part
	for i, own := range slices.Backward(configs) {
		for j, p := range own {
			switch {
			case p.patch != nil && len(configs) > 1:
				patches = append(patches, p)
			case i == len(configs)-1 && j > 0:
				a.parts = append(a.parts, p)
			default:
				beneath := *p
				beneath.mergeType = underRule
				a.parts = append(a.parts, &beneath)
			}
		}
	}
	slices.Reverse(patches)
	a.parts = append(a.parts, patches...)
	at := slices.IndexFunc(a.parts, func(p *part) bool {
		return p.isInclude() || p.isConfig() && p.config == nil && p.patch == nil
	})
	if at >= 0 {
		a.unseen = a.parts[at]
	}
	if len(configs) <= 1 {
		a.config = applyAll(pyyaml.NewMap(), a.parts, a.patchProblems(problems))
		return a
	}
	a.config = applyAll(pyyaml.NewMap(), a.parts, new(diag.List))
	a.correct(intended(configs, problems), problems)
	return a
}

// patchProblems is where a patch's problems go. They are dropped if it may apply to settings known only on the node.
func (a *arrangement) patchProblems(problems *diag.List) *diag.List {
	if a.unseen != nil {
		return new(diag.List)
	}
	return problems
}

func filter(parts []*part, keep func(*part) bool) []*part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return !keep(p) })
}

func applyAll(config *pyyaml.Node, parts []*part, problems *diag.List) *pyyaml.Node {
	for _, p := range parts {
		var err error
		config, err = p.apply(config)
		var found diag.List
		found.Add(p.pos, err)
		addAs("json-patch", found, problems)
	}
	return config
}

// intended is the config that the files should give together. A file with its own merge rule is merged by that.
func intended(configs [][]*part, problems *diag.List) *pyyaml.Node {
	config := pyyaml.NewMap()
	for _, own := range configs {
		first := own[0]
		if first.rule == nil && !slices.ContainsFunc(own, func(p *part) bool { return p.patch != nil }) {
			config = overlay("", config, applyAll(pyyaml.NewMap(), own, problems), problems)
			continue
		}
		if first.rule == nil && first.config != nil {
			config = overlay("", config, first.config, problems)
			own = own[1:]
		}
		next := applyAll(config, own, problems)
		if first.rule != nil && len(own) == 1 {
			if keys := differingKeys(next, overlay("", config, first.config, new(diag.List))); len(keys) > 0 {
				problems.Warnf(first.pos,
					"this file's merge_how gives %s another value than the usual rule, in which lists append and later scalars win", strings.Join(keys, ", ")).
					Under("merge-rule").Fix("remove merge_how to get the usual rule; `cfgdrive check --merged` shows the result")
			}
		}
		config = next
	}
	return config
}

// correct adds a last part that sets the keys which cloud-init's merger would get
// wrong, as it does after an empty key or a file with a merge_how of its own.
func (a *arrangement) correct(want *pyyaml.Node, problems *diag.List) {
	keys := differingKeys(want, a.config)
	if len(keys) == 0 {
		return
	}
	at := slices.IndexFunc(a.parts, func(p *part) bool { return p.isInclude() || p.kind == template && p.isConfig() })
	if at >= 0 {
		problems.Errorf(a.parts[at].pos,
			"%s cannot be joined across the user-data files, because this part is known only on the node",
			strings.Join(keys, ", ")).
			Fix("remove empty keys, merge_how and JSON patches from the files")
		return
	}
	fix := &part{
		kind: cloudConfig, filename: "cfgdrive-merged", mergeType: "dict(replace,allow_delete)+list()+str()",
		config: pyyaml.NewMap(),
	}
	for _, key := range keys {
		value := want.Get(key)
		if value == nil {
			value = &pyyaml.Node{}
		}
		fix.config.Set(key, value)
	}
	var err error
	fix.body, err = marshalConfig(fix.config)
	problems.Add(diag.Pos{}, err)
	a.parts, a.config = append(a.parts, fix), fix.effectiveRule().merge(a.config, fix.config)
}

func marshalConfig(config *pyyaml.Node) ([]byte, error) {
	text, err := pyyaml.Marshal(config)
	return append([]byte("#cloud-config\n"), text...), err
}
