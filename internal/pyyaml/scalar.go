package pyyaml

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The patterns of the YAML 1.1 type repository, compiled late to keep start-up short.
var (
	intPattern   = pattern(`[-+]?(0b[01_]+|0[0-7_]*|0x[\da-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)*)`)
	floatPattern = pattern(`([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)`)
	timePattern  = pattern(`\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expr + `)$`) })
}

// KindOf gives the type that text has when written without quotes.
func KindOf(text string) Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
		"no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return Bool
	}
	switch {
	case !strings.Contains("0123456789+-.", text[:1]) || strings.Count(text, ".") > 1:
		return String
	case intPattern().MatchString(text):
		return Int
	case floatPattern().MatchString(text):
		return Float
	case timePattern().MatchString(text):
		return Timestamp
	}
	return String
}

// ParseBool reads a boolean as people write one: true, yes, on, 1 or their opposites, in any case.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

// Bool is the value of a Bool node.
func (n *Node) Bool() bool {
	value, _ := ParseBool(n.Text)
	return value
}

// Int is the exact value of an Int node.
func (n *Node) Int() *big.Int {
	digits, negative := unsigned(n.Text)
	total := new(big.Int)
	if strings.Contains(digits, ":") {
		for part := range strings.SplitSeq(digits, ":") {
			if place, ok := new(big.Int).SetString(part, 10); ok {
				total.Mul(total, big.NewInt(60)).Add(total, place)
			}
		}
	} else if value, ok := new(big.Int).SetString(digits, 0); ok {
		total = value
	}
	if negative {
		total.Neg(total)
	}
	return total
}

// Float is the value of a Float node.
func (n *Node) Float() float64 {
	digits, negative := unsigned(strings.ToLower(n.Text))
	if digits == ".inf" || digits == ".nan" {
		digits = digits[1:]
	}
	var total float64
	for part := range strings.SplitSeq(digits, ":") {
		place, _ := strconv.ParseFloat(part, 64) // Out of range gives infinity, as in Python.
		total = total*60 + place
	}
	if negative {
		return -total
	}
	return total
}

func unsigned(text string) (digits string, negative bool) {
	return strings.TrimLeft(strings.ReplaceAll(text, "_", ""), "+-"), strings.HasPrefix(text, "-")
}

// Str is what Python's str() gives for a scalar: "True", "None", "420", "1e+16".
func (n *Node) Str() string {
	switch n.Kind {
	case Null:
		return "None"
	case Bool:
		if n.Bool() {
			return "True"
		}
		return "False"
	case Int:
		return n.Int().String()
	case Float:
		return FormatFloat(n.Float())
	default:
		return n.Text
	}
}

// FormatFloat prints f as Python does.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+"))
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
