package pyyaml

import (
	"encoding/base64"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// The patterns of the YAML 1.1 type repository, compiled late to keep start-up short.
var (
	intPattern   = pattern(`[-+]?(0b[01_]+|0[0-7_]*|0x[\da-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)*)`)
	floatPattern = pattern(`([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)`)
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
	case !isDigit(text[0]) && text[0] != '+' && text[0] != '-' && text[0] != '.':
		return String
	case looksLikeTimestamp(text):
		return Timestamp
	case intPattern().MatchString(text):
		return Int
	case floatPattern().MatchString(text):
		return Float
	}
	return String
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func allDigits(text string) bool {
	for i := range len(text) {
		if !isDigit(text[i]) {
			return false
		}
	}
	return text != ""
}

// isDecimal reports whether text is an integer as Python prints one.
func isDecimal(text string) bool { return allDigits(text) && (text[0] != '0' || text == "0") }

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

// decodeBinary gives the bytes of a Binary node.
func (n *Node) decodeBinary() ([]byte, error) {
	return base64.StdEncoding.DecodeString(n.base64())
}

// base64 is a Binary node's text, less the stray characters that Python skips.
func (n *Node) base64() string {
	return strings.Map(func(r rune) rune {
		if r < 0x80 && (isDigit(byte(r)) || unicode.IsLetter(r) || r == '+' || r == '/' || r == '=') {
			return r
		}
		return -1
	}, n.Text)
}

func isPythonFloat(text string) bool {
	digits, _ := unsigned(text)
	_, err := strconv.ParseFloat(digits, 64)
	return err == nil && !strings.ContainsAny(digits, "xX")
}
