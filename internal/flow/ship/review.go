package ship

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/forge"
	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A request is what a reviewer has said and loopty has not answered.
type request struct {
	// Number is how the agent names it, and Comment the id of the last comment in it.
	Number                 int
	Comment, Thread, Where string
	Text                   string
}

// An answer is to the request with that Comment.
type answer struct {
	Comment string `json:"comment"`
	Thread  string `json:"thread,omitempty"`
	Text    string `json:"text"`
	Done    bool   `json:"done,omitempty"`
}

func (a answer) marker() string {
	if a.Done {
		return marker("answers", a.Comment, "done")
	}
	return marker("answers", a.Comment, "open")
}

func answered(id string, among []forge.Comment) bool {
	return slices.ContainsFunc(among, func(c forge.Comment) bool { return strings.HasPrefix(markerOf(c), "<!-- loopty answers "+id+" ") })
}

func speaks(c forge.Comment) bool {
	return c.Trusted && markerOf(c) == "" && !isCommand(c) && strings.TrimSpace(c.Body) != ""
}

// requests gathers the three streams of review. Nothing that a stranger wrote is in it.
func (j *Job) requests() (list []request) {
	const most = 30
	for _, t := range j.pull.Threads {
		r := request{Thread: t.ID, Where: fmt.Sprintf("%s:%d", text.Line(t.Path, 300), max(t.Line, -t.Line)), Text: text.Tail(t.Hunk, 600)}
		for _, c := range t.Comments {
			if c.Trusted {
				r.Text += fmt.Sprintf("\n\n%s: %s", c.Author, strings.TrimSuffix(strings.TrimSpace(c.Body), markerOf(c)))
			}
			if speaks(c) {
				r.Comment = c.ID
			}
		}
		if !t.Resolved && r.Comment != "" && !answered(r.Comment, t.Comments) {
			list = append(list, r)
		}
	}
	for _, c := range slices.Concat(j.pull.Reviews, j.pull.Comments) {
		// Bots fill the conversation with reports; only their threads and reviews ask for anything.
		if speaks(c) && (!strings.HasSuffix(c.Author, "[bot]") || slices.Contains(j.pull.Reviews, c)) && !answered(c.ID, j.pull.Comments) {
			list = append(list, request{Comment: c.ID, Where: "the pull request as a whole", Text: c.Author + ": " + c.Body})
		}
	}
	list = list[:min(len(list), most)]
	for i := range list {
		list[i].Number, list[i].Text = i+1, text.Fence(text.Clip(text.Clean(strings.TrimSpace(list[i].Text)), max(40<<10/len(list), 2000)))
	}
	return list
}

// disputed counts the threads that loopty answered without doing what they ask, and that nobody has resolved.
func (j *Job) disputed() (n int) {
	for _, t := range j.pull.Threads {
		last := ""
		for _, c := range t.Comments {
			last = cmp.Or(markerOf(c), last)
		}
		if !t.Resolved && strings.HasSuffix(last, " open -->") {
			n++
		}
	}
	return n
}

// keepAnswers records the agent's answers, which are posted once its commit has been pushed.
func (j *Job) keepAnswers(ctx context.Context, reply string) error {
	if len(j.asked) == 0 {
		return nil
	}
	// A try that failed has answered nothing, whatever it says.
	entries := j.runner.Entries()
	if e := entries[len(entries)-1]; e.Failed().Result != "" || e.Exit == nil || *e.Exit != 0 {
		j.asked = nil
		return nil
	}
	answers := readAnswers(j.project.login.Redact(reply), j.asked, j.head() != j.askedAt)
	err := j.note(ctx, func(r *record) { r.Answers, r.Answered = answers, j.head() })
	if err == nil {
		j.asked = nil
	}
	return err
}

// readAnswers gives every request an answer. Without the JSON asked for, each gets the whole reply,
// and counts as done if there is a commit; with it, one that was left out stays open.
func readAnswers(reply string, asked []request, committed bool) (answers []answer) {
	var parsed struct {
		Answers []struct {
			ID    json.Number
			Reply string
			Done  bool
		}
	}
	for at := len(reply); at > 0 && len(parsed.Answers) == 0 && len(reply)-at < 64<<10; {
		if at = strings.LastIndexByte(reply[:at], '{'); at >= 0 && json.NewDecoder(strings.NewReader(reply[at:])).Decode(&parsed) != nil {
			parsed.Answers = nil
		}
	}
	for _, r := range asked {
		a := answer{r.Comment, r.Thread, strings.TrimSuffix(strings.TrimSpace(reply), "LOOPTY: DONE"), committed}
		if len(parsed.Answers) > 0 {
			a.Text, a.Done = "The agent gave no answer to this.", false
		}
		for _, p := range parsed.Answers {
			if p.ID.String() == fmt.Sprint(r.Number) {
				a.Text, a.Done = p.Reply, p.Done
			}
		}
		if a.Text = text.Clip(text.Clean(strings.TrimSpace(a.Text)), 4000); a.Text == "" && a.Done {
			a.Text = "Done."
		}
		a.Text = cmp.Or(a.Text, "The agent changed nothing and gave no reason.")
		answers = append(answers, a)
	}
	return answers
}

// reviews posts the answers that are due, and fails if anything else is unanswered.
func (j *Job) reviews(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	// Answers are void if their commit was lost with a worker.
	if r, due := j.claim.get(), j.claim.get().Answers; len(due) > 0 && j.tree.IsAncestor(r.Answered, j.head()) {
		for _, a := range due {
			if err := j.post(ctx, a); err != nil {
				return passed, err
			}
		}
		if err := j.note(ctx, func(r *record) { r.Answers = nil }); err != nil {
			return passed, err
		}
		j.runner.Say("answered %s", text.Count(len(due), "review comment"))
		return j.again(time.Second), nil
	}
	if open := j.requests(); len(open) > 0 {
		return stage.Verdict{Result: stage.Fail, Summary: text.Count(len(open), "review comment") + " to answer"}, nil
	}
	return passed, nil
}

func (j *Job) post(ctx context.Context, a answer) error {
	// GitHub asks for a second between writes that come in bulk.
	if err := rest.Sleep(ctx, min(j.Poll, time.Second)); err != nil {
		return err
	}
	if a.Thread == "" {
		return j.sayOnce(ctx, j.pull.Comments, a.marker(), j.postOnPull, a.Text)
	}
	i := slices.IndexFunc(j.pull.Threads, func(t forge.Thread) bool { return t.ID == a.Thread })
	if i < 0 {
		return nil
	}
	t := j.pull.Threads[i]
	err := j.sayOnce(ctx, t.Comments, a.marker(), func(ctx context.Context, body string) error { return j.forge.Reply(ctx, j.pull, t, body) }, a.Text)
	// A thread in which more has been said since is not done.
	newer := slices.ContainsFunc(t.Comments[slices.IndexFunc(t.Comments, func(c forge.Comment) bool { return c.ID == a.Comment })+1:], speaks)
	if err != nil || !a.Done || newer || t.Resolved || !t.Resolvable {
		return err
	}
	return j.forge.Resolve(ctx, t)
}
