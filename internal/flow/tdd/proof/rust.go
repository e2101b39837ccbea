package proof

import (
	"slices"
	"strings"

	"loopty/internal/check/weakened"
	"loopty/internal/stage"
)

// rust returns the two parts of a Rust file in a tree. Any other file, or none, has neither.
func (s *Suite) rust(tree, file string) (code, tests string) {
	if !strings.HasSuffix(file, ".rs") {
		return "", ""
	}
	source, _ := s.Repo.Show(tree + ":" + file)
	return weakened.SplitRust(string(source))
}

// spliceRust returns a Rust file with the code that it has in one tree and the tests that it has in another.
func (s *Suite) spliceRust(codeTree, testTree, file string) string {
	code, _ := s.rust(codeTree, file)
	_, tests := s.rust(testTree, file)
	return code + "\n" + tests
}

// hasNewCode reports whether a change touches the code of a Rust file that holds both code and tests.
func (s *Suite) hasNewCode(c stage.Change, file string) bool {
	before, _ := s.rust(c.Base, file)
	after, _ := s.rust(c.Tree, file)
	return !s.IsTest(file) && !slices.Equal(strings.Fields(before), strings.Fields(after))
}
