package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/command/report"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A landing is the life of a pull request, as one stage of the loop. Its Until checks are the steps to a merge.
// One that fails starts a fix round, and one that waits has the loop ask them all again.
type landing struct {
	*Job
	runner stage.Runner

	// proof is of the last head that passed the verify commands.
	proof proof

	wait     *waiter
	ci       *ciWatch
	reviews  *reviews
	outage   rest.Outage
	optional optionalCalls
}

// The checks that can start a fix round.
const (
	ciRound       = "ci"
	conflictRound = "conflict"
	reviewRound   = "threads"
	queueRound    = "queue"
	headCheck     = "head"
)

// stageKey names the landing in the journal.
const stageKey = "ship"

var passed = stage.Verdict{Result: stage.Pass}

// A judgment is the body of a check.
type judgment = func(context.Context, stage.Change) (stage.Verdict, error)

// Land sees the pull request through, after Build.
func (j *Job) Land(ctx context.Context) error {
	l := &landing{Job: j, runner: j.branch.runner, wait: &waiter{Job: j, tries: map[string]int{}}}
	l.ci = &ciWatch{landing: l}
	l.reviews = &reviews{landing: l}
	l.optional = newOptionalCalls(j.project, l.runner.Warn)

	for {
		if err := j.branch.catchUp(ctx, j.latest); err != nil {
			return err
		}

		_, err := l.runner.Run(ctx, l.stage(ctx))
		if !errors.Is(err, errCatchUp) {
			return err
		}
	}
}

// stage puts conflicts before CI, since CI does not run on a pull request that has one.
func (l *landing) stage(ctx context.Context) stage.Stage {
	return stage.Stage{
		Key:    stageKey,
		Open:   true,
		Next:   func(a stage.Attempt) (stage.Try, error) { return l.nextRound(ctx, a) },
		Checks: l.runner.Checks(),
		OnFail: stage.Revert,
		Until: []stage.Check{
			l.step(headCheck, l.judgeHead),
			l.step("poll", l.poll),
			l.step(queueRound, l.judgeQueue),
			l.step("publish", l.publish),
			l.step(conflictRound, l.conflicts),
			l.step(reviewRound, l.reviews.judge),
			l.step(ciRound, l.ci.judge),
			l.step("merge", l.merge),
		},
	}
}

// step makes a check that passes once the pull request is merged, and waits out outages.
func (l *landing) step(name string, judge judgment) stage.Check {
	patiently := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		if l.pull.merged() {
			return passed, nil
		}

		verdict, err := judge(ctx, change)
		if err == nil && verdict.Result == stage.Fail {
			verdict, err = l.beforeFix(ctx, roundFor(name), verdict)
		}

		if isOutage(err) {
			if pause, again := l.outage.Pause(l.project.login.MaxWait); again {
				return stage.Verdict{Result: stage.Wait, Summary: err.Error(), Retry: pause}, nil
			}
		}
		if verdict.Result != stage.Pass {
			l.outage = rest.Outage{}
		}
		return verdict, err
	}

	return stage.Check{Name: name, Silent: true, Judge: patiently}
}

// judgeHead is the first to see a round's result: it saves the agent's answers, and verifies the commit.
func (l *landing) judgeHead(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	if err := l.reviews.keepAnswers(ctx, change.Reply); err != nil {
		return passed, err
	}
	return l.verify(ctx)
}

// poll reads the pull request for the steps that follow.
func (l *landing) poll(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if err := l.pull.poll(ctx); err != nil || l.pull.state.State != forge.Closed {
		return passed, err
	}
	return passed, stage.Stopf(stage.Blocked, "its pull request was closed without a merge").
		Hintf("reopen %s", l.pull.state.URL)
}

// publish passes when the pull request is open at the branch's head.
func (l *landing) publish(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	head := l.branch.head()
	r := l.claim.get()
	published := l.pull.state.Head == head && r.Head == head

	switch {
	case l.branch.conflict != "":
		return passed, nil
	case published:
		return passed, l.keepCurrent(ctx)
	case r.Head == "" && slices.Contains(l.settings.Gates, beforePR):
		verdict, err := l.gate(ctx, beforePR, "", "the work is ready on "+l.branch.name)
		if err != nil || verdict.Result != stage.Pass {
			return verdict, err
		}
	}

	if err := l.branch.push(ctx, l.proof, l.pull.disarm); err != nil {
		return passed, err
	}
	if err := l.openDraft(ctx); err != nil {
		return passed, err
	}
	if l.pull.state.Head != head && !l.pull.merged() {
		return l.wait.briefly("the forge has not seen the push yet", head)
	}
	return passed, l.keepCurrent(ctx)
}

