// Package yamlgen makes YAML for tests: documents of every style, and the same with slips of the hand.
package yamlgen

import (
	"math/rand/v2"
	"strings"
)

// Scalars are written forms whose type or text parsers disagree on.
func Scalars() []string {
	return append(strings.Fields(`a b key name x-y y n yes No ON off TRUE tRue ~ null Null 0 1 -1 +1 007 0644 089 0o644 0x1F 0X1F 0b11 0x_ 1_000
		1.0 1. .5 -.5 1e3 1.0e3 1.0e+3 1.5e-7 .inf -.Inf .nan 1:30 80:80 0:30 1:30.5 52:54:00:12:34:56 10.0.0.1 2019.2.0 10s -v --x
		123456789012345678901234567890 2019-02-14 2019-2-4 2019-13-45 2019-02-14T1:02:03Z 2019-02-14t10:00:00.5-05:00
		http://h/p?q=1 a:b a#b a,b a[0] ${a:b} $[x] é 日本 = << '' "" 'a' "a" 'it''s' "a\"b" "a\\" "\n" "\x41" "\u00e9" "\q" "\/" '#' "yes"
		:a ?a a? a: - a- @a %a !!str &a *a`),
		"two words", "a  b", "a #c", "'a: b'", "'a\tb'", "2019-02-14 10:00:00", "!!str 1", "!!int '7'", "!!float 1",
		"!!binary aGk=", "!x y", "&b v", "*b")
}

// Documents gives count texts, the same for the same seed.
func Documents(seed uint64, count int) []string {
	g := generator{rand.New(rand.NewPCG(seed, 0)), Scalars()}
	documents := make([]string, count)
	for i := range documents {
		text := g.pick("", "", "", "", "", "", "---\n", "# c\n", "--- # c\n",
			"%YAML 1.1\n---\n") + g.block("", 0) + g.pick("", "", "", "", "", "", "", "\n", "...\n")
		for range g.IntN(3) {
			text = g.slip(text)
		}
		documents[i] = text
	}
	return documents
}

type generator struct {
	*rand.Rand
	scalars []string
}

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) scalar() string {
	if g.IntN(2) == 0 {
		return g.pick(g.scalars[:5]...)
	}
	return g.pick(g.scalars...)
}

func (g generator) block(indent string, depth int) (text string) {
	isList := g.IntN(3) == 0
	for range 1 + g.IntN(3) {
		if isList {
			text += indent + "-"
		} else {
			text += indent + g.scalar() + ":"
		}
		inner := indent + g.pick(" ", "  ", "  ", "    ")
		switch choice := g.IntN(12); {
		case choice == 0 && depth < 3 && isList:
			text += " " + strings.TrimLeft(g.block(indent+"  ", depth+1), " ")
		case choice < 4 && depth < 3:
			text += g.pick("\n", "\n", "\n", " # c\n", "\n\n", " &m\n") + g.block(g.pick(inner, inner, inner, indent), depth+1)
		case choice == 4:
			text += " " + g.pick("|", ">") + g.pick("", "", "-", "+", "2", " # c") + "\n"
			for range 1 + g.IntN(4) {
				text += g.pick(inner+"text", inner+"a: b", inner+"# c", inner+" more", inner+"a\tb", "", inner, inner+"  ") + "\n"
			}
		case choice == 5:
			text += " " + g.flow(0) + "\n"
		default:
			text += " " + g.scalar() + g.pick("\n", "\n", "\n", "\n", "\n", "\n", " \n", " # c\n", "\n# c\n", "\n"+inner+"more\n")
		}
	}
	return text
}

func (g generator) flow(depth int) string {
	isList := g.IntN(2) == 0
	items := make([]string, g.IntN(3))
	for i := range items {
		items[i] = g.scalar()
		if depth < 2 && g.IntN(5) == 0 {
			items[i] = g.flow(depth + 1)
		}
		if !isList {
			items[i] = g.scalar() + ": " + items[i]
		}
	}
	if text := strings.Join(items, g.pick(", ", ", ", ",", " ,\n     ")); isList {
		return "[" + text + "]"
	}
	return "{" + strings.Join(items, ", ") + "}"
}

func (g generator) slip(text string) string {
	runes := []rune(text)
	if len(runes) == 0 {
		return text
	}
	at := g.IntN(len(runes))
	if g.IntN(3) == 0 {
		return string(runes[:at]) + string(runes[at+1:])
	}
	return string(runes[:at]) + g.pick(" ", " ",
		" ", "\n", "\t", ":", "-", "#", "'", `"`, ",", "]", "?", "\r\n") + string(runes[at:])
}
