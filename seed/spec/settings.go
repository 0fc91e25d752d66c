// Package spec turns a drive.yaml and command-line flags into the settings of
// each drive. It opens none of the files that they name.
//
// Settings come in layers: the spec's top level, a drive's own entry, the
// flags. In a later layer scalars and lists replace, env and allow merge, and null removes.
package spec

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/spec/allow"
)

// Value is a setting as the user wrote it. The zero Value means unset.
type Value struct {
	Text string
	Pos  diag.Pos
	Dir  string // where a relative path starts

	// Variable names an entry of a spec's env map, and Removed is set if it was null.
	Variable string
	Removed  bool
}

// IsSet reports whether the value was given.
func (v Value) IsSet() bool { return v.Pos.File != "" }

// Path reads the value as a local path.
func (v Value) Path() string {
	if rest, ok := strings.CutPrefix(v.Text, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(v.Text) || v.Dir == "" {
		return v.Text
	}
	return filepath.Join(v.Dir, v.Text)
}

// Settings is one layer, or several joined. A key without values is removed.
type Settings map[Key][]Value

// Get returns the value of a Text key.
func (s Settings) Get(key Key) Value {
	if values := s[key]; len(values) > 0 {
		return values[0]
	}
	return Value{}
}

// Texts returns the values of a List key.
func (s Settings) Texts(key Key) (texts []string) {
	for _, value := range s[key] {
		texts = append(texts, value.Text)
	}
	return texts
}

// Has reports whether a key is set, and for a Switch, on.
func (s Settings) Has(key Key) bool { return len(s[key]) > 0 }

// Choice returns the value of a key that has Choices, or its default.
func (s Settings) Choice(key Key) string {
	if s.Has(key) {
		return s.Get(key).Text
	}
	definition, _ := Define(key)
	return definition.Choices[0]
}

// SetFlag records what the command line gave for key. An empty text removes the key.
func (s Settings) SetFlag(key Key, texts []string, problems *diag.List) {
	definition, _ := Define(key)
	values := make([]Value, len(texts))
	for i, text := range texts {
		values[i] = Value{Text: text, Pos: diag.Pos{File: "--" + string(key)}}
	}
	s.set(definition, values, problems)
}

func (s Settings) set(definition Definition, values []Value, problems *diag.List) {
	s[definition.Key] = nil
	if definition.Key == Allow {
		values = splitRules(values)
	}
	for _, value := range values {
		if value.Text == "" && value.Variable == "" {
			continue
		}
		if definition.Choices != nil {
			value.Text = strings.ToLower(value.Text)
			if !slices.Contains(definition.Choices, value.Text) {
				problems.Errorf(value.Pos, "unknown %s %q", definition.Key, value.Text).
					Fix("use one of %s", strings.Join(definition.Choices, ", ")).Suggest(value.Text, definition.Choices)
				continue
			}
		}
		if definition.Shape == Switch {
			on, ok := pyyaml.ParseBool(value.Text)
			if !ok {
				problems.Errorf(value.Pos, "%s takes true or false, not %q", definition.Key, value.Text)
			}
			if !on {
				continue
			}
		}
		s[definition.Key] = append(s[definition.Key], value)
	}
}

func splitRules(values []Value) (rules []Value) {
	for _, value := range values {
		for _, rule := range allow.Split(value.Text) {
			rules = append(rules, Value{Text: rule, Pos: value.Pos})
		}
	}
	return rules
}

// overlaid returns s with a later layer applied.
func (s Settings) overlaid(later Settings) Settings {
	joined := Settings{}
	maps.Copy(joined, s)
	for _, ways := range rivals {
		for i, way := range ways {
			if later.Has(way[0]) {
				joined.remove(slices.Concat(slices.Concat(ways[:i], ways[i+1:])...))
			}
		}
	}
	if addresses, given := later[IP]; given && len(addresses) == 0 {
		joined.remove(rivals[0][0])
	} else if strings.Contains(later.Get(IP).Text, "/") {
		delete(joined, Netmask)
	}
	for key, values := range later {
		if (key == Env || key == Allow) && len(values) > 0 {
			values = slices.Concat(joined[key], values)
		}
		joined[key] = values
	}
	return joined
}

func (s Settings) remove(keys []Key) {
	for _, key := range keys {
		delete(s, key)
	}
}