// keepCurrent brings the description up to the head. Labels and reviewers are added only once, since people may
// take them off again, and reviewers only when the draft has ended.
func (l *landing) keepCurrent(ctx context.Context) error {
	pull, r := l.pull.state, l.claim.get()
	if !l.project.hosted() || l.pull.merged() {
		return nil
	}

	if err := report.NotePullRequest(l.branch.place, pull.URL); err != nil {
		return err
	}

	var due PullSettings
	if !r.Labeled {
		due.Labels = l.settings.Labels
	}
	if !r.Invited && !pull.Draft {
		due.Reviewers = l.settings.Reviewers
	}

	err := l.optional.present(ctx, pull, l.description, due)
	if err != nil || len(due.Labels)+len(due.Reviewers) == 0 {
		return err
	}
	return l.claim.note(ctx, func(r *record) {
		r.Labeled = r.Labeled || len(due.Labels) > 0
		r.Invited = r.Invited || len(due.Reviewers) > 0
	})
}

// openDraft opens the pull request unless there is one, and reads it.
func (l *landing) openDraft(ctx context.Context) error {
	if err := l.pull.poll(ctx); err != nil || l.pull.state.Number != 0 {
		return err
	}

	body, err := l.description()
	if err != nil {
		return err
	}
	number, err := l.pull.hosted().Create(ctx, l.project.proposal(l.ID()), titleOf(l.latest), body, true)
	if err != nil {
		return err
	}

	err = l.claim.note(ctx, func(r *record) {
		r.Pull = number
		r.Since = time.Now()
	})
	if err != nil {
		return err
	}
	if err := l.pull.poll(ctx); err != nil {
		return err
	}

	l.runner.Say("opened %s", l.pull.state.URL)
	return nil
}

// conflicts asks git rather than believe the forge, whose answer is late, and on Gitea ambiguous.
func (l *landing) conflicts(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if l.branch.conflict != "" {
		return stage.Verdict{Result: stage.Fail, Summary: "conflict in " + text.List(l.branch.conflicted)}, nil
	}

	pull := l.pull.state
	if pull.State == forge.Clean || pull.State == forge.Blocked || pull.Queued {
		return passed, nil
	}

	base, err := l.project.upstream.Latest(ctx, l.project.Into)
	if err != nil || l.branch.has(base) {
		return passed, err
	}

	if pull.State == forge.Unknown {
		_, conflicts, err := l.branch.trialMerge(base)
		if err != nil || len(conflicts) == 0 {
			return passed, err
		}
	}
	return passed, l.branch.leaveForBase(base)
}

// A proof says that a commit may be pushed or merged. It is stored in the claim.
type proof struct {
	// Verified names the commit together with the commands that it has passed, so that a new command is run.
	Verified string `json:"verified,omitempty"`
	// Result is what those commands made of it.
	Result string `json:"result,omitempty"`
}

// verify holds the head to the run's commands in a clean checkout, unless this worker or another has done so.
func (l *landing) verify(ctx context.Context) (stage.Verdict, error) {
	head := l.branch.head()
	wanted := head + " clean " + text.Hash(strings.Join(l.runner.Checked().Commands, "\x00"))
	if known := l.claim.get().proof; known.Verified == wanted {
		l.proof = known
	}
	if l.proof.Verified == wanted || l.branch.conflict != "" {
		return passed, nil
	}

	tree, err := l.branch.tree.TreeOf(head)
	if err != nil {
		return passed, err
	}
	change := stage.Standing(head, tree, "")

	clean, err := check.One(ctx, l.runner.CleanCheck(), change, ui.Safe)
	if err != nil {
		return clean, err
	}

	// A clean checkout may be unable to tell, and then the run's own folder has a say too.
	isCleared := clean.Result == stage.Pass && l.runner.Checked().Cleared == tree
	for _, c := range l.runner.Checks() {
		if isCleared || c.Name != check.VerifyName {
			continue
		}
		if here, err := check.One(ctx, c, change, ui.Safe); err != nil || here.Result != stage.Pass {
			return here, err
		}
	}

	if clean.Result != stage.Pass {
		return clean, nil
	}

	l.proof = proof{Verified: wanted, Result: clean.Summary}
	if l.proof.Result != "" {
		l.runner.Say("%.7s is checked: %s", head, l.proof.Result)
	}
	return passed, nil
}

