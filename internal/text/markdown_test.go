package text

import (
	"slices"
	"testing"
)

func TestSectionEndsAtAHeadingOutsideCode(t *testing.T) {
	for document, want := range map[string]string{
		"## Notes\na\n## Next\nb\n":                    "a\n",
		"\ufeff## **notes:** ##\r\na\r\n# Next\r\n":    "a\r\n",
		"## Notes\n### Part\na\n## Next\n":             "### Part\na\n",
		"## Notes\n```sh\n## comment\n```\n## Next\n":  "```sh\n## comment\n```\n",
		"## Notes\n````\n```\n## in\n````\n## Next\n":  "````\n```\n## in\n````\n",
		"## Notes\n- ~~~\n  ## in\n  ~~~\n## Next\n":   "- ~~~\n  ## in\n  ~~~\n",
		"## Notes\n```inline``` code\n## Next\n":       "```inline``` code\n",
		"```\n## Notes\nquoted\n```\n## Notes\n#12 is": "#12 is",
	} {
		if got, found := Section(document, Titled("Notes")); got != want || !found {
			t.Errorf("in %q: got %q, want %q", document, got, want)
		}
	}

	if got, found := Section("## Footnotes\na\n", Titled("Notes")); found {
		t.Errorf("another heading gave %q", got)
	}
}

func TestCodeIsToldFromProse(t *testing.T) {
	const document = "a\n```\ndraft\n```\nb\n~~~json\nfinal\n~~~\nc\n"

	if got := WithoutCode(document); got != "a\nb\nc\n" {
		t.Errorf("the prose is %q", got)
	}
	if block, rest := LastBlock(document); block != "final\n" || rest != "c\n" {
		t.Errorf("the last block is %q, then %q", block, rest)
	}
	if block, rest := LastBlock(document + "```\ncut sh"); block != "cut sh" || rest != "" {
		t.Errorf("the open block is %q, then %q", block, rest)
	}
}

func TestItems(t *testing.T) {
	for document, want := range map[string][]string{
		"- a\n* b\n\n3. c\n":                 {"a", "b", "c"},
		"- a\n  goes on\n  - nested\n- b":    {"a goes on - nested", "b"},
		"one\nparagraph\n\nanother\n":        {"one paragraph", "another"},
		"- run\n  ```\n- x\n\n  y\n  ```\n":  {"run - x y"},
		"  - indented\r\n  - list\r\n\r\n\n": {"indented", "list"},
	} {
		if got := Items(document); !slices.Equal(got, want) {
			t.Errorf("in %q: got %q, want %q", document, got, want)
		}
	}
}
