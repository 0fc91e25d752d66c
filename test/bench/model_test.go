//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// reclass 1.7 needs a name that Python 3.10 dropped.
const runReclass = `import collections, collections.abc
collections.Iterable = collections.abc.Iterable
from reclass.cli import main
main()`

// runReclassRS shows reclass-rs at its best: it renders in Rust, and prints nothing.
const runReclassRS = `from reclass_rs import Reclass
Reclass(inventory_path=".").inventory()`

const dropWhatReclassRSRefuses = `import glob, os
from reclass_rs import Reclass
model = Reclass(inventory_path=".")
for path in glob.glob("nodes/**/*.yml", recursive=True):
    try:
        model.nodeinfo(os.path.basename(path)[:-4])
    except BaseException:
        os.remove(path)`

// realModel copies the corpus's model, with its formulas in place.
func realModel(b *testing.B) string {
	b.Helper()
	dir := b.TempDir()
	testkit.Must(b, os.CopyFS(dir, os.DirFS(testkit.Corpus(b, "reclass/mcp/model"))))
	testkit.Must(b, os.CopyFS(filepath.Join(dir, "classes/service"), os.DirFS(testkit.Corpus(b, "reclass/mcp/formulas"))))
	return dir
}

func nodeFiles(b *testing.B, dir string) []string {
	b.Helper()
	return strings.Fields(testkit.Run(b, dir, "find", "nodes", "-name", "*.yml"))
}

func reclass(args ...string) []peer {
	return []peer{{"reclass", append([]string{"/usr/bin/python3", "-c", runReclass, "-b", "."}, args...)}}
}

func BenchmarkModel(b *testing.B) {
	const node = "cfg01.tng.mirantis.com"
	dir, render := realModel(b), []string{"model", "render"}
	nodes := nodeFiles(b, dir)
	all := fmt.Sprintf("model, %d nodes", len(nodes))
	race{work: all + " as JSON", dir: dir, ours: render, peers: reclass("-i", "-o", "json"), target: 50, rounds: 3}.run(b)
	race{work: all + " as YAML", dir: dir, ours: append(render, "--yaml"), peers: reclass("-i", "-o", "yaml"), rounds: 1}.run(b)
	race{work: "model, one node", dir: dir, ours: append(render, node), peers: reclass("-n", node, "-o", "json"), target: 10}.run(b)
	race{work: "model, one node checked without formulas", dir: testkit.Corpus(b, "reclass/mcp/model"), ours: []string{"model", "check", "--without-formulas", node}}.run(b)

	few := race{work: all, dir: dir, ours: render}.run(b)
	for _, path := range nodes {
		for i := range 9 {
			testkit.WriteFiles(b, dir, map[string]string{fmt.Sprintf("nodes/copy%d-%s", i, filepath.Base(path)): testkit.ReadFile(b, dir, path)})
		}
	}
	many := race{work: fmt.Sprintf("model, %d nodes", 10*len(nodes)), dir: dir, ours: render, rounds: 5}.run(b)
	fmt.Printf("| model, ten times the nodes | %.1f times the time | | at most 10 |\n", float64(many)/float64(few))
}

func BenchmarkModelAgainstRust(b *testing.B) {
	dir, python := realModel(b), testkit.Cache("reclass-rs-0.11.0", "bin", "python")
	testkit.Run(b, dir, python, "-c", dropWhatReclassRSRefuses)
	race{
		work: fmt.Sprintf("model, the %d nodes that reclass-rs can load", len(nodeFiles(b, dir))),
		dir:  dir, ours: []string{"model", "render"}, peers: []peer{{"reclass-rs", []string{python, "-c", runReclassRS}}}, target: 3, rounds: 3,
	}.run(b)
}
