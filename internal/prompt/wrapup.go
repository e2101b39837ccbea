package prompt

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed wrapup.md
var wrapupTemplate string

// wrapupFields is what the wrap-up template can name.
type wrapupFields struct {
	Goal       string
	Subjects   string
	Verdicts   string
	Transcript string
	Diff       string
}

// An Account is what a wrap-up is written from.
type Account struct {
	Goal  string
	Entry stage.Entry
	// Transcript is what the worker did and said.
	Transcript string
	// Change is all that would land on Head. It has no Tree if nothing would.
	Change stage.Change
	Head   string
	Repo   *git.Repo
	// SubjectRule is what a commit-msg hook said when it refused a subject, or "".
	SubjectRule string
	// Safe takes secrets out of text.
	Safe func(string) string
}

// Wrapup returns the wrap-up's prompt. It stays small, since it is paid for in every iteration.
func (t Templates) Wrapup(a Account) (string, error) {
	return t.Render("wrapup", wrapupTemplate, wrapupFields{
		Goal:       text.Clip(a.Safe(a.Goal), 1200),
		Subjects:   cmp.Or(a.Safe(recentSubjects(a.Repo, a.Head)), "(none)") + subjectRule(a),
		Verdicts:   text.Clip(record.Facts(a.Entry, true), 1500),
		Transcript: text.Fence(text.Tail(a.Safe(a.Transcript), 2500)),
		Diff:       text.Fence(cmp.Or(safeDiff(a), "(no change)")),
	})
}

func subjectRule(a Account) string {
	if a.SubjectRule == "" {
		return ""
	}
	return "\n\nThe commit-msg hook refused an earlier subject. Write one that it accepts. It said:\n\n" +
		text.Fence(text.Clip(a.Safe(a.SubjectRule), 1000))
}

func recentSubjects(repo *git.Repo, head string) string {
	if head == "" {
		return ""
	}

	subjects, _ := repo.Log("%<(80,trunc)%s", "-8", "--invert-grep", "--grep=^Loopty-Journal: ", head)
	for i := range subjects {
		subjects[i] = strings.TrimSpace(subjects[i])
	}
	return strings.Join(subjects, "\n")
}

// safeDiff leaves out what .env files hold, and all of a change in which a secret was found.
func safeDiff(a Account) string {
	if slices.ContainsFunc(a.Entry.Verdicts, func(v stage.Verdict) bool { return v.Check == "secrets" }) {
		return "Withheld, since it holds a secret. It touches " + text.List(git.Paths(a.Change.Files))
	}
	if a.Change.Tree == "" {
		return ""
	}

	diff := &text.Buffer{Limit: 8 << 10}
	inEnvFile := false
	lines := &text.Lines{Limit: 64 << 10, Each: func(line []byte) {
		header, startsFile := strings.CutPrefix(string(line), "diff --git ")
		if startsFile {
			name := header[strings.LastIndexByte(header, '/')+1:]
			inEnvFile = secret.IsEnvFile(strings.Trim(name, `"`))
		}
		if startsFile || !inEnvFile {
			_, _ = fmt.Fprintf(diff, "%s\n", line)
		}
	}}

	_ = a.Repo.Patch(lines, a.Change.Base, a.Change.Tree) // The journal is worth having without it.
	return a.Safe(diff.String())
}
