package main

// One try goes through five steps, and ends in one of five states.
//
//	work      an agent has the checkout
//	snapshot  its files become a git tree, and HEAD is put back if it moved
//	check     the checks judge that tree
//	describe  the wrap-up agent, or else loopty, writes the entry's words
//	land      the runner decides:
//
//	          kept       the tree is committed
//	          carried    it is pinned under refs/loopty/, and stays in the files for the next agent
//	          reverted   it is pinned, and taken out of the files
//	          unchanged  there was nothing to land
//	          error      the agent failed and changed nothing
//
// A kill can fall anywhere, so the writes have an order:
//
//  1. The pending entry is saved before the agent starts, and again at every phase.
//  2. Work is pinned, and the pin is saved in the pending entry, before any file is put back.
//  3. The phase "commit" is saved before the branch moves, and the commit's trailer names its iteration.
//  4. The journal's file is written last. A pending entry without that file is finished by the next
//     invocation, in lock.go.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"loopty/internal/agent"
	"loopty/internal/agent/clis"
	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// An iteration is one try at a stage, from its agent to its journal.
type iteration struct {
	agent    *agent.Agent
	work     *workspace.Workspace
	judge    *check.Judge
	journal  *runJournal
	progress *progress.Reporter

	goal  string
	stage stage.Stage
	try   stage.Try

	// pending is what is saved for the case of a kill, and entry is the entry in it.
	pending *run.Pending
	entry   *stage.Entry
	reply   clis.Reply
	// change is all that would land, carried work included.
	change stage.Change
	// gated is set where checks decide what lands.
	gated bool
	// offHistory is set if the agent left the run's branch or rewrote it.
	offHistory bool
	// saidDone is set if the agent, or a reviewer, says that the goal is met.
	saidDone bool

	// stopAfter ends the run after this try: a signal, or an agent or a check that cannot run.
	stopAfter error
	// wrapupErr is an ending that the wrap-up met. The work has been judged by then, so it still lands.
	wrapupErr error
}

// A result is what the loop learns from a try.
type result struct {
	entry    stage.Entry
	saidDone bool
	// lastWords is the end of what the agent said, and denied lists the tools that it was not allowed.
	lastWords string
	denied    []string
	wrapupErr error
}

// run returns a *stage.Stop if the run must end after this try. Any other error is git's or the disk's,
// and leaves the entry pending for the next invocation to finish.
func (it *iteration) run(ctx context.Context) (result, error) {
	if err := it.judge.RepoWatch.Before(); err != nil {
		return result{}, err
	}

	it.pending = it.journal.begin(it.stage.Key, it.try.Role)
	it.entry = &it.pending.Entry
	it.gated = it.isGated()

	// An agent's own commits can stay only if nothing is to judge them. They may have skipped the hooks.
	it.pending.Gated = it.gated || it.work.Repo().HooksJudge()
	if it.stage.OnBegin != nil {
		it.stage.OnBegin(it.entry)
	}

	it.callWorker(ctx)
	steps := []func(context.Context) error{it.snapshot, it.check, it.recheck, it.describe, it.land, it.finish}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return result{entry: *it.entry}, err
		}
	}

	if it.entry.Outcome == stage.Kept {
		it.agent.Roster.Kept()
	}
	if it.stage.OnEnd != nil {
		it.stage.OnEnd(*it.entry)
	}
	return result{
		entry:     *it.entry,
		saidDone:  it.saidDone,
		lastWords: it.reply.LastWords(it.progress.Safe),
		denied:    it.reply.Denied,
		wrapupErr: it.wrapupErr,
	}, it.stopAfter
}

func (it *iteration) isGated() bool {
	s := it.work.Settings
	hasChosenCheck := slices.ContainsFunc(it.stage.Checks, func(c stage.Check) bool { return !c.Silent })
	return !it.stage.MayKeepOwnCommits || hasChosenCheck || len(s.Protect) > 0 || s.StrictTests
}

func (it *iteration) callWorker(ctx context.Context) {
	e, meter := it.entry, it.agent.Meter
	began := meter.Worked()
	it.reply, it.stopAfter = it.agent.Call(ctx, it.try.Call, meter.Budget())
	e.Exit = &it.reply.Exit
	e.Seconds = seconds(meter.Worked() - began)
	e.Session = it.reply.Session

	failure := it.reply.Failure
	if failure != nil && it.stopAfter == nil {
		it.progress.Warn("the agent failed with exit %d: %s", it.reply.Exit, text.Line(text.Tail(failure.Message, 300), 301))
	}

	saidDone, question := stage.Signal(it.reply.Text)
	it.saidDone = saidDone && failure == nil
	e.Question = question
	if claimCounts := it.stage.NeedsClaim && len(it.stage.Until) == 0 && it.stage.AllowsEnd(true); claimCounts {
		e.NearClaim = it.progress.Safe(stage.NearClaim(it.reply.Text, it.goal))
	}

	if question != "" && !it.stage.AskingIsATry {
		e.Uncounted = true
	}
}

