package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/panel"
	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/journal/prompt"
	"loopty/internal/plan/tasks"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// A loop repeats stages in one open run. It is the command.Session that every flow is handed.
type loop struct {
	goal     string
	settings *config.Loop
	targets  *config.Goal

	work     *workspace.Workspace
	journal  *runJournal
	judge    *check.Judge
	panel    *panel.GoalChecks
	agent    *agent.Agent
	shell    *check.Shell
	meter    *agent.Meter
	inbox    *run.Inbox
	progress *progress.Reporter

	// tasks is the plain loop's plan, or nil.
	tasks *tasks.List
	// reviewing is the key of the stage whose Until is being asked, so that its model calls share one entry.
	reviewing *string
}

// Run is the one loop. It repeats a stage until that passes, uses up its tries, or a rule stops the run.
func (l *loop) Run(ctx context.Context, st stage.Stage) (stage.Entry, error) {
	defer l.progress.ClearLine()

	log := l.journal.past.log
	ending := log.Last(func(e *stage.Entry) bool { return e.Stage == st.Key && e.Result != "" })
	if endedBefore := ending.File != ""; endedBefore && !st.Open {
		return log.Reload(ending)
	}

	st = l.panel.Audit(l, l.wanted).Apply(ctx, st)
	release := l.judge.Guard.Watch(st.Guarded)
	defer release()
	return l.repeat(ctx, st)
}

// wanted returns what the user asks of the try under way.
func (l *loop) wanted() string { return strings.TrimSpace(l.goal+"\n"+l.Notes()) + l.tasks.AtHand() }

func (l *loop) repeat(ctx context.Context, st stage.Stage) (stage.Entry, error) {
	var last result
	var unmet stage.Verdict
	for {
		if err := l.work.Follow(); err != nil {
			return last.entry, err
		}
		attempt, failing := l.journal.past.standing(st.Key, l.work.State())

		if !failing && l.shouldAskUntil(st, unmet) {
			answer, err := l.until(ctx, st, last, unmet)
			if answer.ends || err != nil {
				return answer.entry, err
			}
			unmet = answer.objection
		}

		if st.HasUsedUp(attempt) {
			return l.endStage(st, last.entry, stage.Fail)
		}
		if err := l.stopRule(ctx, st, last, failing); err != nil {
			return last.entry, err
		}

		next, err := l.iterate(ctx, st, attempt.With(unmet), last)
		if err != nil {
			return next.entry, err
		}
		last = next

		if answer, err := confirm(ctx, st, last.entry); answer.ends || err != nil {
			return answer.entry, err
		}
	}
}

// A ruling says whether a stage ends on an entry, and if not, what stands in the way.
type ruling struct {
	entry     stage.Entry
	ends      bool
	objection stage.Verdict
}

// confirm gives the stage the last word on an entry that has passed, as the check of a clean checkout does.
func confirm(ctx context.Context, st stage.Stage, e stage.Entry) (ruling, error) {
	objection, err := st.Objection(ctx, e)
	ends := e.Result != "" && objection.Result == ""
	return ruling{entry: e, ends: ends, objection: objection}, err
}

// iterate makes one try. If the stage has none to offer, it returns the last result with the stage's error.
func (l *loop) iterate(ctx context.Context, st stage.Stage, a stage.Attempt, last result) (result, error) {
	if err := l.work.Take(); err != nil {
		return last, err
	}

	try, err := st.Next(a)
	if err != nil {
		return last, err
	}
	if !st.PromptIsWhole {
		try.Prompt += l.Notes()
	}
	isVerify := func(c stage.Check) bool { return c.Name == check.VerifyName }
	if !st.PromptIsWhole && slices.ContainsFunc(st.Checks, isVerify) {
		try.Prompt += l.panel.OldFailures()
	}
	st.OnBegin = l.panel.Stamp
	st.OnEnd = l.panel.Settle

	it := &iteration{
		agent:    l.agent,
		work:     l.work,
		judge:    l.judge,
		journal:  l.journal,
		progress: l.progress,
		goal:     l.goal,
		stage:    st,
		try:      try,
	}
	r, err := it.run(ctx)

	if stop, stopped := errors.AsType[*stage.Stop](err); stopped {
		// A cap can fall while the agent is out of service. That try counts toward nothing, but it is no success.
		if r.entry.Outcome == stage.Errored && l.journal.tally.kept == 0 && stop.Reason != stage.Stopped {
			stop = stop.FellShort("the agent failed, and nothing was kept")
		}

		// Work that was cut off before its checks is not known to fail.
		now, failing := l.journal.past.standing(st.Key, l.work.State())
		return r, l.markShortfall(stop, st, failing && now.Failed.Result != "")
	}
	return r, err
}

// shouldAskUntil spares the user's --until, which sees only files, from being asked twice about the same ones.
func (l *loop) shouldAskUntil(st stage.Stage, unmet stage.Verdict) bool {
	hasAnswered := st.UntilReadsOnlyFiles && unmet.Tree == l.work.Tree()
	hasAnEnd := len(st.Until) > 0 || st.PlanIsDone()

	// While tasks must still be done, it is asked only to bring a failure up to date.
	matters := st.AllowsEnd(true) || unmet.Result != ""
	return hasAnEnd && matters && !hasAnswered
}

