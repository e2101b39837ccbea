package main

import (
	"os"
	"testing"
)

func TestFlagsPageIsCurrent(t *testing.T) {
	t.Parallel()
	page := newSandbox(t).loopty(0, "manual", "flags")
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile("docs/flags.md", []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if saved, _ := os.ReadFile("docs/flags.md"); string(saved) != page {
		t.Error("docs/flags.md is out of date: go run . manual flags >docs/flags.md")
	}
}

func TestManPageHasEveryFlag(t *testing.T) {
	t.Parallel()
	page := newSandbox(t).loopty(0, "manual", "man")
	mustContain(t, page, ".TH LOOPTY 1", ".SH EXIT STATUS")
	for _, c := range commands() {
		for _, s := range allFlags(c) {
			if c.group != "" {
				mustContain(t, page, "loopty "+c.name, "--"+s.Name)
			}
		}
	}
}
