package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// The journal is all that a run remembers. Every try leaves one entry, and whatever a later try or a later
// invocation needs to know is worked out from the entries.

// goalKey names the plain loop's stage in the journal.
const goalKey = "goal"

// A history is what the entries so far add up to. It is kept up as the run goes, so that the
// ten-thousandth iteration costs no more than the tenth.
type history struct {
	log    *journal.Log
	goal   journal.Goal
	memory *prompt.Memory
	spin   *spin
	// tries counts the tries of each stage.
	tries map[string]int
	// failingSince holds, for the stage whose latest commits landed failing, the commit before the first of them.
	failingSince map[string]string
	// first is the plain loop's first try at the goal, and doneReview its latest review that gave a verdict.
	first      stage.Entry
	doneReview stage.Entry
}

func readHistory(r run.Run, goal string, warn func(format string, args ...any)) (*history, error) {
	log, err := journal.Read(r.JournalDir(), warn)
	if err != nil {
		return nil, fmt.Errorf("reading the journal: %w", err)
	}

	g := journal.NewGoal(r, goal, log.Entries)
	h := &history{log: log, goal: g, memory: prompt.NewMemory(g), spin: newSpin(g.Hash), tries: map[string]int{}}
	for _, e := range log.Entries {
		h.add(e)
	}
	return h, nil
}

func (h *history) add(e stage.Entry) {
	h.memory.Add(e)
	h.spin.recall(e)
	if !e.Uncounted && e.Role != stage.Review {
		h.tries[e.Stage]++
	}

	isOfGoal := e.Stage == goalKey && h.goal.Owns(e)
	if isOfGoal && h.first.File == "" {
		h.first = e
	}
	if isOfGoal && e.Role == stage.Review && !e.Uncounted {
		h.doneReview = e
	}
	if e.Outcome != stage.Kept {
		return
	}

	since, wasFailing := h.failingSince[e.Stage]
	if !wasFailing {
		since = e.Base
	}
	h.failingSince = nil
	if landedFailing := e.Failed().Result != "" && e.Commit != ""; landedFailing {
		h.failingSince = map[string]string{e.Stage: since}
	}
}

// standing says how a stage stands in a checkout, and whether work is there that has not passed.
func (h *history) standing(key string, checkout workspace.State) (a stage.Attempt, failing bool) {
	a = stage.Attempt{
		Iteration: h.log.Highest + 1,
		Tries:     h.tries[key],
		Last:      h.log.Last(func(e *stage.Entry) bool { return h.isTry(e, key) }),
	}

	// A failure is history once a person has dealt with the work that it was about.
	judged := h.lastJudged(key)
	leftAsItWas := judged.Outcome == stage.Kept || judged.Outcome == stage.Unchanged
	onBranch := leftAsItWas && checkout.Work == journal.WorkOf(judged)
	if judged.Outcome == stage.Reverted || onBranch || checkout.Carrying {
		a.Failed = judged.Failed()
	}
	return a, checkout.Carrying || (onBranch && a.Failed.Result != "")
}

// isTry reports whether an entry is a try at a stage. The plain loop's tries at another goal are not.
func (h *history) isTry(e *stage.Entry, key string) bool {
	return e.Stage == key && e.Role != stage.Review && (key != goalKey || h.goal.Owns(*e))
}

// lastJudged returns the latest try of a stage that was not cut short before its checks.
func (h *history) lastJudged(key string) stage.Entry {
	return h.log.Last(func(e *stage.Entry) bool {
		wasJudged := len(e.Verdicts) > 0 || e.Outcome == stage.Kept
		return h.isTry(e, key) && wasJudged
	})
}

// lastInTree returns the latest entry whose files may still be in the checkout.
func (h *history) lastInTree() stage.Entry {
	return h.log.Last(func(e *stage.Entry) bool { return e.Tree != "" && e.Outcome != stage.Reverted })
}

// carriesForAnother reports whether work that is being carried was done for another goal.
func (h *history) carriesForAnother() bool {
	last := h.lastInTree()
	return last.Stage == goalKey && !h.goal.Owns(last)
}

