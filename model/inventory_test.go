package model

import (
	"maps"
	"strings"
	"testing"
)

// fleet is a node n that asks a query, and its peers.
func fleet(query string, more files) files {
	content := files{
		"nodes/n.yml":    "parameters: {mine: web, none: null, k: '" + query + "'}",
		"nodes/db.yml":   "exports: {role: db, port: 5432, up: true, load: 0.5}",
		"nodes/web1.yml": "parameters: {p: 80}\nexports: {role: web, port: '${p}', up: true}",
		"nodes/web2.yml": "exports: {role: web, up: false}",
		"nodes/far.yml":  "environment: other\nexports: {role: web, port: 8080}",
	}
	maps.Copy(content, more)
	return content
}

func TestQueries(t *testing.T) {
	for query, want := range map[string]string{
		"$[ exports:port ]":                                   "{'db': 5432, 'web1': 80}",
		"$[ +AllEnvs exports:port ]":                          "{'db': 5432, 'far': 8080, 'web1': 80}",
		"$[ if exports:role == web ]":                         "['web1', 'web2']",
		"$[ if exports:role != web ]":                         "['db']",
		"$[ if exports:role == self:mine ]":                   "['web1', 'web2']",
		"$[ if exports:role == web and exports:up == True ]":  "['web1']",
		"$[ if exports:port == 5432 or exports:up == false ]": "['db', 'web2']",
		"$[ if exports:load == 0.5 ]":                         "['db']",
		"$[ exports:port if exports:role == web ]":            "{'web1': 80}",
	} {
		node, problems := render(t, fleet(query, nil), Options{})
		if node == nil {
			t.Errorf("%s: %v", query, problems)
		} else if got := node.Parameters.Get("k").Repr(); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestQueriesPassOverBrokenPeersOnlyWhenTold(t *testing.T) {
	unresolved := files{"nodes/bad.yml": "exports: {port: '${gone}'}"}
	for _, content := range []files{
		fleet("$[ +IgnoreErrors exports:port ]", unresolved),
		fleet("$[ exports:port ]", files{"nodes/bad.yml": "[", "reclass-config.yml": "inventory_ignore_failed_node: true"}),
	} {
		node, problems := render(t, content, Options{})
		if node == nil || node.Parameters.Get("k").Repr() != "{'db': 5432, 'web1': 80}" {
			t.Errorf("%s: got %+v, %v", content["nodes/n.yml"], node, problems)
		}
	}
	for want, content := range map[string]files{
		"start the query with +IgnoreErrors":   fleet("$[ exports:port ]", unresolved),
		"inventory_ignore_failed_node":         fleet("$[ exports:port ]", files{"nodes/bad.yml": "["}),
		"compares with none, which is null":    fleet("$[ if exports:role == self:none ]", nil),
		"cannot resolve ${gone}":               fleet("$[ if exports:role == self:gone ]", nil),
		"names no export":                      fleet("$[ exports ]", nil),
		"only part of the value of k":          fleet("a $[ exports:port ]", nil),
		"an inventory query must read":         fleet("$[ if exports:role = web ]", nil),
		"the export e holds an inventory quer": {"nodes/n.yml": "exports: {e: '$[ exports:port ]'}"},
		"an export depends on the inventory":   {"nodes/n.yml": "parameters: {k: '$[ exports:e ]'}\nexports: {e: '${k}'}"},
	} {
		if node, problems := render(t, content, Options{}); node != nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("want %s, got %v", want, problems)
		}
	}
}