// quickTries is how often a forge is asked again at once, before it counts as slow or as meaning its refusal.
const quickTries = 5

// A waiter decides how a landing waits: by polling, or by leaving the item for a later worker.
type waiter struct {
	*Job
	// tries counts the quick tries spent on each thing.
	tries map[string]int
}

// again polls once more within d, with no word to anyone.
func (w *waiter) again(d time.Duration) stage.Verdict {
	return stage.Verdict{Result: stage.Wait, Retry: min(d, w.settings.Poll)}
}

// forMachine waits for CI or the forge.
func (w *waiter) forMachine(what string) (stage.Verdict, error) {
	if !w.settings.NoWatch {
		return stage.Verdict{Result: stage.Wait, Summary: what, Retry: w.settings.Poll}, nil
	}

	stop := stage.Stopf(stage.Unavailable, "%s: %s", w.claim.id, what).Hintf("run the same command later")
	return passed, w.depart(stop, what, "")
}

// hasQuickTry spends one of the quick tries that each matter gets, and reports false once they are used up.
func (w *waiter) hasQuickTry(matter string) bool {
	w.tries[matter]++
	return w.tries[matter] <= quickTries
}

// briefly waits for what takes a forge a moment, even under --no-watch, and after that as for any machine.
func (w *waiter) briefly(what, head string) (stage.Verdict, error) {
	if w.hasQuickTry(what + head) {
		return w.again(time.Second), nil
	}
	return w.forMachine(what)
}

// forPerson waits for one. ticket has the comments of a ticket on which the answer may come.
func (w *waiter) forPerson(what, hint string, ticket []forge.Comment) (stage.Verdict, error) {
	if !w.settings.NoWatch && !w.options.Queued {
		return stage.Verdict{Result: stage.Wait, Summary: what + "; " + hint, Retry: w.project.pace(w.settings)}, nil
	}

	stop := stage.Stopf(stage.Blocked, "%s: %s", w.claim.id, what).Hintf("%s", hint)
	return passed, w.depart(stop, what, w.fingerprint(ticket))
}

func (w *waiter) depart(stop *stage.Stop, waiting, seen string) error {
	w.left = &departure{stop: stop, waiting: waiting, seen: seen}
	return w.left
}

func (w *waiter) fingerprint(ticket []forge.Comment) string {
	return fingerprint(w.settings, w.claim.get(), w.pull.state, ticket)
}

// A departure ends the run during a wait. It neither parks the item nor is an outage, whatever its exit code.
type departure struct {
	stop *stage.Stop
	// waiting and seen go into the claim.
	waiting string
	seen    string
}

func (d *departure) Error() string { return d.stop.Message }

func (d *departure) Unwrap() error { return d.stop }

// fingerprint changes when something has happened that a waiting run would act on.
func fingerprint(s Settings, r record, pull forge.Pull, ticket []forge.Comment) string {
	ignored := func(c forge.Comment) bool { return !c.Trusted || markerOf(c) != "" }
	pull.Comments = slices.DeleteFunc(slices.Concat(pull.Comments, ticket), ignored)

	return text.Hash(fmt.Sprint(s.Merge, r.gatesWith(s), s.NoCI, s.IgnoreChecks, r.Approved, pull))
}

// isOutage reports whether err is that of a service which may answer later.
func isOutage(err error) bool {
	_, leaving := errors.AsType[*departure](err)
	return !leaving && isReason(err, stage.Unavailable)
}

// persist repeats f through an outage, so f must look before it acts.
func persist(ctx context.Context, login forge.Login, f func() error) error {
	var outage rest.Outage
	for {
		failure := f()
		pause, again := outage.Pause(login.MaxWait)
		if !isOutage(failure) || !again {
			return failure
		}

		if err := login.Pause(ctx, pause, failure.Error()); err != nil {
			return err
		}
	}
}

func isReason(err error, reasons ...stage.Reason) bool {
	stop, ok := errors.AsType[*stage.Stop](err)
	return ok && slices.Contains(reasons, stop.Reason)
}
