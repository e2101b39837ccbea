package text

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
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
		isControl := unicode.IsControl(r) && r != '\n' && r != '\t'
		reordersText := r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
		if isControl || reordersText {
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

// OrZero returns what p points to, or zero for a value that is unknown.
func OrZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// Seconds is Duration for a count of seconds.
func Seconds(n int) string { return Duration(time.Duration(n) * time.Second) }

// A Buffer keeps the head and the tail of what is written to it. Several goroutines may use it at once.
type Buffer struct {
	// Limit is how many bytes are kept: a third from the head, and the rest from the tail.
	Limit int

	mu sync.Mutex
	// head is the first bytes written.
	head []byte
	// tail is the latest bytes written. It grows to twice its share, so that it is seldom copied.
	tail []byte
	// total counts all that was written.
	total int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.total += int64(len(p))

	forHead := min(len(p), b.Limit/3-len(b.head))
	b.head = append(b.head, p[:forHead]...)
	b.tail = append(b.tail, p[forHead:]...)

	keep := b.Limit - len(b.head)
	if len(b.tail) > 2*keep {
		copy(b.tail, b.tail[len(b.tail)-keep:])
		b.tail = b.tail[:keep]
	}
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.total <= int64(b.Limit) {
		return string(b.head) + string(b.tail)
	}

	keep := b.Limit - len(b.head)
	tail := b.tail[len(b.tail)-keep:]
	return joinCut(string(b.head), string(tail), b.total-int64(b.Limit))
}

// Lines is a writer that hands on what is written to it, a line at a time.
type Lines struct {
	// Limit is the length to which a longer line is cut.
	Limit int
	// Each gets every line without its newline. It must not keep the slice.
	Each func(line []byte)

	// partial is the line that has not ended yet.
	partial []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		rest = after

		room := l.Limit - len(l.partial)
		l.partial = append(l.partial, line[:min(len(line), room)]...)

		if ended {
			l.Each(l.partial)
			l.partial = l.partial[:0]
		}
	}
	return len(p), nil
}

// Flush passes on a last line that has no newline.
func (l *Lines) Flush() {
	if len(l.partial) > 0 {
		l.Each(l.partial)
		l.partial = nil
	}
}
