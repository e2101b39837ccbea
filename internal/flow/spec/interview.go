package spec

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed interview.md
var interviewPrompt string

type interviewFacts struct {
	Files
	Wish, Failed string
	Answers      questions
	Revising     bool
}

// interviewTries is how often an interviewer may neither ask nor write a usable spec.
const interviewTries = 3

const newSpecSubject = "Specify: "

// recallQuestions reads the interview so far. A commit since then may have settled the open
// questions, so they are dropped, and come back if an agent still has them.
func (f *flow) recallQuestions() error {
	saved, err := read(f.abs(f.Questions))
	f.asked = parseQuestions(saved)
	last := f.last(func(stage.Entry) bool { return true })
	head, _ := f.Repo.Head()
	if change, _ := f.Repo.Change(cmp.Or(last.Commit, last.Base, head), head); len(change.Files) > 0 || (f.SkipInterview && last.Role == stage.Interview && !f.building()) {
		f.asked = f.asked.answered()
	}
	return err
}

// askPerson gets an answer to each open question, or saves them and stops.
func (f *flow) askPerson(ctx context.Context) (err error) {
	if _, err := os.Stat(f.abs(f.Questions)); err != nil && len(f.asked) == 0 {
		return nil
	}
	for {
		if err := write(f.abs(f.Questions), f.asked.String()); err != nil {
			return err
		}
		i := slices.IndexFunc(f.asked, question.open)
		if i < 0 {
			return nil
		}
		if f.asked[i].Answer, err = f.Person(ctx, f.asked[i].Text); err != nil {
			return err
		}
		if f.asked[i].open() {
			return f.needsAnswers()
		}
	}
}

func (f *flow) needsAnswers() error {
	var list strings.Builder
	for _, q := range f.asked {
		if q.open() {
			list.WriteString("\n  " + q.Text)
		}
	}
	return stage.Stopf(stage.Blocked, "only a person can answer:%s", list.String()).
		Hintf("run the same command on a terminal, or first write the answers in %s", text.Relative(f.abs(f.Questions)))
}

func (f *flow) building() bool { return f.last(isActor).Iteration > 0 }

// interviewKey names the stage after the answers that it is given, so the journal shows which are in the spec.
func interviewKey(answers questions) string {
	return fmt.Sprintf("interview/%d-%s", len(answers), text.Hash(answers.String()))
}

// recorded returns how many of the answers a finished interview has had, or -1 if none finished.
func (f *flow) recorded(answers questions) int {
	for n := len(answers); n >= 0; n-- {
		key := interviewKey(answers[:n])
		if f.last(func(e stage.Entry) bool {
			return e.Result == stage.Pass && (e.Stage == key || (n == 0 && e.Role == stage.Interview))
		}).Iteration > 0 {
			return n
		}
	}
	return -1
}

// interview has the agent write the spec, or work new answers into it. It stops as Blocked at a question.
func (f *flow) interview(ctx context.Context) (stage.Entry, error) {
	spec, decisions, err := f.texts()
	if err != nil {
		return stage.Entry{}, err
	}
	answers := f.asked.answered()
	done := f.recorded(answers)
	exists := spec != ""
	revising := exists && (f.building() || done >= 0)
	switch {
	case f.SkipInterview && !exists:
		return stage.Entry{}, NoSpec(f.Spec)
	case f.SkipInterview && !f.building(), revising && max(done, 0) == len(answers):
		return stage.Entry{}, nil
	}
	s := stage.Stage{Key: interviewKey(answers), Open: true, OnFail: stage.Carry}
	subject, was := newSpecSubject, ""
	if revising {
		answers, subject, was = answers[max(done, 0):], "Clarify the spec: ", spec+decisions
	}
	// The actor's failing work is still in the tree, and must not land under the spec's lighter checks.
	s.Hold = revising && f.last(isActor).Outcome == stage.Carried
	s.Checks = append(slices.DeleteFunc(slices.Clone(f.Checks()), func(c stage.Check) bool { return c.Name != "secrets" || s.Hold }),
		stage.Check{Name: "spec", Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
			return f.judgeSpec(c, was, s.Hold)
		}})
	tries := 0
	s.Next = func(a stage.Attempt) (stage.Try, error) {
		if tries++; tries > interviewTries {
			return stage.Try{}, stage.Stopf(stage.AgentError, "the interview gave no usable spec in %d tries: %s", interviewTries, cmp.Or(a.Failed.Summary, "the agent failed")).
				Hintf("run the same command again, or write and commit %s and pass --skip-interview", f.Spec)
		}
		prompt, err := f.Template("interview", interviewPrompt, interviewFacts{f.Files, f.Wish, failure(a.Failed), answers, revising})
		return stage.Try{Call: stage.Call{Role: stage.Interview, Prompt: prompt}, Subject: subject + f.title()}, err
	}
	return f.Run(ctx, s)
}

// NoSpec is the refusal of --skip-interview without a spec.
func NoSpec(file string) error {
	return stage.Stopf(stage.Usage, "--skip-interview needs a spec, and %s is missing or empty", file).Hintf("write and commit it, or drop --skip-interview")
}

// judgeSpec wants both files and nothing else: the user's checks are for code, and do not run here.
// A revision must change them from was, or the answers would reach nobody.
func (f *flow) judgeSpec(c stage.Change, was string, held bool) (stage.Verdict, error) {
	v := stage.Verdict{Result: stage.Pass}
	touched := false
	for _, path := range git.Paths(c.Files) {
		if path == filepath.Join(f.Dir, f.Spec) || path == filepath.Join(f.Dir, f.Decisions) {
			touched = true
		} else if !held {
			v.Undo = append(v.Undo, path)
			v.Findings = append(v.Findings, stage.Finding{File: path, Evidence: "put back: the interview writes only the spec and the decisions"})
		}
	}
	switch spec, decisions, err := f.texts(); {
	case err != nil:
		v.Summary = err.Error()
	case spec == "":
		v.Summary = f.Spec + " is missing or empty, and the reply's last line does not start with LOOPTY: BLOCKED"
	case !touched && spec+decisions == was:
		v.Summary = "the answers are in neither the spec nor the decisions"
	case was == "" && criteria(spec) == 0:
		v.Summary = f.Spec + " has no numbered acceptance criteria"
	case was == "" && decisions == "":
		v.Summary = f.Decisions + " is missing or empty"
	}
	if v.Summary != "" {
		v.Result = stage.Fail
	}
	return v, nil
}
