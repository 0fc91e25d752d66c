//go:build e2e

// Package model_test compares cfgdrive model with Debian's reclass, on generated models.
package model_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestGeneratedModels(t *testing.T) {
	compare(t, 900, func(seed uint64) map[string]string {
		return generator{rand.New(rand.NewPCG(seed, 1)), int(seed%3) * 20, seed%2 == 0, seed%5 < 2}.model()
	})
}

func TestLayeredReferences(t *testing.T) {
	compare(t, 600, func(seed uint64) map[string]string {
		return generator{Rand: rand.New(rand.NewPCG(seed, 3)), faults: int(seed%2) * 30}.layers()
	})
}

func TestReferenceGrammar(t *testing.T) {
	compare(t, 1200, func(seed uint64) map[string]string { return generator{Rand: rand.New(rand.NewPCG(seed, 2))}.text() })
}

func compare(t *testing.T, count int, generate func(seed uint64) map[string]string) {
	t.Parallel()
	top, dirs := t.TempDir(), make([]string, count)
	for i := range dirs {
		dirs[i] = filepath.Join(top, fmt.Sprint(i))
		testkit.WriteFiles(t, dirs[i], generate(uint64(i)))
	}
	var outcomes []struct{ Node, Error string }
	testkit.Must(t, json.Unmarshal([]byte(testkit.Run(t, ".", append([]string{"/usr/bin/python3", "referee.py"}, dirs...)...)), &outcomes))
	tally := map[string]int{}
	var faults, warned, foreseen int
	for i, theirs := range outcomes {
		var stderr strings.Builder
		cmd := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), "model", "render", "n0")
		cmd.Dir = dirs[i]
		cmd.Stderr = &stderr
		ours, _ := cmd.Output()
		tally[theirs.Error]++
		warns := strings.Contains(stderr.String(), "[model-key-order]")
		if warns {
			warned++
		}
		if theirs.Error == "" && canonical(t, string(ours)) == canonical(t, theirs.Node) ||
			theirs.Error != "" && cmd.ProcessState.ExitCode() == 1 && strings.Contains(stderr.String(), reasons[theirs.Error]) {
			continue
		}
		if warns {
			foreseen++
			continue
		}
		faults++
		if faults <= 5 {
			t.Errorf("model %d: %q\nreclass: %s%s\nours:    %s%s",
				i, generate(uint64(i)), canonical(t, theirs.Node), theirs.Error, canonical(t, string(ours)), &stderr)
		}
	}
	t.Logf("%d differ in silence; %d draw a warning on key order, of which %d differ; reclass's outcomes: %v",
		faults, warned, foreseen, tally)
	if warned > count*4/5 {
		t.Errorf("%d of %d models draw a warning, which excuses too many", warned, count)
	}
	if good := tally[""]; good < count/5 || good > count*9/10 {
		t.Errorf("%d of %d models render, which tries one side too little", good, count)
	}
}

// reasons maps reclass's exceptions to words of our messages.
var reasons = map[string]string{
	"ClassNotFound": "not found", "ClassNameResolveError": "not resolvable", "ParseError": "cannot parse", "TypeMergeError": "cannot merge",
	"ChangedConstantError": "constant", "InfiniteRecursionError": "cycle", "ResolveErrorList": "cannot resolve",
}

// canonical keeps the order of keys, but for a query's answer, which reclass gives in the order of the disk.
func canonical(t *testing.T, text string) string {
	t.Helper()
	doc, err := pyyaml.Parse("output", []byte(text))
	testkit.Must(t, err)
	if q := doc.Root.Get("parameters", "q"); q != nil {
		*q = *q.Sorted()
	}
	return doc.Root.Repr()
}
