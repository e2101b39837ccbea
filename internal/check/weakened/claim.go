package weakened

import (
	"context"
	"slices"
	"strings"
)

// A claim is one thing that a test expects: an assertion, or data such as a row of a table or a wanted value.
type claim struct {
	in   *unit
	line int
	data bool
	// text is the claim less its layout and message, and shape the same less its values.
	text, shape string
	// sense is the kind of comparison, in the words of meanings.
	sense string
	// inputs are the values passed to the code under test. The rest are expected.
	inputs, expected []string
	// width counts the fields of a row.
	width int
	// guards names the call whose error a bare "if err != nil" checks.
	guards string
}

func (c *claim) values() []string { return slices.Concat(c.inputs, c.expected) }

var (
	nameParts = lazy(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	constant  = lazy(`^([A-Z][A-Z0-9_]+|(Err|Status)[A-Z]\w*|([A-Z]\w*)?(Error|Exception))$`)
	wanted    = lazy(`\n(?:\w+ |[\w.]+<[^\n=]*>)*((?i:want|expected|exp\b)\w*)(?::[^=\n]+)?:?=`)
	label     = lazy(`(?i)^(name|desc|description|title|id|label|msg|message)$`)
	inversion = lazy(`(?i)^(want|expect|expected|should)_?(err|error|fail|panic)$|^skip`)
	unary     = lazy(`(?i)^assert$|(true|false|nil|null|none|ok|error)f?$`)
	binary    = lazy(`(?i)(equals?|_eq|_ne|in|contains)f?$`)
)

// meaning returns what a token says about a comparison, if it belongs to an assertion library.
func (s *source) meaning(i int) (words []string, known bool) {
	text := s.text(i)
	if m, ok := meanings[strings.ToLower(text)]; ok && (!strings.EqualFold(text, "error") || s.is(i-2, "assert", "require")) {
		return strings.Fields(m), true
	}
	if gocheck := text == "Check" && s.is(i-2, "c"); gocheck || s.tokens[i].kind != word {
		return nil, gocheck
	}
	if text == strings.ToLower(text) && !strings.Contains(text, "_") { // One part, which was looked up above.
		return nil, false
	}
	for n, part := range nameParts().FindAllString(text, -1) {
		m, ok := meanings[strings.ToLower(part)]
		if n == 0 && !ok && !s.is(i-2, "assert", "require") {
			break
		}
		if ok && (n > 0 || m != "") && !strings.EqualFold(part, "error") {
			words, known = append(words, strings.Fields(m)...), true
		}
	}
	return words, known
}

// value returns token i if it is a literal or names a constant.
func (s *source) value(i int) (string, bool) {
	if literal, ok := s.constants[s.text(i)]; ok && !s.is(i+1, "=") {
		i = literal
	}
	switch t := s.tokens[i]; {
	case t.kind == quoted:
		return `"` + t.text, true
	case t.kind == number && s.is(i-1, "-", "+", "*"):
		return s.text(i-1) + t.text, true
	case t.kind == number:
		return t.text, true
	case t.kind != word || s.is(i+1, "(", "{", ":", "::", "=") || s.is(i+1, ".") && !s.is(i+2, "class"):
		return "", false
	default:
		member := s.is(i-1, ".", "::") && capital(s.text(i-2)) && !s.is(i-3, ".")
		return t.text, capital(t.text) && (member || constant.in(t.text))
	}
}

func capital(s string) bool { return s != "" && 'A' <= s[0] && s[0] <= 'Z' }

// assertion reads the tokens of setup and condition. A failure's condition is the opposite of what it asserts.
// It returns nil for an assertion that cannot fail.
func (s *source) assertion(setup, condition span, failure bool) *claim {
	c := &claim{line: s.tokens[condition.from].line}
	var sense, operands []string
	var text, shape strings.Builder
	named, callEnd := false, -1
	for _, p := range []span{setup, condition} {
		for i := p.from; i < p.to; i++ {
			if s.is(i, ",") {
				if s.isMessage(i+1, condition.from) {
					i = s.end(i) - 1
				}
				continue
			}
			words, known := s.meaning(i)
			if v, ok := s.value(i); ok || i < callEnd && s.is(i, "true", "false", "True", "False") {
				if text.WriteString(v + " "); i < callEnd {
					c.inputs = append(c.inputs, v)
				} else {
					c.expected = append(c.expected, v)
				}
				operands, named = append(operands, v), named || s.tokens[i].kind == word
				continue
			}
			text.WriteString(s.text(i) + " ")
			shape.WriteString(s.text(i) + " ")
			switch {
			case known && i > callEnd && p == condition && (!s.is(i, "!") || !s.chars || !s.is(i+1, "(", "[") || s.tokens[i-1].kind != word):
				sense = append(sense, words...)
				if s.is(i, "true", "false", "True", "False") {
					sense = append(sense, "bool")
				}
			case !known && s.tokens[i].kind == word:
				operands, named = append(operands, s.text(i)), true
				if s.is(i+1, "(") {
					callEnd = max(callEnd, s.tokens[i+1].last)
				}
			}
		}
	}
	if s.comparer(condition.from) {
		sense = append(sense, "equal")
	}
	if half := len(operands) / 2; !named || slices.Equal(operands[:half], operands[half:]) && slices.Contains(sense, "equal") {
		return nil
	}
	c.text, c.shape, c.sense = text.String(), shape.String(), simplify(sense, failure)
	if before := condition.from - 2; c.text == "err != nil " && s.is(before, ")") {
		for before > 0 && s.tokens[before].last != condition.from-2 || before == condition.from-2 {
			before--
		}
		c.guards = s.text(before - 1)
		c.text, c.shape = c.text+c.guards, c.shape+c.guards
	}
	return c
}

// comparer reports whether the call at i is a project's own expect(t, got, want).
func (s *source) comparer(i int) bool {
	return s.is(i, "assert", "expect") && s.is(i+1, "(") && s.is(i+2, "t") && len(s.split(s.inside(i+1), ",")) > 2
}

// simplify makes equivalent comparisons equal: "x == nil", "x is None" and assertNull(x) are all "nil".
func simplify(sense []string, negated bool) string {
	unary := slices.Contains(sense, "nil") || slices.Contains(sense, "bool")
	var kept []string
	for _, w := range sense {
		if w == "not" {
			negated = !negated
		} else if w != "bool" && (w != "equal" || !unary) {
			kept = append(kept, w)
		}
	}
	if slices.Sort(kept); negated {
		kept = append(kept, "not")
	}
	return strings.Join(slices.Compact(kept), " ")
}

// isMessage reports whether the argument at i only explains the assertion that starts at head.
func (s *source) isMessage(i, head int) bool {
	open := s.tokens[i-1].parent
	if open < head {
		return s.is(head, "assert")
	}
	if s.is(head-2, "c") { // gocheck's last argument is the expected value
		return s.is(i, "Commentf")
	}
	name := open - 1
	if s.is(name, "!") {
		name--
	}
	if own := name == head || s.is(head, "assert", "require") && name == head+2; !own || !s.is(i, `""`) && !s.is(i+1, `""`, "=") {
		return false
	}
	before := len(s.split(span{open + 1, i - 1}, ","))
	if s.is(open+1, "t") {
		before--
	}
	if binary.in(s.text(name)) || s.comparer(name) {
		return before >= 2
	}
	return unary.in(s.text(name)) && before >= 1
}

// row reads a span as data, and returns nil if it has no values. With labelled, its first field is a name.
func (s *source) row(p span, labelled bool) *claim {
	c := &claim{line: s.tokens[p.from].line, data: true}
	for i := p.from; i < p.to; i++ {
		if s.is(i, "func") { // what it asserts is read on its own
			for i < p.to-1 && !s.is(i, "{") {
				i = s.tokens[i].last + 1
			}
			if i = s.tokens[min(i, p.to-1)].last; i >= p.to {
				break
			}
		}
		if s.is(i, "(", "[", "{") && s.tokens[i].last == p.to-1 {
			c.width = len(s.split(s.inside(i), ","))
		}
		switch v, ok := s.value(i); {
		case ok && s.is(i, `""`) && (s.is(i-1, ":", "=") && label.in(s.text(i-2)) || labelled && (i == p.from+1 || i == p.from && s.is(i+1, ":"))):
		case ok || s.is(i, "true", "True"):
			c.expected = append(c.expected, strings.Replace(v, "True", "true", 1))
		case s.is(i+1, ":") && !s.is(i+2, "false", "nil", `""`) && inversion.in(s.text(i)):
			c.sense = "not"
		}
	}
	if c.text = strings.Join(c.expected, " ") + c.sense; c.expected == nil {
		return nil
	}
	return c
}

// claims visits each claim in the file, with the token that it belongs to.
func (s *source) claims(ctx context.Context, visit func(at int, c *claim)) {
	for _, i := range s.matches(s.language.assertion) {
		if ctx.Err() != nil || s.is(i-1, "def", "func", "function", "fn", "void", "import") || s.is(s.start(i), "import", "from", "use") {
			continue
		}
		whole := span{i, s.end(i)}
		if _, known := s.meaning(i); !known && !s.is(i+1, ".") || s.is(i, "Arguments") {
			visit(i, s.row(whole, false))
			continue
		}
		if !s.indented {
			whole = s.split(whole, ",")[0]
		}
		for _, part := range s.split(whole, s.and) {
			visit(i, s.assertion(span{}, part, false))
		}
	}
	seen := -1
	for _, i := range s.matches(s.failure) {
		block := s.tokens[i].parent
		setup, condition := s.guard(block)
		if condition.from == condition.to {
			visit(i, &claim{line: s.tokens[i].line, text: "fail", sense: "fail"})
		} else if block != seen {
			for _, part := range s.split(condition, s.and) {
				visit(i, s.assertion(setup, part, true))
			}
		}
		seen = block
	}
	for _, i := range s.matches(wanted) {
		c := s.row(span{i, s.end(i)}, false)
		if c != nil {
			c.width = 0
		}
		visit(i, c)
	}
	seen = -1
	for _, i := range s.matches(s.table) {
		if i >= seen {
			seen = s.rows(i, visit)
		}
	}
}

// guard returns the parts of the if statement that a block belongs to.
func (s *source) guard(block int) (setup, condition span) {
	for i := block - 1; i >= 0 && i > s.tokens[block].parent; i-- {
		if s.tokens[i].parent != s.tokens[block].parent {
			continue
		}
		if s.is(i, "if") && i+1 < block {
			parts := s.split(span{i + 1, block}, ";")
			condition = parts[len(parts)-1]
			return span{i + 1, condition.from}, condition
		}
		if s.is(i, "else", "func") && s.is(i+1, "{", "(") && (i+1 == block || s.is(i, "func")) || s.tokens[i].starts && !s.is(i-1, ";") {
			break
		}
	}
	return span{}, span{}
}

// rows visits the elements of the first list with values in the statement at i, and returns where it ends.
func (s *source) rows(i int, visit func(int, *claim)) int {
	if s.is(i, "]") {
		i++
	}
	if s.is(i+2, "range") {
		return i
	}
	labelled := false
	for end := s.end(i); i < end; i++ {
		if s.is(i, "struct") {
			labelled = labelled || label.in(s.text(i+2))
			i = s.tokens[min(i+1, end-1)].last
		} else if labelled = labelled || s.is(i, "map"); s.is(i, "[", "{") && s.row(span{i, s.tokens[i].last + 1}, false) != nil {
			for _, p := range s.split(s.inside(i), ",") {
				if p.from < p.to {
					visit(p.from, s.row(p, labelled))
				}
			}
			return s.tokens[i].last
		}
	}
	return i - 1
}