// situation feeds the last journals back: it is what a prompt says of earlier iterations.
func (h *history) situation(a stage.Attempt, repo *git.Repo, notes []run.Note, carrying bool) prompt.Situation {
	now := prompt.Situation{
		Attempt:    a,
		Recent:     h.log.Tail(prompt.Recalled),
		Notes:      notes,
		Carrying:   carrying,
		JournalDir: h.log.Dir,
		Stalls:     h.spin.worthTelling(),
	}
	if carrying {
		now.Carried = workspace.FilesOf(repo, h.lastInTree())
	}
	return now
}

// forgetOlder lets go of the entries that are too old for a prompt, and returns them.
// Those that a flow needs in order to resume stay, without their text.
func (h *history) forgetOlder() (older []stage.Entry) {
	// The latest verdict says whether the branch is failing, however many tries were cut short since.
	judged := h.lastJudged(goalKey)
	recent := h.log.Tail(prompt.Recalled)
	older = h.log.Entries[:len(h.log.Entries)-len(recent)]

	var needed []stage.Entry
	for _, e := range older {
		isOfAFlow := e.Stage != "" && e.Stage != goalKey
		if isOfAFlow || e.Result != "" || e.File == judged.File {
			e.Body = ""
			needed = append(needed, e)
		}
	}
	h.log.Entries = slices.Concat(needed, recent)
	return older
}

// A runJournal writes the entries of one invocation.
type runJournal struct {
	past     *history
	work     *workspace.Workspace
	inbox    *run.Inbox
	progress *progress.Reporter

	// These cover this invocation alone.
	tally      tally
	totals     journal.Totals
	forTheUser []journal.Note
	// subjectRule is what the commit-msg hook last said of a subject, so that later wrap-ups need not find out.
	subjectRule string
}

func openJournal(w *workspace.Workspace, box *run.Inbox, goal string) (*runJournal, error) {
	past, err := readHistory(w.Run, goal, w.Progress.WarnOnce)
	if err != nil {
		return nil, err
	}
	past.forgetOlder()

	return &runJournal{past: past, work: w, inbox: box, progress: w.Progress}, nil
}

// begin opens an entry. It reaches the disk as the pending iteration, before any agent starts.
func (j *runJournal) begin(key string, role stage.Role) *run.Pending {
	now := time.Now()
	e := j.past.log.Next(now)
	e.Status = stage.Completed
	e.Stage = key
	e.Role = role
	e.Goal = j.past.goal.Hash
	e.GoalNumber = j.past.goal.Number
	e.Base = j.work.Head()
	if key == goalKey {
		j.past.goal.Sign(&e)
	}

	checkout := j.work.State()
	e.CarriedIn = checkout.Carrying
	if isNew := j.past.spin.see(checkout.Work); isNew {
		e.Start = checkout.Work
	}

	pending := &run.Pending{Entry: e, File: e.File, Began: now, Before: j.work.Tree()}
	j.work.Live.Pending = pending
	j.work.Live.Iteration = e.Iteration
	return pending
}

// end writes the pending entry to the journal, and says what became of it.
func (j *runJournal) end(ctx context.Context) error {
	const tidyEvery = 500

	e := &j.work.Live.Pending.Entry
	var notes []run.Note
	if e.Role != stage.Review {
		notes = j.inbox.Notes()
	}
	j.complete(e, notes)
	if err := j.store(*e); err != nil {
		return err
	}

	// Only now that the entry is on disk may what it holds be let go of.
	j.inbox.Forget(notes)
	j.work.Live.Pending = nil

	j.past.add(*e)
	j.tally.add(*e)
	j.totals.Add(*e)
	j.forTheUser = journal.WithNotes(j.forTheUser, *e)
	for _, old := range j.past.forgetOlder() {
		j.work.Ledger.Forget(j.past.log.Path(old))
	}

	j.progress.AnnounceOutcome(*e)
	if e.Iteration%tidyEvery == 0 {
		j.work.Repo().Tidy()
	}
	return j.work.CommitJournal(ctx, fmt.Sprintf("Record iteration %d", e.Iteration))
}

// complete adds to an entry what is known only at its end.
func (j *runJournal) complete(e *stage.Entry, notes []run.Note) {
	s := j.work.Settings
	if id := j.work.Identify(e.Tree); id != e.Tree {
		e.Work = id
	}
	if s.NoCommit && j.work.Carrying() {
		e.Accepted = j.work.Base()
	}

	run.RecordNotes(e, notes)
	e.Stalls = j.past.spin.stallsAfter(*e)
	if nearsStall(*e, s) {
		j.progress.Warn("no progress in %d iterations; the run stops at %d", e.Stalls, s.StallLimit)
	}
}

