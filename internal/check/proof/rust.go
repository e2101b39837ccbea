package proof

import (
	"regexp"
	"strings"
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
