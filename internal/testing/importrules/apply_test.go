package importrules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// executors carry out an apply that they are told to.
var executors = []string{"executor", "frontend/terragrunt/executor.go"}

// A second caller of Apply would be a way around the gate, and around every check that is added to it.
func TestOneFunctionAppliesAndDoesSoAfterTheGate(t *testing.T) {
	host := os.DirFS(filepath.Join(testkit.Root(t), "host", "internal"))
	var uses []string
	err := fs.WalkDir(host, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || within(path, executors...) {
			return nil
		}
		source, err := fs.ReadFile(host, path)
		expect.OK(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		expect.OK(t, err)
		for _, declaration := range file.Decls {
			if names := gateAndApply(declaration); slices.Contains(names, "Apply") {
				uses = append(uses, path+": "+strings.Join(names, ", then "))
			}
		}
		return nil
	})
	expect.OK(t, err)
	expect.Equal(t, "who applies", uses, []string{"rollout/apply.go: planAndCheck, then passGate, then Apply"})
}

// gateAndApply lists the calls of these methods, in the order of the source.
func gateAndApply(declaration ast.Decl) (names []string) {
	for node := range ast.Preorder(declaration) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			continue
		}
		selector, isMethod := call.Fun.(*ast.SelectorExpr)
		if isMethod && slices.Contains([]string{"planAndCheck", "passGate", "Apply"}, selector.Sel.Name) {
			names = append(names, selector.Sel.Name)
		}
	}
	return names
}
