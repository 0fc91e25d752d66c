package cloudinit

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// The instance data that only the node knows: the texts in v1, and whole maps and lists.
const (
	nodeTexts = "availability_zone cloud_id cloud_name distro distro_release distro_version kernel_release machine " +
		"platform python_version region subplatform system_platform variant"
	nodeMaps = "_beta_keys _doc base64_encoded_keys ec2_metadata features merged_cfg merged_system_cfg network_json " +
		"public_ssh_keys sensitive_keys sys_info system_info userdata vendordata dsmode seedfrom random_seed"
)

// checkRendered checks what each template gives on this drive. It returns the
// files with their templates rendered, where the drive alone decides the text.
func (s *Seed) checkRendered(files []*UserData, problems *diag.List) (rendered []*UserData, changed bool) {
	for _, file := range files {
		parts := slices.Clone(file.parts)
		for i, p := range parts {
			if p.jinja != nil && !p.windows {
				parts[i] = s.render(p, problems)
				changed = changed || parts[i] != p
			}
		}
		rendered = append(rendered, &UserData{parts: parts})
	}
	return rendered, changed
}

func (s *Seed) render(p *part, problems *diag.List) *part {
	t := p.jinja
	if t.parsed == nil || t.uses(strings.Fields(nodeMaps)...) {
		p.checkOutline(problems)
		return p
	}
	vars, unsettled := s.instanceData()
	text, err := t.parsed.Render(jinja.Context{Vars: vars})
	var failure diag.List
	if failure.Add(p.pos, err) && strings.Contains(failure[0].Message, "is undefined") && !isOurLimit(failure[0]) {
		problems.Warnf(failure[0].Pos, "%s, so cloud-init would write CI_MISSING_JINJA_VAR or drop the template",
			failure[0].Message).Under("template-undefined").Fix("%s", cmp.Or(failure[0].Hint,
			"use v1.local_hostname, v1.instance_id, or ds.meta_data and a key of the drive's meta-data"))
	}
	if err != nil || t.uses(unsettled...) || t.uses("random") || strings.Contains(text, placeholder) {
		p.checkOutline(problems)
		return p
	}
	out, found := p.output([]byte(text))
	lines := t.sourceLines(text, p.pos.Line+1)
	place := func(pos *diag.Pos) { pos.Line = lines[min(max(pos.Line-out.pos.Line, 0), len(lines)-1)] }
	for _, problem := range found {
		place(&problem.Pos)
	}
	moved := map[*pyyaml.Node]bool{}
	walk(out.root, func(n *pyyaml.Node) {
		if !moved[n] {
			place(&n.Pos)
		}
		moved[n] = true
	})
	addAs("template-output", found, problems)
	return out
}

// output checks the part that the template becomes if it gives text.
func (p *part) output(text []byte) (out *part, found diag.List) {
	out = &part{
		kind: detect(text), pos: diag.Pos{File: p.pos.File, Line: p.pos.Line + 1}, body: text, labelled: p.labelled,
		filename: p.filename, mergeType: p.mergeType, guest: p.guest, rendered: true,
	}
	out.read()
	if out.kind != unknown && out.kind != template {
		out.check(nil, &found)
	}
	return out, found
}

// checkOutline reports the mistakes that no value of the node's could mend: those on lines without Jinja.
func (p *part) checkOutline(problems *diag.List) {
	t := p.jinja
	if t.hasLogic && p.renders != cloudConfig {
		return
	}
	out, found := p.output(t.outline)
	// With every branch taken at once, only what one line shows is sure.
	local := []string{
		"unknown-word", "wrong-type", "cut-at-hash", "file-mode", "file-mode-unquoted", "file-path",
		"guest-too-old", "guest-password-hash", "timezone", "mount-fields",
	}
	filled := map[diag.Pos]bool{} // A block's finding is placed on its first line, and its values may come later.
	walk(out.root, func(n *pyyaml.Node) { filled[n.Pos] = filled[n.Pos] || strings.Contains(n.Text, placeholder) })
	sure := slices.DeleteFunc(found, func(problem *diag.Problem) bool {
		if problem.Rule == "unknown-key" {
			return strings.Contains(problem.Message, placeholder)
		}
		return t.tagged[problem.Line] || filled[problem.Pos] || t.hasLogic && !slices.Contains(local, problem.Rule)
	})
	addAs("template-output", sure, problems)
}

// sourceLines finds, for each line of the rendered text, the line of the file that it most likely came from.
func (t *jinjaPart) sourceLines(rendered string, first int) (numbers []int) {
	const reach = 300 // lines that one tag may skip or repeat
	source := strings.Split(string(t.outline), "\n")
	at := -1
	for line := range strings.SplitSeq(rendered, "\n") {
		gives := func(from string) bool {
			start, _, hasValue := strings.Cut(strings.TrimSpace(from), placeholder)
			return hasValue && strings.HasPrefix(strings.TrimSpace(line), start) || start == strings.TrimSpace(line)
		}
		back := max(at-reach, 0)
		if ahead := slices.IndexFunc(source[at+1:min(at+1+reach, len(source))], gives); ahead >= 0 && (line != "" || ahead == 0) {
			at += 1 + ahead
		} else if again := slices.IndexFunc(source[back:at+1], gives); again >= 0 && line != "" {
			at = back + again
		}
		numbers = append(numbers, first+max(at, 0))
	}
	return numbers
}

// instanceData gives the variables of a template, and the names among them that hold only a placeholder.
func (s *Seed) instanceData() (vars *pyyaml.Node, unsettled []string) {
	v1 := pyyaml.NewMap()
	set := func(name, value string) {
		if value == "" {
			value = placeholder
			unsettled = append(unsettled, name, strings.ReplaceAll(name, "_", "-"))
		}
		v1.Set(name, pyyaml.NewString(value)).Set(strings.ReplaceAll(name, "_", "-"), pyyaml.NewString(value))
	}
	for name := range strings.FieldsSeq(nodeTexts) {
		set(name, "")
	}
	given := cmp.Or(s.MetaData, &MetaData{})
	id := cmp.Or(s.InstanceID, given.InstanceID)
	hostname := cmp.Or(s.Hostname, given.Hostname)
	short, _, _ := strings.Cut(hostname, ".")
	set("instance_id", id)
	set("local_hostname", short)
	meta := s.metaTree(cmp.Or(id, placeholder))
	if s.Layout != layout.NoCloud { // cloud-init copies these to NoCloud's names.
		meta.Set("instance-id", meta.Get("uuid"))
		if hostname != "" {
			meta.Set("local-hostname", meta.Get("hostname"))
		}
	}
	if id == "" {
		unsettled = append(unsettled, "uuid")
	}
	vars = pyyaml.NewMap().Set("v1", v1).Set("ds", pyyaml.NewMap().Set("meta_data", s.withAliases(meta)))
	vars.Pairs = append(vars.Pairs, v1.Pairs...)
	return vars, unsettled
}

// withAliases copies a map, with each key such as a-b also under the name a_b.
func (s *Seed) withAliases(n *pyyaml.Node) *pyyaml.Node {
	if n.Kind != pyyaml.Map {
		return n
	}
	out := pyyaml.NewMap()
	for _, pair := range n.Pairs {
		value := s.withAliases(pair.Value)
		alias := strings.NewReplacer("-", "_", ".", "_", "/", "_", ":", "_").Replace(pair.Key.Text)
		if !strings.Contains(pair.Key.Text, "-") || !s.guest().CloudInit.Before(hyphenSince) {
			out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: value})
		}
		if alias != pair.Key.Text {
			out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pyyaml.NewString(alias), Value: value})
		}
	}
	return out
}