// snapshot finds out what the agent did.
func (it *iteration) snapshot(context.Context) error {
	if err := it.work.YieldToPerson(); err != nil {
		return err
	}

	wasEnded := it.reply.TimedOut || it.reply.Idle || it.reply.Canceled
	if wasEnded {
		it.work.Repo().ClearLocks(it.work.Branch())
	}
	if err := it.undoTrespass(); err != nil {
		return err
	}

	try := workspace.Try{Entry: it.entry, Gated: it.pending.Gated, Merge: it.try.Merge, WasEnded: wasEnded}
	found, err := it.work.Snapshot(try)
	if err != nil {
		return err
	}

	it.change = found.Change
	it.change.Reply = it.reply.Text
	it.offHistory = found.OffHistory
	return nil
}

// undoTrespass puts back what the agent had no right to change.
func (it *iteration) undoTrespass() error {
	if err := it.judge.RepoWatch.After(); err != nil {
		return err
	}
	if tasks := it.stage.Checklist; tasks != nil {
		if err := tasks.Collect(it.entry, it.reply.Text); err != nil {
			return err
		}
	}
	if it.try.Role.Writes() {
		return it.judge.Guard.Check()
	}

	return it.judge.UndoSideEffects("the " + string(it.try.Role) + " agent")
}

// idle reports whether there is nothing to land.
func (it *iteration) idle() bool {
	return !it.work.Carrying() && it.try.Merge == "" && !it.work.HasAgentCommits()
}

// check has the work judged, unless that would tell nothing.
func (it *iteration) check(ctx context.Context) error {
	if it.offHistory {
		const why = "the branch or its history was changed, or a merge left half done; leave git to loopty"
		it.entry.Verdicts = []stage.Verdict{{Check: "git", Result: stage.Fail, Veto: true, Summary: why}}
		return nil
	}

	_, failing := it.journal.past.standing(it.stage.Key, it.work.State())
	if !it.needsChecks(ctx, failing) {
		return nil
	}

	// Commits that landed failing are judged again with this work, or doing nothing would pass.
	if since, landedFailing := it.journal.past.failingSince[it.stage.Key]; failing && landedFailing {
		if err := it.measureFrom(since); err != nil {
			return err
		}
	}

	// Without a gate the checks run no command, and interrupted work must pass them to land.
	if !it.gated {
		ctx = context.WithoutCancel(ctx)
	}
	it.runChecks(ctx)
	return nil
}

func (it *iteration) needsChecks(ctx context.Context, failing bool) bool {
	landsThoughInterrupted := ctx.Err() != nil && !it.gated
	switch {
	case it.entry.Uncounted:
		return false
	case it.stopAfter != nil && !landsThoughInterrupted:
		return false
	case !it.idle() || it.work.Swept():
		return true
	case it.reply.Failure != nil:
		return false
	}

	// Nothing has changed, so the checks matter only if a tick or the stage's end hangs on them.
	endsOnClaim := it.saidDone && len(it.stage.Until) == 0
	return !it.stage.NeedsClaim || failing || endsOnClaim || len(it.entry.BoxesTicked()) > 0
}

func (it *iteration) measureFrom(commit string) error {
	change, err := it.work.ChangeSince(commit)
	if err != nil {
		return err
	}

	it.change = change
	it.change.Reply = it.reply.Text
	return nil
}

func (it *iteration) runChecks(ctx context.Context) {
	e := it.entry
	began := time.Now()
	verdicts, err := it.judge.Run(ctx, it.stage.Checks, it.change)
	e.SetVerdicts(verdicts)
	it.saidDone = it.saidDone || e.IsCalledDone()
	e.CheckSeconds = seconds(time.Since(began))
	it.stopAfter = cmp.Or(it.stopAfter, err)

	if err == nil {
		it.work.NoteVerdict(e.Failed())
	}
}

