package allow

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

var update = flag.Bool("update", false, "rewrite rules.txt from the code")

func TestSplit(t *testing.T) {
	got := Split(" Image-Arch,image_unread, [unused-ip],,")
	if want := []string{"image-arch", "image-unread", "unused-ip"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckName(t *testing.T) {
	var problems diag.List
	CheckName("image-arch", diag.Pos{}, &problems)
	CheckName("image-arc", diag.Pos{}, &problems)
	if len(problems) != 1 || problems.Failed() || !strings.Contains(problems[0].Hint, `"image-arch"`) {
		t.Errorf("want one warning that suggests image-arch, got %v", problems)
	}
}

// TestRulesAreListed finds the texts that are given to Under, or to a constant, field or parameter named for a rule.
func TestRulesAreListed(t *testing.T) {
	c := collector{rules: map[string]bool{}, places: map[string][]int{"Under": {0}}}
	files := parseProduct(t)
	for _, visit := range []func(ast.Node) bool{c.findPlaces, c.findRules} {
		for _, file := range files {
			ast.Inspect(file, visit)
		}
	}
	want := strings.Join(slices.Sorted(maps.Keys(c.rules)), "\n") + "\n"
	switch {
	case *update:
		testkit.Must(t, os.WriteFile("rules.txt", []byte(want), 0o644))
	case rules != want:
		t.Error("rules.txt is stale: run `go test ./seed/spec/allow -update`. A released id must stay as it is.")
	}
}

func parseProduct(t *testing.T) (files []*ast.File) {
	t.Helper()
	for _, top := range []string{"cmd", "internal", "model", "seed"} {
		testkit.Must(t, filepath.WalkDir(filepath.Join(testkit.Root(), top), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			files = append(files, file)
			return err
		}))
	}
	return files
}

type collector struct {
	rules  map[string]bool
	places map[string][]int // by the name of a function or struct, which of its parameters or fields are rules
}

var (
	ruleName = regexp.MustCompile(`^[rR]ule([A-Z]|$)|Rule$`)
	ruleText = regexp.MustCompile(`^"([a-z][a-z0-9]*(-[a-z0-9]+)*)"$`)
)

func rulePlaces(fields *ast.FieldList) (places []int) {
	at := 0
	for _, field := range fields.List {
		for i, name := range field.Names {
			if ruleName.MatchString(name.Name) {
				places = append(places, at+i)
			}
		}
		at += max(len(field.Names), 1)
	}
	return places
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func (c collector) findPlaces(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		c.places[node.Name.Name] = append(c.places[node.Name.Name], rulePlaces(node.Type.Params)...)
	case *ast.AssignStmt:
		if function, ok := node.Rhs[0].(*ast.FuncLit); ok {
			name := lastName(node.Lhs[0])
			c.places[name] = append(c.places[name], rulePlaces(function.Type.Params)...)
		}
	case *ast.TypeSpec:
		c.places[node.Name.Name] = append(c.places[node.Name.Name], c.placesOf(node.Type)...)
	}
	return true
}

func (c collector) placesOf(kind ast.Expr) []int {
	if structure, ok := kind.(*ast.StructType); ok {
		return rulePlaces(structure.Fields)
	}
	return c.places[lastName(kind)]
}

func (c collector) findRules(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.CallExpr:
		c.takeAt(c.placesOf(node.Fun), node.Args)
	case *ast.CompositeLit:
		c.takeAt(c.placesOf(node.Type), node.Elts)
		c.takeRows(node)
	case *ast.KeyValueExpr:
		c.takeNamed(node.Key, 0, []ast.Expr{node.Value})
	case *ast.ValueSpec:
		for i, name := range node.Names {
			c.takeNamed(name, i, node.Values)
		}
	case *ast.AssignStmt:
		for i, name := range node.Lhs {
			c.takeNamed(name, i, node.Rhs)
		}
	}
	return true
}

// takeRows reads a table, whose rows leave out their type.
func (c collector) takeRows(table *ast.CompositeLit) {
	var places []int
	switch kind := table.Type.(type) {
	case *ast.ArrayType:
		places = c.placesOf(kind.Elt)
	case *ast.MapType:
		places = c.placesOf(kind.Value)
	}
	for _, element := range table.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
		}
		if row, ok := element.(*ast.CompositeLit); ok {
			c.takeAt(places, row.Elts)
		}
	}
}

func (c collector) takeNamed(name ast.Expr, at int, values []ast.Expr) {
	if ruleName.MatchString(lastName(name)) {
		c.takeAt([]int{at}, values)
	}
}

func (c collector) takeAt(places []int, values []ast.Expr) {
	for i, value := range values {
		literal, ok := value.(*ast.BasicLit)
		if !ok || !slices.Contains(places, i) {
			continue
		}
		if match := ruleText.FindStringSubmatch(literal.Value); match != nil {
			c.rules[match[1]] = true
		}
	}
}
