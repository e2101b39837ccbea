package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A question is open until it has an answer.
type question struct {
	Text   string
	Answer string
}

func (q question) open() bool { return q.Answer == "" }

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
		qs[i].Answer = strings.TrimSpace(qs[i].Answer)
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
