package proof

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// rustToken matches a test's attribute, what ends an item, and the comments and literals that hide both.
var rustToken = regexp.MustCompile(`#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)|[{};]` +
	`|//.*|(?s:/\*.*?\*/|\br##".*?"##|\br#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*")|'(?:\\.|[^'\\])'`)

// splitRust separates the items marked as tests from the rest of a source file.
func splitRust(source string) (code, tests string) {
	var codePart, testPart strings.Builder
	copied := 0 // So much of the source is in the two parts.
	depth := 0
	inTest := false

	for _, at := range rustToken.FindAllStringIndex(source, -1) {
		token := source[at[0]:at[1]]
		endsItem := (token == "}" && depth <= 1) || (token == ";" && depth == 0)

		switch {
		case !inTest && token[0] == '#':
			codePart.WriteString(source[copied:at[0]])
			copied = at[0]
			depth = 0
			inTest = true
		case inTest && endsItem:
			testPart.WriteString(source[copied:at[1]] + "\n")
			copied = at[1]
			inTest = false
		case token == "{":
			depth++
		case token == "}":
			depth--
		}
	}
	return codePart.String() + source[copied:], testPart.String()
}

// rust returns the two parts of a Rust file in a tree. Any other file, or none, has neither.
func (s *Suite) rust(tree, file string) (code, tests string) {
	if !strings.HasSuffix(file, ".rs") {
		return "", ""
	}
	source, _ := s.Repo.Show(tree + ":" + file)
	return splitRust(string(source))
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
