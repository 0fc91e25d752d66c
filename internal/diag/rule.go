package diag

import "slices"

// Under names the rule that found the problem, so that users can pass over it with `allow`. The id
// never changes once released. The check must leave its input fit to be packed as it stands.
// Input that cannot be read or packed has no rule, and neither has a guard against a leak or a loss.
func (p *Problem) Under(rule string) *Problem {
	p.Rule = rule
	return p
}

// Blocked reports whether the list holds an error that cannot be allowed. Work goes on until it does.
func (l List) Blocked() bool {
	return slices.ContainsFunc(l, func(p *Problem) bool { return p.Severity == Error && p.Rule == "" })
}

// Without returns the list less the findings of the given rules.
func (l List) Without(rules []string) List {
	return slices.DeleteFunc(slices.Clone(l), func(p *Problem) bool {
		return p.Rule != "" && slices.Contains(rules, p.Rule)
	})
}
