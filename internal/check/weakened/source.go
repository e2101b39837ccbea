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

type token struct {
	text string
	kind kind
	// starts marks the first token of a statement.
	starts               bool
	line, column, offset int
	// parent is the bracket around the token, or -1. last is the closing one of an opening bracket, or else the token itself.
	parent, last int
}

// A source is a file without its comments and layout.
type source struct {
	*language
	path   string
	tokens []token
	// code has a line for each statement, a space only between words, and "" for every string.
	code string
	// constants has the token that each NAME = LITERAL stands for.
	constants map[string]int
}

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

// arrange pairs the brackets, finds where statements start and writes code.
func (s *source) arrange() {
	var code strings.Builder
	open, statement := -1, 0
	for i := range s.tokens {
		t := &s.tokens[i]
		if s.is(i, ")", "]", "}") && open >= 0 {
			s.tokens[open].last, open = i, s.tokens[open].parent
		}
		t.parent, t.last = open, i
		if t.starts = s.startsStatement(i, statement); t.starts {
			statement = i
			code.WriteByte('\n')
		} else if (t.kind == word || t.kind == number) && (s.tokens[i-1].kind == word || s.tokens[i-1].kind == number) {
			code.WriteByte(' ')
		}
		t.offset = code.Len()
		code.WriteString(s.text(i))
		if (t.kind == number || t.kind == quoted) && s.is(i-1, "=") && capital(s.text(i-2)) {
			s.constants[s.text(i-2)] = i
		}
		if s.is(i, "(", "[", "{") {
			open = i
		}
	}
	s.code = code.String()
}

func (s *source) startsStatement(i, previous int) bool {
	t := s.tokens[i]
	switch {
	case i == 0:
		return true
	case s.is(t.parent, "(", "["), s.is(i, ")", "]", "}", "{", ".", "&&", "||", "?", ":", ",", ";"):
		return false
	case s.is(i-1, ";"):
		return true
	case s.is(i-1, "{") && (!s.indented || s.regexps):
		return true
	case s.semicolons:
		return s.is(i-1, "}") && !s.is(i, "else", "catch", "finally")
	case s.indented && !s.regexps && (t.parent >= 0 || s.is(previous, "@") && !s.header(previous, i)):
		return false
	}
	return t.line > s.tokens[i-1].line && !s.is(i-1, ",", ".", "=", ":=", "==", "!=", "===", "&&", "||", "+", "=>", `\`)
}

// header reports whether the decorators that begin at from have reached what they decorate.
func (s *source) header(from, to int) bool {
	for i := to - 1; i > from; i-- {
		if s.is(i, "def", "class") {
			return true
		}
		if s.is(i, "@") {
			break
		}
	}
	return false
}

// at returns the token at an offset in code, or the next one.
func (s *source) at(offset int) int {
	return sort.Search(len(s.tokens)-1, func(i int) bool { return s.tokens[i].offset >= offset })
}

// matches returns where p matches: the token of the first group that took part, or else the first token.
func (s *source) matches(p pattern) (found []int) {
	if p == nil {
		return nil
	}
	for _, m := range p().FindAllStringSubmatchIndex(s.code, -1) {
		start := m[0]
		if i := slices.IndexFunc(m[2:], func(offset int) bool { return offset >= 0 }); i >= 0 {
			start = m[2+i]
		}
		found = append(found, s.at(start))
	}
	return found
}

// start returns the first token of the statement that holds token i.
func (s *source) start(i int) int {
	for depth := s.tokens[i].parent; !s.tokens[i].starts || s.tokens[i].parent > depth; i-- {
		if i == 0 {
			break
		}
		depth = min(depth, s.tokens[i].parent)
	}
	return i
}

// end returns the token after the expression that starts at i.
func (s *source) end(i int) int {
	for i = s.tokens[i].last + 1; i < len(s.tokens); i = s.tokens[i].last + 1 {
		if s.tokens[i].starts || s.is(i, ")", "]", "}", ";") {
			break
		}
	}
	return i
}

// A span is the tokens from one index up to another.
type span struct{ from, to int }

// split cuts a span at each separator outside brackets.
func (s *source) split(whole span, separator string) (parts []span) {
	from := whole.from
	for i := from; i < whole.to; i = s.tokens[i].last + 1 {
		if s.text(i) == separator {
			parts, from = append(parts, span{from, i}), i+1
		}
	}
	if from < whole.to {
		parts = append(parts, span{from, whole.to})
	}
	return parts
}

func (s *source) inside(open int) span { return span{open + 1, s.tokens[open].last} }

func (s *source) codeOf(p span) string {
	return s.code[s.tokens[p.from].offset : s.tokens[p.to-1].offset+len(s.text(p.to-1))]
}
