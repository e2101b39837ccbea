package ship

import (
	"context"
	"slices"
	"strings"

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
	settings Settings
	runner   stage.Runner

	// proof is of the last head that passed the verify commands.
	proof proof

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

func newLanding(j *Job) *landing {
	settings := j.options.Settings
	runner := j.branch.runner
	wait := j.wait

	return &landing{
		Job:      j,
		settings: settings,
		runner:   runner,
		ci:       &ciWatch{settings: settings, runner: runner, claim: j.claim, pull: j.pull, wait: wait},
		reviews:  &reviews{runner: runner, claim: j.claim, branch: j.branch, pull: j.pull, wait: wait},
		optional: newOptionalCalls(j.project, runner.Warn),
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

	if err := l.pushAndOpen(ctx); err != nil {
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

func (l *landing) pushAndOpen(ctx context.Context) error {
	if err := l.branch.push(ctx, l.proof, l.pull.disarm); err != nil {
		return err
	}
	if err := l.pull.poll(ctx); err != nil || l.pull.state.Number != 0 {
		return err
	}

	body, err := l.description()
	if err != nil {
		return err
	}
	if err := l.pull.open(ctx, titleOf(l.ticket.item), body); err != nil {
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