// until ends the stage if its Until passes and its plan allows. Unmet is what Until said the last time.
func (l *loop) until(ctx context.Context, st stage.Stage, last result, unmet stage.Verdict) (ruling, error) {
	judged, err := l.judgeHead(ctx, st, last.entry.Body)
	judged.Result = ""
	if err != nil {
		return ruling{entry: judged}, err
	}

	// To make Until pass is as good as saying that the goal is met.
	claimed := last.saidDone || unmet.Result != ""
	if judged.Failed().Result == "" && st.AllowsEnd(claimed) {
		judged, err = l.endStage(st, judged, stage.Pass)
		if err != nil {
			return ruling{entry: judged}, err
		}
	}
	return confirm(ctx, st, judged)
}

// judgeHead asks Until about the branch's head, for as long as the answer is to wait.
func (l *loop) judgeHead(ctx context.Context, st stage.Stage, reply string) (stage.Entry, error) {
	log := l.journal.past.log
	reviewed := log.Last(func(e *stage.Entry) bool { return e.Stage == st.Key && e.Role == stage.Review && !e.Uncounted })
	askedUntil := slices.ContainsFunc(st.Until, func(c stage.Check) bool {
		return len(reviewed.Verdicts) > 0 && reviewed.Verdicts[0].Check == c.Name
	})
	if stillHolds := askedUntil && reviewed.Question == "" && journal.WorkOf(reviewed) == l.work.State().Work; stillHolds {
		return log.Reload(reviewed)
	}

	announced := ""
	for {
		if err := l.work.Take(); err != nil {
			return stage.Entry{}, err
		}

		e, err := l.review(ctx, st.Key, func() ([]stage.Verdict, error) {
			return l.judge.Run(ctx, st.Until, stage.Standing(l.work.BaseRev(), l.work.Tree(), reply))
		})

		v := e.Failed()
		switch {
		case err != nil:
			return e, err
		case v.Result == stage.Ask:
			return e, l.work.Run.Blocked(v.Summary)
		case v.Result != stage.Wait:
			return e, nil
		}

		if v.Summary != "" && v.Summary != announced {
			announced = v.Summary
			l.progress.AnnounceWait(v.Summary, time.Time{})
		}
		if err := l.inbox.Pause(ctx, max(v.Retry, 10*time.Millisecond)); err != nil {
			return e, err
		}
		if stop := l.meter.TimeCap(0); stop != nil {
			return e, stop.FellShort("")
		}
	}
}

// endStage records how a stage ended on its latest entry, so that it is not run again.
func (l *loop) endStage(st stage.Stage, e stage.Entry, ending stage.Result) (stage.Entry, error) {
	log := l.journal.past.log
	latest := log.Last(func(e *stage.Entry) bool { return e.Stage == st.Key })
	if st.Open || latest.File == "" {
		e.Result = ending
		return e, nil
	}

	latest, err := log.Reload(latest)
	if err != nil {
		return e, err
	}
	latest.Result = ending
	return latest, l.journal.store(latest)
}

// stopRule returns what ends the invocation before another try, or nil. It waits out the cooldown.
func (l *loop) stopRule(ctx context.Context, st stage.Stage, last result, failing bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if last.wrapupErr != nil {
		return l.markShortfall(stage.AsStop(last.wrapupErr), st, failing)
	}

	tries := l.journal.tally.tries
	if stop := l.goingNowhere(st, last); stop != nil && !l.agent.HandOver(stop, last.entry.Role, tries) {
		return stop
	}
	if hasTried := last.entry.File != ""; hasTried && l.meter.Cap(tries) == nil {
		l.coolDown(ctx)
	}

	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if l.inbox.StopRequested() {
		return l.markShortfall(run.StoppedByUser(), st, failing)
	}
	if stop := l.meter.Cap(tries); stop != nil {
		return l.markShortfall(stop, st, failing)
	}
	return nil
}

// goingNowhere applies the rules of spin.go. Only the plain loop can stall: a flow's stages have their own limits.
func (l *loop) goingNowhere(st stage.Stage, last result) *stage.Stop {
	tally := &l.journal.tally
	if stop := tally.broken(last.entry, last.lastWords); stop != nil {
		return stop
	}
	if !st.CanStall || last.entry.File == "" {
		return nil
	}

	stop := tally.stalled(last.entry.Stalls, l.settings)
	switch {
	case stop == nil:
	case len(last.denied) > 0:
		l.agent.BlameDenials(stop, last.entry.Role, last.denied)
	case last.entry.NearClaim != "":
		stop.Message += "; the agent wrote " + last.entry.NearClaim + ", which does not end a run"
		stop.Hint = "have the goal ask for LOOPTY: DONE as the last line, or name a command with --until"
	}
	return stop
}

func (l *loop) coolDown(ctx context.Context) {
	pause := l.settings.Cooldown
	if pause == 0 {
		return
	}

	l.progress.SetPhase("cooldown", time.Now().Add(pause))
	_ = l.inbox.Pause(ctx, pause) // The caller finds what cut it short.
}

