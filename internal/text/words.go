package text

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Hash returns a short name for s.
func Hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:6])
}

// Slug turns a title in any script into a name fit for a file and a branch.
// A title that is cut short, or has no letters, ends in a hash so that it stays distinct.
func Slug(title string) string {
	const maxBytes = 48

	words := strings.FieldsFunc(norm.NFC.String(strings.ToLower(title)), separatesWords)
	slug := strings.Join(words, "-")
	if slug != "" && len(slug) <= maxBytes {
		return slug
	}

	ending := "-" + Hash(title)[:6]
	kept := strings.ToValidUTF8(slug[:min(len(slug), maxBytes-len(ending))], "")
	return strings.TrimLeft(strings.TrimRight(kept, "-")+ending, "-")
}

func separatesWords(r rune) bool {
	inWord := unicode.In(r, unicode.Letter, unicode.Number, unicode.Mn, unicode.Mc)
	return !inWord || unicode.Is(unicode.Variation_Selector, r)
}

// Nearest returns the name that word is probably a slip for, or "".
func Nearest(word string, names []string) string {
	// A word of six letters or more may be two slips away.
	limit := 1
	if len(word) >= 6 {
		limit = 2
	}

	best := ""
	for _, name := range names {
		if len(word) > len(name)+limit {
			continue
		}
		if d := distance(word, name); d <= limit {
			best = name
			limit = d - 1
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	// d[i][j] is the distance from a's first i bytes to b's first j.
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		d[i][0] = i
	}
	for j := range d[0] {
		d[0][j] = j
	}

	for i := 1; i <= len(a); i++ {
		for j := 1; j <= len(b); j++ {
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			d[i][j] = min(d[i-1][j]+1, d[i][j-1]+1, d[i-1][j-1]+change)

			swapped := i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]
			if swapped {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}

// Chinese and Japanese have no spaces, so each of their characters counts as a word.
var word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]|[^\p{Han}\p{Hiragana}\p{Katakana}\pP\pS\pZ\pC]+`)

// Words returns the words of a text, in lower case and without punctuation.
func Words(s string) []string { return word.FindAllString(strings.ToLower(s), -1) }

// jsonMember matches the first line of a JSON document, such as `"project": "Shop",` or `"tasks": [`.
var jsonMember = regexp.MustCompile(`^\{?\s*"([^"]+)"\s*:\s*(?:"([^"]+)"|[\[{\d])`)

var leadingMarks = regexp.MustCompile(`^(#+\s+|([-*+]|\d+[.)])\s+\[.\]\s+)`)

// Title returns a goal's first line as it is shown: without # marks, a task's box, or the JSON around a name.
func Title(line string) string {
	if match := jsonMember.FindStringSubmatch(line); match != nil {
		return cmp.Or(match[2], match[1])
	}
	return leadingMarks.ReplaceAllString(line, "")
}
