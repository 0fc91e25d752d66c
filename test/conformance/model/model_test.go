//go:build conformance

// Package model_test holds cfgdrive model to what reclass gave for the corpus.
package model_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/model"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// decode keeps numbers as written, so that 1 and 1.0 differ.
func decode(t *testing.T, r io.Reader) (value map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	testkit.Must(t, decoder.Decode(&value))
	return value
}

func glob(t *testing.T, least int, path ...string) []string {
	t.Helper()
	paths, _ := filepath.Glob(testkit.Corpus(t, path...))
	if len(paths) < least {
		t.Fatalf("%v: %d files, want %d", path, len(paths), least)
	}
	return paths
}

func TestRealModel(t *testing.T) {
	dir := testkit.Corpus(t, "reclass/mcp")
	all := decode(t, strings.NewReader(testkit.Cfgdrive(t, dir, "model", "render", "--model", "model", "--formulas", "formulas")))
	expected := glob(t, len(all), "reclass/mcp/expected/*.json.gz")
	for _, path := range expected {
		unzipped, err := gzip.NewReader(strings.NewReader(testkit.ReadFile(t, path)))
		testkit.Must(t, err)
		if name := strings.TrimSuffix(filepath.Base(path), ".json.gz"); !reflect.DeepEqual(all[name], any(decode(t, unzipped))) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestRealModelWithoutFormulas(t *testing.T) {
	m, err := model.Open(model.Options{Dir: testkit.Corpus(t, "reclass/mcp/model"), SkipServices: true})
	testkit.Must(t, err)
	for _, name := range m.Nodes() {
		var problems diag.List
		node := m.Render(name, &problems)
		if node == nil || node.Unchecked == "" || strings.Contains(problems.Error(), "warning") {
			t.Errorf("%s: %v", name, problems)
		}
	}
}

// sameReason checks that we give each reason that reclass gave, and name the same files.
func sameReason(t *testing.T, theirs string, report *model.Report) {
	t.Helper()
	ours := strings.ToLower(report.Problems().Error())
	theirs = strings.NewReplacer("Infinite recursion", "reference cycle", "Parse error", "cannot parse",
		"Attempt to change constant", "cannot change the constant").Replace(theirs)
	reasons := regexp.MustCompile(`Cannot resolve \S+ at [^,\d]+|Cannot merge [^,]+, at [^,]+|Class \S+ not found|Class name \S+|`+
		`reference cycle|cannot parse|cannot change the constant|collides`).FindAllString(theirs, -1)
	if len(reasons) == 0 || !report.Problems().Failed() {
		t.Errorf("reclass: %s\nours: %s", theirs, ours)
	}
	for _, match := range regexp.MustCompile(`(?m)(?:In|, in) (\S+\.yml)$`).FindAllStringSubmatch(theirs, -1) {
		reasons = append(reasons, strings.TrimPrefix(match[1], "classes/service"))
	}
	for _, reason := range reasons {
		if !strings.Contains(ours, strings.ToLower(reason)) {
			t.Errorf("%q is not in:\n%s", reason, ours)
		}
	}
}

func TestBrokenNodes(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.Symlink(testkit.Corpus(t, "reclass/mcp/model/classes"), filepath.Join(dir, "classes")))
	testkit.Must(t, os.Symlink(testkit.Corpus(t, "reclass/mcp/broken"), filepath.Join(dir, "nodes")))
	for _, path := range glob(t, 7, "reclass/mcp/broken/*.error.txt") {
		name := strings.TrimSuffix(filepath.Base(path), ".error.txt")
		sameReason(t, testkit.ReadFile(t, path), model.Check(model.Options{Dir: dir, Formulas: testkit.Corpus(t, "reclass/mcp/formulas")}, []string{name}))
	}
}

func TestCases(t *testing.T) {
	for _, path := range glob(t, 35, "reclass/cases/*/expected*") {
		dir, expected := filepath.Dir(path), testkit.ReadFile(t, path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			if filepath.Ext(path) == ".txt" {
				sameReason(t, expected, model.Check(model.Options{Dir: dir}, []string{"n1"}))
				return
			}
			asYAML, err := pyyaml.Parse("output", []byte(testkit.Cfgdrive(t, dir, "model", "render", "n1", "--yaml")))
			testkit.Must(t, err)
			for _, got := range [][]byte{[]byte(testkit.Cfgdrive(t, dir, "model", "render", "n1")), asYAML.Root.AppendJSON(nil, 0)} {
				if !reflect.DeepEqual(decode(t, bytes.NewReader(got)), decode(t, strings.NewReader(expected))) {
					t.Errorf("got %s\nwant %s", got, expected)
				}
			}
		})
	}
}

// The corpus's generated files came from a script. It left out the one node that does not render.
func TestDeclaredNodes(t *testing.T) {
	dir, formulas := t.TempDir(), testkit.Corpus(t, "reclass/mcp/formulas")
	testkit.Must(t, os.Symlink(testkit.Corpus(t, "reclass/mcp/model/classes"), filepath.Join(dir, "classes")))
	for _, path := range glob(t, 18, "reclass/mcp/model/nodes/*.yml") {
		testkit.WriteFiles(t, dir, map[string]string{"nodes/" + filepath.Base(path): testkit.ReadFile(t, path)})
	}
	derived, err := model.Open(model.Options{Dir: testkit.Corpus(t, "reclass/mcp/model"), Formulas: formulas})
	testkit.Must(t, err)
	declared, err := model.Open(model.Options{Dir: dir, Formulas: formulas})
	testkit.Must(t, err)
	if got, want := declared.NodesWithDeclared(), len(derived.Nodes())+1; len(got) != want {
		t.Errorf("%d nodes, want %d", len(got), want)
	}
	theirs, _ := derived.RenderAll(nil)
	ours, report := declared.RenderAll(derived.Nodes())
	testkit.Must(t, report.Problems().Err())
	for i, node := range ours {
		if node.Tree().Sorted().Repr() != theirs[i].Tree().Sorted().Repr() {
			t.Errorf("%s differs", node.Name)
		}
	}
}

func TestRealModelDrawsNoFalseFindings(t *testing.T) {
	report := model.Check(model.Options{
		Dir: testkit.Corpus(t, "reclass/mcp/model"), Formulas: testkit.Corpus(t, "reclass/mcp/formulas"), Old: true,
	}, nil)
	if !reflect.DeepEqual(report.Failed, []string{"cmp01.tng.mirantis.com"}) { // reclass fails on it too
		t.Errorf("failed: %v", report.Failed)
	}
	for _, finding := range report.Findings {
		if finding.Severity == diag.Warning && finding.Rule != "model-overridden-reference" {
			t.Error(finding.Error())
		}
	}
}