// store writes an entry, new or revised, and guards it from then on.
func (j *runJournal) store(e stage.Entry) error {
	data, err := j.past.log.Write(e)
	if err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}

	path := j.past.log.Path(e)
	j.work.AddToJournal(path)
	return j.work.Ledger.Expect(path, data)
}

// recentFiles returns the paths of the entries that the next prompt draws on.
func (j *runJournal) recentFiles() []string {
	var paths []string
	for _, e := range j.past.log.Tail(prompt.Recalled) {
		paths = append(paths, j.past.log.Path(e))
	}
	return paths
}

// noticePerson forgives the stalls if a person has committed since the last entry.
func (j *runJournal) noticePerson() {
	last := j.past.log.Latest()
	headHasMoved := j.work.Head() != cmp.Or(last.Commit, last.Base)
	if j.past.spin.stalls > 0 && headHasMoved && !j.work.HeadIsOurs() {
		j.past.spin.forgive()
	}
}

// summarize writes the summary of the invocation, and commits it where the journal is tracked.
func (j *runJournal) summarize(ctx context.Context, stop stage.Stop, elapsed time.Duration) error {
	path := j.work.Run.SummaryFile()
	stop.Message = j.progress.Safe(stop.Message)
	latest := j.past.log.Tail(min(j.totals.Iterations, prompt.Recalled))

	err := journal.WriteSummary(path, journal.Ending{Stop: stop, Totals: j.totals, Elapsed: elapsed, Latest: latest})
	if err != nil {
		return fmt.Errorf("writing the run's summary: %w", err)
	}
	if j.work.Live.Pending != nil || j.totals.Iterations == 0 {
		return nil
	}

	j.work.AddToJournal(path)
	return j.work.CommitJournal(ctx, "Record the end of the run")
}

// wrapUp has a second agent write an entry's words, from an account of its try. If two calls give nothing usable, it
// warns and leaves the entry as it is. An error is one that ends the run.
func (j *runJournal) wrapUp(ctx context.Context, a *agent.Agent, e *stage.Entry, account prompt.Account) error {
	const noWrapup = "no wrap-up (%s); loopty wrote the journal from the facts"

	account.Entry = *e
	account.Memory = j.past.memory
	account.Head = j.work.Head()
	account.Repo = j.work.Repo()
	account.Safe = j.progress.Safe
	account.SubjectRule = j.subjectRule
	request, err := prompt.Of(j.work.Project).Wrapup(account)
	if err != nil {
		return err
	}

	c := stage.Call{Role: stage.Wrapup, Prompt: request, Model: agent.CheapModel}
	why := ""
	for range 2 {
		if stop := a.Meter.Exhausted(); stop != nil {
			why = "the run has " + stop.Message
			break
		}

		reply, err := a.Call(ctx, c, a.Settings.WrapupTimeout)

		// An agent that cannot wrap up may still be able to work, so that does not end the run.
		if cannotRun := reply.Failure != nil && reply.Failure.Kind == clis.Fatal; err != nil && !cannotRun {
			if ctx.Err() == nil {
				a.Progress.Warn(noWrapup, text.Line(err.Error(), 200))
			}
			return err
		}

		subject, body := prompt.SplitWrapup(text.Clip(a.Progress.Safe(reply.Text), journal.MaxBody))
		summary, _ := journal.Section(body, journal.Attempted)
		switch {
		case reply.Failure != nil:
			why = text.Line(reply.Failure.Message, 200)
		case reply.TimedOut || reply.Idle:
			why = "it ran out of time"
		case summary == "":
			why = "its reply had no section `## " + journal.Attempted + "`"
			c.Prompt = request + "\nYour last reply was not usable: " + why + ". Reply again in the form asked for.\n"
		default:
			e.Status = stage.Completed
			e.Subject = cmp.Or(subject, e.Subject)
			e.Body = body
			return nil
		}
	}

	a.Progress.Warn(noWrapup, why)
	return nil
}
