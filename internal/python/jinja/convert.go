package jinja

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

func fromNode(n *pyyaml.Node) value { return fromTree(n, fromScalar) }

func fromTree(n *pyyaml.Node, scalar func(*pyyaml.Node) value) value {
	switch {
	case n.IsNull():
		return none{}
	case n.Kind == pyyaml.List:
		l := &list{items: make([]value, len(n.Items))}
		for i, item := range n.Items {
			l.items[i] = fromTree(item, scalar)
		}
		return l
	case n.Kind == pyyaml.Map:
		d := &dict{keys: make([]value, 0, len(n.Pairs)), values: make([]value, 0, len(n.Pairs))}
		for _, pair := range n.Pairs {
			d.set(fromNode(pair.Key), fromTree(pair.Value, scalar))
		}
		return d
	}
	return scalar(n)
}

func fromScalar(n *pyyaml.Node) value {
	switch n.Kind {
	case pyyaml.Bool:
		return boolean(n.Bool())
	case pyyaml.Int:
		if i, err := strconv.Atoi(n.Text); err == nil && (n.Text[0] > '0' || i == 0) {
			return integer(i)
		}
		if i := n.Int(); i.IsInt64() {
			return integer(i.Int64())
		}
		return huge(n.Str())
	case pyyaml.Float:
		return float(n.Float())
	default:
		return str(n.Text)
	}
}

func toNode(v value, pos diag.Pos, level walk) *pyyaml.Node {
	n := &pyyaml.Node{Pos: pos}
	switch v := v.(type) {
	case none:
	case boolean:
		n.Kind = pyyaml.Bool
		n.Text = strconv.FormatBool(bool(v))
	case integer, huge:
		n.Kind = pyyaml.Int
		n.Text = text(v)
	case float:
		n.Kind, n.Text = pyyaml.Float, pyyaml.NewFloat(float64(v)).Text
	case *list:
		n.Kind = pyyaml.List
		for _, item := range v.items {
			n.Items = append(n.Items, toNode(item, pos, level.deeper()))
		}
	case *dict:
		n.Kind = pyyaml.Map
		for key, item := range v.all() {
			n.Pairs = append(n.Pairs,
				pyyaml.Pair{Key: toNode(key, pos, level.deeper()), Value: toNode(item, pos, level.deeper())})
		}
	default:
		n.Kind = pyyaml.String
		n.Text = text(v)
	}
	return n
}

// text is Python's str().
func text(v value) string {
	switch v := v.(type) {
	case str:
		return string(v)
	case integer:
		return strconv.FormatInt(int64(v), 10)
	case nothing:
		return ""
	case *module:
		return v.text
	}
	return repr(v)
}

// repr is Python's repr().
func repr(v value) string {
	var out strings.Builder
	writeRepr(&out, v, false, walk{})
	return out.String()
}

// writeRepr writes a map's texts of several lines in YAML's quotes if asSalt is set.
func writeRepr(out *strings.Builder, v value, asSalt bool, level walk) {
	limitText(out.Len())
	switch v := defined(v).(type) {
	case none:
		out.WriteString("None")
	case boolean:
		out.WriteString(choose(bool(v), "True", "False"))
	case integer:
		out.WriteString(strconv.FormatInt(int64(v), 10))
	case huge:
		out.WriteString(string(v))
	case float:
		out.WriteString(pyyaml.FormatFloat(float64(v)))
	case str:
		out.WriteString(pyyaml.NewString(string(v)).Repr())
	case binaryText:
		out.WriteString((&pyyaml.Node{Kind: pyyaml.Binary, Text: encodeBase64(string(v))}).Repr())
	case *list:
		if v.kind >= lazyKind {
			panic(failf("a range or the result of a filter such as map cannot be printed").fix("add `| list` or `| join(...)`"))
		}
		out.WriteString(choose(v.kind == tupleKind, "(", "["))
		for i, item := range v.items {
			out.WriteString(choose(i > 0, ", ", ""))
			writeRepr(out, item, asSalt, level.deeper())
		}
		out.WriteString(choose(v.kind == tupleKind, choose(len(v.items) == 1, ",)", ")"), "]"))
	case *dict:
		out.WriteString("{")
		for i, key := range v.keys {
			out.WriteString(choose(i > 0, ", ", ""))
			writeRepr(out, key, asSalt, level.deeper())
			out.WriteString(": ")
			if s, ok := v.values[i].(str); ok && asSalt && strings.ContainsAny(string(s), "\n\r\t") {
				out.WriteString(pyyaml.DoubleQuoted(string(s)))
				continue
			}
			writeRepr(out, v.values[i], asSalt, level.deeper())
		}
		out.WriteString("}")
	case *function:
		panic(failf("%s is a function, and cannot be printed", v.name).
			fix("call it, or write ['%s'] for a key of that name", v.name))
	default:
		panic(failf("%s cannot be printed", v.typeName()))
	}
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func isInteger(v value) bool { return is[integer](v) || is[boolean](v) }
func isNumber(v value) bool  { return isInteger(v) || is[float](v) }

// toInt takes an integer, or a boolean as one.
func toInt(v value) int {
	if b, ok := v.(boolean); ok {
		return choose(bool(b), 1, 0)
	}
	return int(as[integer](v))
}

func toFloat(v value) float64 {
	if isInteger(v) {
		return float64(toInt(v))
	}
	return float64(as[float](v))
}

func truncate(f float64) integer {
	if !(math.Abs(f) < math.MaxInt64) {
		panic(errOverflow())
	}
	return integer(f)
}

func errOverflow() failure { return failf("integers past 64 bits are not supported") }

// parseFloat is Python's float() of text.
func parseFloat(s string) (float64, bool) {
	s = strings.TrimFunc(s, isSpace)
	f, err := strconv.ParseFloat(withoutSeparators(s), 64)
	return f, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(s, "xX")
}

// parseInt is Python's int() of text.
func parseInt(s string, base int) (integer, bool) {
	s = strings.ToLower(strings.TrimFunc(s, isSpace))
	prefix := map[int]string{2: "0b", 8: "0o", 16: "0x"}[base]
	if prefix != "" && strings.HasPrefix(strings.TrimLeft(s, "+-"), prefix) {
		base = 0
	}
	i, err := strconv.ParseInt(withoutSeparators(s), base, 64)
	if errors.Is(err, strconv.ErrRange) {
		panic(errOverflow())
	}
	return integer(i), err == nil
}

// withoutSeparators drops the underscores of 1_000, if each stands between two digits.
func withoutSeparators(s string) string {
	for i := range len(s) {
		if s[i] == '_' && (i == 0 || i == len(s)-1 || !isDigit(s[i-1]) || !isDigit(s[i+1])) {
			return s
		}
	}
	return strings.ReplaceAll(s, "_", "")
}
