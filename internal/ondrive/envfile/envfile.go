// Package envfile reads files of shell variables as a shell would, but runs nothing.
//
// An Env is filled in order, and the later setting wins:
//
//	var env envfile.Env
//	env.Read("site.env", &problems)
//	env.Assign("MCP_VERSION=2019.2.0", pos, &problems)
//	text := env.Marshal()
//
// A file's ${X:-y} sees only what the Env already holds, never this process's
// environment, so a drive does not depend on who builds it. Messages name
// variables but never show their values.
package envfile

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"cfgdrive/internal/diag"
)

// Limits on one Env. Linux starts no program that is given a variable of 128 KiB.
const (
	MaxValue = 127 << 10
	MaxVars  = 10_000
	MaxTotal = 1 << 20
)

// Var is one variable, and the place that set it last.
type Var struct {
	Name, Value string
	Pos         diag.Pos
}

// Env is a set of variables. The zero value is empty and ready for use.
type Env struct {
	vars map[string]Var
	size int
}

// Clone returns a copy that can be changed on its own.
func (e *Env) Clone() *Env { return &Env{maps.Clone(e.vars), e.size} }

// Lookup finds a variable.
func (e *Env) Lookup(name string) (Var, bool) {
	v, ok := e.vars[name]
	return v, ok
}

// Vars lists the variables by name.
func (e *Env) Vars() []Var {
	return slices.SortedFunc(maps.Values(e.vars), func(a, b Var) int { return strings.Compare(a.Name, b.Name) })
}

// Delete removes a variable.
func (e *Env) Delete(name string) {
	if old, ok := e.vars[name]; ok {
		e.size -= len(name) + len(old.Value)
		delete(e.vars, name)
	}
}

// Set gives a variable a value, which is taken as it stands.
func (e *Env) Set(name, value string, pos diag.Pos, problems *diag.List) {
	problems.Add(pos, e.set(Var{name, value, pos}))
}

// Assign sets a variable from a flag's NAME=VALUE. A bare NAME takes its value
// from this process's environment, which keeps a secret off the command line.
func (e *Env) Assign(setting string, pos diag.Pos, problems *diag.List) {
	name, value, given := strings.Cut(setting, "=")
	if !given {
		value, given = os.LookupEnv(name)
	}
	if !given {
		problems.Errorf(pos, "%s has no value, and is not set in the environment", name).
			Fix("write NAME=VALUE, or export it first")
		return
	}
	e.Set(name, value, pos, problems)
}

func (e *Env) set(v Var) error {
	switch v.Name {
	case "UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO":
		return diag.Errorf(v.Pos, "%s is read-only in bash, so sourcing the file would fail", v.Name).
			Fix("give it another name")
	}
	switch {
	case !syntax.ValidName(v.Name):
		return badName(v.Name, v.Pos)
	case strings.Contains(v.Value, "\x00") || !utf8.ValidString(v.Value):
		return diag.Errorf(v.Pos, "the value of %s is not UTF-8 text", v.Name).Fix("encode it, for example as base64")
	case len(v.Value) > MaxValue:
		return tooLong(v.Pos)
	}
	e.Delete(v.Name)
	if len(e.vars) >= MaxVars || e.size+len(v.Name)+len(v.Value) > MaxTotal {
		return &fatal{diag.Errorf(v.Pos, "past the limit of %d variables or %d MiB in all", MaxVars, MaxTotal>>20)}
	}
	if e.vars == nil {
		e.vars = map[string]Var{}
	}
	e.vars[v.Name] = v
	e.size += len(v.Name) + len(v.Value)
	return nil
}

// fatal is a problem that every later line would repeat.
type fatal struct{ *diag.Problem }

func (f *fatal) Unwrap() error { return f.Problem }

func badName(name string, pos diag.Pos) error {
	const longestSlip = 30
	shown := strconv.Quote(name)
	if len(name) > longestSlip || strings.ContainsAny(name, "+/:@") { // It may be a secret on a line of its own.
		shown = "the text before the ="
	}
	return diag.Errorf(pos, "%s is not a valid variable name", shown).
		Fix("use letters, digits and _, and do not start with a digit")
}

func tooLong(pos diag.Pos) error {
	return diag.Errorf(pos, "the value is longer than the limit of %d KiB", MaxValue>>10).
		Fix("put bulk data on the drive with `add`")
}

// Quote makes text one word for a shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Marshal writes `export` lines that give any POSIX shell exactly these values.
func (e *Env) Marshal() []byte {
	var out bytes.Buffer
	// CR and LF are parted so that no reader takes them for a line ending.
	quote := strings.NewReplacer("'", `'\''`, "\r\n", "\r''\n")
	for _, v := range e.Vars() {
		out.WriteString("export " + v.Name + "='" + quote.Replace(v.Value) + "'\n")
	}
	return out.Bytes()
}
