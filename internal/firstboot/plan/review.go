package plan

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
)

// review reports the findings of an action's own checks, and what it will miss in the image.
func (f *forecaster) review(r Rehearsal) {
	if f.known.Ask != nil { // On the node it is too late, and the builder may have been told to allow them.
		return
	}
	mustPass := r.Certain && !r.Warn
	if mustPass {
		f.checkNeeds(r.Step, action.FootprintOf(r.Work))
	}
	reviewer, ok := r.Work.(action.Reviewer)
	if !ok {
		return
	}
	for _, finding := range reviewer.Review(f.known.Drive) {
		field := cmp.Or(r.fields.Get(strings.Split(finding.Field, ".")...), r.fields)
		if slices.ContainsFunc(r.unknown, func(node *pyyaml.Node) bool { return holds(field, node) }) {
			continue
		}
		if finding.File != "" {
			names := func(step action.Footprint) bool { return overlapsAny(finding.File, step.Writes) }
			if slices.ContainsFunc(f.earlier, names) {
				continue
			}
			finding.Likely = finding.Likely || mayHaveChanged(f.earlier, Exists, finding.File)
		}
		report := f.problems.Errorf
		if finding.Rule != "" && (finding.Likely || !mustPass) {
			report = f.problems.Warnf
		}
		pos, origin := f.blame(field)
		report(pos, "step %q: %s%s", r.Name, finding.Message, origin).Fix("%s", finding.Hint).Under(finding.Rule)
	}
}

// holds reports whether part is node, or lies in it.
func holds(node, part *pyyaml.Node) bool { return slices.Contains(scalars(node), part) }

func scalars(node *pyyaml.Node) (all []*pyyaml.Node) {
	if node == nil {
		return nil
	}
	if node.IsScalar() {
		return []*pyyaml.Node{node}
	}
	for _, item := range node.Items {
		all = append(all, scalars(item)...)
	}
	for _, pair := range node.Pairs {
		all = append(all, scalars(pair.Value)...)
	}
	return all
}

// blame finds where to report a field's value: at the user's variables, if it was made from any.
func (f *forecaster) blame(field *pyyaml.Node) (pos diag.Pos, origin string) {
	sources := f.sourcesOf(field, map[string]bool{})
	if len(sources) == 0 {
		return field.Pos, ""
	}
	var names []string
	for _, source := range sources {
		names = append(names, source.Name)
	}
	f.blamed = append(f.blamed, names...)
	return cmp.Or(sources[0].Pos, field.Pos), " (it comes from " + strings.Join(names, " and ") + ")"
}

// sourcesOf lists the env's variables that a field uses, directly or through others' defaults.
func (f *forecaster) sourcesOf(field *pyyaml.Node, seen map[string]bool) (sources []envfile.Var) {
	for _, node := range scalars(field) {
		template, err := jinja.Parse(node.Pos, node.Text, jinja.Plain)
		if err != nil {
			continue
		}
		for _, name := range template.Names() {
			at := slices.IndexFunc(f.plan.Variables, func(v Variable) bool { return v.Name == name })
			if at < 0 || seen[name] {
				continue
			}
			seen[name] = true
			if given, _ := f.known.Env.Lookup(name); given.Value != "" {
				sources = append(sources, given)
			} else {
				sources = append(sources, f.sourcesOf(f.plan.Variables[at].Default, seen)...)
			}
		}
	}
	return sources
}

// formFaults has the types of variable that are text to a template, and whose form the builder checks.
var formFaults = map[string]func(string) string{
	"url": action.URLFault, "git": action.GitFault, "proxy": action.ProxyFault, "packages": action.PackagesFault,
	"word": wordFault,
}

func wordFault(text string) string {
	if strings.ContainsAny(text, " \t\r\n") {
		return "must be one word, with no space in or around it"
	}
	return ""
}

// proxyVariables are read by the actions of any plan, declared or not.
var proxyVariables = []string{"http_proxy", "https_proxy", "ftp_proxy", "HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY"}

// checkForms warns of values that do not fit their type. Where a step is sure to fail for one, it has said so.
func (f *forecaster) checkForms() {
	types := map[string]string{}
	for _, name := range proxyVariables {
		types[name] = "proxy"
	}
	for _, v := range f.plan.Variables {
		types[v.Name] = cmp.Or(v.Type, types[v.Name])
	}
	for _, given := range f.known.Env.Vars() {
		faultOf := formFaults[types[given.Name]]
		if faultOf == nil || slices.Contains(f.blamed, given.Name) {
			continue
		}
		report := f.problems.Warnf
		if f.isSureToUse(given.Name) {
			report = f.problems.Errorf
		}
		if fault := faultOf(given.Value); fault != "" {
			report(given.Pos, "%s %s", given.Name, fault).Under("bad-variable")
		}
	}
}

// isSureToUse reports whether name is that of a proxy through which a step must fetch.
func (f *forecaster) isSureToUse(name string) bool {
	scheme, isProxy := strings.CutSuffix(name, "_proxy")
	exceptions, _ := f.known.Env.Lookup("no_proxy")
	return isProxy && exceptions.Value == "" && slices.ContainsFunc(f.result.Rehearsals, func(r Rehearsal) bool {
		footprint := action.FootprintOf(r.Work)
		return r.Certain && !r.Warn && !footprint.Probes && slices.ContainsFunc(footprint.Addresses,
			func(address string) bool { return strings.HasPrefix(address, scheme+"://") })
	})
}
