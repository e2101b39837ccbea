package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// rootFiles is the core, from the top down. A file uses only those after it.
var rootFiles = []string{"loopty.go", "goal.go", "loop.go", "iteration.go", "lock.go", "journal.go", "spin.go"}

// layers places every package of internal/, from the top down. A package imports only its own layer and those
// after it. docs/architecture.md draws the same table.
var layers = [][]string{
	{"flow"},
	{"command", "flow/*", "flow/*/*", "flow/*/*/*"},
	{"cli", "command/report"},
	{"check/metric", "check/panel", "check/results", "check/weakened"},
	{"check", "check/critic", "plan/tasks"},
	{"agent"},
	{"workspace"},
	{"journal/prompt", "run/progress", "workspace/keep"},
	{"journal"},
	{"run"},
	{"agent/clis", "check/testrun", "config", "config/infer", "plan", "proc/sandbox", "ui", "workspace/redirect"},
	{"check/secret", "git"},
	{"proc", "stage", "text"},
}

// folders is all that internal/ may hold.
var folders = strings.Fields("agent check cli command config flow git journal plan proc run stage text ui workspace")

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool {
		return slices.ContainsFunc(layer, func(pattern string) bool {
			matches, _ := path.Match(pattern, pkg)
			return matches
		})
	})
}

// sources parses the product's files in a folder and below it, by path.
func sources(t *testing.T, dir string) map[string]*ast.File {
	t.Helper()

	files := map[string]*ast.File{}
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
		if err != nil || !isProduct || strings.Contains(name, "/testdata/") {
			return err
		}
		files[name], err = parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestImportsPointDown(t *testing.T) {
	for name, file := range sources(t, "internal") {
		pkg := strings.TrimPrefix(path.Dir(name), "internal/")
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}

		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			other, isOurs := strings.CutPrefix(imported, "loopty/internal/")
			if isOurs && layerOf(other) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", name, other)
			}
			if isOurs && path.Dir(pkg) == "flow" && path.Dir(other) == "flow" {
				t.Errorf("%s imports another flow", name)
			}
		}
	}
}

// The plain loop must be readable, and could be built, with no flow and no network code.
func TestTheCoreKnowsNoFlowAndNoNetwork(t *testing.T) {
	for name, file := range sources(t, ".") {
		isCore := path.Dir(name) == "." || strings.HasPrefix(name, "internal/")
		if !isCore || strings.HasPrefix(name, "internal/flow/") {
			continue
		}

		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			isFlow := strings.HasPrefix(imported+"/", "loopty/internal/flow/")
			isCommandTable := name == "loopty.go" && imported == "loopty/internal/flow"
			if (isFlow && !isCommandTable) || imported == "net" || strings.HasPrefix(imported, "net/http") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestOnlyProcStartsProcesses(t *testing.T) {
	for name, file := range sources(t, "internal") {
		ast.Inspect(file, func(node ast.Node) bool {
			selector, isSelector := node.(*ast.SelectorExpr)
			if !isSelector || path.Dir(name) == "internal/proc" {
				return true
			}

			pkg, isName := selector.X.(*ast.Ident)
			if isName && pkg.Name == "exec" && strings.HasPrefix(selector.Sel.Name, "Command") {
				t.Errorf("%s starts a process", name)
			}
			return true
		})
	}
}

func TestTheRootIsItsSevenFiles(t *testing.T) {
	found, _ := filepath.Glob("*.go")
	found = slices.DeleteFunc(found, func(name string) bool { return strings.HasSuffix(name, "_test.go") })

	if want := slices.Sorted(slices.Values(rootFiles)); !slices.Equal(found, want) {
		t.Errorf("the root holds %q, want %q", found, want)
	}
}

func TestInternalIsItsFifteenFolders(t *testing.T) {
	found, _ := fs.Glob(os.DirFS("internal"), "*")
	if !slices.Equal(found, folders) {
		t.Errorf("internal/ holds %q, want %q", found, folders)
	}
}
