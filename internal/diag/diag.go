// Package diag reports problems in users' input. A Problem says where it is,
// what is wrong and how to fix it; a List gathers all that one run finds.
//
// Checks take a *List, add to it and carry on. The caller prints the list and
// stops if List.Failed.
package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Pos is a place in an input. File may name a flag, such as "--ip". Line and
// Column count from 1; 0 means unknown.
type Pos struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Severity says what a problem does to the run.
type Severity string

// An Error stops the run, a Warning stops it under --strict, a Note never does.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Problem is one finding. It is also an error, for functions that can find only one.
type Problem struct {
	Pos
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint,omitempty"`
	Rule     string   `json:"rule,omitempty"` // see Under
}

// Errorf makes a problem of severity Error.
func Errorf(pos Pos, format string, args ...any) *Problem {
	return &Problem{Pos: pos, Severity: Error, Message: fmt.Sprintf(format, args...)}
}

// Fix sets the hint that tells the user what to do.
func (p *Problem) Fix(format string, args ...any) *Problem {
	p.Hint = fmt.Sprintf(format, args...)
	return p
}

func (p *Problem) Error() string {
	text := string(p.Severity) + ": " + p.Message
	if pos := p.Pos; pos.File != "" {
		text = pos.String() + ": " + text
	}
	if p.Rule != "" {
		first, _, _ := strings.Cut(text, "\n")
		text = first + " [" + p.Rule + "]" + text[len(first):]
	}
	if p.Hint != "" {
		text += "\n  hint: " + p.Hint
	}
	return text
}

// List holds problems in the order found. It is not safe for concurrent use.
type List []*Problem

// Errorf adds an error.
func (l *List) Errorf(pos Pos, format string, args ...any) *Problem {
	return l.add(Error, Errorf(pos, format, args...))
}

// Warnf adds a warning.
func (l *List) Warnf(pos Pos, format string, args ...any) *Problem {
	return l.add(Warning, Errorf(pos, format, args...))
}

// Notef adds a note.
func (l *List) Notef(pos Pos, format string, args ...any) *Problem {
	return l.add(Note, Errorf(pos, format, args...))
}

func (l *List) add(severity Severity, p *Problem) *Problem {
	p.Severity = severity
	*l = append(*l, p)
	return p
}

// Add records err, if it is not nil, and reports whether it did. An error that
// has no position of its own is placed at pos.
func (l *List) Add(pos Pos, err error) bool {
	if err == nil {
		return false
	}
	if list, ok := errors.AsType[List](err); ok {
		for _, problem := range list {
			l.Add(pos, problem)
		}
	} else if problem, ok := errors.AsType[*Problem](err); ok {
		placed := *problem
		if placed.File == "" {
			placed.Pos = pos
		}
		*l = append(*l, &placed)
	} else if failure, ok := err.(*fs.PathError); ok { //nolint:errorlint // A wrapped one has its own wording.
		l.Errorf(pos, "%s: %v", failure.Path, failure.Err)
	} else {
		l.Errorf(pos, "%v", err)
	}
	return true
}

// Failed reports whether the list holds an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(p *Problem) bool { return p.Severity == Error })
}

// Err returns the list as an error if it holds one, else nil.
func (l List) Err() error {
	if l.Failed() {
		return l
	}
	return nil
}

// Unique drops repeats, which arise when several drives or nodes share an input.
func (l List) Unique() List {
	seen := make(map[Problem]bool, len(l))
	return slices.DeleteFunc(slices.Clone(l), func(p *Problem) bool {
		repeat := seen[*p]
		seen[*p] = true
		return repeat
	})
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Strict returns the list with its warnings made errors.
func (l List) Strict() List {
	strict := make(List, len(l))
	for i, p := range l {
		copied := *p
		if p.Severity == Warning {
			copied.Severity = Error
		}
		strict[i] = &copied
	}
	return strict
}
