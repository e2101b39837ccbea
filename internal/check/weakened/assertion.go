package weakened

import (
	"slices"
	"strings"
)

// A reading gathers what the tokens of one assertion say.
type reading struct {
	claim    *claim
	text     strings.Builder // every token but the message
	shape    strings.Builder // the same, less the values
	sense    []string        // the words of meanings
	operands []string        // the names and values
	named    bool            // some operand is not a literal
	callEnd  int             // the last token of the latest call to the code under test
}

// assertion reads the tokens of setup and condition. A failure's condition is the opposite of what it asserts.
// It returns nil for an assertion that cannot fail.
func (s *source) assertion(setup, condition span, failure bool) *claim {
	c := &claim{line: s.tokens[condition.from].line}
	r := &reading{claim: c, callEnd: -1}

	for _, part := range []span{setup, condition} {
		for i := part.from; i < part.to; i++ {
			switch {
			case !s.is(i, ","):
				r.take(s, i, part == condition)
			case s.isMessage(i+1, condition.from):
				i = s.end(i) - 1
			}
		}
	}
	if s.isComparer(condition.from) {
		r.sense = append(r.sense, "equal")
	}
	if r.cannotFail() {
		return nil
	}

	c.text = r.text.String()
	c.shape = r.shape.String()
	c.sense = simplify(r.sense, failure)

	// Every "if err != nil" looks the same, so it is known by the call before it.
	if c.text == "err != nil " && s.is(condition.from-2, ")") {
		c.guards = s.text(s.opener(condition.from-2) - 1)
		c.text += c.guards
		c.shape += c.guards
	}
	return c
}

// opener returns the bracket that a closing one closes.
func (s *source) opener(closer int) int {
	i := closer - 1
	for i > 0 && s.tokens[i].last != closer {
		i--
	}
	return i
}

// take reads one token. Only in the condition, and outside calls, does a token say how values are compared.
func (r *reading) take(s *source, i int, inCondition bool) {
	inCall := i < r.callEnd
	if value, ok := s.value(i); ok || inCall && s.isBoolean(i) {
		r.takeValue(value, inCall)
		r.named = r.named || s.tokens[i].kind == word
		return
	}

	r.text.WriteString(s.text(i) + " ")
	r.shape.WriteString(s.text(i) + " ")

	words, known := s.meaning(i)
	switch {
	case known && inCondition && i > r.callEnd && !s.isMacroBang(i):
		r.sense = append(r.sense, words...)
		if s.isBoolean(i) {
			r.sense = append(r.sense, "bool")
		}
	case !known && s.tokens[i].kind == word:
		r.operands = append(r.operands, s.text(i))
		r.named = true
		if s.is(i+1, "(") {
			r.callEnd = max(r.callEnd, s.tokens[i+1].last)
		}
	}
}

func (r *reading) takeValue(value string, isInput bool) {
	r.text.WriteString(value + " ")
	r.operands = append(r.operands, value)

	if isInput {
		r.claim.inputs = append(r.claim.inputs, value)
	} else {
		r.claim.expected = append(r.claim.expected, value)
	}
}

// cannotFail reports whether the assertion is about literals alone, or compares a thing with itself.
func (r *reading) cannotFail() bool {
	half := len(r.operands) / 2
	sameSides := slices.Equal(r.operands[:half], r.operands[half:])
	return !r.named || sameSides && slices.Contains(r.sense, "equal")
}

// isMacroBang reports whether a ! ends the name of a Rust macro, and so negates nothing.
func (s *source) isMacroBang(i int) bool {
	return s.language.lifetimes && s.is(i, "!") && s.is(i+1, "(", "[") && s.tokens[i-1].kind == word
}

// isComparer reports whether the call at i is a project's own expect(t, got, want).
func (s *source) isComparer(i int) bool {
	return s.is(i, "assert", "expect") && s.is(i+1, "(") && s.is(i+2, "t") && len(s.items(i+1)) > 2
}

// The names of the assertions that take one operand, and two.
var (
	unary  = lazy(`(?i)^assert$|(true|false|nil|null|none|ok|error)f?$`)
	binary = lazy(`(?i)(equals?|_eq|_ne|in|contains)f?$`)
)

// isMessage reports whether the argument at i only explains the assertion that starts at head.
func (s *source) isMessage(i, head int) bool {
	open := s.tokens[i-1].parent
	if open < head {
		return s.is(head, "assert")
	}
	if s.is(head-2, "c") { // In gocheck, the last argument is the expected value.
		return s.is(i, "Commentf")
	}

	name := open - 1
	if s.is(name, "!") {
		name--
	}
	ownArgument := name == head || s.is(head, "assert", "require") && name == head+2
	isText := s.is(i, `""`) || s.is(i+1, `""`, "=")
	if !ownArgument || !isText {
		return false
	}

	operands := len(s.split(span{open + 1, i - 1}, ","))
	if s.is(open+1, "t") {
		operands--
	}
	if binary.in(s.text(name)) || s.isComparer(name) {
		return operands >= 2
	}
	return unary.in(s.text(name)) && operands >= 1
}

// ifAround returns the parts of the if statement that a block belongs to.
func (s *source) ifAround(block int) (setup, condition span) {
	for i := block - 1; i >= 0 && i > s.tokens[block].parent; i-- {
		if s.tokens[i].parent != s.tokens[block].parent {
			continue
		}

		if s.is(i, "if") && i+1 < block {
			parts := s.split(span{i + 1, block}, ";")
			condition = parts[len(parts)-1]
			return span{i + 1, condition.from}, condition
		}

		isElse := s.is(i, "else") && i+1 == block
		isFunction := s.is(i, "func") && s.is(i+1, "{", "(")
		isStart := s.tokens[i].starts && !s.is(i-1, ";")
		if isElse || isFunction || isStart {
			break
		}
	}
	return span{}, span{}
}
