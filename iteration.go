package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// An iteration is one try at a stage, from its agent to its journal.
type iteration struct {
	*loop
	stage stage.Stage
	try   stage.Try
	entry *stage.Entry
	reply agent.Reply
	// before is the tree that the agent was given, and change all that would land.
	before string
	change stage.Change
	// gated is set where checks decide what lands, and commits are the agent's own where they may stay.
	gated   bool
	commits string
	astray  bool
	claimed bool
	// cut is why the run ends after this iteration: a signal, or an agent or a check that cannot run.
	cut error
}

// iterate is prompt, work, guard, snapshot, checks, wrap-up, commit and journal.
// Whatever goes wrong on the way, the work is pinned or committed and the journal is written.
func (l *loop) iterate(ctx context.Context, st stage.Stage, try stage.Try) (stage.Entry, error) {
	s := l.settings
	it := &iteration{loop: l, stage: st, try: try, before: l.work.tree, entry: l.begin(st.Key, try.Role),
		gated: !st.NeedsClaim || len(s.Protect) > 0 || s.StrictTests || slices.ContainsFunc(st.Checks, func(c stage.Check) bool { return !c.Silent })}
	l.state.Pending.Gated = it.gated
	for _, step := range []func(context.Context) error{it.callWorker, it.snapshot, it.check, it.describe, it.land} {
		// An error here is git's or the disk's. The record stays pending, for the next invocation to finish.
		if err := step(ctx); err != nil {
			return *it.entry, err
		}
	}
	e := it.entry
	if ctx.Err() != nil {
		e.Status, it.cut = stage.Interrupted, context.Cause(ctx)
	}
	if e.Void = e.Void || (it.cut != nil && e.Outcome != stage.Kept); !it.passed() {
		e.Result = ""
	}
	if it.cut == nil && e.Question != "" {
		it.cut = l.blocked(e.Question)
	}
	err := l.end(ctx)
	return *e, cmp.Or(err, it.cut)
}

func (it *iteration) callWorker(ctx context.Context) error {
	e := it.entry
	if !it.stage.NeedsClaim {
		it.try.Prompt += it.memory.steeringSection(it.control.notes())
	}
	began, waited := time.Now(), it.tally.waited
	it.reply, it.cut = it.call(ctx, it.try.Call, budget(it.tally, it.settings, time.Since(it.began)))
	e.Exit, e.Seconds = &it.reply.Exit, new(int((time.Since(began)-it.tally.waited+waited)/time.Second))
	e.Session = it.reply.Session
	if f := it.reply.Failure; f != nil && it.cut == nil {
		it.Warn("the agent failed with exit %d: %s", it.reply.Exit, text.Line(text.Tail(f.Message, 300), 301))
	}
	it.claimed, e.Question = check.Signal(it.reply.Text)
	if it.claimed = it.claimed && it.reply.Failure == nil; e.Question != "" && !it.stage.NeedsClaim {
		e.Void = true // Asking is no try at the job.
	}
	return nil
}

// snapshot finds out what the agent did.
func (it *iteration) snapshot(context.Context) (err error) {
	w, e := it.work, it.entry
	if it.reply.TimedOut || it.reply.Idle || it.reply.Canceled {
		w.ClearLocks(it.state.Pending.Began, w.branch)
	}
	if !it.try.Role.Writes() {
		it.touched = true
		if err := it.undoSideEffects("the "+string(it.try.Role)+" agent", w.head, false); err != nil {
			return err
		}
	} else if err := it.checkGuard(); err != nil {
		return err
	}
	if it.change, err = w.ScanChange(w.base, !w.noCommit); err == nil && w.claimMoved(it.change.Files) {
		it.change, err = w.ScanChange(w.base, !w.noCommit)
	}
	if err != nil {
		return err
	}
	w.tree, it.change.Base = it.change.Tree, w.baseRev()
	if it.commits, it.astray, err = it.settle(e, it.gated, it.try.Merge != ""); err != nil {
		return err
	}
	if touched := w.touchedTheirs(); len(touched) > 0 {
		it.Warn("your untracked %s changed; loopty does not commit or restore your own files", text.List(touched))
	}
	for _, what := range w.LeftOut {
		it.warnOnce("neither committed nor undone: %s", what)
	}
	own := it.change
	if it.before != w.base {
		if own, err = w.Change(it.before, w.tree); err != nil {
			return err
		}
	}
	measure(e, own.Files)
	if e.Tree, it.change.Reply = w.tree, it.reply.Text; it.try.Merge != "" {
		return it.leaveOutMerged()
	}
	return it.notePrivate(it.change)
}

