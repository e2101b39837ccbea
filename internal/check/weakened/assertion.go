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
	r.named = s.is(condition.from, "expect") && s.is(condition.from-1, ".") // It is about what precedes it.

	for _, part := range []span{setup, condition} {
		for i := part.from; i < part.to; i++ {
			if i != condition.from && s.asserts[i] && !failure { // It is read on its own.
				i = s.endOfItem(i) - 1
			} else if last, isMessage := s.messageAt(i, condition.from); isMessage {
				i = last
			} else if !s.is(i, ",") {
				r.take(s, i, part == condition)
			}
		}
	}

	if s.isComparer(condition.from) {
		r.sense = append(r.sense, "equal")
	}
	if s.is(condition.from, "Assert") && s.is(condition.from+2, "Single") {
		r.sense = append(r.sense, "equal")
		c.expected = append(c.expected, "1")
	}
	if r.cannotFail() || s.assertsTuple(condition) {
		return nil
	}

	c.text = r.text.String()
	c.shape = r.shape.String()
	c.sense = simplify(r.sense, failure)
	c.noteEmptiness()

	// Every "if err != nil" looks the same, so it is known by the call before it.
	if c.text == "err != nil " && s.is(condition.from-2, ")") {
		c.guards = s.text(s.tokens[condition.from-2].opener - 1)
		c.text += c.guards
		c.shape += c.guards
	}
	c.choices = s.choices(condition, failure)
	c.chore = s.isChore(c, setup, condition)
	return c
}

// choices returns the text of each part of a condition of which only one must hold.
func (s *source) choices(condition span, failure bool) []string {
	joiner := "||"
	switch {
	case failure:
		joiner = "&&"
	case s.language.offside:
		joiner = "or"
	}

	parts := s.split(condition, joiner)
	if len(parts) < 2 {
		return nil
	}

	var choices []string
	for _, part := range parts {
		r := &reading{claim: &claim{}, callEnd: -1}
		for i := part.from; i < part.to; i++ {
			if !s.is(i, ",", "assert") {
				r.take(s, i, true)
			}
		}
		choices = append(choices, r.text.String())
	}
	return choices
}

// chores matches a call to those parts of Go's library that only prepare a test or clean up after it.
var chores = lazy(`^[^(]*(?:NoError\((?:t,)?)?(?:os|ioutil|io|filepath)\.[A-Z]\w*\(`)

// isChore reports whether an assertion only says that such a call gave no error.
func (s *source) isChore(c *claim, setup, condition span) bool {
	if c.sense != "nil" || !s.language.failure.defined() {
		return false
	}

	whole := span{s.start(condition.from), condition.to}
	if !setup.empty() {
		whole = setup
	} else if slices.Equal(c.names, []string{"err"}) && whole.from > 0 {
		whole = span{s.start(whole.from - 1), whole.from}
	}

	code := s.codeOf(whole)
	return chores.in(code) && !strings.Contains(code, "stat(") && !strings.Contains(code, "Stat(")
}

var (
	length       = lazy(`\b(len|length|size|count|Count|Len|toHaveLength|hasSize|assertCount)\b`)
	emptyLiteral = lazy(`(^|== |\( )(\[ \]|\{ \}) `)
)

// noteEmptiness gives one sense to the ways of saying that something is empty: equal to "" or [], or of length 0.
func (c *claim) noteEmptiness() {
	isZero := slices.Equal(c.expected, []string{"0"})
	isEmpty := isZero || slices.Equal(c.expected, []string{`"`}) || len(c.expected) == 0 && emptyLiteral.in(c.text)

	switch {
	case isEmpty && c.sense == "equal":
		c.sense = "empty"
	case isEmpty && c.sense == "equal not", isZero && c.sense == "greater" && length.in(c.shape):
		c.sense = "empty not"
	default:
		return
	}

	c.nothing = c.expected
	c.expected = nil
	c.shape = c.text
}

// take reads one token. Only in the condition, and outside calls, does a token say how values are compared.
func (r *reading) take(s *source, i int, inCondition bool) {
	inCall := i < r.callEnd
	value, isValue := s.value(i)
	if inCall && s.isBoolean(i) {
		value, isValue = strings.ToLower(s.text(i)), true
	}

	if isValue {
		r.text.WriteString(value + " ")
		r.operands = append(r.operands, value)
		r.claim.addValue(value, inCall || s.isSubscript(i))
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
		if s.is(i, "<", "<=", ">", ">=") {
			r.claim.valueFirst = len(r.claim.expected) > 0
		}
	case !known && s.tokens[i].kind == word:
		r.operands = append(r.operands, s.text(i))
		r.claim.names = append(r.claim.names, s.text(i))
		r.named = true
		if s.is(i+1, "(") {
			r.callEnd = max(r.callEnd, s.tokens[i+1].last)
		}
	}
}

