package model

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// A survey is one export of every node in an environment.
type survey struct {
	nodes   []string
	values  []*pyyaml.Node // nil where the node lacks the export
	failure *diag.Problem
	doubts  diag.List // the nodes' warnings on the order of keys
	unsure  bool      // service classes were left out
}

type surveyKey struct {
	path, environment string // "" for all environments
	ignoreErrors      bool
}

type answerKey struct {
	query              *query
	environment, other string
}

// ask answers an inventory query for the node.
func (e *evaluator) ask(from *value, q *query, misses *[]miss) *value {
	path := e.settings.pathOf(from)
	switch {
	case e.peer:
		return e.fail(diag.Errorf(from.pos(), "an export depends on the inventory query at %s", path))
	case q.export != nil && len(q.export) == 0:
		return e.fail(diag.Errorf(from.pos(), "the inventory query at %s names no export", path).
			Fix("%s", e.settings.escapeHint()))
	}
	e.asked = true
	e.checkDoubledKeys(from)
	others := pyyaml.NewList()
	for _, t := range q.tests {
		other := t.literal
		if t.self != nil {
			found := e.finish(e.follow(from, &part{path: t.self}, misses), from, 0)
			if found.gaps {
				return unknown
			}
			other = found.node
			if other.IsNull() {
				return e.fail(diag.Errorf(from.pos(), "the inventory query at %s compares with %s, which is null",
					path, strings.Join(t.self, e.settings.delimiter)))
			}
		}
		others.Items = append(others.Items, other)
	}
	environment := e.environment.Repr()
	if q.allEnvs {
		environment = ""
	}
	var surveys []*survey // one for each test, then one for the value
	for _, export := range q.exports() {
		key := surveyKey{strings.Join(export, "\x00"), environment, q.ignoreErrors}
		s := remember(&e.surveys, key, func() *survey {
			return e.survey(export, environment, q.ignoreErrors)
		})
		if s.unsure {
			e.unanswered++
			return unknown
		}
		if s.failure != nil {
			return e.fail(diag.Errorf(from.pos(), "the inventory query at %s fails on %s", path, s.failure.Message).
				Fix("%s", s.failure.Hint))
		}
		for _, doubt := range s.doubts {
			e.reportAt(doubt)
		}
		surveys = append(surveys, s)
	}
	return remember(&e.answers, answerKey{q, environment, others.Repr()}, func() *value {
		return (&compiler{settings: e.settings, literal: true}).compile(q.answer(surveys, others.Items))
	})
}

func (q *query) exports() (paths [][]string) {
	for _, t := range q.tests {
		paths = append(paths, t.export)
	}
	if q.export != nil {
		paths = append(paths, q.export)
	}
	return paths
}

func (q *query) answer(surveys []*survey, others []*pyyaml.Node) *pyyaml.Node {
	names, values := pyyaml.NewList(), pyyaml.NewMap()
	for n, name := range surveys[0].nodes {
		chosen := true
		for i, t := range q.tests {
			export := surveys[i].values[n]
			if holds := export != nil && export.Equal(others[i]) != t.unequal; t.or {
				chosen = chosen || holds
			} else {
				chosen = chosen && holds
			}
		}
		if export := surveys[len(surveys)-1].values[n]; chosen && q.export == nil {
			names.Items = append(names.Items, pyyaml.NewString(name))
		} else if chosen && export != nil {
			values.Pairs = append(values.Pairs, pyyaml.Pair{Key: pyyaml.NewString(name), Value: export})
		}
	}
	if q.export == nil {
		return names
	}
	return values
}

func (m *Model) survey(export []string, environment string, ignoreErrors bool) *survey {
	peers := make([]survey, len(m.names))
	parallel.Each(len(peers), func(i int) {
		peers[i] = m.surveyNode(m.nodes[m.names[i]], export, environment, ignoreErrors)
	})
	all := &survey{}
	for _, peer := range peers {
		all.nodes = append(all.nodes, peer.nodes...)
		all.values = append(all.values, peer.values...)
		all.doubts = append(all.doubts, peer.doubts...)
		all.unsure = all.unsure || peer.unsure
		if all.failure == nil {
			all.failure = peer.failure
		}
	}
	return all
}

func (m *Model) surveyNode(node *file, export []string, environment string, ignoreErrors bool) survey {
	own := m.load(node)
	hint := "mend that node"
	switch {
	case own.unreadable && m.settings.ignoreFailedNode:
		return survey{}
	case own.unreadable:
		hint += "; reclass's setting inventory_ignore_failed_node would skip it"
	case environment != "" && m.environmentOf(own).Repr() != environment && !own.problems.Failed():
		return survey{}
	}
	e := newEvaluator(m.lineageOf(node))
	defer e.release()
	e.peer = true
	var exported *pyyaml.Node
	exports := e.section(func(c *content) *value { return c.exports })
	if found, depth := e.descend(exports, export, false); depth == len(export) {
		exported = withoutGaps(e.finish(found, found, 0).node)
	}
	if slices.ContainsFunc(e.misses, miss.isFatal) {
		e.reportMisses()
	} else if !ignoreErrors && len(e.misses) > 0 {
		hint += ", or start the query with +IgnoreErrors"
		e.reportMisses()
	}
	s := survey{nodes: []string{node.name}, values: []*pyyaml.Node{exported}, unsure: len(e.skipped) > 0}
	for _, finding := range e.findings {
		if finding.Rule == ruleOrder && finding.File != "" {
			s.doubts = append(s.doubts, &finding.Problem)
		}
	}
	if at := slices.IndexFunc(e.findings, (*Finding).isError); at >= 0 {
		s.failure = diag.Errorf(diag.Pos{}, "node %s: %s: %s", node.name, e.findings[at].Pos, e.findings[at].Message).
			Fix("%s", hint)
	}
	return s
}

// withoutGaps drops what did not resolve from a tree, as +IgnoreErrors does.
func withoutGaps(n *pyyaml.Node) *pyyaml.Node {
	if isUnknown(n) {
		return nil
	}
	if n.IsScalar() {
		return n
	}
	out := &pyyaml.Node{Kind: n.Kind, Pos: n.Pos}
	for _, item := range n.Items {
		if kept := withoutGaps(item); kept != nil {
			out.Items = append(out.Items, kept)
		}
	}
	for _, pair := range n.Pairs {
		if kept := withoutGaps(pair.Value); kept != nil {
			out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: kept})
		}
	}
	return out
}
