package weakened

import (
	"context"
	"slices"
	"strings"
)

// A form is the way in which a claim is written.
type form int

const (
	assertion form = iota // one of a library, or an if around a failure
	row                   // of a table of cases
	variable              // with a name such as want or expected
	call                  // to a project's own helper, such as checkTotal(cart, 7)
)

// A claim is one thing that a test expects.
type claim struct {
	in         *unit
	line       int
	form       form
	text       string   // the claim less its layout and message
	shape      string   // the text less its values
	sense      string   // the kind of comparison, in the words of the vocabulary
	names      []string // what it speaks of
	inputs     []string // the values that are passed to the code under test
	expected   []string // the other values
	nothing    []string // the 0 or "" by which it says "empty", and which expected therefore lacks
	choices    []string // for "a or b", the text of a and of b
	valueFirst bool     // it is written as "5 < x"
	width      int      // how many fields a row has, or arguments a call
	guards     string   // the call whose error a bare "if err != nil" checks
	chore      bool     // it checks the error of a call such as os.Mkdir, and so says nothing of the code under test
	endsTry    bool     // it is the call to fail in "try { …; fail() } catch"
	optional   bool     // the test can pass without it: it is under an if, in a try or not awaited
}

func (c *claim) values() []string { return slices.Concat(c.inputs, c.expected) }

// mentions has the names too, since Shop.Total reads as a constant and shop.Total does not.
func (c *claim) mentions() []string { return slices.Concat(c.inputs, c.expected, c.names) }

// key is the same for two claims that are written alike, and for an equality whose sides are swapped.
func (c *claim) key() string {
	text := c.text
	if c.sense == "equal" && len(c.inputs)+len(c.expected) == 0 {
		text = strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
	}

	if c.optional {
		return "if " + text
	}
	return text
}

// keys are what an index knows a claim by. Every claim has the last, so a small index offers all that it has.
func (c *claim) keys() []string {
	return slices.Concat(c.inputs, c.expected, c.names, []string{"sense " + c.sense, ""})
}

func (c *claim) isBound() bool {
	return slices.Contains([]string{"less", "most", "greater", "least"}, c.sense)
}

func (c *claim) sharesName(other *claim) bool {
	return len(missing(c.names, other.names)) < len(c.names)
}

// A visitor is given each claim, or nil for what turned out to be none, with the token that it belongs to.
type visitor func(at int, c *claim)

var wanted = lazy(`\n(?:\w+ |[\w.]+<[^\n=]*>)*((?i:want|expected|exp\b)\w*)(?::[^=\n]+)?:?=`)