func measure(e *stage.Entry, files []stage.File) {
	e.FilesChanged, e.Insertions, e.Deletions = new(len(files)), new(0), new(0)
	for _, f := range files {
		*e.Insertions += f.Insertions
		*e.Deletions += f.Deletions
	}
}

// leaveOutMerged keeps the checks from blaming the agent for what the other side of a merge brought.
func (it *iteration) leaveOutMerged() error {
	theirs, err := it.work.Change(it.try.Merge, it.work.tree)
	own := git.Paths(theirs.Files)
	it.change.Files = slices.DeleteFunc(it.change.Files, func(f stage.File) bool { return !slices.Contains(own, cmp.Or(f.Path, f.OldPath)) })
	added := it.change.Added
	it.change.Added = func(visit func(string, int, string)) error {
		return added(func(path string, line int, text string) {
			if slices.Contains(own, path) {
				visit(path, line, text)
			}
		})
	}
	return err
}

// idle reports whether there is nothing to land.
func (it *iteration) idle() bool {
	return !it.work.carrying() && it.try.Merge == "" && it.commits == ""
}

func (it *iteration) check(ctx context.Context) error {
	e := it.entry
	_, failing := it.attempt(it.stage)
	switch {
	case it.astray:
		e.Verdicts = []stage.Verdict{{Check: "git", Result: stage.Fail, Veto: true,
			Summary: "the branch or its history was changed, or a merge left half done; leave git to loopty"}}
		return nil
	case e.Void, it.cut != nil && (it.gated || ctx.Err() == nil):
		return nil
	case it.idle() && (it.reply.Failure != nil || (it.stage.NeedsClaim && !failing && (!it.claimed || len(it.stage.Until) > 0))):
		return nil
	case !it.gated:
		ctx = context.WithoutCancel(ctx) // These checks run no command, and interrupted work must pass them to land.
	}
	if since, landedFailing := it.memory.failingSince[it.stage.Key]; failing && landedFailing {
		if since == "" {
			since, _ = it.work.TreeOf("") // The first of them was the repository's first commit.
		}
		change, err := it.work.Change(since, it.work.tree)
		if err != nil {
			return err
		}
		change.Reply, it.change = it.change.Reply, change
	}
	it.runChecks(ctx, cmp.Or(it.commits, it.work.head))
	return nil
}

func (it *iteration) runChecks(ctx context.Context, head string) {
	e := it.entry
	verdicts, err := it.judge(ctx, it.stage.Checks, it.change, head)
	e.Verdicts, it.cut = verdicts, cmp.Or(it.cut, err)
	for _, v := range verdicts {
		e.Metric, it.claimed = cmp.Or(v.Metric, e.Metric), it.claimed || v.Done
		if v.Result == stage.Ask {
			e.Question = v.Summary
		}
	}
}

// judged reports whether the work has been through its checks, so that their verdict decides.
func (it *iteration) judged(ctx context.Context) bool {
	if ctx.Err() != nil {
		return !it.gated
	}
	return it.cut == nil && !it.entry.Void
}

// passed reports whether this try ends a stage that has no Until.
func (it *iteration) passed() bool {
	e := it.entry
	return it.cut == nil && len(it.stage.Until) == 0 && e.Failed().Result == "" && e.Question == "" &&
		e.Outcome != stage.Errored && (it.claimed || !it.stage.NeedsClaim)
}