// isSubscript reports whether token i only picks an element, as in lines[0].
func (s *source) isSubscript(i int) bool {
	if s.tokens[i].kind == number && s.is(i-1, ".") && !s.is(i-2, ".") { // Rust's pair.0
		return true
	}
	if !s.is(i-1, "[") || !s.is(i+1, "]") || i < 2 || !s.tokens[i-1].tight {
		return false
	}
	return s.tokens[i-2].kind == word || s.is(i-2, ")", "]")
}

// cannotFail reports whether the assertion is about literals alone, or compares a thing with itself.
func (r *reading) cannotFail() bool {
	half := len(r.operands) / 2
	sameSides := slices.Equal(r.operands[:half], r.operands[half:])
	return !r.named || sameSides && slices.Contains(r.sense, "equal")
}

// assertsTuple reports whether Python's assert is given its message inside the brackets. A tuple is always true.
func (s *source) assertsTuple(p span) bool {
	isBracketed := s.is(p.from, "assert") && s.is(p.from+1, "(") && s.after(p.from+1) == p.to
	return s.language.offside && isBracketed && len(s.items(p.from+1)) > 1
}

// isMacroBang reports whether a ! ends the name of a Rust macro, and so negates nothing.
func (s *source) isMacroBang(i int) bool {
	return s.language.lifetimes && s.is(i, "!") && s.is(i+1, "(", "[") && s.tokens[i-1].kind == word
}

// isComparer reports whether the call at i is a project's own expect(t, got, want).
func (s *source) isComparer(i int) bool {
	return s.is(i, "assert", "expect") && s.is(i+1, "(") && s.is(i+2, "t") && len(s.items(i+1)) > 2
}

var (
	// A messageCall only explains an assertion.
	messageCall = lazy(`^(assertWithMessage|withMessage|withFailMessage|describedAs|as|withContext)$`)

	// The names of the assertions that take one operand, and two.
	unary  = lazy(`(?i)^assert$|(true|truthy|false|falsy|nil|null|none|ok|error|empty)f?$`)
	binary = lazy(`(?i)(equals?|_eq|_ne|in|contains)f?$`, `^(is|not)$`)

	// The names of the C# assertions after Should() that take no operand, and one.
	fluentUnary  = lazy(`^(Not)?(Be(True|False|Null|Empty|NullOrEmpty)|Throw)$`)
	fluentBinary = lazy(`^(Not)?(Be|BeSameAs|HaveCount|Contain|StartWith|EndWith|Match|Be(Greater|Less)Than)$`)
)

// messageAt returns the last token of the message that starts at i, in the assertion that starts at head.
func (s *source) messageAt(i, head int) (last int, found bool) {
	switch {
	case s.is(i+1, "(") && messageCall.in(s.text(i)):
		return s.tokens[i+1].last, true
	case s.messageFirst && i == head+2 && s.leadsWithMessage(head):
		return s.endOfItem(i), true
	case s.isReason(i):
		return max(s.tokens[s.tokens[i].parent].last-1, i), true // The bracket may never be closed.
	case !s.messageFirst && s.is(i, ",") && s.isMessage(i+1, head):
		return s.end(i) - 1, true
	}
	return 0, false
}

// leadsWithMessage reports whether an assertion of JUnit 4 has a string before its operands.
func (s *source) leadsWithMessage(head int) bool {
	if !s.is(head+1, "(") || !s.is(head+2, `""`) {
		return false
	}

	arguments := len(s.items(head + 1))
	return arguments > 2 || arguments == 2 && unary.in(s.text(head))
}

// isReason reports whether the "because" of an assertion such as Should().Be(1, "because") starts at i.
func (s *source) isReason(i int) bool {
	open := s.tokens[i].parent
	if !s.is(open-5, "Should") || !s.is(i, `""`, "$", "because") {
		return false
	}

	name := s.text(open - 1)
	return i == open+1 && fluentUnary.in(name) || s.is(i-1, ",") && fluentBinary.in(name)
}

// isMessage reports whether the argument at i only explains the assertion that starts at head.
func (s *source) isMessage(i, head int) bool {
	open := s.tokens[i-1].parent
	if open < head { // Python and Ruby need no brackets.
		isThird := binary.in(s.text(head)) && s.is(i, `""`) && len(s.split(span{head, i - 1}, ",")) == 2
		return s.is(head, "assert", "refute") || isThird
	}
	if s.is(head-2, "c") { // In gocheck, the last argument is the expected value.
		return s.is(i, "Commentf")
	}

	name := open - 1
	if s.is(name, "!") {
		name--
	}
	ownArgument := name == head || s.is(head, "assert", "require", "t") && name == head+2
	isText := s.is(i, `""`) || s.is(i+1, `""`, "=")
	if !ownArgument || !isText {
		return false
	}

	operands := len(s.split(span{open + 1, i - 1}, ","))
	if s.is(open+1, "t") {
		operands--
	}
	if strings.HasPrefix(s.text(name), "EqualError") {
		return operands >= 2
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
