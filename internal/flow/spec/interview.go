package spec

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

//go:embed interview.md
var interviewPrompt string

// interviewFacts is what interview.md sees.
type interviewFacts struct {
	Files
	Wish string
	// Failed says what was wrong with the last try.
	Failed  string
	Answers questions
	// Revising is set when the spec exists, and only the answers are to be worked into it.
	Revising bool
}

// interviewTries is how often an interviewer may neither ask nor write a usable spec.
const interviewTries = 3

// recallQuestions reads the interview so far. A commit since then may have settled the open
// questions, so they are dropped, and come back if an agent still has them.
func (f *flow) recallQuestions() error {
	saved, err := read(f.abs(f.Files.Questions))
	if err != nil {
		return err
	}
	f.asked = parseQuestions(saved)

	last := f.last(func(stage.Entry) bool { return true })
	head, _ := f.Repo.Head()
	since, _ := f.Repo.Change(cmp.Or(last.Commit, last.Base, head), head) // That commit may be gone.

	committed := len(since.Files) > 0
	abandoned := f.SkipInterview && last.Role == stage.Interview && !f.building()
	if committed || abandoned {
		f.asked = f.asked.answered()
	}
	return nil
}

// askPerson gets an answer to each open question, or saves them and stops.
func (f *flow) askPerson(ctx context.Context) error {
	if len(f.asked) == 0 && !text.Exists(f.abs(f.Files.Questions)) {
		return nil
	}

	for {
		if err := text.WriteFile(f.abs(f.Files.Questions), []byte(f.asked.String())); err != nil {
			return fmt.Errorf("saving the questions: %w", err)
		}
		i := slices.IndexFunc(f.asked, question.open)
		if i < 0 {
			return nil
		}

		answer, err := f.Person(ctx, f.asked[i].shown())
		if err != nil {
			return err
		}
		if answer == "" {
			return f.needsAnswers()
		}
		f.asked[i].Answer = f.asked[i].meaning(answer)
	}
}

func (f *flow) needsAnswers() error {
	var list strings.Builder
	for _, q := range f.asked {
		if q.open() {
			list.WriteString("\n  " + strings.ReplaceAll(q.shown(), "\n", "\n  "))
		}
	}
	return stage.Stopf(stage.Blocked, "only a person can answer:%s", list.String()).
		Hintf("run the same command on a terminal, or first write the answers in %s", text.Relative(f.abs(f.Files.Questions)))
}

// confirm shows the spec, and asks whether to build it. Words other than yes or no are a change to make first.
func (f *flow) confirm(ctx context.Context) error {
	spec, _, err := f.readSpec()
	if err != nil {
		return err
	}
	f.Show(spec)

	answer, err := f.Person(ctx, "Build this spec? Press Enter for yes, type no to stop, or say what to change.")
	if err != nil {
		return err
	}

	switch word := strings.ToLower(strings.TrimRight(answer, ".!")); {
	case answer == ui.NoPreference, slices.Contains([]string{"y", "yes", "ok"}, word):
		return nil
	case slices.Contains([]string{"", "n", "no"}, word):
		return stage.Stopf(stage.Stopped, "stopped before building; the spec is in %s", text.Relative(f.abs(f.Files.Spec))).
			Hintf("edit and commit it if you wish").Again().
			FellShort("")
	}

	f.asked = append(f.asked, question{Text: "What should change in the spec before it is built?", Answer: answer})
	return errRevise
}

func (f *flow) building() bool { return f.last(isActor).Iteration > 0 }

// interviewKey names the stage after the answers that it is given, so the journal shows which are in the spec.
func interviewKey(answers questions) string {
	return fmt.Sprintf("interview/%d-%s", len(answers), text.Hash(answers.String()))
}

// recorded returns how many of the answers a finished interview has had, and whether any has finished.
func (f *flow) recorded(answers questions) (n int, finished bool) {
	for n := len(answers); n >= 0; n-- {
		key := interviewKey(answers[:n])
		hadThem := func(e stage.Entry) bool {
			return e.Result == stage.Pass && (e.Stage == key || (n == 0 && e.Role == stage.Interview))
		}
		if f.last(hadThem).Iteration > 0 {
			return n, true
		}
	}
	return 0, false
}