// claims visits each claim in the file.
func (s *source) claims(ctx context.Context, visit visitor) {
	assertions := slices.DeleteFunc(s.matches(s.language.assertion), s.isDeclaration)
	for _, i := range assertions {
		s.asserts[i] = true
	}
	for _, i := range assertions {
		if ctx.Err() == nil {
			s.assertionsAt(i, visit)
		}
	}

	s.failures(visit)
	s.expectedErrors(visit)

	for _, i := range s.matches(wanted) {
		if c := s.data(span{i, s.end(i)}, variable, false); len(c.values()) > 0 {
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
	return s.is(i-1, "def", "func", "function", "fn", "fun", "void", "import") ||
		s.is(s.start(i), "import", "from", "use", "using")
}

// These give a test one case, as an attribute or in a list.
var caseName = lazy(`^(Arguments|arguments|case|test_case|InlineData|TestCase|DataRow|TestWith|yield)$`)

func (s *source) assertionsAt(i int, visit visitor) {
	whole := span{i, s.endOfItem(i)}
	if caseName.in(s.text(i)) {
		visit(i, s.row(whole, false))
		return
	}

	if s.language.commands {
		visit(i, s.command(whole))
		return
	}

	// Nothing says how a project's own helper compares, so its arguments are data.
	if _, known := s.meaning(i); !known && !s.is(i+1, ".") && !s.language.infix.in(s.text(i)) {
		visit(i, s.data(whole, call, false))
		return
	}

	// An assertion in the middle of its statement, such as "x shouldBe 1", is about what precedes it.
	if s.language.infix.in(s.text(i)) && s.tokens[i].parent == s.tokens[s.start(i)].parent {
		whole.from = s.start(i)
		s.asserts[i] = false
	}

	whole.to = s.trailingCondition(whole)
	for _, part := range s.conditions(whole) {
		visit(i, s.assertion(span{}, part, false))
	}
}

// assertsTruth matches the start of an assertion whose first argument is a condition.
var assertsTruth = lazy(`^(assert!?|assertTrue|(t|assert|Assert)\.(ok|true|True|IsTrue|isTrue))\($`)

// conditions parts "a and b" and assertTrue(a && b), which say the same as two assertions.
func (s *source) conditions(whole span) []span {
	open := s.tokens[whole.to-1].opener
	if open > whole.from && open+2 < whole.to && assertsTruth.in(s.codeOf(span{whole.from, open + 1})) {
		first := s.items(open)[0]
		if parts := s.split(first, "&&"); len(parts) > 1 && len(s.split(first, "||")) == 1 {
			return slices.DeleteFunc(parts, span.empty)
		}
	}
	return s.split(whole, s.language.and)
}

// commandSense matches the parts of a shell's assertion that say how it compares.
var commandSense = lazy(`^refute|fail|Not|False|!|-(?:ne|[gl][et]|partial|regexp)\b|=~|\|\|(?:true|:)`)

// command reads an assertion of a shell test.
func (s *source) command(p span) *claim {
	c := s.data(p, call, false)

	code, _, _ := strings.Cut(s.codeOf(p), "||f") // What follows in "|| fail" or "|| flunk" is a message.
	c.sense = strings.Join(commandSense.regexp().FindAllString(code, -1), " ")
	c.text += c.sense
	return c
}

// trailingCondition returns where the "if" or "unless" after a Ruby statement starts, or else the span's end.
func (s *source) trailingCondition(p span) int {
	if !s.language.indented || s.language.offside {
		return p.to
	}

	for i := s.after(p.from); i < p.to; i = s.after(i) {
		if s.is(i, "if", "unless") {
			return i
		}
	}
	return p.to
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

// failsUnlessThrown matches the end of a try that fails the test if nothing was thrown.
var failsUnlessThrown = lazy(`\n(?:\$this->|self::|Assert(?:ions)?\.)?([fF]ail)\([^\n]*\);?\}\n?catch\b`)

// expectedErrors visits each call to fail that ends a try. It claims that what precedes it throws.
func (s *source) expectedErrors(visit visitor) {
	for _, i := range s.matches(failsUnlessThrown) {
		visit(i, &claim{line: s.tokens[i].line, text: "fail", sense: "raises", endsTry: true})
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

// row reads one case of a table, and returns nil if it has no values. With labelled, its first field is a name.
func (s *source) row(p span, labelled bool) *claim {
	c := s.data(p, row, labelled)
	if len(c.values()) == 0 {
		return nil
	}
	return c
}

// data reads a span for its values alone.
func (s *source) data(p span, f form, labelled bool) *claim {
	c := &claim{line: s.tokens[p.from].line, form: f}

	var values []string
	for i := p.from; i < p.to; i++ {
		value, isValue := s.value(i)
		switch {
		case s.is(i, "func"): // What it asserts is read on its own.
			i = s.endOfFunction(i, p.to)
		case i != p.from && s.asserts[i]:
			i = s.endOfItem(i) - 1
		case s.is(i, "(", "[", "{") && s.after(i) == p.to && c.width == 0:
			c.width = len(s.items(i))
		case s.isLabel(i, p, labelled):
		case isValue || s.is(i, "true", "True"):
			value = strings.Replace(value, "True", "true", 1)
			values = append(values, value)
			c.addValue(value, f == call && s.isInnerArgument(i, p))
		case s.is(i+1, ":") && !s.is(i+2, "false", "nil", `""`) && inversion.in(s.text(i)):
			c.sense = "not"
		case f == call && s.is(i, "never", "atMost", "atMostOnce", "atLeast", "atLeastOnce"):
			c.sense = s.text(i)
		case s.tokens[i].kind == word:
			c.names = append(c.names, s.text(i))
		}
	}

	if len(values) == 0 {
		values = c.names
	}
	c.text = strings.Join(values, " ") + c.sense
	return c
}

func (c *claim) addValue(value string, isInput bool) {
	if isInput {
		c.inputs = append(c.inputs, value)
	} else {
		c.expected = append(c.expected, value)
	}
}

// isInnerArgument reports whether token i is an argument of a call within the call that p is.
func (s *source) isInnerArgument(i int, p span) bool {
	open := s.tokens[i].parent
	return open > p.from+2 && s.is(open, "(") && s.tokens[open-1].kind == word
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
	if s.is(i+1, "=>") && s.tokens[i].parent <= row.from+2 { // PHP names a case, and its fields, by keys.
		return true
	}
	return labelled && isFirstField || s.is(i-1, ":", "=") && label.in(s.text(i-2))
}
