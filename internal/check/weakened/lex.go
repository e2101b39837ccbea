package weakened

import (
	"slices"
	"strconv"
	"strings"
)

var (
	rawString  = lazy(`^b?r(#*)"`)
	character  = lazy(`^'(\\[^\n][^'\n]{0,8}|[^\\\n])'`)
	slashed    = lazy(`^/(\\.|\[(\\.|[^\]\n])*\]|[^/\\\n\[])+/`)
	heredoc    = lazy(`^<<[~-]['"]?([A-Z_]+)['"]?`)
	output     = lazy(`^// (?i:(?:unordered )?output:)((?:.*\n\s*//)*.*)`)
	buildTerms = lazy(`!?[\w.]+`)
	prefixed   = lazy(`^(?i:[bfru]|[bf]r|r[bf])["']`)
	numeral    = lazy(`^[\d_]*(\.\d[\d_]*|\.\B)?([eE][-+]\d)?\w*`)
	// Formatters change the case of an escape, and the quotes within an interpolation.
	respelled    = lazy(`\\[xuU][0-9A-Fa-f]{2,8}|\{[^{}]*["'][^{}]*\}`)
	operators    = []string{"===", "!==", "==", "!=", "<=", ">=", "&&", "||", "=>", "->", "::", ":="}
	beforeRegexp = strings.Fields("( [ { , ; : ? ! = == === != !== && || => ~ match assert_match return")
	unescape     = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\t`, "\t")
)

func read(l *language, path, text string) *source {
	s := &source{language: l, path: path, constants: map[string]int{}}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for line, column, depth := 1, 0, 0; text != ""; {
		size, tokens := s.next(text)
		for _, t := range tokens {
			t.line, t.column = line, column
			switch last := len(s.tokens) - 1; {
			// Formatters split and join strings.
			case t.kind == quoted && s.is(last, "+") && s.is(last-1, `""`):
				s.tokens[last-1].text += t.text
				s.tokens = s.tokens[:last]
			case t.kind == quoted && s.indented && s.is(last, `""`) && (depth > 0 || s.tokens[last].line == line):
				s.tokens[last].text += t.text
			default:
				s.tokens = append(s.tokens, t)
			}
			if t.kind == punctuation {
				depth += strings.Count("([", t.text) - strings.Count(")]", t.text)
			}
		}
		if i := strings.LastIndexByte(text[:size], '\n'); i >= 0 {
			line, column = line+strings.Count(text[:size], "\n"), -i-1
		}
		column, text = column+size, text[size:]
	}
	s.arrange()
	return s
}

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

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// past returns the index after the first end at or beyond from, or the length of text.
func past(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

// next reads what text begins with.
func (s *source) next(text string) (size int, tokens []token) {
	c := text[0]
	literal := func(size int, content string) (int, []token) {
		return size, []token{{kind: quoted, text: strings.Join(strings.Fields(content), " ")}}
	}
	switch {
	case c <= ' ':
		return 1, nil
	case strings.HasPrefix(text, "//go:build"), strings.HasPrefix(text, "// +build") && len(s.tokens) == 0:
		// Only the terms are kept, so that both spellings of a constraint are the same.
		size = past(text, 0, "\n")
		terms := slices.DeleteFunc(buildTerms().FindAllString(text[:size], -1), func(term string) bool {
			return term == "go" || term == "build" || strings.HasPrefix(term, "go1.")
		})
		slices.Sort(terms)
		return size, []token{{kind: word, text: "//go:build " + strings.Join(terms, " ")}}
	case s.failure != nil && c == '/' && output.in(text):
		m := output().FindStringSubmatch(text)
		size, tokens = literal(len(m[0]), strings.ReplaceAll(m[1], "//", ""))
		return size, []token{{kind: word, text: "assertOutput"}, {text: "("}, tokens[0], {text: ")"}}
	case strings.HasPrefix(text, s.comment):
		return past(text, 0, "\n"), nil
	case !s.indented && strings.HasPrefix(text, "/*"):
		return past(text, 2, "*/"), nil
	case s.indented && s.regexps && strings.HasPrefix(text, "=begin"):
		return past(text, 0, "\n=end"), nil
	case s.indented && c == '<' && heredoc.in(text):
		m := heredoc().FindStringSubmatch(text)
		size, tokens = literal(past(text, len(m[0]), m[1]+"\n"), "")
		head, body, _ := strings.Cut(text[:size], "\n")
		tokens[0].text = strings.Join(strings.Fields(body), " ")
		return size, append(tokens, slices.Repeat([]token{{text: ")"}}, max(0, strings.Count(head, ")")-strings.Count(head, "(")))...)
	case s.chars && (c == 'r' || c == 'b') && rawString.in(text):
		m := rawString().FindStringSubmatch(text)
		size = past(text, len(m[0]), `"`+m[1])
		return literal(size, strings.TrimSuffix(text[len(m[0]):size], `"`+m[1]))
	case s.indented && strings.IndexByte("bfruBFRU", c) >= 0 && prefixed.in(text):
		prefix := strings.IndexAny(text, `"'`)
		size, tokens = s.next(text[prefix:])
		return prefix + size, tokens
	case isDigit(c), c == '.' && len(text) > 1 && isDigit(text[1]) && s.indented:
		digits := numeral().FindString(text)
		size, digits = len(digits), strings.ToLower(strings.ReplaceAll(digits, "_", ""))
		if x, err := strconv.ParseFloat(digits, 64); err == nil && strings.ContainsAny(digits, ".e") {
			digits = strconv.FormatFloat(x, 'g', -1, 64)
		}
		return size, []token{{kind: number, text: digits}}
	case strings.HasPrefix(text, `"""`), strings.HasPrefix(text, `'''`):
		size = past(text, 3, text[:3])
		return literal(size, strings.TrimSuffix(text[3:size], text[:3]))
	case c == '"', c == '`', c == '\'' && (!s.chars || character.in(text)):
		for size = 1; size < len(text) && (text[size] != '\n' || c == '`' || s.chars); size++ {
			if text[size] == c {
				return size + 1, []token{{kind: quoted, text: spell(text[1:size])}}
			}
			if text[size] == '\\' && (c != '`' || s.regexps) {
				size++
			}
		}
	case c == '/' && s.regexps && s.is(len(s.tokens)-1, beforeRegexp...) && slashed.in(text):
		m := slashed().FindString(text)
		return literal(len(m), m[1:len(m)-1])
	case isWordByte(c):
		for size < len(text) && isWordByte(text[size]) {
			size++
		}
		return size, []token{{kind: word, text: text[:size]}}
	}
	for _, op := range operators {
		if strings.HasPrefix(text, op) {
			return len(op), []token{{text: op}}
		}
	}
	return 1, []token{{text: text[:1]}}
}
