package weakened

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A reader takes one kind of thing from the start of text. It returns how many bytes that is, or 0
// if text starts with something else. A comment has a size and no tokens.
type reader func(s *source, text string) (size int, tokens []token)

// read turns a file into tokens.
func read(l *language, path, text string) *source {
	s := &source{
		language:  l,
		path:      path,
		constants: map[string]int{},
		asserts:   map[int]bool{},
		blockEnds: map[int]int{},
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")

	line, column := 1, 0
	tight := false
	depth := 0 // How many round and square brackets are open.
	for text != "" {
		size, tokens := s.next(text)
		for _, t := range tokens {
			t.line = line
			t.column = column
			t.tight = tight
			s.add(t, depth > 0)

			if t.kind == punctuation {
				depth += strings.Count("([", t.text) - strings.Count(")]", t.text)
			}
		}

		tight = len(tokens) > 0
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
	afterPlus := s.is(last, "+", ".") && s.is(last-1, `""`)
	sideBySide := s.language.indented && s.is(last, `""`) && (inBrackets || s.tokens[last].line == t.line)

	switch {
	case t.kind == quoted && afterPlus:
		s.tokens[last-1].text += t.text
		s.tokens = s.tokens[:last]
	case t.kind == quoted && sideBySide:
		s.tokens[last].text += t.text
	case t.text == "format" && afterPlus && s.language.offside: // It reads like the f-string that may replace it.
		s.tokens[last-1].text = formatField.regexp().ReplaceAllString(s.tokens[last-1].text, "{}")
		s.tokens = append(s.tokens, t)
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
	terms := slices.DeleteFunc(buildTerms.regexp().FindAllString(text[:size], -1), func(term string) bool {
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

	match := outputComment.regexp().FindStringSubmatch(text)
	output := literal(strings.ReplaceAll(match[1], "//", ""))[0]
	return len(match[0]), []token{{kind: word, text: "assertOutput"}, {text: "("}, output, {text: ")"}}
}

var heredocStart = lazy(`^<<[<~-]? ?['"]?([A-Z][A-Z_0-9]+)['"]?`)

func heredoc(_ *source, text string) (int, []token) {
	if text[0] != '<' || !heredocStart.in(text) {
		return 0, nil
	}

	match := heredocStart.regexp().FindStringSubmatch(text)
	head, rest, _ := strings.Cut(text, "\n")
	length := heredocLength(rest, match[1])
	if length < 0 {
		return 0, nil
	}

	body := strings.TrimSuffix(rest[:length], match[1])
	size := len(head) + 1 + length

	// The rest of the first line is dropped, but it may close brackets that are open.
	closed := max(0, strings.Count(head, ")")-strings.Count(head, "("))
	return size, append(literal(body), slices.Repeat([]token{{text: ")"}}, closed)...)
}

// heredocLength returns where a line that starts with the closing word has it, or -1. To keep a file full of
// shifts such as "a << MAX" quick to read, it looks only so far.
func heredocLength(text, closing string) int {
	const longest = 64 << 10

	length := 0
	for line := range strings.Lines(text[:min(len(text), longest)]) {
		after, closes := strings.CutPrefix(strings.TrimLeft(line, " \t"), closing)
		if closes && (after == "" || strings.IndexByte("\n;,)", after[0]) >= 0) {
			return length + len(line) - len(after)
		}
		length += len(line)
	}
	return -1
}

var percentStart = lazy(`^%[qQwWiIrsx]?[(\[{<|!/]`)

// percentLiteral reads Ruby's %(text), %w[words] and %r{pattern}.
func percentLiteral(s *source, text string) (int, []token) {
	if text[0] != '%' || !percentStart.in(text) {
		return 0, nil
	}

	// After a value, a bare % takes a remainder.
	from := len(percentStart.regexp().FindString(text))
	if last := len(s.tokens) - 1; from == 2 && last >= 0 && (s.tokens[last].kind == number || s.is(last, ")", "]")) {
		return 0, nil
	}

	size := balanced(text, from-1)
	if size == 0 {
		return 0, nil
	}
	return size, []token{{kind: quoted, text: spell(squeeze(text[from : size-1]))}}
}

var closers = map[byte]byte{'(': ')', '[': ']', '{': '}', '<': '>'}

// balanced returns the index after what closes the delimiter at from, or 0. Brackets nest.
func balanced(text string, from int) int {
	const longest = 16 << 10

	opener := text[from]
	closer := cmp.Or(closers[opener], opener)

	depth := 1
	for i := from + 1; i < min(len(text), longest); i++ {
		switch text[i] {
		case '\\':
			i++
		case closer:
			depth--
		case opener:
			depth++
		}

		if depth == 0 {
			return i + 1
		}
	}
	return 0
}

// verbatimString reads C#'s @"text", in which a backslash is itself and a quote is doubled.
func verbatimString(_ *source, text string) (int, []token) {
	if !strings.HasPrefix(text, `@"`) {
		return 0, nil
	}

	size := past(text, 2, `"`)
	for strings.HasPrefix(text[size:], `"`) {
		size = past(text, size+1, `"`)
	}
	return size, literal(strings.ReplaceAll(strings.TrimSuffix(text[2:size], `"`), `""`, `"`))
}

// directive drops a line for C#'s preprocessor, but for one that leaves code out for good.
func directive(_ *source, text string) (int, []token) {
	if text[0] != '#' {
		return 0, nil
	}

	size := past(text, 0, "\n")
	if strings.TrimSpace(text[:size]) == "#if false" {
		return size, []token{{kind: word, text: "#if false"}, {text: ";"}}
	}
	return size, nil
}

// phpSyntax reads the opening tag, a comment that starts with #, and one that makes a method a test.
func phpSyntax(s *source, text string) (int, []token) {
	switch {
	case strings.HasPrefix(text, "<?php"):
		return len("<?php"), []token{{text: "<?php"}}
	case text[0] == '#' && !strings.HasPrefix(text, "#["):
		return past(text, 0, "\n"), nil
	}

	size, _ := blockComment(s, text)
	if strings.Contains(text[:size], "@test ") || strings.Contains(text[:size], "@test\n") {
		return size, []token{{text: "#"}, {text: "["}, {kind: word, text: "Test"}, {text: "]"}}
	}
	return size, nil
}

var shellExpansion = lazy(`^(\$#|\$\{[^}\n]*\}|\\.)`)

// shellWord keeps a # or a quote in an expansion, or after a backslash, from starting anything.
func shellWord(_ *source, text string) (int, []token) {
	if text[0] != '$' && text[0] != '\\' || !shellExpansion.in(text) {
		return 0, nil
	}

	match := shellExpansion.regexp().FindString(text)
	return len(match), []token{{kind: word, text: match}}
}

var rawStringStart = lazy(`^b?r(#*)"`)

func rustRawString(_ *source, text string) (int, []token) {
	if text[0] != 'r' && text[0] != 'b' || !rawStringStart.in(text) {
		return 0, nil
	}

	match := rawStringStart.regexp().FindStringSubmatch(text)
	end := `"` + match[1]
	size := past(text, len(match[0]), end)
	return size, literal(strings.TrimSuffix(text[len(match[0]):size], end))
}

var (
	stringPrefix = lazy(`^(?i:[bfru]|[bf]r|r[bf])["']`)
	formatField  = lazy(`\{\w[^{}]*\}`)
)

// prefixedString reads Python's b"", f"" and the like as the string alone.
func prefixedString(s *source, text string) (int, []token) {
	if strings.IndexByte("bfruBFRU", text[0]) < 0 || !stringPrefix.in(text) {
		return 0, nil
	}

	prefix := strings.IndexAny(text, `"'`)
	size, tokens := s.next(text[prefix:])

	// What an f-string puts in is code, whose names may change.
	if strings.ContainsAny(text[:prefix], "fF") && len(tokens) == 1 {
		tokens[0].text = formatField.regexp().ReplaceAllString(tokens[0].text, "{}")
	}
	return prefix + size, tokens
}

var (
	digitRun   = lazy(`^[\d_]*(\.\d[\d_]*|\.\B)?([eE][-+]\d)?\w*`)
	typeSuffix = lazy(`^([\d.]+)(?:[dfmn]|u?l|u|[iuf](?:\d+|size))$`)
)

// numeral gives every spelling of a number the same text.
func numeral(s *source, text string) (int, []token) {
	bareFraction := s.language.indented && text[0] == '.' && len(text) > 1 && isDigit(text[1])
	if !isDigit(text[0]) && !bareFraction {
		return 0, nil
	}

	written := digitRun.regexp().FindString(text)
	digits := strings.ToLower(strings.ReplaceAll(written, "_", ""))
	digits = typeSuffix.regexp().ReplaceAllString(digits, "$1")

	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		digits = strconv.FormatUint(n, 10)
	} else if x, err := strconv.ParseFloat(digits, 64); err == nil && strings.ContainsAny(digits, ".e") {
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

func (s *source) isLifetime(text string) bool {
	return s.language.lifetimes && text[0] == '\'' && !character.in(text)
}

func plainString(s *source, text string) (int, []token) {
	quote := text[0]
	if strings.IndexByte("\"'`", quote) < 0 || s.isLifetime(text) {
		return 0, nil
	}

	spansLines := quote == '`' || s.language.longStrings
	hasEscapes := !strings.ContainsRune(s.language.rawQuotes, rune(quote))
	interpolation := s.language.interpolation[quote]

	for i := 1; i < len(text) && (spansLines || text[i] != '\n'); i++ {
		switch {
		case text[i] == quote:
			return i + 1, []token{{kind: quoted, text: spell(s.withoutInlineArguments(text[1:i]))}}
		case text[i] == '\\' && hasEscapes:
			i++
		case interpolation != "" && strings.HasPrefix(text[i:], interpolation): // It may hold quotes of its own.
			i = max(i, i+balanced(text[i:], 1)-1)
		}
	}
	return 0, nil
}

var inlineArgument = lazy(`\{[a-z_]\w*([:}])`)

// withoutInlineArguments reads the string of Rust's format!("{x}") like that of format!("{}", x).
func (s *source) withoutInlineArguments(content string) string {
	last := len(s.tokens) - 1
	if !s.language.lifetimes || !s.is(last, "(") || !s.is(last-1, "!") {
		return content
	}
	return inlineArgument.regexp().ReplaceAllString(content, "{$1")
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

	return respelled.regexp().ReplaceAllStringFunc(unescape.Replace(content), func(part string) string {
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

	match := slashed.regexp().FindString(text)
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
