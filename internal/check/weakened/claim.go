package weakened

import (
	"context"
	"slices"
	"strings"
)

// A claim is one thing that a test expects: an assertion, or data such as a row of a table or a wanted value.
type claim struct {
	in       *unit
	line     int
	data     bool     // it is data, and not an assertion
	text     string   // the claim less its layout and message
	shape    string   // the text less its values
	sense    string   // the kind of comparison, in the words of meanings
	inputs   []string // the values that are passed to the code under test
	expected []string // the other values
	width    int      // how many fields a row has
	guards   string   // the call whose error a bare "if err != nil" checks
}

func (c *claim) values() []string { return slices.Concat(c.inputs, c.expected) }

// A visitor is given each claim, or nil for what turned out to be none, with the token that it belongs to.
type visitor func(at int, c *claim)

var wanted = lazy(`\n(?:\w+ |[\w.]+<[^\n=]*>)*((?i:want|expected|exp\b)\w*)(?::[^=\n]+)?:?=`)

// claims visits each claim in the file.
func (s *source) claims(ctx context.Context, visit visitor) {
	for _, i := range s.matches(s.language.assertion) {
		if ctx.Err() == nil && !s.isDeclaration(i) {
			s.assertionsAt(i, visit)
		}
	}

	s.failures(visit)

	for _, i := range s.matches(wanted) {
		if c := s.row(span{i, s.end(i)}, false); c != nil {
			c.width = 0
			visit(i, c)
		}
	}

	readUpTo := -1
	for _, i := range s.matches(s.language.table) {
		if i >= readUpTo {
			readUpTo = s.table(i, visit)
		}
	}
}

// isDeclaration reports whether the name at i is being defined or imported, and not called.
func (s *source) isDeclaration(i int) bool {
	return s.is(i-1, "def", "func", "function", "fn", "void", "import") || s.is(s.start(i), "import", "from", "use")
}

func (s *source) assertionsAt(i int, visit visitor) {
	whole := span{i, s.end(i)}

	// Nothing says how a project's own helper compares, so its arguments are data.
	_, known := s.meaning(i)
	if !known && !s.is(i+1, ".") || s.is(i, "Arguments") {
		visit(i, s.row(whole, false))
		return
	}

	if !s.language.indented {
		whole = s.split(whole, ",")[0]
	}
	for _, part := range s.split(whole, s.language.and) {
		visit(i, s.assertion(span{}, part, false))
	}
}

// failures visits the condition around each call that fails a Go test.
func (s *source) failures(visit visitor) {
	previous := -1
	for _, i := range s.matches(s.language.failure) {
		block := s.tokens[i].parent
		setup, condition := s.ifAround(block)

		if condition.empty() {
			visit(i, &claim{line: s.tokens[i].line, text: "fail", sense: "fail"})
		} else if block != previous {
			for _, part := range s.split(condition, s.language.and) {
				visit(i, s.assertion(setup, part, true))
			}
		}
		previous = block
	}
}

// table visits the elements of the first list with values in the statement at i, and returns where it ends.
func (s *source) table(i int, visit visitor) int {
	if s.is(i, "]") {
		i++
	}
	if s.is(i+2, "range") {
		return i
	}

	labelled := false
	for end := s.end(i); i < end; i++ {
		switch {
		case s.is(i, "struct"):
			labelled = labelled || label.in(s.text(i+2))
			i = s.tokens[min(i+1, end-1)].last
		case s.is(i, "map"):
			labelled = true
		case s.is(i, "[", "{") && s.row(span{i, s.after(i)}, false) != nil:
			s.rows(i, labelled, visit)
			return s.tokens[i].last
		}
	}
	return i - 1
}

func (s *source) rows(list int, labelled bool, visit visitor) {
	for _, item := range s.items(list) {
		if !item.empty() {
			visit(item.from, s.row(item, labelled))
		}
	}
}

var (
	// A label only names its row.
	label = lazy(`(?i)^(name|desc|description|title|id|label|msg|message)$`)

	// An inversion is a field that makes its row expect a failure.
	inversion = lazy(`(?i)^(want|expect|expected|should)_?(err|error|fail|panic)$|^skip`)
)

// row reads a span as data, and returns nil if it has no values. With labelled, its first field is a name.
func (s *source) row(p span, labelled bool) *claim {
	c := &claim{line: s.tokens[p.from].line, data: true}

	for i := p.from; i < p.to; i++ {
		if s.is(i, "func") { // What it asserts is read on its own.
			i = s.endOfFunction(i, p.to)
			continue
		}
		if s.is(i, "(", "[", "{") && s.after(i) == p.to {
			c.width = len(s.items(i))
		}

		value, isValue := s.value(i)
		switch {
		case s.isLabel(i, p, labelled):
		case isValue || s.is(i, "true", "True"):
			c.expected = append(c.expected, strings.Replace(value, "True", "true", 1))
		case s.is(i+1, ":") && !s.is(i+2, "false", "nil", `""`) && inversion.in(s.text(i)):
			c.sense = "not"
		}
	}

	if c.expected == nil {
		return nil
	}
	c.text = strings.Join(c.expected, " ") + c.sense
	return c
}

// endOfFunction returns the last token of the Go function that starts at i.
func (s *source) endOfFunction(i, limit int) int {
	for i < limit-1 && !s.is(i, "{") {
		i = s.after(i)
	}
	return s.tokens[min(i, limit-1)].last
}

func (s *source) isLabel(i int, row span, labelled bool) bool {
	if !s.is(i, `""`) {
		return false
	}

	isFirstField := i == row.from+1 || i == row.from && s.is(i+1, ":")
	return labelled && isFirstField || s.is(i-1, ":", "=") && label.in(s.text(i-2))
}
