package docs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// layers lists the product's folders from the top down. A package imports only from its own line and those below.
// A package belongs to the longest folder that holds it.
var layers = [][]string{
	{"cmd"},
	{"seed"},
	{"seed/drive", "seed/mcp"},
	{"seed/spec"},
	{"seed/source", "seed/cloudinit", "seed/network", "model"},
	{"seed/guest"},
	{"seed/image"},
	{"seed/output"},
	{"seed/tree"},
	{"internal/firstboot"},
	{"internal/ondrive"},
	{"internal/python"},
	{"internal", "assets"},
}

// apart holds what the order alone would allow.
var apart = map[string][]string{
	"cmd/cfgdrive-agent":            {"seed", "model"},
	"cmd/cfgdrive/internal/localds": {"seed/source", "model", "internal/firstboot/plan"},
	"model":                         {"seed", "internal/firstboot"},
	"seed/network":                  {"seed/cloudinit"},
	"seed/image":                    {"internal/firstboot/plan", "internal/ondrive/layout"},
	"seed/tree":                     {"internal/firstboot", "internal/ondrive"},
}

func holds(folder, pkg string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// layerOf gives -1 for a package that is no part of the product.
func layerOf(pkg string) int {
	found, longest := -1, 0
	for layer, folders := range layers {
		for _, folder := range folders {
			if holds(folder, pkg) && len(folder) > longest {
				found, longest = layer, len(folder)
			}
		}
	}
	return found
}

func mayImport(from, to string) bool {
	if to == "internal/ondrive/align" { // It is arithmetic, and knows no format.
		return true
	}
	for folder, others := range apart {
		if holds(folder, from) && slices.ContainsFunc(others, func(other string) bool { return holds(other, to) }) {
			return false
		}
	}
	return layerOf(to) >= layerOf(from)
}

// TestImportsFollowTheFlow holds the code to the rules in architecture.md.
func TestImportsFollowTheFlow(t *testing.T) {
	listing := testkit.Run(t, testkit.Root(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for line := range strings.Lines(listing) {
		packages := strings.Fields(line)
		from := strings.TrimPrefix(packages[0], "cfgdrive/")
		if holds("test", from) {
			continue
		}
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, dependency := range packages[1:] {
			if to, ours := strings.CutPrefix(dependency, "cfgdrive/"); ours && !mayImport(from, to) {
				t.Errorf("%s depends on %s", from, to)
			}
		}
	}
}

func TestFoldersFitOnAScreen(t *testing.T) {
	const most = 10
	for _, parent := range []string{"internal", "seed"} {
		entries, err := os.ReadDir(filepath.Join(testkit.Root(), parent))
		testkit.Must(t, err)
		folders := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !entry.IsDir() })
		if len(folders) > most {
			t.Errorf("%s has %d folders, and may have %d", parent, len(folders), most)
		}
	}
}
