package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)`)

// Clean removes what a terminal would obey instead of show. Newlines and tabs stay.
func Clean(s string) string {
	if strings.IndexByte(s, '\x1b') >= 0 {
		s = escapeSequence.ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r))) {
			return -1
		}
		return r
	}, s)
}

// Line returns s as one clean line of at most width characters.
func Line(s string, width int) string {
	s = strings.Join(strings.Fields(Clean(s)), " ")
	if runes := []rune(s); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return s
}

// FirstLine returns the first line that is not blank, trimmed.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return strings.TrimSpace(line)
}

// LastLine returns the last line that is not blank, trimmed.
func LastLine(s string) string {
	s = strings.TrimSpace(s)
	return strings.TrimSpace(s[strings.LastIndexByte(s, '\n')+1:])
}

// Clip cuts the middle out of s so that about limit bytes remain, and says so in their place.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head := limit / 3
	return joinCut(s[:head], s[len(s)-(limit-head):], int64(len(s)-limit))
}

func joinCut(head, tail string, cut int64) string {
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes cut …]\n%s", head, cut, tail), "")
}

// Tail returns at most the last limit bytes of s.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return "…" + strings.ToValidUTF8(s[len(s)-limit:], "")
}

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", "&lt;", "[", `\[`, "`", "\\`", "*", `\*`)

// Cell makes s plain text on one line of Markdown, in a table or out of one.
func Cell(s string) string { return markdownEscapes.Replace(Line(s, 2000)) }

// Fence wraps s in a Markdown code fence that nothing in s can close.
func Fence(s string) string {
	longest, run := 2, 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(s, "\n") + "\n" + fence
}

// Hash returns a short name for s.
func Hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:6])
}

// Slug turns a title in any script into a name fit for a file and a branch.
// A title that is cut short, or has no letters, ends in a hash so that it stays distinct.
func Slug(title string) string {
	const maxBytes = 48
	slug := strings.Join(strings.FieldsFunc(norm.NFC.String(strings.ToLower(title)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mn, unicode.Mc) || unicode.Is(unicode.Variation_Selector, r)
	}), "-")
	if slug != "" && len(slug) <= maxBytes {
		return slug
	}
	kept := strings.ToValidUTF8(slug[:min(len(slug), maxBytes-7)], "")
	return strings.TrimLeft(strings.TrimRight(kept, "-")+"-"+Hash(title)[:6], "-")
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration writes d as a user would type it, to the second unless it is shorter than one.
func Duration(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

// Dollars writes a cost, with more places for one that cents would hide.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.01 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// Relative shortens a path that is below the current folder.
func Relative(path string) string {
	if here, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(rel) {
			return rel
		}
	}
	return path
}

// List names the first few items and counts the rest.
func List(items []string) string {
	const shown = 8
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Quote makes s one word for a shell, for commands that are shown to the user.
func Quote(s string) string {
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number) && !strings.ContainsRune("-_./:=@,+", r)
	}) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Nearest returns the name that word is probably a slip for, or "".
func Nearest(word string, names []string) string {
	best, limit := "", 1+min(len(word)/6, 1)
	for _, name := range names {
		if len(word) > len(name)+limit {
			continue
		}
		if d := distance(word, name); d <= limit {
			best, limit = name, d-1
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			d[i][j] = min(d[i-1][j]+1, d[i][j-1]+1, d[i-1][j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
