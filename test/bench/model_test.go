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

const masterNode = "cfg01.tng.mirantis.com"

// benchModel makes a model with its formulas in place: the corpus's real one, or without the corpus one of the same shape.
func benchModel(b *testing.B) (dir, name string) {
	b.Helper()
	dir = b.TempDir()
	if os.Getenv("CFGDRIVE_CORPUS") == "" {
		testkit.WriteFiles(b, dir, generatedModel())
		return dir, "generated model"
	}
	testkit.Must(b, os.CopyFS(dir, os.DirFS(testkit.Corpus(b, "reclass/mcp/model"))))
	testkit.Must(b, os.CopyFS(filepath.Join(dir, "classes/service"), os.DirFS(testkit.Corpus(b, "reclass/mcp/formulas"))))
	return dir, "real model"
}

// generatedModel has 150 nodes, each with about 170 of 2,400 classes.
func generatedModel() map[string]string {
	files := map[string]string{}
	for service := range 600 {
		for _, class := range []string{"service/s%d/init", "system/s%d/common", "system/s%d/client", "system/s%d/server"} {
			text := fmt.Sprintf("applications:\n- s%d\nparameters:\n  _param:\n    s%[1]d_port: %d\n  s%[1]d:\n    %[3]s:\n", service, 1000+service, filepath.Base(class))
			for key := range 4 {
				text += fmt.Sprintf("      site%d:\n        enabled: true\n        url: http://${_param:address}:${_param:s%d_port}/\n        users:\n        - a\n", key, service)
			}
			if strings.HasSuffix(class, "server") {
				text += fmt.Sprintf("classes:\n- service.s%d\n- system.s%[1]d.common\n- system.s%[1]d.client\n", service)
			}
			files["classes/"+fmt.Sprintf(class, service)+".yml"] = text
		}
	}
	for node := range 150 {
		name := fmt.Sprint("node", node)
		text := fmt.Sprintf("parameters:\n  _param:\n    address: 192.0.2.%d\nclasses:\n", node)
		for i := range 42 {
			text += fmt.Sprintf("- system.s%d.server\n", (node*37+i*11)%600)
		}
		if node == 0 {
			name = masterNode
		}
		files["nodes/"+name+".yml"] = text
	}
	return files
}

func nodeFiles(b *testing.B, dir string) []string {
	b.Helper()
	return strings.Fields(testkit.Run(b, dir, "find", "nodes", "-name", "*.yml"))
}

func reclass(args ...string) []peer {
	return []peer{{"reclass", append([]string{"/usr/bin/python3", "-c", runReclass, "-b", "."}, args...)}}
}

func BenchmarkModel(b *testing.B) {
	dir, name := benchModel(b)
	render := []string{"model", "render"}
	nodes := nodeFiles(b, dir)
	all := fmt.Sprintf("%s, %d nodes", name, len(nodes))
	race{work: all + " as JSON", dir: dir, ours: render, peers: reclass("-i", "-o", "json"), target: 50, rounds: 3}.run(b)
	race{work: all + " as YAML", dir: dir, ours: append(render, "--yaml"), peers: reclass("-i", "-o", "yaml"), rounds: 1}.run(b)
	race{work: name + ", one node", dir: dir, ours: append(render, masterNode), peers: reclass("-n", masterNode, "-o", "json"), target: 10}.run(b)

	few := race{work: all, dir: dir, ours: render}.run(b)
	for _, path := range nodes {
		for i := range 9 {
			testkit.WriteFiles(b, dir, map[string]string{fmt.Sprintf("nodes/copy%d-%s", i, filepath.Base(path)): testkit.ReadFile(b, dir, path)})
		}
	}
	many := race{work: fmt.Sprintf("%s, %d nodes", name, 10*len(nodes)), dir: dir, ours: render, rounds: 5}.run(b)
	fmt.Printf("| %s, ten times the nodes | %.1f times the time | | at most 10 |\n", name, float64(many)/float64(few))
}

// BenchmarkModelDiff changes a class that few nodes have, and then one that nearly all have.
func BenchmarkModelDiff(b *testing.B) {
	before, name := benchModel(b)
	after, _ := benchModel(b)
	classes := []string{"system/s1/server.yml", "service/s0/init.yml"}
	if name == "real model" {
		classes = []string{"cluster/training-lab/openstack/init.yml", "service/linux/system/init.yml"}
	}
	const script = `for side in "$2" "$3"; do /usr/bin/python3 -c "$1" -b "$side" -i -o json >"$side/out"; done
diff "$2/out" "$3/out" || [ $? = 1 ]`
	for _, class := range classes {
		path := "classes/" + class
		changed := strings.Replace(testkit.ReadFile(b, after, path), "parameters:\n", "parameters:\n  changed: "+class+"\n", 1)
		testkit.WriteFiles(b, after, map[string]string{path: changed})
		summary := strings.TrimSpace(testkit.Cfgdrive(b, after, "model", "diff", before, after))
		nodes, _, _ := strings.Cut(summary[strings.LastIndexByte(summary, '\n')+1:], " (")
		race{
			work: name + ", `model diff`, " + nodes, dir: after, ours: []string{"model", "diff", before, after},
			peers:  []peer{{"reclass twice, and diff", append(shell(script), "sh", runReclass, before, after)}},
			target: 100, rounds: 1,
		}.run(b)
	}
}

// BenchmarkModelWithMistakes times the search for suggestions.
func BenchmarkModelWithMistakes(b *testing.B) {
	dir, name := benchModel(b)
	testkit.Must(b, os.RemoveAll(filepath.Join(dir, "classes/service")))
	race{work: name + ", `check` with its service classes missing", dir: dir, ours: []string{"model", "check"}, fails: true}.run(b)
}

func BenchmarkModelAgainstRust(b *testing.B) {
	dir, name := benchModel(b)
	python := testkit.Cache("reclass-rs-0.11.0", "bin", "python")
	testkit.Run(b, dir, python, "-c", dropWhatReclassRSRefuses)
	race{
		work: fmt.Sprintf("%s, the %d nodes that reclass-rs can load", name, len(nodeFiles(b, dir))),
		dir:  dir, ours: []string{"model", "render"}, peers: []peer{{"reclass-rs", []string{python, "-c", runReclassRS}}}, target: 3, rounds: 1,
	}.run(b)
}
