package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A loop is one invocation's hold on a run. It is the stage.Runner of every flow.
type loop struct {
	*invocation
	runOptions
	settings *config.Loop
	agent    *agent.Agent
	run      run

	// dir is where agents and checks run: the project's folder, or its twin in a worktree.
	dir     string
	repo    *git.Repo
	lock    *lock
	work    *workspace
	journal *journal
	memory  *memory
	guard   *guard
	control *control
	logs    *logs
	state   live

	began     time.Time
	firstHead string
	tally     tally
	// totals covers this invocation; those in memory cover the whole run.
	totals totals
	// best is the branch's score, where there is a metric.
	best   *float64
	metric *check.Metric
	// late is an ending that a wrap-up met. It waits until Until has been asked.
	late error
	// touched is set while something other than the worker may have changed the checkout.
	touched bool
	// reviewing is the stage whose Until is being asked, so that its model calls share one entry.
	reviewing *string
	// private holds the values of new .env files, to be kept out of all that is stored or sent.
	private []string
	// unrecorded lists the files of a tracked journal that are yet to be committed.
	unrecorded []string
	// warned holds warnings that are given once an invocation.
	warned map[string]bool
}

// Run is the one loop.
func (l *loop) Run(ctx context.Context, st stage.Stage) (stage.Entry, error) {
	defer l.ui.Phase("", time.Time{})
	if e := l.journal.last(func(e *stage.Entry) bool { return e.Stage == st.Key && e.Result != "" }); e.File != "" && !st.Open {
		return l.journal.whole(e)
	}
	defer l.guard.watch(st.Guarded)()
	l.late = nil
	var last stage.Entry
	var unmet stage.Verdict
	for {
		if err := l.work.follow(); err != nil {
			return last, err
		}
		attempt, failing := l.attempt(st)
		// The user's --until sees only files, so it is not asked twice about the same ones.
		if len(st.Until) > 0 && !failing && (unmet.Tree != l.work.tree || !st.NeedsClaim) {
			judged, err := l.until(ctx, st, last.Body)
			if unmet = judged.Failed(); err != nil {
				return judged, err
			} else if unmet.Result == "" {
				return l.endStage(st, judged, stage.Pass)
			}
		}
		if attempt.Unmet = unmet; attempt.Failed.Result == "" {
			attempt.Failed = unmet
		}
		if st.Tries > 0 && attempt.Tries >= st.Tries {
			return l.endStage(st, last, stage.Fail)
		}
		if stop := l.stopRule(ctx, st, last, failing); stop != nil {
			return last, stop
		}
		try, err := st.Next(attempt)
		if err != nil {
			return last, err
		}
		last, err = l.iterate(ctx, st, try)
		if stop, ok := errors.AsType[*stage.Stop](err); ok {
			// Work that was cut off before its checks is not known to fail.
			attempt, failing = l.attempt(st)
			return last, l.weigh(stop, st, failing && attempt.Failed.Result != "")
		}
		if err != nil || last.Result != "" {
			return last, err
		}
	}
}

// attempt reads from the journal how a stage stands, and whether work is there that has not passed.
func (l *loop) attempt(st stage.Stage) (a stage.Attempt, failing bool) {
	isTry := func(e *stage.Entry) bool { return e.Stage == st.Key && e.Role != stage.Review }
	a = stage.Attempt{Iteration: l.journal.highest + 1, Last: l.journal.last(isTry), Tries: l.memory.tries[st.Key]}
	judged := l.journal.last(func(e *stage.Entry) bool { return isTry(e) && (len(e.Verdicts) > 0 || e.Outcome == stage.Kept) })
	// A failure is history once a person has dealt with the work that it was about.
	onBranch := (judged.Outcome == stage.Kept || judged.Outcome == stage.Unchanged) && l.identify(l.work.tree) == workOf(judged)
	if judged.Outcome == stage.Reverted || onBranch || l.work.carrying() {
		a.Failed = judged.Failed()
	}
	return a, l.work.carrying() || (onBranch && a.Failed.Result != "")
}