// markShortfall turns an ending that was asked for into exit 2, if the stage has fallen short.
func (l *loop) markShortfall(stop *stage.Stop, st stage.Stage, failing bool) *stage.Stop {
	hasAnEnd := !st.Open || len(st.Until) > 0
	if why := l.journal.tally.shortfall(failing, hasAnEnd); why != "" {
		return stop.FellShort(why)
	}
	return stop
}

// review runs checks outside any try. If they call a model, that has an entry of its own, since it
// costs money and its verdict is worth keeping. Otherwise the entry that is returned is in no journal.
func (l *loop) review(ctx context.Context, key string, checks func() ([]stage.Verdict, error)) (stage.Entry, error) {
	l.reviewing = &key
	verdicts, failure := checks()
	l.reviewing = nil

	e := &stage.Entry{}
	pending := l.work.Live.Pending
	if pending != nil {
		e = &pending.Entry
	}
	e.SetVerdicts(verdicts)
	e.Tree = l.work.Tree()
	e.Outcome = stage.Unchanged
	e.Uncounted = failure != nil
	if pending == nil {
		return *e, failure
	}

	journal.DescribeReview(e)
	e.Seconds = seconds(time.Since(pending.Began))
	if ctx.Err() != nil {
		e.Status = stage.Interrupted
	}
	if err := l.journal.end(ctx); err != nil {
		return *e, err
	}
	return *e, failure
}

// Ask calls an agent that may not change the run's tree. The call belongs to the try or the review that is
// under way, and outside both it is a review of its own.
func (l *loop) Ask(ctx context.Context, c stage.Call) (answer string, err error) {
	if stop := l.meter.CostCap(); stop != nil {
		return "", stop.FellShort("")
	}
	if l.work.Live.Pending != nil || l.reviewing != nil {
		return l.ask(ctx, c)
	}

	_, err = l.review(ctx, "", func() ([]stage.Verdict, error) {
		reply, failure := l.ask(ctx, c)
		answer = reply
		if err := l.judge.UndoSideEffects("a reviewer"); err != nil {
			return nil, err
		}
		return nil, failure
	})
	return answer, err
}

func (l *loop) ask(ctx context.Context, c stage.Call) (string, error) {
	pending := l.work.Live.Pending
	if pending == nil {
		pending = l.journal.begin(*l.reviewing, stage.Review)
	}

	l.work.Touch()
	reply, err := l.agent.Call(ctx, c, l.settings.Interval)
	if pending.Entry.Role == stage.Review {
		pending.Entry.Exit = &reply.Exit
	}

	if reply.Failure != nil && err == nil {
		l.Warn("the %s agent failed with exit %d: %s", c.Role, reply.Exit, text.Tail(reply.Failure.Message, 300))
		return "", nil
	}
	return reply.Text, err
}

// What follows is the rest of command.Session, which describes each method.

func (l *loop) Checks() []stage.Check { return append(l.panel.Checks(), l.reviews()...) }

func (l *loop) reviews() []stage.Check {
	var checks []stage.Check
	for _, line := range l.settings.Review {
		checks = append(checks, check.Review(l, l.work.Repo(), line))
	}
	return checks
}

func (l *loop) Revise(ctx context.Context, e stage.Entry, subject string) error {
	if err := l.journal.store(e); err != nil {
		return err
	}
	return l.work.CommitJournal(ctx, subject)
}

func (l *loop) Shell(ctx context.Context, c stage.Command) (stage.Output, error) {
	return l.shell.Check(ctx, c)
}

func (l *loop) Checkout(ctx context.Context, tree string) (dir string, remove func(), err error) {
	dir, err = l.panel.Results.Checkout.Lend(ctx, tree)
	return dir, func() {}, err
}

func (l *loop) AskPerson(ctx context.Context, question string) (string, error) {
	return l.agent.AskUser(ctx, question)
}

func (l *loop) Template(name, builtin string, data any) (string, error) {
	return prompt.Of(l.work.Project).Render(name, builtin, data)
}

func (l *loop) Notes() string                   { return l.journal.past.memory.Steering(l.inbox.Notes()) }
func (l *loop) Entries() []stage.Entry          { return slices.Clone(l.journal.past.log.Entries) }
func (l *loop) Scratch(name string) string      { return filepath.Join(l.work.Run.ScratchDir(), name) }
func (l *loop) SetSetup(line string)            { l.settings.Setup = cmp.Or(l.settings.Setup, line) }
func (l *loop) Say(format string, args ...any)  { l.progress.Say(format, args...) }
func (l *loop) Warn(format string, args ...any) { l.progress.Warn(format, args...) }
func (l *loop) Workspace() *workspace.Workspace { return l.work }
func (l *loop) Progress() *progress.Reporter    { return l.progress }
func (l *loop) Judge() *check.Judge             { return l.judge }
func (l *loop) Panel() *panel.GoalChecks        { return l.panel }
func (l *loop) Checked() stage.Checked          { return l.panel.Checked() }
func (l *loop) CleanCheck() stage.Check         { return l.panel.CleanCheck() }
