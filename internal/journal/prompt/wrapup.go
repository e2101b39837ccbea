package prompt

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/journal"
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
	Task       string
	Facts      string
}

// An Account is what a wrap-up is written from.
type Account struct {
	Goal  string
	Entry stage.Entry
	// Fate is what will become of the work, unless git refuses the commit.
	Fate stage.Outcome
	// Transcript is what the worker did and said, and Closing is its last message.
	Transcript string
	Closing    string
	Memory     *Memory
	// Change is all that would land on Head. It has no Tree if nothing would.
	Change stage.Change
	Head   string
	Repo   *git.Repo
	// SubjectRule is what a commit-msg hook said when it refused a subject, or "".
	SubjectRule string
	// Safe takes secrets out of text.
	Safe func(string) string
}

const (
	// closingRoom is the most of the worker's closing message that a wrap-up reads.
	closingRoom = 6 << 10
	// wrapupRoom is shared by all of a wrap-up's prompt but its template and the diff.
	wrapupRoom = 6300
)

// fates keeps a journal from telling the next agent of work that it will not find, or that is not finished.
var fates = map[stage.Outcome]string{
	stage.Reverted: "This work was rejected, and will be taken out of the files. The next agent starts without it.\n",
	stage.Carried:  "This work is not committed. It stays in the files, for the next agent to repair.\n",
}

// Wrapup returns the wrap-up's prompt. It stays small, since it is paid for in every iteration.
func (t Templates) Wrapup(a Account) (string, error) {
	closing := text.Clip(a.Safe(a.Closing), closingRoom)
	fields := wrapupFields{
		Task:     a.Entry.Task,
		Verdicts: text.Clip(journal.Facts(a.Entry, true), 1500) + warnings(a.Entry, 600) + fates[a.Fate],
		Diff:     text.Fence(cmp.Or(safeDiff(a), "(no change)")),
	}

	// The other parts share what the closing message leaves. Each has a least size, below which it is of no use.
	left := wrapupRoom - len(closing) - len(fields.Task) - len(fields.Verdicts)
	take := func(part string) string {
		left -= len(part)
		return part
	}
	fields.Subjects = take(cmp.Or(a.Safe(recentSubjects(a.Repo, a.Head, min(max(left/400, 2), 8))), "(none)"))
	if a.SubjectRule != "" {
		fields.Subjects += take("\n\nThe commit-msg hook refused an earlier subject. Write one that it accepts. " +
			"It said:\n\n" + text.Fence(text.Clip(a.Safe(a.SubjectRule), 1000)))
	}
	fields.Goal = take(text.Clip(a.Safe(a.Goal), min(max(left/4, 150), 1200)))
	fields.Facts = take(a.Memory.facts.List(max(left*3/4, 300)))

	steps := a.Safe(a.Transcript)
	if at := strings.LastIndex(steps, a.Safe(a.Closing)); at >= 0 {
		steps = steps[:at]
	}
	fields.Transcript = text.Fence(strings.TrimSpace(text.Tail(steps, min(max(left, 0), 2500)) + "\n" + closing))

	return t.Render("wrapup", wrapupTemplate, fields)
}

// warnings tells an agent what loopty put back, so that it does not take that for done.
func warnings(e stage.Entry, room int) string {
	if len(e.Warnings) == 0 {
		return ""
	}
	return "Warnings: " + text.Clip(strings.Join(e.Warnings, "; "), room) + "\n"
}

func recentSubjects(repo *git.Repo, head string, count int) string {
	if head == "" {
		return ""
	}

	subjects, _ := repo.Log("%<(80,trunc)%s", fmt.Sprint(-count), "--invert-grep", "--grep=^Loopty-Journal: ", head)
	for i := range subjects {
		subjects[i] = strings.TrimSpace(subjects[i])
	}
	return strings.Join(subjects, "\n")
}

func holdsSecret(e stage.Entry) bool {
	return slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return v.Check == "secrets" })
}

// safeDiff leaves out what .env files hold, and all of a change in which a secret was found.
func safeDiff(a Account) string {
	if holdsSecret(a.Entry) {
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

var subjectLabel = regexp.MustCompile(`(?i)^(?:#+ +)?(?:\**(?:commit )?subject(?:\**:\**|\**$))?`)

// SplitWrapup takes a wrap-up's reply apart. Models add a fence, a label or a word of introduction, and those go.
func SplitWrapup(reply string) (subject, body string) {
	head, body := cutAtSection(reply)
	if body == "" {
		head, body = cutAtSection(withoutOuterFence(reply))
	}
	if body == "" {
		return "", ""
	}

	for line := range strings.Lines(head) {
		subject := SubjectOf(line)
		isIntroduction := strings.HasSuffix(subject, ":")
		isBlankOrRule := strings.Trim(subject, "-") == ""
		if !isIntroduction && !isBlankOrRule {
			return subject, body
		}
	}
	return "", body
}

// cutAtSection divides a reply before its first section. A subject may be a heading too, but of the first level.
func cutAtSection(reply string) (head, sections string) {
	for line := range text.Markdown(reply) {
		if line.Level > 1 {
			return reply[:line.Start], strings.TrimSpace(reply[line.Start:])
		}
	}
	return reply, ""
}

// withoutOuterFence drops the first fence of a reply, and its last line if that is a fence too.
func withoutOuterFence(reply string) string {
	for line := range text.Markdown(reply) {
		if line.Opens {
			inside := strings.TrimSpace(reply[:line.Start] + reply[line.Start+len(line.Text):])
			if last := text.LastLine(inside); strings.Trim(last, "`~") == "" {
				return strings.TrimSuffix(inside, last)
			}
			return inside
		}
	}
	return reply
}

// SubjectOf makes a commit subject of a reply's first line, or returns "" if that is no subject.
func SubjectOf(reply string) string {
	line := text.FirstLine(reply)
	startsWith := func(mark string) bool { return strings.HasPrefix(line, mark) }
	if slices.ContainsFunc([]string{"##", "LOOPTY:", "{", "```"}, startsWith) {
		return ""
	}

	line = strings.TrimSpace(subjectLabel.ReplaceAllString(line, ""))
	for _, mark := range []string{"**", "`", `"`} {
		isWrapped := startsWith(mark) && strings.HasSuffix(line, mark) && strings.Count(line, mark) == 2
		if isWrapped {
			line = strings.TrimSuffix(strings.TrimPrefix(line, mark), mark)
		}
	}
	return text.Line(line, 100)
}

// HeadOf returns the subject of a reply that is written as a commit message: one short line, a blank one, and a body.
// It returns "" for any other reply.
func HeadOf(reply string) string {
	head, body, _ := strings.Cut(strings.TrimSpace(reply), "\n\n")
	isIntroduction := strings.HasSuffix(head, ":")
	if body == "" || strings.Contains(head, "\n") || len(head) > 100 || isIntroduction {
		return ""
	}
	return SubjectOf(head)
}
