package ship

import (
	"context"
	"slices"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// maxPost is under GitHub's limit on a comment or a description.
const maxPost = 60 << 10

// watch is what a job knows between one poll and the next. None of it needs to outlive the process.
type watch struct {
	pull   forge.Pull
	outage outage
	// resumed is from being parked, and replaced the head that a person's push has superseded.
	// inherited says that another clone had the claim last.
	resumed, inherited bool
	replaced           string
	// behind is a commit of the base that the branch must take in, and conflict one that it cannot.
	behind, conflict string
	conflicted       []string
	// mergeable is the last pair of commits found not to conflict, and verified the proof of the last head to pass.
	mergeable, verified string
	// commands are those of --verify, and earlier counts the entries of earlier invocations, which may have had others.
	commands []string
	earlier  int
	// jobs is how CI has stood since steady.
	jobs   string
	steady time.Time
	// asked is what the agent was last given to answer, on the commit askedAt.
	asked   []request
	askedAt string
	// refusals counts the attempts to merge each head.
	refusals map[string]int
	// waiting and seen are set on leaving during a wait.
	waiting, seen string
}

var passed = stage.Verdict{Result: stage.Pass}

// stage is the life of a pull request. A conflict is mended before CI is awaited, since CI does not run on one.
func (j *Job) stage(ctx context.Context) stage.Stage {
	next := func(a stage.Attempt) (stage.Try, error) { return j.next(ctx, a) }
	return stage.Stage{Key: "ship", Open: true, Next: next, Checks: j.runner.Checks(), OnFail: stage.Revert, Until: []stage.Check{
		j.check(headCheck, j.verify),
		j.check("publish", j.publish),
		j.check(conflictRound, j.conflicts),
		j.check(reviewRound, j.reviews),
		j.check(ciRound, j.ci),
		j.check("merge", j.merge),
	}}
}

// check passes once the pull request is merged, gates what would start a fix round, and waits out outages.
func (j *Job) check(name string, judge func(context.Context, stage.Change) (stage.Verdict, error)) stage.Check {
	return stage.Check{Name: name, Silent: true, Judge: func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		if j.pull.State == forge.Merged {
			return passed, nil
		}
		v, err := judge(ctx, change)
		if err == nil && v.Result == stage.Fail && roundFor(name) == ciRound {
			err = j.tryNewerBase()
		}
		if err == nil && v.Result == stage.Fail {
			v, err = j.beforeFix(ctx, name, v)
		}
		if pause, again := j.outage.pause(err, j.project.login.MaxWait); again {
			return stage.Verdict{Result: stage.Wait, Summary: err.Error(), Retry: pause}, nil
		}
		if v.Result != stage.Pass {
			j.outage = outage{}
		}
		return v, err
	}}
}

// poll reads the pull request, if there is one, even one that a worker opened as it died.
func (j *Job) poll(ctx context.Context) (err error) {
	r := j.claim.get()
	if r.Pull == 0 && r.Head != "" {
		if r.Pull, err = j.forge.Find(ctx, j.project.branch(j.ID()), r.Head); err == nil && r.Pull != 0 {
			err = j.note(ctx, func(now *record) { now.Pull = r.Pull })
		}
	}
	if err != nil || r.Pull == 0 {
		return err
	}
	pull, err := j.forge.Poll(ctx, j.project.branch(j.ID()), r.Pull)
	if err == nil {
		j.pull, j.URL = pull, pull.URL
	}
	return err
}

// publish passes when the pull request is open at the branch's head.
func (j *Job) publish(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if err := j.poll(ctx); err != nil || j.pull.State == forge.Merged {
		return passed, err
	}
	head, r := j.head(), j.claim.get()
	switch {
	case j.pull.State == forge.Closed:
		return passed, stage.Stopf(stage.Blocked, "its pull request was closed without a merge").Hintf("reopen %s", j.URL)
	case j.conflict != "" || (j.pull.Head == head && r.Head == head):
		return passed, nil
	case r.Head == "" && slices.Contains(j.Gates, beforePR):
		if v, err := j.gate(ctx, beforePR, "", "the work is ready on "+j.Branch); err != nil || v.Result != stage.Pass {
			return v, err
		}
	}
	if err := j.push(ctx, head); err != nil {
		return passed, err
	}
	if err := j.poll(ctx); err != nil {
		return passed, err
	}
	if j.pull.Number == 0 {
		if err := j.open(ctx); err != nil {
			return passed, err
		}
	}
	if j.pull.Head != head && j.pull.State != forge.Merged {
		return j.soon("the forge has not seen the push yet")
	}
	return passed, nil
}

func (j *Job) push(ctx context.Context, head string) error {
	shared, r := j.project.shared, j.claim.get()
	tip, err := shared.Latest(ctx, j.Branch)
	if err != nil || (tip == head && r.Head == head) {
		return err
	}
	// Before the first push, the user may have pushed this very branch to look at it.
	ours := tip == head || tip == r.Head || tip == r.Before || (r.Head == "" && j.tree.IsAncestor(tip, head))
	if tip != "" && !ours {
		return stage.Stopf(stage.Blocked, "someone else pushed to %s", j.Branch).Hintf("resuming takes their commits in")
	}
	if !j.tree.IsAncestor(tip, head) {
		return errCatchUp
	}
	// Armed, the forge would merge this commit with nobody having seen it green.
	if err := j.disarm(ctx); err != nil {
		return err
	}
	if err := j.note(ctx, func(r *record) {
		r.Head, r.Before, r.Verified, r.Since, r.Gate = head, tip, j.proof(head), time.Now(), ""
	}); err != nil {
		return err
	}
	if err = shared.Push(ctx, head, j.Branch); err == nil && shared.Name != "" {
		j.runner.Say("pushed %.7s to %s", head, j.Branch)
	}
	return err
}

func (j *Job) disarm(ctx context.Context) error {
	if !j.pull.AutoMerge {
		return nil
	}
	return j.forge.AutoMerge(ctx, j.pull, "")
}

func (j *Job) open(ctx context.Context) error {
	commits, err := j.tree.Log("%s", "--reverse", "--no-merges", j.project.base()+"..HEAD")
	if err != nil {
		return err
	}
	for i := range commits {
		commits[i] = text.Cell(commits[i])
	}
	body, err := j.runner.Template("pull-request", Prompt("pull-request"), struct {
		ID, Title, Link string
		Commits         []string
	}{j.ID(), j.title(), j.link(), commits})
	if err != nil {
		return err
	}
	number, err := j.forge.Create(ctx, j.project.branch(j.ID()), j.title(), text.Clip(body, maxPost), true)
	if err != nil {
		return err
	}
	if err := j.note(ctx, func(r *record) { r.Pull, r.Since = number, time.Now() }); err != nil {
		return err
	}
	if err = j.poll(ctx); err == nil {
		j.runner.Say("opened %s", j.URL)
	}
	return err
}

func (j *Job) link() string {
	switch issues, _ := j.Item.Source.(*backlog.Issues); {
	case j.Item.Path != "":
		return "Closes " + text.Cell(j.Item.Path)
	case issues == nil || issues.Site != j.project.site.String():
		return "Closes " + j.Item.URL
	case issues.Host.Repo != j.project.Repo:
		return "Closes " + issues.Host.Repo + "#" + j.Item.Name
	}
	return "Closes #" + j.Item.Name
}
