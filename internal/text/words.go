package text

import (
	"regexp"
	"strings"
)

// Chinese and Japanese have no spaces, so each of their characters counts as a word.
var word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]|[^\p{Han}\p{Hiragana}\p{Katakana}\pP\pS\pZ\pC]+`)

// Words returns the words of a text, in lower case and without punctuation.
func Words(s string) []string { return word.FindAllString(strings.ToLower(s), -1) }

// jsonMember matches the first line of a JSON document, such as `"project": "Shop",`.
var jsonMember = regexp.MustCompile(`^\{?\s*"[^"]*"\s*:\s*"([^"]+)"`)

var headingMarks = regexp.MustCompile(`^#+\s+`)

// Title returns a goal's first line as it is shown: without a heading's # marks, or the JSON around a name.
func Title(line string) string {
	if match := jsonMember.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return headingMarks.ReplaceAllString(line, "")
}
