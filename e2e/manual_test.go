package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestFlagsPageIsCurrent(t *testing.T) {
	t.Parallel()
	page := newSandbox(t).loopty(0, "manual", "flags")
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(inSource("docs/flags.md"), []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if saved, _ := os.ReadFile(inSource("docs/flags.md")); string(saved) != page {
		t.Error("docs/flags.md is out of date: go run . manual flags >docs/flags.md")
	}
}

func TestManPageHasEveryFlag(t *testing.T) {
	t.Parallel()
	page := newSandbox(t).loopty(0, "manual", "man")
	mustContain(t, page, ".TH LOOPTY 1", ".SH EXIT STATUS")
	mustContain(t, page, regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(readDoc(t, "docs/flags.md"), -1)...)
}
