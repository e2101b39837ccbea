package spec

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"os"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed actor.md
var actorPrompt string

const (
	buildKey  = "build"
	usageFile = "usage.md"
)

// build runs rounds until the critic accepts the branch's head.
func (f *flow) build(ctx context.Context) (stage.Entry, error) {
	spec, err := read(f.abs(f.Spec))
	if err != nil {
		return stage.Entry{}, err
	}
	decisions, err := read(f.abs(f.Decisions))
	if err != nil {
		return stage.Entry{}, err
	}
	if criteria(spec) == 0 {
		f.Warn("%s has no numbered acceptance criteria, so the critic will choose its own", f.Spec)
	}
	brief := fmt.Sprintf("## The spec, %s\n\n%s", f.Spec, text.Fence(spec))
	if decisions != "" {
		brief += fmt.Sprintf("\n\n## The decisions, %s\n\n%s", f.Decisions, text.Fence(decisions))
	}
	s := stage.Stage{
		Key: buildKey, Open: true,
		Next:    func(a stage.Attempt) (stage.Try, error) { return f.nextRound(a, brief) },
		Checks:  append(f.Checks(), stage.Check{Name: "usage", Silent: true, Judge: f.noteUsage}),
		Guarded: []string{f.abs(f.Spec), f.abs(f.Decisions)},
	}
	// Until judges the head before the first try too, which is wasted on work that is not begun or broke off.
	if last := f.last(isActor); !isRound(last) || last.Outcome == stage.Carried {
		if entry, err := f.Runner.Run(ctx, s); err != nil {
			return entry, err
		}
	}
	s.Until = []stage.Check{f.critic(brief, criteria(spec))}
	return f.Runner.Run(ctx, s)
}

// critic works in a throwaway checkout, which has no review, log or journal for it to come across.
func (f *flow) critic(brief string, criteria int) stage.Check {
	check := critic.New(critic.Options{Tools: f.Runner, Repo: f.Repo, Base: f.Base, Criteria: criteria, Throwaway: true,
		Brief: func(stage.Change) (string, error) { return brief, nil }})
	judge := check.Judge
	check.Judge = func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		v, err := judge(ctx, c)
		if err == nil {
			_, err = f.saveReview(v)
		}
		return v, err
	}
	return check
}

// noteUsage judges nothing. It keeps the actor's words for the end, which may come in another invocation.
func (f *flow) noteUsage(_ context.Context, c stage.Change) (v stage.Verdict, err error) {
	if how := usage(c.Reply); how != "" && !strings.Contains(how, "LOOPTY: BLOCKED") {
		err = os.WriteFile(f.Scratch(usageFile), []byte(how), 0o600)
	}
	return stage.Verdict{Result: stage.Pass}, err
}

func (f *flow) nextRound(a stage.Attempt, brief string) (stage.Try, error) {
	t := count(f.Entries(), f.before, f.Settings)
	look := "loopty status"
	data := struct{ Brief, Review, Failed string }{Brief: brief}
	if v := review(f.last(func(e stage.Entry) bool { return review(e).Result != "" })); v.Result == stage.Fail {
		data.Review, look = failure(v), text.Relative(f.abs(f.Review))
	}
	if a.Failed.Check != critic.Name {
		data.Failed = failure(a.Failed)
	}
	switch {
	case t.stalls >= f.StallLimit:
		return stage.Try{}, stage.Stopf(stage.Stalled, "stalled: the failing criteria did not get fewer in %s running", text.Count(t.stalls, "round")).
			Hintf("see %s; mend and commit the spec or the code, then run the same command again", look)
	case t.rounds >= f.Max:
		stop := stage.Stopf(stage.MaxIters, "not accepted after %s", text.Count(t.rounds, "round")).
			Hintf("see %s; the same command goes on for up to %d more", look, f.Max)
		stop.Code = stage.ExitShort
		return stage.Try{}, stop
	}
	f.Say("round %d of %d", t.rounds+1, f.Max)
	prompt, err := f.Template("actor", actorPrompt, data)
	// The critic can read the git log, so the subject is not the actor's to write.
	return stage.Try{Call: stage.Call{Role: stage.Work, Prompt: prompt}, Subject: fmt.Sprintf("Build: %s (round %d)", f.title(), t.total+1)}, err
}

func failure(v stage.Verdict) string {
	if v.Result != stage.Fail {
		return ""
	}
	if v.Output == "" {
		return v.Check + ": " + v.Summary
	}
	return v.Check + ": " + v.Summary + "\n\n" + text.Fence(text.Clip(v.Output, 24<<10))
}

func isActor(e stage.Entry) bool { return e.Stage == buildKey && e.Role == stage.Work }

// isRound leaves out the tries that a signal, an outage or a question cut short.
func isRound(e stage.Entry) bool { return isActor(e) && !e.Void && e.Question == "" }

// A tally counts the rounds since a limit last ended the run, those of them running that stalled, and all rounds.
type tally struct{ rounds, stalls, total int }

// count replays the journal, of which earlier invocations wrote the first so many entries. A run
// that was interrupted goes on counting; one that a limit ended starts afresh.
func count(entries []stage.Entry, earlier int, limits Settings) (t tally) {
	const unknown = math.MaxInt
	// A round that was not reviewed, since it failed its checks or changed nothing, fails as many as the one before.
	previous, failing, stallsBefore := unknown, unknown, 0
	afresh := func() {
		if t.rounds >= limits.Max || t.stalls >= limits.StallLimit {
			t.rounds, t.stalls, stallsBefore = 0, 0, 0
		}
	}
	for i, e := range entries {
		if isRound(e) {
			afresh()
			t.rounds, t.total, previous, stallsBefore = t.rounds+1, t.total+1, failing, t.stalls
		}
		switch v := review(e); {
		case v.Result == stage.Pass:
			t.rounds, t.stalls, stallsBefore, previous, failing = 0, 0, 0, unknown, unknown
		case v.Result == stage.Fail:
			failing = critic.Failing(v)
		}
		if t.stalls = 0; t.rounds > 0 && t.total > 1 && failing >= previous {
			t.stalls = stallsBefore + 1
		}
		// A round whose review or answers are still to come has not ended anything yet.
		if i == earlier-1 && !e.Void && e.Question == "" && (e.Failed().Result == stage.Fail || (isRound(e) && e.Outcome == stage.Unchanged)) {
			afresh()
		}
	}
	return t
}
