package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/critic"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// reviews takes reviewers' comments to the agent, and its answers back once its commit is pushed.
type reviews struct {
	*landing

	// asked is what the agent was last given to answer, on the commit askedAt.
	asked   []request
	askedAt string
}

// A request is what a reviewer has said and loopty has not answered.
type request struct {
	// Number is how the agent names it.
	Number int
	// Comment is the id of the last comment in it.
	Comment string
	// Thread is the id of its thread, if it is in one.
	Thread string
	// Where and Text are for the prompt.
	Where string
	Text  string
}

// speaks reports whether a comment is a trusted person's words for the agent.
func speaks(c forge.Comment) bool {
	return c.Trusted && markerOf(c) == "" && !isApproval(c) && !isRetry(c) && strings.TrimSpace(c.Body) != ""
}

// judge posts the answers that are due, and fails if anything else is unanswered.
func (v *reviews) judge(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	// Answers are void if their commit was lost with a worker.
	r := v.claim.get()
	if len(r.Answers) > 0 && v.branch.has(r.Answered) {
		if err := v.postAll(ctx, r.Answers); err != nil {
			return passed, err
		}
		return v.wait.again(time.Second), nil
	}

	if open := v.requests(); len(open) > 0 {
		return stage.Verdict{Result: stage.Fail, Summary: text.Count(len(open), "review comment") + " to answer"}, nil
	}
	return passed, nil
}

// requests gathers threads, reviews and comments. Nothing that a stranger wrote is in it.
func (v *reviews) requests() []request {
	const (
		mostRequests = 30
		allBytes     = 40 << 10
	)
	pull := v.pull.state

	var list []request
	for _, thread := range pull.Threads {
		r := threadRequest(thread)
		if !thread.Resolved && r.Comment != "" && !answered(r.Comment, thread.Comments) {
			list = append(list, r)
		}
	}

	// Bots fill the conversation with reports; only their threads and reviews ask for anything.
	for _, c := range slices.Concat(pull.Reviews, slices.DeleteFunc(slices.Clone(pull.Comments), isByBot)) {
		if speaks(c) && !answered(c.ID, pull.Comments) {
			list = append(list, request{Comment: c.ID, Where: "the pull request as a whole", Text: c.Author + ": " + c.Body})
		}
	}

	list = list[:min(len(list), mostRequests)]
	for i := range list {
		words := text.Clean(strings.TrimSpace(list[i].Text))
		list[i].Number = i + 1
		list[i].Text = text.Fence(text.Clip(words, max(allBytes/len(list), 2000)))
	}
	return list
}

// threadRequest has no Comment if nobody who is trusted has spoken in the thread.
func threadRequest(t forge.Thread) request {
	r := request{
		Thread: t.ID,
		Where:  fmt.Sprintf("%s:%d", text.Line(t.Path, 300), max(t.Line, -t.Line)),
		Text:   text.Tail(t.Hunk, 600),
	}

	for _, c := range t.Comments {
		if c.Trusted {
			r.Text += fmt.Sprintf("\n\n%s: %s", c.Author, strings.TrimSuffix(strings.TrimSpace(c.Body), markerOf(c)))
		}
		if speaks(c) {
			r.Comment = c.ID
		}
	}
	return r
}

// ask returns the requests for a round's prompt, and remembers them for its reply.
func (v *reviews) ask() []request {
	v.asked = v.requests()
	v.askedAt = v.branch.head()
	return v.asked
}

// disputed counts the threads that loopty answered without doing what they ask, and that nobody has resolved.
func (v *reviews) disputed() (n int) {
	for _, thread := range v.pull.state.Threads {
		last := ""
		for _, c := range thread.Comments {
			last = cmp.Or(markerOf(c), last)
		}

		if a, ok := parseAnswerMarker(last); ok && !a.Done && !thread.Resolved {
			n++
		}
	}
	return n
}

// keepAnswers records the agent's answers, which are posted once its commit has been pushed.
func (v *reviews) keepAnswers(ctx context.Context, reply string) error {
	if len(v.asked) == 0 {
		return nil
	}

	// A try that failed has answered nothing, whatever it says.
	entries := v.runner.Entries()
	last := entries[len(entries)-1]
	if last.Failed().Result != "" || last.Exit == nil || *last.Exit != 0 {
		v.asked = nil
		return nil
	}

	head := v.branch.head()
	answers := readAnswers(ui.Safe(reply), v.asked, head != v.askedAt)
	err := v.claim.note(ctx, func(r *record) {
		r.Answers = answers
		r.Answered = head
	})
	if err != nil {
		return err
	}

	v.asked = nil
	return nil
}

