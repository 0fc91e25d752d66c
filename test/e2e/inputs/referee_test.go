//go:build e2e

// Package inputs holds our reading of user-data and network files to cloud-init's own.
package inputs

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// suites are the Debian releases whose cloud-init scripts/deps/cloud-init.sh unpacks: 20.4, 22.4 and 25.1.
var suites = []string{"bullseye", "bookworm", "trixie"}

func unpacked(suite string, path ...string) string {
	return testkit.Cache(append([]string{"cloud-init-" + suite}, path...)...)
}

const pythonPath = "usr/lib/python3/dist-packages"

type question struct {
	Kind string `json:"kind"`
	Data []byte `json:"data"`
}

type answer[Value any] struct {
	Value    Value
	Warnings []string
}

func ask[Value any](t *testing.T, suite string, questions []question) (answers []answer[Value]) {
	t.Helper()
	input, err := json.Marshal(questions)
	testkit.Must(t, err)
	cmd := exec.Command("/usr/bin/python3", "-W", "ignore", "referee.py")
	cmd.Env = append(os.Environ(), "PYTHONPATH="+unpacked(suite, pythonPath))
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(out, &answers))
	if len(answers) != len(questions) {
		t.Fatalf("%d answers to %d questions", len(answers), len(questions))
	}
	return answers
}
