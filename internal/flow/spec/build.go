package spec

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"loopty/internal/check"
	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed actor.md
var actorPrompt string

type actorFacts struct {
	Brief, Review, Failed string
	Verify                []string
}

const usageFile = "usage.md"

func (f *flow) brief(spec, decisions string) string {
	brief := fmt.Sprintf("## The spec, %s\n\n%s", f.Spec, text.Fence(spec))
	if decisions != "" {
		brief += fmt.Sprintf("\n\n## The decisions, %s\n\n%s", f.Decisions, text.Fence(decisions))
	}
	return brief
}

// build runs rounds until the critic accepts the branch's head.
func (f *flow) build(ctx context.Context) (stage.Entry, error) {
	spec, decisions, err := f.texts()
	if err != nil {
		return stage.Entry{}, err
	}
	if criteria(spec) == 0 {
		f.Warn("%s has no numbered acceptance criteria, so the critic will choose its own", f.Spec)
	}
	brief := f.brief(spec, decisions)
	s := stage.Stage{
		// The loop reuses a verdict for the same key and tree, so the key names all else that the critic sees.
		Key: "build/" + text.Hash(f.Base+brief), Open: true, OnFail: f.OnFail,
		Next:    func(stage.Attempt) (stage.Try, error) { return f.nextRound(brief) },
		Checks:  append(f.Checks(), stage.Check{Name: "usage", Silent: true, Judge: f.noteUsage}),
		Guarded: []string{f.abs(f.Spec), f.abs(f.Decisions)},
	}
	// Until judges the head before the first try too, which is wasted on work that is not begun or broke off.
	// Rounds from before a new spec were on a branch that has since been deleted.
	last := f.last(func(e stage.Entry) bool { return isActor(e) || strings.HasPrefix(e.Subject, newSpecSubject) })
	if !isRound(last) || last.Failed().Result != "" {
		if entry, err := f.Run(ctx, s); err != nil {
			return entry, err
		}
	}
	s.Until = []stage.Check{{Name: critic.Name, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		return f.criticize(ctx, c, brief, criteria(spec))
	}}}
	return f.Run(ctx, s)
}

// criticize uses a throwaway checkout, with no review or log in it even if a person has committed them.
func (f *flow) criticize(ctx context.Context, c stage.Change, brief string, criteria int) (v stage.Verdict, err error) {
	c.Base = f.Base
	for _, rev := range []*string{&c.Base, &c.Tree} {
		if *rev, err = f.Repo.Without(f.Scratch("index"), *rev, f.Outside(f.Dir)); err != nil {
			return v, err
		}
	}
	v, err = critic.New(critic.Options{Tools: f.Runner, Repo: f.Repo, Criteria: criteria, Throwaway: true,
		Brief: func(stage.Change) (string, error) { return brief, nil }}).Judge(ctx, c)
	if err == nil {
		_, err = f.saveReview(v)
	}
	return v, err
}

// noteUsage judges nothing. It keeps the actor's words for the end, which may come in another invocation.
func (f *flow) noteUsage(_ context.Context, c stage.Change) (v stage.Verdict, err error) {
	if how := usage(c.Reply); how != "" {
		err = os.WriteFile(f.Scratch(usageFile), []byte(how), 0o600)
	}
	return stage.Verdict{Result: stage.Pass}, err
}

func (f *flow) nextRound(brief string) (stage.Try, error) {
	t := count(f.Entries(), f.before, f.Settings)
	look := "loopty status"
	data := actorFacts{Brief: brief, Verify: f.Verify, Failed: failure(f.last(isRound).Failed())}
	if v := review(f.last(func(e stage.Entry) bool { return review(e).Result != "" })); v.Result == stage.Fail {
		data.Review, look = failure(v), text.Relative(f.abs(f.Review))
	}
	switch {
	case t.stalls() >= f.StallLimit:
		return stage.Try{}, stage.Stopf(stage.Stalled, "stalled: the failing criteria did not get fewer in %s running", text.Count(t.stalls(), "round")).
			Hintf("see %s; mend and commit the spec or the code, then run the same command again", look)
	case t.rounds() >= f.Max:
		stop := stage.Stopf(stage.MaxIters, "not accepted after %s", text.Count(t.rounds(), "round")).
			Hintf("see %s; the same command goes on for up to %d more", look, f.Max)
		stop.Code = stage.ExitShort
		return stage.Try{}, stop
	}
	f.Say("round %d of %d", t.rounds()+1, f.Max)
	prompt, err := f.Template("actor", actorPrompt, data)
	// The critic can read the git log, so the subject is not the actor's to write.
	return stage.Try{Call: stage.Call{Role: stage.Work, Prompt: prompt}, Subject: fmt.Sprintf("Build: %s (round %d)", f.title(), t.total+1)}, err
}

func failure(v stage.Verdict) string {
	if v.Result != stage.Fail {
		return ""
	}
	if v.Check == critic.Name && v.Output != "" {
		v.Findings = nil // The output has them.
	}
	return text.Clip(check.Describe(v), 24<<10)
}