// interview has the agent write the spec, or work new answers into it. It stops as Blocked at a question.
func (f *flow) interview(ctx context.Context) (stage.Entry, error) {
	spec, decisions, err := f.readSpec()
	if err != nil {
		return stage.Entry{}, err
	}
	answers := f.asked.answered()
	recorded, finished := f.recorded(answers)
	revising := spec != "" && (f.building() || finished)

	switch {
	case f.SkipInterview && spec == "":
		return stage.Entry{}, NoSpec(f.Files.Spec)
	case f.SkipInterview && !f.building(), revising && recorded == len(answers):
		return stage.Entry{}, nil
	}

	s := stage.Stage{Key: interviewKey(answers), Open: true, OnFail: stage.Carry}
	facts := interviewFacts{Files: f.Files, Wish: f.Wish, Answers: answers, Revising: revising}
	subject := "Specify: " + f.title()
	was := ""
	if revising {
		facts.Answers = answers[recorded:]
		subject = "Clarify the spec: " + f.title()
		was = spec + decisions
		// The actor's failing work is still in the tree, and must not land under the spec's lighter checks.
		s.Hold = f.last(isActor).Outcome == stage.Carried
	}

	s.Checks = f.interviewChecks(was, s.Hold)
	s.Next = f.interviewer(facts, subject)
	return f.runner.Run(ctx, s)
}

// interviewer describes the tries at one interview.
func (f *flow) interviewer(facts interviewFacts, subject string) func(stage.Attempt) (stage.Try, error) {
	tries := 0
	return func(a stage.Attempt) (stage.Try, error) {
		if tries == interviewTries {
			why := cmp.Or(a.Failed.Summary, "the agent failed")
			return stage.Try{}, stage.Stopf(stage.AgentError, "the interview gave no usable spec in %d tries: %s", tries, why).
				Hintf("run the same command again, or write and commit %s and pass --skip-interview", f.Files.Spec)
		}
		tries++

		facts.Failed = failure(a.Failed)
		prompt, err := f.runner.Template("interview", interviewPrompt, facts)
		return stage.Try{Call: stage.Call{Role: stage.Interview, Prompt: prompt}, Subject: subject}, err
	}
}

// NoSpec is the refusal of --skip-interview without a spec.
func NoSpec(file string) error {
	return stage.Stopf(stage.Usage, "--skip-interview needs a spec, and %s is missing or empty", file).
		Hintf("write and commit it, or drop --skip-interview")
}

// interviewChecks leaves out the user's checks, which are for code. What is committed is still searched for secrets.
func (f *flow) interviewChecks(was string, held bool) []stage.Check {
	var checks []stage.Check
	for _, c := range f.runner.Checks() {
		if c.Name == "secrets" && !held {
			checks = append(checks, c)
		}
	}

	judge := func(_ context.Context, c stage.Change) (stage.Verdict, error) { return f.judgeSpec(c, was, held), nil }
	return append(checks, stage.Check{Name: "spec", Judge: judge})
}

// judgeSpec wants both files and nothing else. A revision must change them from was, or the answers would reach nobody.
func (f *flow) judgeSpec(c stage.Change, was string, held bool) stage.Verdict {
	v := stage.Verdict{Result: stage.Pass}
	touched := false
	for _, path := range git.Paths(c.Files) {
		if path == filepath.Join(f.Dir, f.Files.Spec) || path == filepath.Join(f.Dir, f.Files.Decisions) {
			touched = true
		} else if !held {
			const why = "put back: the interview writes only the spec and the decisions"
			v.Undo = append(v.Undo, path)
			v.Findings = append(v.Findings, stage.Finding{File: path, Evidence: why})
		}
	}

	spec, decisions, err := f.readSpec()
	isNew := was == ""
	switch {
	case err != nil:
		v.Summary = err.Error()
	case spec == "":
		v.Summary = f.Files.Spec + " is missing or empty, and the reply's last line does not start with LOOPTY: BLOCKED"
	case !touched && spec+decisions == was:
		v.Summary = "the answers are in neither the spec nor the decisions"
	case isNew && criteria(spec) == 0:
		v.Summary = f.Files.Spec + " has no numbered acceptance criteria"
	case isNew && decisions == "":
		v.Summary = f.Files.Decisions + " is missing or empty"
	}

	if v.Summary != "" {
		v.Result = stage.Fail
	}
	return v
}
