package spec

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strings"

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
		Key:     "build/" + text.Hash(f.base+brief),
		Open:    true,
		OnFail:  f.loop.OnFail,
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
	return f.repo.IsAncestor(cmp.Or(round.Commit, round.Base), "HEAD")
}

// criticize uses a throwaway checkout, with no review or log in it even if a person has committed them.
func (f *flow) criticize(ctx context.Context, c stage.Change, brief string, criteria int) (stage.Verdict, error) {
	c.Base = f.base
	for _, rev := range []*string{&c.Base, &c.Tree} {
		tree, err := f.repo.Without(*rev, f.Files.Outside(f.Dir))
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("hiding earlier reviews from the critic: %w", err)
		}
		*rev = tree
	}

	reviewer := critic.New(critic.Options{
		Tools:     f.runner,
		Repo:      f.repo,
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
	f.runner.Say("round %d of %d", t.rounds+1, f.Max)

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

func isActor(e stage.Entry) bool { return strings.HasPrefix(e.Stage, "build/") && e.Role == stage.Work }

func cutShort(e stage.Entry) bool { return e.Uncounted || e.Question != "" }

// isRound leaves out the tries that a signal, a failing agent or a question cut short.
func isRound(e stage.Entry) bool { return isActor(e) && !cutShort(e) && e.Outcome != stage.Errored }

// concluded reports whether an entry leaves no review or answer to wait for.
func concluded(e stage.Entry) bool {
	failed := e.Failed().Result == stage.Fail
	changedNothing := isRound(e) && e.Outcome == stage.Unchanged
	return !cutShort(e) && (failed || changedNothing)
}

// A tally counts the rounds of building.
type tally struct {
	// total counts all of the run's rounds.
	total int
	// rounds counts those since a limit or an acceptance last ended the run.
	rounds int
	// stalls counts the latest of these in a row that made no headway.
	stalls int
}

// limitReached returns the ending that the counts call for, or nil.
func (t tally) limitReached(limits Settings, whereToLook string) *stage.Stop {
	switch {
	case t.stalls >= limits.StallLimit:
		rounds := text.Count(t.stalls, "round")
		return stage.Stopf(stage.Stalled, "stalled: the failing criteria did not get fewer in %s in a row", rounds).
			Hintf("see %s; fix and commit the spec or the code", whereToLook).Again()
	case t.rounds >= limits.Max:
		return stage.Stopf(stage.MaxIters, "not accepted after %s", text.Count(t.rounds, "round")).
			Hintf("see %s; the same command goes on for up to %d more", whereToLook, limits.Max).
			FellShort("")
	}
	return nil
}

// restartAt starts the counts afresh if they have reached a limit.
func (t *tally) restartAt(limits Settings) {
	if t.rounds >= limits.Max || t.stalls >= limits.StallLimit {
		*t = tally{total: t.total}
	}
}

// count replays the journal, of which earlier invocations wrote the first so many entries. A run
// that was interrupted goes on counting; one that a limit ended starts afresh.
func count(entries []stage.Entry, earlier int, limits Settings) tally {
	var t tally
	const unknown = math.MaxInt
	// These count the criteria that fail now, and that failed before the latest round.
	failing, before := unknown, unknown
	ifStalled := 0 // What stalls is, unless the latest round made headway.

	for i, e := range entries {
		if isRound(e) {
			t.restartAt(limits)
			// Any round but the first has stalled, until a review shows otherwise.
			ifStalled = t.stalls + 1
			if t.total > 0 {
				t.stalls = ifStalled
			}
			t.rounds++
			t.total++
			before = failing
		}

		v := critic.VerdictIn(e)
		switch v.Result {
		case stage.Pass:
			t = tally{total: t.total}
			failing = unknown
		case stage.Fail:
			failing = critic.Failing(v)
			t.stalls = 0
			if t.rounds > 0 && failing >= before {
				t.stalls = ifStalled
			}
		}

		if i == earlier-1 && concluded(e) {
			t.restartAt(limits)
		}
	}
	return t
}

var numberedItem = regexp.MustCompile(`(?m)^(?:#+ |[-*] (?:\[.\] )?)?\**(?:AC-?)?\d+[.):]\**\s+\S`)

// section returns what stands under the first heading that holds some words, or "".
func section(markdown, words string) string {
	body, _ := text.Section(markdown, func(title string) bool { return strings.Contains(strings.ToLower(title), words) })
	return body
}

// criteria counts a spec's numbered acceptance criteria. Without their heading there is no telling
// them from other numbered lists, so all that is known is that there is at least one.
func criteria(spec string) int {
	list := text.WithoutCode(section(spec, "acceptance criteria"))
	if n := len(numberedItem.FindAllString(list, -1)); n > 0 {
		return n
	}
	return len(numberedItem.FindAllString(spec, 1))
}

// usage takes the lines on how to use the work from the actor's reply, or else the reply's end.
func usage(reply string) string {
	const maxLines, maxBytes = 15, 2000
	reply = strings.TrimSuffix(strings.TrimSpace(text.Clean(reply)), "LOOPTY: DONE")

	if how := strings.TrimSpace(section(reply, "how to use")); how != "" {
		return text.Clip(how, maxBytes)
	}

	lines := strings.Split(strings.TrimSpace(reply), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	return text.Clip(strings.Join(lines, "\n"), maxBytes)
}

// indented sets Markdown in for a terminal, with a deeper indent in place of each code block's fences.
func indented(markdown string) string {
	var b strings.Builder
	for line := range text.Markdown(markdown + "\n") {
		switch {
		case line.Opens, line.Closes:
		case strings.TrimSpace(line.Text) == "":
			b.WriteString("\n")
		case line.Code:
			b.WriteString("      " + line.Text)
		default:
			b.WriteString("  " + line.Text)
		}
	}
	return b.String()
}
