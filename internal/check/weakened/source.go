package weakened

import (
	"slices"
	"sort"
	"strings"
)

type kind uint8

const (
	punctuation kind = iota
	word
	number
	quoted
)

// A token is one word, number, string or sign of a file.
type token struct {
	text   string // for a string, its content
	kind   kind
	starts bool // it is the first token of a statement
	line   int  // counted from 1
	column int  // counted from 0, in bytes
	offset int  // where it stands in the source's code
	parent int  // the bracket around it, or -1
	start  int  // the first token of its statement
	header int  // the first token of the statement whose block holds that one, or -1
	tight  bool // no space precedes it
	last   int  // for an opening bracket the closing one, else the token itself
	opener int  // for a closing bracket the opening one, else 0
}

func (t token) isAlphanumeric() bool { return t.kind == word || t.kind == number }

// A source is a file without its comments and layout. Tokens are named by their index.
type source struct {
	language *language
	path     string
	tokens   []token

	// code has a line for each statement, a space only between words, and "" for every string.
	// A language's patterns are matched against it.
	code string

	// messageFirst says that the file uses JUnit 4, whose assertions take their message before their operands.
	messageFirst bool

	// constants has the token that each NAME = LITERAL stands for.
	constants map[string]int

	// asserts has the tokens at which an assertion starts.
	asserts map[int]bool

	// blockEnds remembers the answers of afterBlock, since a block may hold thousands of assertions.
	blockEnds map[int]int
}

// A span is the tokens from one index up to another.
type span struct {
	from int // the first token
	to   int // the token after the last
}

func (p span) empty() bool { return p.from >= p.to }

// text returns a token as it stands in code, and nothing beyond either end.
func (s *source) text(i int) string {
	switch {
	case i < 0 || i >= len(s.tokens):
		return ""
	case s.tokens[i].kind == quoted:
		return `""`
	}
	return s.tokens[i].text
}

func (s *source) is(i int, texts ...string) bool { return slices.Contains(texts, s.text(i)) }

// arrange pairs the brackets, finds the statements and writes code.
func (s *source) arrange() {
	s.pairBrackets()

	var code strings.Builder
	statement := 0
	for i := range s.tokens {
		t := &s.tokens[i]
		t.starts = s.startsStatement(i, statement)
		s.place(i, statement)

		if t.starts {
			statement = i
			code.WriteByte('\n')
		} else if t.isAlphanumeric() && s.tokens[i-1].isAlphanumeric() {
			code.WriteByte(' ')
		}
		t.offset = code.Len()
		code.WriteString(s.text(i))

		isLiteral := t.kind == number || t.kind == quoted
		isField := s.is(i-3, ".", "->") || s.is(t.parent, "(") && !s.is(t.parent-1, "const", "var")
		if isLiteral && s.is(i-1, "=") && capital(s.text(i-2)) && !isField {
			s.constants[s.text(i-2)] = i
		}
	}

	s.code = code.String()
	s.messageFirst = strings.Contains(s.code, "import static org.junit.Assert.")
}

// pairBrackets lets no round bracket close a brace, since the patterns of a shell's case have only the closing one.
func (s *source) pairBrackets() {
	open := -1
	for i := range s.tokens {
		closes := s.is(i, "]", "}") || s.is(i, ")") && !s.is(open, "{")
		if closes && open >= 0 {
			s.tokens[open].last = i
			s.tokens[i].opener = open
			open = s.tokens[open].parent
		}

		s.tokens[i].parent = open
		s.tokens[i].last = i
		if s.is(i, "(", "[", "{") {
			open = i
		}
	}
}

// place notes the statement and the block that token i is in. It takes the first token of the previous statement.
func (s *source) place(i, previous int) {
	t := &s.tokens[i]
	if !t.starts {
		neighbour := s.tokens[i-1]
		if t.opener > 0 {
			neighbour = s.tokens[t.opener]
		}
		t.start = neighbour.start
		t.header = neighbour.header
		return
	}

	t.start = i
	t.header = -1
	switch {
	case s.language.indented && i > 0:
		t.header = previous
		for t.header >= 0 && s.tokens[t.header].column >= t.column {
			t.header = s.tokens[t.header].header
		}
	case t.parent >= 0:
		t.header = s.start(t.parent)

		// In Go, a semicolon can be part of an if or a for.
		for s.language.failure.defined() && s.is(t.header-1, ";") {
			t.header = s.start(t.header - 1)
		}
	}
}

