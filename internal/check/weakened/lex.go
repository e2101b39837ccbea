package weakened

import (
	"slices"
	"strconv"
	"strings"
)

// A reader takes one kind of thing from the start of text. It returns how many bytes that is, or 0
// if text starts with something else. A comment has a size and no tokens.
type reader func(s *source, text string) (size int, tokens []token)

// read turns a file into tokens.
func read(l *language, path, text string) *source {
	s := &source{language: l, path: path, constants: map[string]int{}}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")

	line, column := 1, 0
	depth := 0 // How many round and square brackets are open.
	for text != "" {
		size, tokens := s.next(text)
		for _, t := range tokens {
			t.line = line
			t.column = column
			s.add(t, depth > 0)

			if t.kind == punctuation {
				depth += strings.Count("([", t.text) - strings.Count(")]", t.text)
			}
		}

		column += size
		if newline := strings.LastIndexByte(text[:size], '\n'); newline >= 0 {
			line += strings.Count(text[:size], "\n")
			column = size - newline - 1
		}
		text = text[size:]
	}

	s.arrange()
	return s
}

// add appends a token. It joins the parts of a string, since formatters split and join them at will.
func (s *source) add(t token, inBrackets bool) {
	last := len(s.tokens) - 1
	afterPlus := s.is(last, "+") && s.is(last-1, `""`)
	sideBySide := s.language.indented && s.is(last, `""`) && (inBrackets || s.tokens[last].line == t.line)

	switch {
	case t.kind == quoted && afterPlus:
		s.tokens[last-1].text += t.text
		s.tokens = s.tokens[:last]
	case t.kind == quoted && sideBySide:
		s.tokens[last].text += t.text
	default:
		s.tokens = append(s.tokens, t)
	}
}

// next reads what text begins with.
func (s *source) next(text string) (size int, tokens []token) {
	if text[0] <= ' ' {
		return 1, nil
	}

	for _, readers := range [][]reader{s.language.readers, commonReaders} {
		for _, read := range readers {
			if size, tokens := read(s, text); size > 0 {
				return size, tokens
			}
		}
	}
	return 1, []token{{text: text[:1]}}
}

// commonReaders follow each language's own.
var commonReaders = []reader{lineComment, numeral, tripleQuoted, plainString, name, operator}

