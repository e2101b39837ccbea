package text

import (
	"errors"
	"regexp"
	"strings"

	"github.com/adrg/frontmatter"
)

// ErrUnclosed is returned for a header with keys and no closing line.
var ErrUnclosed = errors.New("the header has no closing --- line")

// A Header is what the YAML at the top of a journal, a prompt file or a ticket is decoded into.
type Header interface {
	// UnmarshalHeader decodes the text between the two --- lines. Blank lines stand in for what came
	// before that text, so that YAML's line numbers are the file's.
	UnmarshalHeader(source string) error
}

const (
	rule = "---"
	// maskedRule stands in for an indented rule, which is part of a value and at which the library
	// would end the header. No text holds a NUL byte.
	maskedRule = "\x00" + rule
)

var (
	keyLine      = regexp.MustCompile(`^\s*["']?[A-Za-z][\w-]*["']?\s*:`)
	commentedKey = regexp.MustCompile(`^#\s*[a-z][\w-]*:`)
	indentedRule = regexp.MustCompile(`(?m)^([ \t]+)---`)
)

// DecodeHeader decodes a document's header into a Header, and returns the body. The document is text
// as Read returns it. One that has no header, or merely starts with a --- rule, is all body. So is one
// whose header gives an error.
func DecodeHeader(document string, into Header) (body string, err error) {
	start := strings.TrimLeft(document, " \t\n")
	if !opensHeader(start) {
		return document, nil
	}

	linesBefore := 1 + strings.Count(document[:len(document)-len(start)], "\n")
	format := frontmatter.NewFormat(rule, rule, func(data []byte, _ any) error {
		return into.UnmarshalHeader(strings.Repeat("\n", linesBefore) + unmask(data))
	})

	masked := start
	if strings.Contains(start, " "+rule) || strings.Contains(start, "\t"+rule) {
		masked = indentedRule.ReplaceAllString(start, "${1}"+maskedRule)
	}

	// Parse would take a header with no closing line for no header.
	rest, err := frontmatter.MustParse(strings.NewReader(masked), into, format)
	if errors.Is(err, frontmatter.ErrNotFound) {
		return document, ErrUnclosed
	}
	if err != nil {
		return document, err
	}
	return unmask(rest), nil
}

func unmask(data []byte) string {
	return strings.ReplaceAll(string(data), maskedRule, rule)
}

// opensHeader reports whether a text starts with a --- line and then a key, or with an empty header.
func opensHeader(s string) bool {
	first, rest, _ := strings.Cut(s, "\n")
	if strings.TrimSpace(first) != rule {
		return false
	}

	hasComment, hasCommentedKey := false, false
	for line := range strings.Lines(rest) {
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case strings.HasPrefix(line, "#"):
			hasComment = true
			hasCommentedKey = hasCommentedKey || commentedKey.MatchString(line)
		case line == rule:
			// Comments alone are a header if they are keys commented out, and not Markdown headings.
			return !hasComment || hasCommentedKey
		default:
			return keyLine.MatchString(line)
		}
	}
	return false
}
