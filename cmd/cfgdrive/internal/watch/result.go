package watch

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// Result is how a node's first boot went.
type Result struct {
	Name   string         `json:"drive,omitempty"`
	State  console.State  `json:"state"`
	Step   string         `json:"step,omitempty"`
	Detail string         `json:"detail,omitempty"`
	Steps  []console.Line `json:"steps"`
}

// Result joins a verdict with the steps that led to it.
func (b *Boot) Result(name string, verdict console.Line) Result {
	return Result{Name: name, State: verdict.State, Step: verdict.Step, Detail: verdict.Detail, Steps: b.Steps()}
}

// Problem is nil only if first boot was seen to succeed.
func (r Result) Problem() *diag.Problem {
	switch {
	case r.State == console.Done:
		return nil
	case r.Step != "":
		return diag.Errorf(diag.Pos{}, "first boot failed at step %q: %s", r.Step, r.Detail)
	}
	return diag.Errorf(diag.Pos{}, "first boot failed: %s", r.Detail)
}

// WriteJUnit writes a suite for each node. A verdict of done is a case too, so that a drive with no plan has one.
func WriteJUnit(w io.Writer, results []Result) error {
	var suites bytes.Buffer
	for _, r := range results {
		lines := slices.Clone(r.Steps)
		if r.State == console.Done {
			lines = append(lines, console.Line{Number: -1, Step: CloudInitStep, State: console.OK})
		}
		var suite bytes.Buffer
		lines = append(lines, console.Line{State: r.State, Step: r.Step, Detail: r.Detail})
		if err := console.WriteJUnit(&suite, r.Name, lines); err != nil {
			return err
		}
		suites.Write(bytes.TrimPrefix(suite.Bytes(), []byte(xml.Header)))
	}
	format := "%s<testsuites>\n%s</testsuites>\n"
	if len(results) == 1 {
		format = "%s%s"
	}
	_, err := fmt.Fprintf(w, format, xml.Header, &suites)
	return err
}