// describe writes the entry's subject and body: by the wrap-up, from the agent's reply, or from the facts.
func (it *iteration) describe(ctx context.Context) error {
	e, safe := it.entry, it.progress.Safe
	reply := text.Clip(safe(it.reply.Text), journal.MaxBody)
	topic := cmp.Or(e.Task, text.Title(it.work.Live.Goal))
	numbered := text.Line(fmt.Sprintf("Iteration %d: %s", e.Iteration, topic), 72)
	e.Subject = cmp.Or(text.Line(safe(it.try.Subject), 100), prompt.SubjectOf(reply), numbered)
	if it.try.Explains {
		e.Subject = cmp.Or(prompt.HeadOf(reply), e.Subject)
	}
	e.Question = text.Line(safe(e.Question), 4000)

	cameToNothing := it.reply.Failure != nil && it.work.Tree() == it.pending.Before
	ranInFull := !cameToNothing && it.stopAfter == nil
	wantsWrapup := it.stage.Wrapup && !it.work.Settings.NoWrapup
	if ranInFull && !wantsWrapup && reply != "" {
		e.Body = reply
		return nil
	}

	e.Body = journal.FactualBody(*e, it.reply.LastWords(it.progress.Safe))
	if !wantsWrapup {
		return nil
	}
	e.Status = stage.Fallback
	if !ranInFull {
		return nil
	}

	if err := it.wrapUp(ctx); err != nil {
		return err
	}
	return it.recheck(ctx)
}

func (it *iteration) wrapUp(ctx context.Context) error {
	account := prompt.Account{
		Goal:       it.goal,
		Fate:       it.decide(it.wasJudged(ctx)),
		Transcript: it.reply.Transcript,
		Closing:    it.reply.Text,
		Change:     it.change,
	}
	if it.idle() {
		account.Change.Tree = ""
	}

	it.wrapupErr = it.journal.wrapUp(ctx, it.agent, it.entry, account)
	return it.judge.UndoSideEffects("the wrap-up")
}

// recheck has the work judged again if a person has committed, or tracked files have changed, under the checks.
func (it *iteration) recheck(ctx context.Context) error {
	for {
		overtaken, err := it.work.NeedsRecheck()
		if err != nil || !overtaken || it.stopAfter != nil {
			return err
		}

		if err := it.measureFrom(it.work.BaseRev()); err != nil {
			return err
		}
		if err := it.check(ctx); err != nil {
			return err
		}
	}
}

// land commits the work, or else pins it and applies the stage's policy.
func (it *iteration) land(ctx context.Context) error {
	e := it.entry
	judged := it.wasJudged(ctx)
	needsUndo := slices.ContainsFunc(e.Verdicts, func(v stage.Verdict) bool { return len(v.Undo) > 0 })

	// Work cannot be taken out of a file that the user has edited since, so it waits there for another verdict.
	if (needsUndo || it.decide(judged) == stage.Reverted) && it.work.UserEditedWork() {
		judged = false
	} else if needsUndo {
		if err := it.work.UndoPaths(e); err != nil {
			return err
		}
	}

	e.Outcome = it.decide(judged)
	if allWasUndone := e.Outcome == stage.Unchanged && e.Ref != "" && e.Failed().Result != ""; allWasUndone {
		e.Outcome = stage.Reverted
	}
	if err := it.includeTicks(judged); err != nil {
		return err
	}
	if it.passed() {
		e.Result = stage.Pass
	}
	if e.Outcome != stage.Kept {
		return it.setAside()
	}

	landed, err := it.keep(ctx)
	if landed || err != nil {
		return err
	}

	// Git, a hook or a second look by the checks has turned the commit down. A hook may have changed files.
	if err := it.work.Scan(); err != nil {
		return err
	}
	e.Tree = it.work.Tree()
	e.Outcome = it.decide(judged && it.stopAfter == nil)
	if e.Outcome == stage.Kept {
		e.Outcome = stage.Carried
	}
	return it.setAside()
}

// includeTicks adds the agent's ticks to work that is kept. If there was no other work, they are the commit.
func (it *iteration) includeTicks(judged bool) error {
	e := it.entry
	neededNoWork := e.Outcome == stage.Unchanged && judged && e.Failed().Result == ""
	if it.stage.Checklist == nil || (e.Outcome != stage.Kept && !neededNoWork) {
		return nil
	}
	if err := it.stage.Checklist.Include(); err != nil {
		return err
	}

	e.Tree = it.work.Tree()
	if !it.idle() {
		e.Outcome = stage.Kept
	}
	return nil
}

// wasJudged reports whether the work has been through its checks, so that their verdict decides.
func (it *iteration) wasJudged(ctx context.Context) bool {
	if ctx.Err() != nil {
		return !it.gated
	}
	return it.stopAfter == nil && !it.entry.Uncounted
}

// decide returns what becomes of the work.
func (it *iteration) decide(judged bool) stage.Outcome {
	failed := it.entry.Failed()
	passed := failed.Result == ""
	addedNothing := it.work.Tree() == it.pending.Before && !it.work.HasAgentCommits()
	carriedWorkPassed := !it.idle() && judged && passed
	held := it.stage.Hold && !it.entry.IsCalledDone()
	onFail := cmp.Or(it.try.OnFail, it.stage.OnFail)

	switch {
	case it.offHistory:
		return stage.Reverted
	case it.reply.Failure != nil && addedNothing && !carriedWorkPassed:
		return stage.Errored
	case it.idle():
		return stage.Unchanged
	case !judged || failed.Result == stage.Ask || (passed && held):
		return stage.Carried
	case passed || (onFail == stage.Commit && !failed.Veto):
		return stage.Kept
	case onFail == stage.Revert:
		return stage.Reverted
	}
	return stage.Carried
}

