package spec

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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
	head, _ := f.repo.Head()
	since, _ := f.repo.Change(cmp.Or(last.Commit, last.Base, head), head) // That commit may be gone.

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

		answer, err := f.runner.AskPerson(ctx, f.asked[i].shown())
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
	f.runner.Progress().ClearLine()
	_, _ = fmt.Fprintf(os.Stderr, "\n%s\n", f.runner.Progress().Safe(spec))

	answer, err := f.runner.AskPerson(ctx, "Build this spec? Press Enter for yes, type no to stop, or say what to change.")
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

	// The user's checks are for code, and are left out. What is committed is still searched for secrets.
	isLeftOut := func(c stage.Check) bool { return c.Name != "secrets" || s.Hold }
	judge := func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		return f.judgeSpec(c, was, s.Hold), nil
	}
	s.Checks = slices.DeleteFunc(slices.Clone(f.runner.Checks()), isLeftOut)
	s.Checks = append(s.Checks, stage.Check{Name: "spec", Judge: judge})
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

// A question is open until it has an answer.
type question struct {
	Text   string
	Answer string
}

func (q question) open() bool { return q.Answer == "" }

// Options follow a question on its line: "Which store? Options: SQLite | Postgres".
var optionList = regexp.MustCompile(`(?i)^(.*\S)\s+options:\s*(.+\|.+)$`)

// split returns the question itself, and its options if it lists any.
func (q question) split() (string, []string) {
	m := optionList.FindStringSubmatch(q.Text)
	if m == nil {
		return q.Text, nil
	}

	var options []string
	for option := range strings.SplitSeq(m[2], "|") {
		if option = strings.TrimSpace(option); option != "" {
			options = append(options, option)
		}
	}
	return m[1], options
}

// shown is the question as a person sees it, with its options numbered.
func (q question) shown() string {
	lines, options := q.split()
	for i, option := range options {
		lines += fmt.Sprintf("\n  %d. %s", i+1, option)
	}
	return lines
}

// meaning turns an option's number into its words. Where the options are numbers themselves, such an answer stands.
func (q question) meaning(answer string) string {
	_, options := q.split()
	n, err := strconv.Atoi(answer)
	if err != nil || n < 1 || n > len(options) || slices.Contains(options, answer) {
		return answer
	}
	return options[n-1]
}

// questions is the interview so far. It lives in a file, so that an interrupted interview loses no
// answer and a person can answer without a terminal.
type questions []question

func (qs questions) answered() questions { return slices.DeleteFunc(slices.Clone(qs), question.open) }

var label = regexp.MustCompile(`^([QqAa]) ?:`)

// parseQuestions takes all that follows a question, up to the next, as its answer.
func parseQuestions(s string) questions {
	var qs questions
	for line := range strings.Lines(s) {
		mark := label.FindString(line)
		line = line[len(mark):]
		if strings.HasPrefix(strings.ToUpper(mark), "Q") {
			qs = append(qs, question{Text: strings.TrimSpace(line)})
		} else if len(qs) > 0 {
			qs[len(qs)-1].Answer += strings.TrimPrefix(line, "  ")
		}
	}

	for i := range qs {
		qs[i].Answer = qs[i].meaning(strings.TrimSpace(qs[i].Answer))
	}
	return qs
}

func (qs questions) String() string {
	var b strings.Builder
	b.WriteString("# Questions\n\nWrite each answer after its `A:`, then run the same command again.\n")
	for _, q := range qs {
		// The indent keeps a line of an answer from passing for a label.
		fmt.Fprintf(&b, "\nQ: %s\nA: %s\n", q.Text, strings.ReplaceAll(q.Answer, "\n", "\n  "))
	}
	return b.String()
}

// questionsOf returns what the agent or the critic asked in an entry.
func questionsOf(e stage.Entry) questions {
	texts := []string{e.Question}
	if v := e.Failed(); v.Result == stage.Ask {
		texts = v.Questions
		if len(texts) == 0 {
			texts = []string{v.Summary}
		}
	}

	var qs questions
	for _, s := range texts {
		if line := text.Line(s, 2000); line != "" {
			qs = append(qs, question{Text: line})
		}
	}
	return qs
}

// read returns "" for a file that does not exist.
func read(path string) (string, error) {
	s, err := text.ReadFile(path, text.MaxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", stage.Stopf(stage.Usage, "%v", err).Hintf("make it a text file of at most 1 MiB")
	}
	return s, nil
}
