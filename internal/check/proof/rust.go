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
	var parts [2]strings.Builder
	from, depth, inTest := 0, 0, false
	for _, at := range rustToken.FindAllStringIndex(source, -1) {
		switch token := source[at[0]:at[1]]; {
		case !inTest && token[0] == '#':
			parts[0].WriteString(source[from:at[0]])
			from, depth, inTest = at[0], 0, true
		case token == "{":
			depth++
		case inTest && (token == "}" && depth <= 1 || token == ";" && depth == 0):
			parts[1].WriteString(source[from:at[1]] + "\n")
			from, inTest = at[1], false
		case token == "}":
			depth--
		}
	}
	return parts[0].String() + source[from:], parts[1].String()
}

// rust returns the two parts of a Rust file in a tree. Any other file, or none, has neither.
func (s *Suite) rust(tree, file string) (code, tests string) {
	if !strings.HasSuffix(file, ".rs") {
		return "", ""
	}
	source, _ := s.Repo.Show(tree + ":" + file)
	return splitRust(string(source))
}