// passed reports whether this try ends a stage that has no Until.
func (it *iteration) passed() bool {
	e := it.entry
	wentWell := it.stopAfter == nil && e.Outcome != stage.Errored && e.Failed().Result == "" && e.Question == ""
	isDone := !it.stage.NeedsClaim || it.stage.PlanIsDone() || (it.saidDone && it.stage.AllowsEnd(true))
	return wentWell && len(it.stage.Until) == 0 && isDone
}

// keep puts the work on the branch, and reports whether it got there.
func (it *iteration) keep(ctx context.Context) (landed bool, err error) {
	e := it.entry
	own := *e
	if e.CarriedIn {
		journal.Measure(e, it.change.Files) // A commit is one piece of work, however many tries made it.
	}

	err = it.commit(ctx)
	refusal, refused := errors.AsType[*git.Refusal](err)
	gitSaidNo := err != nil && e.Commit == "" && stage.AsStop(err).Reason == stage.Git
	switch {
	case refused:
		it.judge.NoteRefusal(e, refusal)
		err = nil
	case gitSaidNo:
		it.stopAfter = stage.AsStop(err).Hintf("fix that and run the same command again; the work is in the tree")
		err = nil
	case err != nil || e.Commit != "" || it.work.Settings.NoCommit:
		return err == nil, err
	}

	e.FilesChanged, e.Insertions, e.Deletions = own.FilesChanged, own.Insertions, own.Deletions
	return false, err
}

func (it *iteration) commit(ctx context.Context) error {
	w, e := it.work, it.entry
	tip, err := w.TakeAgentCommits()
	if err != nil {
		return err
	}
	e.Commit = tip
	if w.Settings.NoCommit || it.idle() {
		return w.Accept()
	}

	commit := workspace.Committer{Work: w, Entry: e, Merge: it.try.Merge, Judge: it.judgeAgain}
	commit.HasBody = it.stage.Wrapup || it.try.Explains
	if wrapupWroteIt := it.stage.Wrapup && !w.Settings.NoWrapup && e.Status == stage.Completed; wrapupWroteIt {
		commit.Reword = it.reword
	}

	made, err := commit.Make(ctx)
	if made != "" {
		e.Commit = made
		e.Tree = w.Tree()
	}
	return err
}

// judgeAgain is for files that a commit hook has changed, which must pass as they now are.
func (it *iteration) judgeAgain(ctx context.Context) (passes bool, err error) {
	if landsThoughFailing := it.entry.Failed().Result != ""; landsThoughFailing {
		return true, nil
	}
	if err := it.measureFrom(it.change.Base); err != nil {
		return false, err
	}

	it.runChecks(ctx)
	err = it.recheck(ctx)
	return err == nil && it.stopAfter == nil && it.entry.Failed().Result == "", err
}

func (it *iteration) reword(ctx context.Context, complaint string) error {
	it.journal.subjectRule = complaint
	return it.wrapUp(ctx)
}

// setAside pins work that does not land and takes it off the branch. If reverted, it leaves the files too.
func (it *iteration) setAside() error {
	w, e := it.work, it.entry
	if nothingToPin := e.Outcome == stage.Unchanged || (e.Outcome == stage.Errored && it.idle()); nothingToPin {
		return w.WriteGitIndex()
	}
	if err := w.SetAside(e); err != nil {
		return err
	}

	if e.Outcome == stage.Reverted {
		back := w.Base()
		if it.offHistory {
			back = it.pending.Before // Work that was carried in is not to blame.
		}
		if err := w.Restore(back, e.Ref); err != nil {
			return err
		}
	}
	return w.WriteGitIndex()
}

// finish writes the entry.
func (it *iteration) finish(ctx context.Context) error {
	e := it.entry
	if ctx.Err() != nil {
		e.Status = stage.Interrupted
		it.stopAfter = context.Cause(ctx)
	}

	// A try that was cut short before it landed counts toward no limit.
	if it.stopAfter != nil && e.Outcome != stage.Kept {
		e.Uncounted = true
	}
	if tasks := it.stage.Checklist; tasks != nil {
		if err := tasks.Settle(e); err != nil {
			return err
		}
	}
	if !it.passed() {
		e.Result = ""
	}
	if it.stopAfter == nil && e.Question != "" {
		it.stopAfter = it.work.Run.Blocked(e.Question)
	}
	return it.journal.end(ctx)
}
