package spec

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"loopty/internal/check/critic"
	"loopty/internal/check/secret"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed actor.md
var actorPrompt string

// actorFacts is what actor.md sees.
type actorFacts struct {
	// Brief is the spec and the decisions.
	Brief string
	// Review is the critic's latest rejection, and Failed the check that the last round failed.
	Review string
	Failed string
	Verify []string
}

// usageFile is the scratch file that keeps the actor's words on how to use the work.
const usageFile = "usage.md"

// briefOf is what the actor builds and the critic judges against.
func briefOf(files Files, spec, decisions string) string {
	brief := fmt.Sprintf("## The spec, %s\n\n%s", files.Spec, text.Fence(spec))
	if decisions != "" {
		brief += fmt.Sprintf("\n\n## The decisions, %s\n\n%s", files.Decisions, text.Fence(decisions))
	}
	return brief
}

// build runs rounds until the critic accepts the branch's head.
func (f *flow) build(ctx context.Context) (stage.Entry, error) {
	spec, decisions, err := f.readSpec()
	if err != nil {
		return stage.Entry{}, err
	}
	if criteria(spec) == 0 {
		f.runner.Warn("%s has no numbered acceptance criteria, so the critic will choose its own", f.Files.Spec)
	}

	brief := briefOf(f.Files, spec, decisions)
	s := stage.Stage{
		// The loop reuses a verdict for the same key and tree, so the key names all else that the critic sees.
		Key:     "build/" + text.Hash(f.Base+brief),
		Open:    true,
		OnFail:  f.OnFail,
		Next:    func(a stage.Attempt) (stage.Try, error) { return f.nextRound(brief, a.Unmet) },
		Checks:  append([]stage.Check{{Name: "reply", Silent: true, Judge: f.noteReply}}, f.runner.Checks()...),
		Guarded: []string{f.abs(f.Files.Spec), f.abs(f.Files.Decisions)},
	}

	// Until judges the head before the first try too, which is wasted on work that is not begun or broke off.
	if !f.hasFinishedRound() {
		if entry, err := f.runner.Run(ctx, s); err != nil {
			return entry, err
		}
	}

	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		return f.criticize(ctx, c, brief, criteria(spec))
	}
	// No critic is paid for work that passes only in this folder.
	s.Until = []stage.Check{f.runner.CleanCheck(), {Name: critic.Name, Judge: judge}}
	return f.runner.Run(ctx, s)
}

// hasFinishedRound reports whether the branch holds work for the critic to judge.
func (f *flow) hasFinishedRound() bool {
	round := f.last(isActor)
	if !isRound(round) || round.Failed().Result != "" {
		return false
	}

	// A branch that was deleted took its rounds with it, and the spec has been written again since.
	interview := f.last(func(e stage.Entry) bool { return e.Role == stage.Interview })
	if interview.Iteration < round.Iteration {
		return true
	}
	return f.Repo.IsAncestor(cmp.Or(round.Commit, round.Base), "HEAD")
}

// criticize uses a throwaway checkout, with no review or log in it even if a person has committed them.
func (f *flow) criticize(ctx context.Context, c stage.Change, brief string, criteria int) (stage.Verdict, error) {
	c.Base = f.Base
	for _, rev := range []*string{&c.Base, &c.Tree} {
		tree, err := f.Repo.Without(*rev, f.Files.Outside(f.Dir))
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("hiding earlier reviews from the critic: %w", err)
		}
		*rev = tree
	}

	reviewer := critic.New(critic.Options{
		Tools:     f.runner,
		Repo:      f.Repo,
		Criteria:  criteria,
		Throwaway: true,
		Brief:     func(stage.Change) (string, error) { return brief, nil },
	})
	v, err := reviewer.Judge(ctx, c)
	if err != nil {
		return v, err
	}

	if err := f.log("the critic", critic.Text(v)); err != nil {
		return v, err
	}
	return v, f.saveReview(v)
}

// noteReply judges nothing. It logs the actor's reply, and keeps its words on how to use the work for the end,
// which may come in another invocation.
func (f *flow) noteReply(_ context.Context, c stage.Change) (stage.Verdict, error) {
	if how := usage(c.Reply); how != "" {
		if err := text.WritePrivate(f.runner.Scratch(usageFile), []byte(how)); err != nil {
			return stage.Verdict{}, fmt.Errorf("saving how to use the work: %w", err)
		}
	}
	return stage.Verdict{Result: stage.Pass}, f.log("the actor", c.Reply)
}

// log adds what an agent said to the spec's log, among the lines of progress.
func (f *flow) log(who, words string) error {
	file, err := os.OpenFile(f.abs(f.Files.Log), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // ship keeps no such log.
	}
	if err != nil {
		return fmt.Errorf("opening the log: %w", err)
	}

	_, err = fmt.Fprintf(file, "\n%s said:\n%s\n\n", who, indented(secret.Redact(text.Clean(words))))
	return errors.Join(err, file.Close())
}

func (f *flow) nextRound(brief string, unmet stage.Verdict) (stage.Try, error) {
	facts := actorFacts{Brief: brief, Verify: f.runner.Checked().Commands, Failed: failure(f.last(isRound).Failed())}
	if facts.Failed == "" && unmet.Check != critic.Name {
		facts.Failed = failure(unmet)
	}

	whereToLook := "loopty status"
	reviewed := f.last(func(e stage.Entry) bool { return critic.VerdictIn(e).Result != "" })
	if v := critic.VerdictIn(reviewed); v.Result == stage.Fail {
		facts.Review = failure(v)
		whereToLook = text.Relative(f.abs(f.Files.Review))
	}

	t := count(f.runner.Entries(), f.before, f.Settings)
	if stop := t.limitReached(f.Settings, whereToLook); stop != nil {
		return stage.Try{}, stop
	}
	f.runner.Say("round %d of %d", t.rounds()+1, f.Max)

	// The critic can read the git log, so the subject is not the actor's to write.
	subject := fmt.Sprintf("Build: %s (round %d)", f.title(), t.total+1)
	prompt, err := f.runner.Template("actor", actorPrompt, facts)
	return stage.Try{Call: stage.Call{Role: stage.Work, Prompt: prompt}, Subject: subject}, err
}

// failure describes a verdict for the next agent, if it is a failure.
func failure(v stage.Verdict) string {
	if v.Result != stage.Fail {
		return ""
	}
	if v.Check == critic.Name && v.Output != "" {
		v.Findings = nil // The output has them.
	}
	return text.Clip(stage.Describe(v), 24<<10)
}