// headers returns the first token of each statement whose block holds token i, from the inside out.
func (s *source) headers(i int) []int {
	const deepest = 12

	var headers []int
	for h := s.tokens[i].header; h >= 0 && len(headers) < deepest; h = s.tokens[h].header {
		headers = append(headers, h)
	}
	return headers
}

// startsStatement takes the first token of the previous statement.
func (s *source) startsStatement(i, previous int) bool {
	t := s.tokens[i]
	isPython := s.language.offside

	switch {
	case i == 0:
		return true
	case s.language.commands && s.is(i, "[") && t.line > s.tokens[i-1].line:
		return true
	case s.is(t.parent, "(", "["), s.is(i, ")", "]", "}", "{", ".", "->", "&&", "||", "?", ":", ",", ";"):
		return false
	case s.is(i-1, ";", "<?php"), s.is(i-1, "{") && !isPython:
		return true
	case s.language.semicolons:
		return s.is(i-1, "}") && !s.is(i, "else", "catch", "finally")
	case isPython && t.parent >= 0:
		return false
	case s.language.decorators && s.is(previous, "@") && !s.decorated(previous, i):
		return false
	}

	continued := s.is(i-1, ",", ".", "=", ":=", "==", "!=", "===", "&&", "||", "+", "=>", `\`)
	return t.line > s.tokens[i-1].line && !continued
}

// decorated reports whether the decorators that begin at from have reached what they decorate.
func (s *source) decorated(from, to int) bool {
	for i := to - 1; i > from && !s.is(i, "@"); i-- {
		if s.is(i, "def", "class", "fun", "val", "var", "object", "package") {
			return true
		}
	}
	return false
}

// at returns the token at an offset in code, or the next one.
func (s *source) at(offset int) int {
	return sort.Search(len(s.tokens)-1, func(i int) bool { return s.tokens[i].offset >= offset })
}

// matches returns where p matches: the token of the first group that took part, or else the first token.
func (s *source) matches(p pattern) []int {
	if !p.defined() {
		return nil
	}

	var found []int
	for _, match := range p.regexp().FindAllStringSubmatchIndex(s.code, -1) {
		start := match[0]
		groups := match[2:]
		if i := slices.IndexFunc(groups, func(offset int) bool { return offset >= 0 }); i >= 0 {
			start = groups[i]
		}
		found = append(found, s.at(start))
	}
	return found
}

// start returns the first token of the statement that holds token i.
func (s *source) start(i int) int { return s.tokens[i].start }

// after returns the token that follows token i and whatever it encloses.
func (s *source) after(i int) int { return s.tokens[i].last + 1 }

// end returns the token after the expression that starts at i.
func (s *source) end(i int) int {
	i = s.after(i)
	for i < len(s.tokens) && !s.tokens[i].starts && !s.is(i, ")", "]", "}", ";") {
		i = s.after(i)
	}
	return i
}

// endOfItem is like end, but stops at a comma between brackets.
func (s *source) endOfItem(i int) int {
	inList := s.is(s.tokens[i].parent, "(", "[") || !s.language.indented

	i = s.after(i)
	for i < len(s.tokens) && !s.tokens[i].starts && !s.is(i, ")", "]", "}", ";") {
		if inList && s.is(i, ",") {
			break
		}
		i = s.after(i)
	}
	return i
}

// split cuts a span at each separator outside brackets.
func (s *source) split(whole span, separator string) []span {
	var parts []span
	from := whole.from
	for i := from; i < whole.to; i = s.after(i) {
		if s.text(i) == separator {
			parts = append(parts, span{from, i})
			from = i + 1
		}
	}

	if from < whole.to {
		parts = append(parts, span{from, whole.to})
	}
	return parts
}

// items returns what stands between the commas of the bracket that opens at a token.
func (s *source) items(open int) []span {
	return s.split(span{open + 1, s.tokens[open].last}, ",")
}

func (s *source) codeOf(p span) string {
	last := p.to - 1
	return s.code[s.tokens[p.from].offset : s.tokens[last].offset+len(s.text(last))]
}

func capital(s string) bool { return s != "" && 'A' <= s[0] && s[0] <= 'Z' }
