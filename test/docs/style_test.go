package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// TestHeadersHideNoSideEffect lets the header of an if or a switch declare a name, and do nothing else.
func TestHeadersHideNoSideEffect(t *testing.T) {
	files := token.NewFileSet()
	folders := testkit.Run(t, testkit.Root(), "go", "list", "-e", "-tags", "e2e,full,bench,conformance", "-f", "{{.Dir}}", "./...")
	for folder := range strings.Lines(folders) {
		paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(folder), "*.go"))
		testkit.Must(t, err)
		for _, path := range paths {
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			testkit.Must(t, err)
			for node := range ast.Preorder(file) {
				if first := openingStatement(node); first != nil && !declares(first) {
					t.Errorf("%s: put this statement on a line of its own", files.Position(first.Pos()))
				}
			}
		}
	}
}

func openingStatement(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	case *ast.TypeSwitchStmt:
		return node.Init
	}
	return nil
}

func declares(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}
