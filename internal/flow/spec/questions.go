package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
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
