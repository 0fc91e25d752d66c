package model

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"cfgdrive/internal/python/pyyaml"
)

// A query is `$[ OPTIONS exports:PATH if TESTS ]`, where either the path or the tests may be left out.
type query struct {
	allEnvs, ignoreErrors bool
	export                []string // nil to list the nodes' names
	tests                 []test
}

// A test compares another node's export with a literal, or with a parameter of this node.
type test struct {
	or, unequal bool
	export      []string
	self        []string
	literal     *pyyaml.Node
}

const operandPattern = `(-?\d+(?:\s|$)|-?(?:\d+\.\d*|\.\d+)|[!-~]+)`

type queryTokens struct{ option, word, when, join, operand, compare *regexp.Regexp }

var queryGrammar = sync.OnceValue(func() queryTokens {
	token := func(expr string) *regexp.Regexp { return regexp.MustCompile(`^\s*(?i:` + expr + `)`) }
	return queryTokens{
		option:  token(`(\+AllEnvs|\+IgnoreErrors)`),
		word:    token(`([!-~]+)`),
		when:    token(`(if)`),
		join:    token(`(and|or)`),
		operand: token(operandPattern),
		compare: token(`(==|!=)`),
	}
})

var errQuery = errors.New("an inventory query must read `exports:KEY`, `if TEST` or `exports:KEY if TEST`, " +
	"where TEST is `exports:KEY == VALUE` with spaces, and VALUE does not merely start like a number")

// A cursor is the unread part of a query.
type cursor string

// take reads a token, or gives "".
func (c *cursor) take(token *regexp.Regexp) string {
	match := token.FindStringSubmatch(string(*c))
	if match == nil {
		return ""
	}
	*c = (*c)[len(match[0]):]
	return strings.TrimSpace(match[1])
}

func (c cursor) atEnd() bool { return strings.TrimSpace(string(c)) == "" }

func (s *settings) parseQuery(text string) (*query, error) {
	q := &query{}
	c := cursor(text)
	g := queryGrammar()
	for option := c.take(g.option); option != ""; option = c.take(g.option) {
		if strings.EqualFold(option, "+AllEnvs") {
			q.allEnvs = true
		} else {
			q.ignoreErrors = true
		}
	}
	afterPath := c
	if path := afterPath.take(g.word); path != "" {
		q.tests = s.parseTests(afterPath)
		if q.tests != nil || afterPath.atEnd() {
			q.export = s.split(path)[1:]
			return q, nil
		}
	}
	q.tests = s.parseTests(c)
	if q.tests == nil {
		return nil, errQuery
	}
	return q, nil
}

// parseTests reads from `if` to the end, or gives nil.
func (s *settings) parseTests(c cursor) (tests []test) {
	g := queryGrammar()
	for join := c.take(g.when); join != ""; join = c.take(g.join) {
		left := c.take(g.operand)
		compare := c.take(g.compare)
		right := c.take(g.operand)
		t := test{or: strings.EqualFold(join, "or"), unequal: compare == "!="}
		t.set(s, left)
		t.set(s, right)
		if compare == "" || right == "" || t.export == nil || t.self == nil && t.literal == nil {
			return nil
		}
		tests = append(tests, t)
	}
	if !c.atEnd() {
		return nil
	}
	return tests
}

func (t *test) set(s *settings, operand string) {
	path := s.split(operand)
	digits := strings.Replace(strings.TrimPrefix(operand, "-"), ".", "", 1)
	switch first := strings.ToLower(path[0]); {
	case first == "exports":
		t.export = path[1:]
	case first == "self":
		t.self = path[1:]
	case first == "true" || first == "false":
		t.literal = pyyaml.NewBool(first == "true")
	case digits == "" || strings.Trim(digits, "0123456789") != "":
		t.literal = pyyaml.NewString(operand)
	case strings.Contains(operand, ".") || digits[0] == '0': // As a float, 010 is ten.
		t.literal = &pyyaml.Node{Kind: pyyaml.Float, Text: operand}
	default:
		t.literal = &pyyaml.Node{Kind: pyyaml.Int, Text: operand}
	}
}
