package apt

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"pault.ag/go/debian/dependency"
	"pault.ag/go/debian/version"
)

// Choice is what `apt-get install` would make of some words, if it saw one repository alone.
type Choice struct {
	Packages  []Package // in order of name
	Unmatched []string  // the words that name no package
	Unmet     []Need    // dependencies that the repository cannot meet
	Conflicts []Need    // Conflicts and Breaks that hit a chosen package
}

// Need is one relation of a package.
type Need struct {
	Of string // the package's name
	dependency.Relation
}

// Choose picks the packages that the words name, and all that they depend on. Each is the
// newest version that the others allow. Recommended packages are left out.
func Choose(packages []Package, words []string, arch string) Choice {
	c := chooser{
		versions:  map[string][]Package{},
		providers: map[string][]string{},
	}
	for _, p := range packages {
		if p.Architecture != arch && p.Architecture != "all" {
			continue
		}
		c.versions[p.Name] = append(c.versions[p.Name], p)
		for _, provided := range p.possibilities("Provides") {
			c.providers[provided.Name] = append(c.providers[provided.Name], p.Name)
		}
	}
	for _, versions := range c.versions {
		slices.SortStableFunc(versions, func(a, b Package) int {
			return version.Compare(b.parsedVersion(), a.parsedVersion())
		})
	}
	for name, providers := range c.providers {
		slices.Sort(providers)
		c.providers[name] = slices.Compact(providers)
	}
	wanted, unmatched := c.expand(words)
	var choice Choice
	for settled := false; !settled; { // Each further round has fewer versions to choose from.
		choice, settled = c.follow(wanted)
	}
	choice.Unmatched = unmatched
	return choice
}

type chooser struct {
	versions  map[string][]Package // by name, those still in question; the first is the candidate
	providers map[string][]string  // by virtual name
}

func (c *chooser) expand(words []string) (wanted, unmatched []string) {
	var removed []string
	for _, word := range words {
		pattern, exact, hasVersion := strings.Cut(word, "=")
		pattern, _, _ = strings.Cut(pattern, "/") // NAME/RELEASE
		pattern, _, _ = strings.Cut(pattern, ":") // NAME:ARCH
		if stem, remove := strings.CutSuffix(pattern, "-"); remove && c.versions[pattern] == nil {
			removed = append(removed, c.match(stem)...)
			continue
		}
		names := c.match(pattern)
		if hasVersion {
			names = slices.DeleteFunc(names, func(name string) bool {
				return !c.narrow(name, func(p Package) bool { return globMatches(exact, p.Version) })
			})
		}
		if len(names) == 0 {
			unmatched = append(unmatched, word)
		}
		wanted = append(wanted, names...)
	}
	for _, name := range removed {
		delete(c.versions, name)
	}
	return slices.DeleteFunc(wanted, func(name string) bool { return c.versions[name] == nil }), unmatched
}

func globMatches(pattern, text string) bool {
	matches, _ := path.Match(pattern, text)
	return matches
}

// match tries a word as apt-get does: as a name, as a name with one provider, as a glob, as a regular expression.
func (c *chooser) match(word string) []string {
	if c.versions[word] != nil {
		return []string{word}
	}
	if len(c.providers[word]) == 1 {
		return slices.Clone(c.providers[word])
	}
	where := func(matches func(name string) bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(c.versions)), func(name string) bool { return !matches(name) })
	}
	names := where(func(name string) bool { return globMatches(word, name) })
	if len(names) > 0 || !strings.ContainsAny(word, ".?+*|[^$") {
		return names
	}
	expression, err := regexp.Compile(word)
	if err != nil {
		return nil
	}
	return where(expression.MatchString)
}

// narrow keeps the versions of a package that fit, if any does.
func (c *chooser) narrow(name string, fits func(Package) bool) bool {
	left := slices.DeleteFunc(slices.Clone(c.versions[name]), func(p Package) bool { return !fits(p) })
	if len(left) > 0 {
		c.versions[name] = left
	}
	return len(left) > 0
}

// follow adds dependencies to the wanted packages. It is not settled if it had to rule out a version.
func (c *chooser) follow(wanted []string) (choice Choice, settled bool) {
	chosen := map[string]bool{}
	add := func(name string) {
		if !chosen[name] {
			chosen[name] = true
			choice.Packages = append(choice.Packages, c.versions[name][0])
		}
	}
	for _, name := range wanted {
		add(name)
	}
	for i := 0; i < len(choice.Packages); i++ {
		p := choice.Packages[i]
		needs, _ := p.relations("Pre-Depends", "Depends") // ReadDeb refuses a package whose relations are broken.
		for _, need := range needs {
			names := c.namesFor(need)
			meets := func(p Package) bool { return slices.ContainsFunc(need.Possibilities, p.satisfies) }
			serves := func(name string) bool { return meets(c.versions[name][0]) }
			if slices.ContainsFunc(names, func(name string) bool { return chosen[name] && serves(name) }) {
				continue
			}
			if first := slices.IndexFunc(names, serves); first >= 0 {
				add(names[first])
				continue
			}
			older := slices.IndexFunc(names, func(name string) bool { return slices.ContainsFunc(c.versions[name], meets) })
			if older >= 0 {
				c.narrow(names[older], meets)
				return Choice{}, false
			}
			choice.Unmet = append(choice.Unmet, Need{p.Name, need})
		}
	}
	slices.SortFunc(choice.Packages, func(a, b Package) int { return strings.Compare(a.Name, b.Name) })
	choice.Conflicts = conflicts(choice.Packages)
	return choice, true
}

// namesFor lists the packages that may meet a relation, in the order in which apt tries them.
func (c *chooser) namesFor(need dependency.Relation) (names []string) {
	for _, option := range need.Possibilities {
		names = append(names, option.Name)
		names = append(names, c.providers[option.Name]...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return c.versions[name] == nil })
}

func conflicts(packages []Package) (found []Need) {
	for _, p := range packages {
		for _, rival := range p.possibilities("Conflicts", "Breaks") {
			if slices.ContainsFunc(packages, func(other Package) bool { return other.Name != p.Name && other.satisfies(rival) }) {
				found = append(found, Need{p.Name, dependency.Relation{Possibilities: []dependency.Possibility{rival}}})
			}
		}
	}
	return found
}

// possibilities parses fields that have no alternatives.
func (p Package) possibilities(fields ...string) (all []dependency.Possibility) {
	relations, _ := p.relations(fields...) // ReadDeb refuses a package whose relations are broken.
	for _, relation := range relations {
		all = append(all, relation.Possibilities...)
	}
	return all
}

func (p Package) satisfies(wanted dependency.Possibility) bool {
	if p.Name == wanted.Name {
		return wanted.Version == nil || wanted.Version.SatisfiedBy(p.parsedVersion())
	}
	return slices.ContainsFunc(p.possibilities("Provides"), func(provided dependency.Possibility) bool {
		if provided.Name != wanted.Name || wanted.Version == nil || provided.Version == nil {
			return provided.Name == wanted.Name && wanted.Version == nil
		}
		parsed, err := version.Parse(provided.Version.Number)
		return err == nil && wanted.Version.SatisfiedBy(parsed)
	})
}