// until judges the branch's head, for as long as the answer is to wait.
func (l *loop) until(ctx context.Context, st stage.Stage, reply string) (stage.Entry, error) {
	reviewed := l.journal.last(func(e *stage.Entry) bool { return e.Stage == st.Key && e.Role == stage.Review && !e.Void })
	if len(reviewed.Verdicts) > 0 && workOf(reviewed) == l.identify(l.work.tree) && reviewed.Question == "" {
		return l.journal.whole(reviewed)
	}
	for waitingFor := ""; ; {
		e, err := l.review(ctx, st.Key, func() ([]stage.Verdict, error) {
			change := stage.Change{Base: l.work.baseRev(), Tree: l.work.tree, Reply: reply, Added: noLines}
			return l.judge(ctx, st.Until, change, l.work.head)
		})
		v := e.Failed()
		if err == nil && v.Result == stage.Ask {
			err = l.blocked(v.Summary)
		}
		if err != nil || v.Result != stage.Wait {
			return e, err
		}
		if v.Summary != waitingFor && v.Summary != "" {
			waitingFor = v.Summary
			l.announceWait(v.Summary, time.Time{})
		}
		if err := l.pause(ctx, max(v.Retry, 10*time.Millisecond)); err != nil {
			return e, err
		}
		if stop := capReached(tally{waited: l.tally.waited}, l.settings, time.Since(l.began)); stop != nil {
			stop.Code = stage.ExitShort
			return e, stop
		}
	}
}

func noLines(func(string, int, string)) error { return nil }

// endStage records how a stage ended on its latest entry, so that it is not run again.
func (l *loop) endStage(st stage.Stage, e stage.Entry, result stage.Result) (stage.Entry, error) {
	latest := l.journal.last(func(e *stage.Entry) bool { return e.Stage == st.Key })
	if e.Result = result; st.Open || latest.File == "" {
		return e, nil
	}
	latest, err := l.journal.whole(latest)
	if err != nil {
		return e, err
	}
	latest.Result = result
	return latest, l.store(latest)
}

// stopRule returns what ends the invocation before another try, having waited out the cooldown.
func (l *loop) stopRule(ctx context.Context, st stage.Stage, last stage.Entry, failing bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var stop *stage.Stop
	switch {
	case l.late != nil:
		return l.weigh(stage.AsStop(l.late), st, failing)
	case l.tally.errors >= patience:
		return stage.Stopf(stage.AgentError, "the agent failed %d times running and changed nothing:\n%s", patience, text.Tail(lastWordsOf(last.Body), 2000)).
			Hintf("see loopty logs %d, and try loopty doctor", last.Iteration)
	case l.tally.refusals >= patience:
		return stage.Stopf(stage.Git, "a commit hook refused %d commits running:\n%s", patience, text.Tail(last.Failed().Output, 2000)).
			Hintf("mend what the hook asks for, or the hook; the work is pinned at %s", last.Ref)
	case st.NeedsClaim && last.File != "":
		stop = stalled(l.tally, l.settings, last.Stalls)
	}
	if stop != nil {
		if i := slices.IndexFunc(last.Warnings, func(w string) bool { return strings.HasPrefix(w, deniedWarning) }); i >= 0 {
			stop.Message += ", probably because " + last.Warnings[i]
			stop.Hint = "approve those tools with --allow, or in the agent's own settings"
		}
		return stop
	}
	if stop = capReached(l.tally, l.settings, time.Since(l.began)); stop == nil && last.File != "" && l.settings.Cooldown > 0 {
		l.phase("cooldown", time.Now().Add(l.settings.Cooldown))
		_ = l.pause(ctx, l.settings.Cooldown) // What cut it short is found below.
		if err := l.work.noticeEdits(); err != nil {
			return err
		}
		stop = capReached(l.tally, l.settings, time.Since(l.began))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if l.control.stopRequested() {
		stop = stoppedByUser()
	}
	if stop == nil {
		return nil
	}
	return l.weigh(stop, st, failing)
}

// weigh turns an ending that was asked for into exit 2, if the stage has fallen short.
func (l *loop) weigh(stop *stage.Stop, st stage.Stage, failing bool) *stage.Stop {
	if why := shortfall(l.tally, failing, !st.Open || len(st.Until) > 0); why != "" && stop.Code == stage.ExitOK {
		stop.Code, stop.Message = stage.ExitShort, stop.Message+", but "+why
		stop.Hint = "run the same command again to go on"
	}
	return stop
}

// pause waits, unless the run is interrupted or told to stop.
func (l *loop) pause(ctx context.Context, d time.Duration) error {
	// By the wall clock, which goes on while a laptop sleeps.
	for end := time.Now().Add(d).Round(0); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.control.stopping:
			return stoppedByUser()
		case <-time.After(min(time.Until(end), 10*time.Second)):
		}
	}
	return nil
}

func stoppedByUser() *stage.Stop { return stage.Stopf(stage.Stopped, "stopped, as asked") }

func (l *loop) blocked(question string) *stage.Stop {
	return stage.Stopf(stage.Blocked, "a question needs you: %s", question).Hintf(`answer with loopty steer%s "...", then run the same command again`, l.run.flag())
}
