package text

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestReadGivesOneResult(t *testing.T) {
	const want = "---\nkey: é\n---\n"
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		s, _ := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(want, "\n", "\r\n"))
		return s
	}

	for _, saved := range []string{
		want,
		"\ufeff" + want,
		strings.ReplaceAll(want, "\n", "\r"),
		utf16(unicode.LittleEndian, unicode.UseBOM),
		utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		if got, err := Read(strings.NewReader(saved), 100); got != want {
			t.Errorf("Read(%q) = %q, %v", saved, got, err)
		}
	}

	unmarked := utf16(unicode.LittleEndian, unicode.IgnoreBOM)
	for _, bad := range []string{"\x7fELF\x00\x00", unmarked, strings.Repeat("a", 101)} {
		if _, err := Read(strings.NewReader(bad), 100); err == nil {
			t.Errorf("Read(%q) was accepted", bad)
		}
	}
}

func TestEncodeLikeGivesTheBytesBack(t *testing.T) {
	for _, saved := range []string{"é\r\n", "Latin-1 \xe9", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9", ""} {
		decoded, err := Decode([]byte(saved))
		if err != nil {
			t.Fatalf("Decode(%q): %v", saved, err)
		}
		if got, err := EncodeLike([]byte(saved), decoded); string(got) != saved {
			t.Errorf("%q came back as %q, %v", saved, got, err)
		}
	}
}

func split(s string) (header, body string, err error) {
	body, err = DecodeHeader(s, func(source string) error {
		header = source
		return nil
	})
	return header, body, err
}

func TestDecodeHeader(t *testing.T) {
	for _, c := range []struct{ in, header, body string }{
		{"body", "", "body"},
		{"---\na: 1\n---\nbody", "\na: 1\n", "body"},
		{"\n\n---\na: 1\n---", "\n\n\na: 1\n", ""},
		{"---\na: |\n  ---\n  b\n---\nbody", "\na: |\n  ---\n  b\n", "body"},
		{"---\na: 1\n---\n  ---\nbody", "\na: 1\n", "  ---\nbody"},
		{"---\n# verify: make\n---\nbody", "\n# verify: make\n", "body"},
		{"---\nJust a rule.\n---\nbody", "", "---\nJust a rule.\n---\nbody"},
		{"---\n# A heading\n---\nbody", "", "---\n# A heading\n---\nbody"},
	} {
		if header, body, err := split(c.in); header != c.header || body != c.body || err != nil {
			t.Errorf("split(%q) = %q, %q, %v", c.in, header, body, err)
		}
	}
	if _, _, err := split("---\na: 1\nbody"); !errors.Is(err, ErrUnclosed) {
		t.Errorf("an open header gave %v", err)
	}
}

func TestShortForms(t *testing.T) {
	for got, want := range map[string]string{
		Slug("Add Stripe webhook handler!"):               "add-stripe-webhook-handler",
		Slug("支払いを追加"):                                    "支払いを追加",
		Slug("../.lock"):                                  "lock",
		Line("a\x1b[31mb\x1b]0;title\x07\n c\u202e", 10):  "ab c",
		Fence("```"):                                      "````\n```\n````",
		Quote("it's"):                                     `'it'\''s'`,
		Nearest("verfy", []string{"review", "verify"}):    "verify",
		Nearest("title", []string{"until", "idle"}) + "-": "-",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzBuffer(f *testing.F) {
	f.Add(strings.Repeat("é0123456789", 20), uint8(7))
	f.Fuzz(func(t *testing.T, s string, chunk uint8) {
		b := &Buffer{Limit: 30}
		for rest := s; rest != ""; rest = rest[min(len(rest), int(chunk)+1):] {
			_, _ = b.Write([]byte(rest[:min(len(rest), int(chunk)+1)]))
		}
		if got, want := b.String(), Clip(s, 30); got != want {
			t.Errorf("streamed %q, clipped %q", got, want)
		}

		slug := Slug(s)
		if slug == "" || len(slug) > 48 || !utf8.ValidString(slug) || strings.ContainsAny(slug, "./ ") {
			t.Errorf("Slug(%q) = %q", s, slug)
		}
	})
}

func TestTitleIsShownWithoutItsMarks(t *testing.T) {
	for line, want := range map[string]string{
		"## Fix the parser":      "Fix the parser",
		"#12 is still open":      "#12 is still open",
		"- [ ] Add a login":      "Add a login",
		"2. [x] Add a logout":    "Add a logout",
		`"project": "Shop",`:     "Shop",
		`"tasks": [`:             "tasks",
		`{"master": {`:           "master",
		`"Fast": what users say`: `"Fast": what users say`,
	} {
		if got := Title(line); got != want {
			t.Errorf("Title(%q) = %q, want %q", line, got, want)
		}
	}
}
