package plan

import (
	"testing"

	"cfgdrive/internal/diag"
)

func TestUsesInventory(t *testing.T) {
	for text, want := range map[string]bool{
		"# creates no groups\nsteps: [{name: a, run: [id]}]":                                 false,
		"steps: [{name: hostvars, run: [groups, inventory_hostname]}]":                       false,
		"steps: [{name: a, warn: \"{{ 'groups' }} {# hostvars #}\"}]":                        false,
		"steps: [{name: a, run: {shell: 'echo {{ groups.all }}'}}]":                          false,
		"steps: [{name: a, warn: '{{ groups.all }}'}]":                                       true,
		"steps: [{name: a, warn: '{% for h in hostvars %}{{ h }}{% endfor %}'}]":             true,
		"steps: [{name: a, run: [id], when: \"'web' in group_names\"}]":                      true,
		"steps: [{when: inventory_hostname == 'a', steps: [{name: a, run: [id]}]}]":          true,
		"steps: [{name: a, set: {peers: ['{{ groups.all }}']}}]":                             true,
		"variables: {ME: '{{ inventory_hostname }}'}\nsteps: [{name: a, run: [id]}]":         true,
		"defaults: {run: {dir: '/{{ inventory_hostname }}'}}\nsteps: [{name: a, run: [id]}]": true,
		"steps: [{name: a, template: {from: /a.j2, to: /a}}]":                                true,
	} {
		var problems diag.List
		parsed := Parse("plan.yaml", []byte(text), &problems)
		if parsed == nil {
			t.Fatalf("%s: %v", text, problems)
		}
		if got := parsed.UsesInventory(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
