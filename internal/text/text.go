package text

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"
)

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)`)

// Clean removes what a terminal would obey instead of show. Newlines and tabs stay.
func Clean(s string) string {
	if strings.IndexByte(s, '\x1b') >= 0 {
		s = escapeSequence.ReplaceAllString(s, "")
	}

	return strings.Map(func(r rune) rune {
		if isObeyed(r) {
			return -1
		}
		return r
	}, s)
}

func isObeyed(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	reordersText := r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
	return unicode.IsControl(r) || reordersText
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
	here, err := os.Getwd()
	if err != nil {
		return path
	}

	relative, err := filepath.Rel(here, path)
	if err != nil || !filepath.IsLocal(relative) {
		return path
	}
	return relative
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
	if s != "" && !strings.ContainsFunc(s, needsQuotes) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func needsQuotes(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Number) && !strings.ContainsRune("-_./:=@,+", r)
}
