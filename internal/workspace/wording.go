package workspace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var (
	conventionalType = regexp.MustCompile(`^[a-z]+(\([^)]*\))?!?: `)
	ticketKey        = regexp.MustCompile(`\b[A-Z][A-Z0-9]+-\d+\b`)
)

// OtherWordings returns a subject in the forms that commit-msg hooks usually ask for: Conventional Commits,
// the ticket that the branch names, and a short plain line. The role is that of the work, or "".
func OtherWordings(subject string, role stage.Role, branch string) []string {
	kind := "chore"
	switch role {
	case stage.Red:
		kind = "test"
	case stage.Green:
		kind = "feat"
	case stage.Fix:
		kind = "fix"
	case stage.Docs:
		kind = "docs"
	}

	words := strings.TrimRight(conventionalType.ReplaceAllString(subject, ""), ". ")
	lower, upper := withFirst(unicode.ToLower, words), withFirst(unicode.ToUpper, words)

	wordings := []string{text.Line(kind+": "+lower, 72), text.Line(kind+"(loopty): "+lower, 72)}
	if key := ticketKey.FindString(branch); key != "" {
		for _, form := range []string{"%s: %s", "%s %s", "[%s] %s"} {
			wordings = append(wordings, text.Line(fmt.Sprintf(form, key, upper), 72))
		}
	}
	wordings = append(wordings, text.Line(upper, 48))
	return slices.DeleteFunc(wordings, func(wording string) bool { return wording == subject })
}

func withFirst(change func(rune) rune, words string) string {
	runes := []rune(words)
	if len(runes) > 0 {
		runes[0] = change(runes[0])
	}
	return string(runes)
}

// CommitOwn makes a commit whose message loopty wrote, with another subject if the commit-msg hook asks for one.
func CommitOwn(w *Workspace, message string, commit func(message string) error) error {
	subject, rest, _ := strings.Cut(message, "\n")

	err := commit(message)
	for _, wording := range OtherWordings(subject, "", w.Branch()) {
		if refusal, refused := errors.AsType[*git.Refusal](err); !refused || !refusal.IsOfMessage() {
			break
		}
		err = commit(wording + "\n" + rest)
	}
	return err
}
