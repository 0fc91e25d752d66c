package model

import (
	"maps"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
)

// withClasses renders a node among a few classes.
func withClasses(t *testing.T, config, node string) (*Node, diag.List) {
	t.Helper()
	content := files{
		"classes/site.yml":      "applications: [ntp, ssh]\nparameters: {os: debian, key: os, ref: '${os}'}",
		"classes/os/debian.yml": "classes: [.base]",
		"classes/os/base.yml":   "applications: [apt]",
		"classes/loop.yml":      "classes: [loop]",
	}
	maps.Copy(content, files{"reclass-config.yml": config, "nodes/n.yml": node})
	return render(t, content, Options{})
}

func TestClassesAndApplications(t *testing.T) {
	const all = "['os.base', 'os.debian'] ['apt']"
	for _, c := range []struct{ config, node, want string }{
		{"", "classes: [os.debian]", all},
		{"", "classes: [site, 'os.${os}']", "['os.base', 'site', 'os.${os}'] ['ntp', 'ssh', 'apt']"},
		{"", "classes: [site, 'os.${${key}}']", "['os.base', 'site', 'os.${${key}}'] ['ntp', 'ssh', 'apt']"},
		{"", "classes: [site]\napplications: [~ntp, web, ssh]", "['site'] ['ssh', 'web']"},
		{"class_mappings: ['[l-p] os.debian', '[!n] site', '?? site']", "", all},
		{`class_mappings: ['/^(n)$/ os.debia\\1']`, "", all},
		{"{ignore_class_notfound: true, ignore_class_notfound_regexp: 'lo.t'}", "classes: [lost]", "['lost'] []"},
	} {
		node, problems := withClasses(t, c.config, c.node)
		if node == nil {
			t.Errorf("%v: %v", c, problems)
		} else if got := node.Classes.Repr() + " " + node.Applications.Repr(); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestMistakesInClassLists(t *testing.T) {
	for _, c := range []struct{ config, node, want string }{
		{"", "classes: [loop]", "class cycle: loop includes itself"},
		{"", "classes: [os.debain]", `did you mean "os.debian"?`},
		{"", "classes: [service.ntp]", "give their folder with --formulas"},
		{"", "classes: ['os.${os}']\nparameters: {os: debian}", "class name os.${os} is not resolvable"},
		{"", "classes: [site, 'os.${ref}']", "only from a plain scalar that is set once"},
		{"", "classes: [os/debian]", "holds a space or a slash"},
		{"", "classes: site", "classes must be a list"},
		{"", "classes: [1]", "an entry of classes must be a name"},
		{"", "applications: web", "takes each letter as an entry"},
		{"", "clases: [site]", `did you mean "classes"?`},
		{"", "[site]", "reclass needs a map"},
		{"{ignore_class_notfound: true, ignore_class_notfound_regexp: [other]}", "classes: [lost]", "error: class lost not found"},
		{"ignore_class_notfound: true", "classes: [lost]", "warning: class lost not found, and skipped"},
		{"ignore_class_notfond: true", "", `did you mean "ignore_class_notfound"?`},
		{"delimiter: [a]", "", "delimiter must be text"},
		{"reference_sentinels: [a]", "", "must be a list of two texts"},
	} {
		if _, problems := withClasses(t, c.config, c.node); !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%v: got %v", c, problems)
		}
	}
}