// past returns the index after the first end at or beyond from, or the length of text.
func past(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

// literal makes the token of a string that may span lines, whose indentation means nothing.
func literal(content string) []token {
	return []token{{kind: quoted, text: squeeze(content)}}
}

// squeeze leaves one space between words, and none around them.
func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

func lineComment(s *source, text string) (int, []token) {
	if !strings.HasPrefix(text, s.language.comment) {
		return 0, nil
	}
	return past(text, 0, "\n"), nil
}

func blockComment(_ *source, text string) (int, []token) {
	if !strings.HasPrefix(text, "/*") {
		return 0, nil
	}
	return past(text, 2, "*/"), nil
}

func rubyBlockComment(_ *source, text string) (int, []token) {
	if !strings.HasPrefix(text, "=begin") {
		return 0, nil
	}
	return past(text, 0, "\n=end"), nil
}

var buildTerms = lazy(`!?[\w.]+`)

// buildConstraint keeps only the terms of a Go build constraint, so that both spellings are the same.
func buildConstraint(s *source, text string) (int, []token) {
	oldSpelling := len(s.tokens) == 0 && strings.HasPrefix(text, "// +build")
	if !oldSpelling && !strings.HasPrefix(text, "//go:build") {
		return 0, nil
	}

	size := past(text, 0, "\n")
	terms := slices.DeleteFunc(buildTerms().FindAllString(text[:size], -1), func(term string) bool {
		return term == "go" || term == "build" || strings.HasPrefix(term, "go1.")
	})
	slices.Sort(terms)

	return size, []token{{kind: word, text: "//go:build " + strings.Join(terms, " ")}}
}

var outputComment = lazy(`^// (?i:(?:unordered )?output:)((?:.*\n\s*//)*.*)`)

// exampleOutput reads the comment that ends a Go example as the assertion that it is.
func exampleOutput(_ *source, text string) (int, []token) {
	if text[0] != '/' || !outputComment.in(text) {
		return 0, nil
	}

	match := outputComment().FindStringSubmatch(text)
	output := literal(strings.ReplaceAll(match[1], "//", ""))[0]
	return len(match[0]), []token{{kind: word, text: "assertOutput"}, {text: "("}, output, {text: ")"}}
}

var heredocStart = lazy(`^<<[~-]['"]?([A-Z_]+)['"]?`)

func heredoc(_ *source, text string) (int, []token) {
	if text[0] != '<' || !heredocStart.in(text) {
		return 0, nil
	}

	match := heredocStart().FindStringSubmatch(text)
	size := past(text, len(match[0]), match[1]+"\n")
	head, body, _ := strings.Cut(text[:size], "\n")

	// The rest of the first line is dropped, but it may close brackets that are open.
	closed := max(0, strings.Count(head, ")")-strings.Count(head, "("))
	return size, append(literal(body), slices.Repeat([]token{{text: ")"}}, closed)...)
}

var rawStringStart = lazy(`^b?r(#*)"`)

func rustRawString(_ *source, text string) (int, []token) {
	if text[0] != 'r' && text[0] != 'b' || !rawStringStart.in(text) {
		return 0, nil
	}

	match := rawStringStart().FindStringSubmatch(text)
	end := `"` + match[1]
	size := past(text, len(match[0]), end)
	return size, literal(strings.TrimSuffix(text[len(match[0]):size], end))
}

var stringPrefix = lazy(`^(?i:[bfru]|[bf]r|r[bf])["']`)

// prefixedString reads Python's b"", f"" and the like as the string alone.
func prefixedString(s *source, text string) (int, []token) {
	if strings.IndexByte("bfruBFRU", text[0]) < 0 || !stringPrefix.in(text) {
		return 0, nil
	}

	prefix := strings.IndexAny(text, `"'`)
	size, tokens := s.next(text[prefix:])
	return prefix + size, tokens
}

var digitRun = lazy(`^[\d_]*(\.\d[\d_]*|\.\B)?([eE][-+]\d)?\w*`)

// numeral gives every spelling of a number the same text.
func numeral(s *source, text string) (int, []token) {
	bareFraction := s.language.indented && text[0] == '.' && len(text) > 1 && isDigit(text[1])
	if !isDigit(text[0]) && !bareFraction {
		return 0, nil
	}

	written := digitRun().FindString(text)
	digits := strings.ToLower(strings.ReplaceAll(written, "_", ""))
	if x, err := strconv.ParseFloat(digits, 64); err == nil && strings.ContainsAny(digits, ".e") {
		digits = strconv.FormatFloat(x, 'g', -1, 64)
	}
	return len(written), []token{{kind: number, text: digits}}
}

func tripleQuoted(_ *source, text string) (int, []token) {
	if !strings.HasPrefix(text, `"""`) && !strings.HasPrefix(text, `'''`) {
		return 0, nil
	}

	quotes := text[:3]
	size := past(text, 3, quotes)
	return size, literal(strings.TrimSuffix(text[3:size], quotes))
}

var character = lazy(`^'(\\[^\n][^'\n]{0,8}|[^\\\n])'`)

func plainString(s *source, text string) (int, []token) {
	quote := text[0]
	isQuote := quote == '"' || quote == '`' || quote == '\''
	if !isQuote || quote == '\'' && s.language.lifetimes && !character.in(text) {
		return 0, nil
	}

	spansLines := quote == '`' || s.language.longStrings
	hasEscapes := quote != '`' || s.language.templates
	for i := 1; i < len(text) && (spansLines || text[i] != '\n'); i++ {
		switch {
		case text[i] == quote:
			return i + 1, []token{{kind: quoted, text: spell(text[1:i])}}
		case text[i] == '\\' && hasEscapes:
			i++
		}
	}
	return 0, nil
}

var (
	unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\t`, "\t")

	// Formatters change the case of an escape, and the quotes within an interpolation.
	respelled = lazy(`\\[xuU][0-9A-Fa-f]{2,8}|\{[^{}]*["'][^{}]*\}`)
)

// spell gives every spelling of a string the same text.
func spell(content string) string {
	if !strings.ContainsAny(content, `\{`) {
		return content
	}

	return respelled().ReplaceAllStringFunc(unescape.Replace(content), func(part string) string {
		if part[0] == '{' {
			return strings.ReplaceAll(part, "'", `"`)
		}
		return strings.ToLower(part)
	})
}

var (
	slashed = lazy(`^/(\\.|\[(\\.|[^\]\n])*\]|[^/\\\n\[])+/`)

	// After anything else, a slash divides.
	beforeRegexp = strings.Fields("( [ { , ; : ? ! = == === != !== && || => ~ match assert_match return")
)

func regexpLiteral(s *source, text string) (int, []token) {
	if text[0] != '/' || !s.is(len(s.tokens)-1, beforeRegexp...) || !slashed.in(text) {
		return 0, nil
	}

	match := slashed().FindString(text)
	return len(match), literal(match[1 : len(match)-1])
}

func name(_ *source, text string) (int, []token) {
	size := 0
	for size < len(text) && isWordByte(text[size]) {
		size++
	}
	if size == 0 {
		return 0, nil
	}
	return size, []token{{kind: word, text: text[:size]}}
}

var operators = []string{"===", "!==", "==", "!=", "<=", ">=", "&&", "||", "=>", "->", "::", ":="}

func operator(_ *source, text string) (int, []token) {
	for _, op := range operators {
		if strings.HasPrefix(text, op) {
			return len(op), []token{{text: op}}
		}
	}
	return 0, nil
}

func isWordByte(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
	return isLetter || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