func (v *reviews) postAll(ctx context.Context, answers []answer) error {
	for _, a := range answers {
		// GitHub asks for a second between writes that come in bulk.
		if err := rest.Sleep(ctx, min(v.settings.Poll, time.Second)); err != nil {
			return err
		}
		if err := v.post(ctx, a); err != nil {
			return err
		}
	}

	if err := v.claim.note(ctx, func(r *record) { r.Answers = nil }); err != nil {
		return err
	}

	v.runner.Say("answered %s", text.Count(len(answers), "review comment"))
	return nil
}

// post gives one answer, and resolves its thread if that is done.
func (v *reviews) post(ctx context.Context, a answer) error {
	if a.Thread == "" {
		return v.pull.conversation().sayOnce(ctx, a.marker(), a.Text)
	}

	threads := v.pull.state.Threads
	i := slices.IndexFunc(threads, func(t forge.Thread) bool { return t.ID == a.Thread })
	if i < 0 {
		return nil // Someone has deleted it.
	}

	thread := threads[i]
	reply := func(ctx context.Context, body string) error {
		return v.pull.hosted().Reply(ctx, v.pull.state, thread, body)
	}
	talk := conversation{comments: thread.Comments, post: reply}
	if err := talk.sayOnce(ctx, a.marker(), a.Text); err != nil {
		return err
	}

	at := slices.IndexFunc(thread.Comments, func(c forge.Comment) bool { return c.ID == a.Comment })
	moreWasSaid := slices.ContainsFunc(thread.Comments[at+1:], speaks)
	if !a.Done || moreWasSaid || thread.Resolved || !thread.Resolvable {
		return nil
	}
	return v.pull.hosted().Resolve(ctx, thread)
}

// An answer is the agent's to one request. It is stored in the claim.
type answer struct {
	// Comment and Thread are the request's.
	Comment string `json:"comment"`
	Thread  string `json:"thread,omitempty"`
	Text    string `json:"text"`
	// Done says that nothing is left to do or decide.
	Done bool `json:"done,omitempty"`
}

func (a answer) marker() string {
	if a.Done {
		return marker("answers", a.Comment, "done")
	}
	return marker("answers", a.Comment, "open")
}

// parseAnswerMarker is the reverse of answer.marker.
func parseAnswerMarker(mark string) (answer, bool) {
	words := strings.Fields(strings.TrimPrefix(mark, markerStart))
	if len(words) < 3 || words[0] != "answers" {
		return answer{}, false
	}
	return answer{Comment: words[1], Done: words[2] == "done"}, true
}

// answered reports whether one of the comments is loopty's answer to the one with this id.
func answered(id string, among []forge.Comment) bool {
	return slices.ContainsFunc(among, func(c forge.Comment) bool {
		a, ok := parseAnswerMarker(markerOf(c))
		return ok && a.Comment == id
	})
}

// A givenAnswer is one entry of the JSON that the fix-review prompt asks for.
type givenAnswer struct {
	ID    critic.Number
	Reply string
	Done  bool
}

// readAnswers gives every request an answer. Without the JSON asked for, each gets the whole reply,
// and counts as done if there is a commit. With it, one that was left out stays open.
func readAnswers(reply string, asked []request, committed bool) (answers []answer) {
	var object struct{ Answers []givenAnswer }
	_ = critic.JSON(reply, &object) // A reply that is not as asked for is posted whole.
	given := object.Answers

	fallback := givenAnswer{Reply: "The agent gave no answer to this."}
	if len(given) == 0 {
		fallback = givenAnswer{Reply: strings.TrimSuffix(strings.TrimSpace(reply), "LOOPTY: DONE"), Done: committed}
	}

	for _, r := range asked {
		chosen := fallback
		for _, g := range given {
			if int(g.ID) == r.Number {
				chosen = g
			}
		}

		// What gets posted is never empty.
		unsaid := "The agent changed nothing and gave no reason."
		if chosen.Done {
			unsaid = "Done."
		}
		words := cmp.Or(text.Clip(text.Clean(strings.TrimSpace(chosen.Reply)), 4000), unsaid)
		answers = append(answers, answer{Comment: r.Comment, Thread: r.Thread, Text: words, Done: chosen.Done})
	}
	return answers
}
