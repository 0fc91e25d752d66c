package console

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
}

// WriteJUnit writes one test case for each step, from the last of its lines. A step
// left running is a failure, and so is a failed verdict that no step accounts for.
func WriteJUnit(w io.Writer, name string, lines []Line) error {
	suite := junitSuite{Name: name}
	seconds := 0.0
	for _, line := range lastOfEach(lines) {
		test := junitCase{Name: line.Step, Class: name, Time: fmt.Sprintf("%.3f", line.Seconds)}
		switch line.State {
		case Failed, Waiting:
			test.Failure = &junitMessage{line.Detail}
			suite.Failures++
		case Running:
			test.Failure = &junitMessage{"did not finish"}
			suite.Failures++
		case Skipped:
			test.Skipped = &junitMessage{line.Detail}
			suite.Skipped++
		case Pending:
			test.Skipped = &junitMessage{"not reached"}
			suite.Skipped++
		default:
			test.Output = line.Detail
		}
		seconds += line.Seconds
		suite.Cases = append(suite.Cases, test)
	}
	suite.Tests = len(suite.Cases)
	suite.Time = fmt.Sprintf("%.3f", seconds)
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func lastOfEach(lines []Line) []Line {
	var steps []Line
	var verdict Line
	for _, line := range lines {
		if line.IsVerdict() {
			verdict = line
		} else if i := slices.IndexFunc(steps, func(l Line) bool { return l.Number == line.Number }); i >= 0 {
			steps[i] = line
		} else {
			steps = append(steps, line)
		}
	}
	explained := slices.ContainsFunc(steps, func(l Line) bool { return l.State == Failed })
	if verdict.State == Failed && !explained || verdict.State == Waiting && len(steps) == 0 {
		verdict.Step = "first boot"
		steps = append(steps, verdict)
	}
	return steps
}
