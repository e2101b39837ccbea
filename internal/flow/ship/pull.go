package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	resumed  bool
	replaced string
	// behind is a commit of the base that the branch must take in, and conflict one that it cannot.
	behind, conflict string
	conflicted       []string
	// mergeable is the last pair of commits found not to conflict, and verified the last head to pass.
	mergeable, verified string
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

// verify runs --verify on a head that the loop has not judged, such as a merge of the base.
func (j *Job) verify(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	if err := j.keepAnswers(ctx, change.Reply); err != nil {
		return passed, err
	}
	head := j.head()
	if head == j.verified || head == j.claim.get().Verified || j.conflict != "" {
		return passed, nil
	}
	checks := slices.DeleteFunc(slices.Clone(j.runner.Checks()), func(c stage.Check) bool { return c.Name != "verify" })
	for _, e := range j.runner.Entries() {
		if e.Commit == head && e.Failed().Result == "" && len(slices.DeleteFunc(slices.Clone(e.Verdicts), func(v stage.Verdict) bool { return v.Check != "verify" })) >= len(checks) {
			checks = nil
		}
	}
	for _, c := range checks {
		v, err := c.Judge(ctx, change)
		if err != nil || v.Result != stage.Pass {
			return v, err
		}
		j.runner.Say("%s", v.Summary)
	}
	j.verified = head
	return passed, nil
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
	if tip != "" && tip != head && tip != r.Head && tip != r.Before {
		return stage.Stopf(stage.Blocked, "someone else pushed to %s", j.Branch).Hintf("resuming takes their commits in")
	}
	if !j.tree.IsAncestor(tip, head) {
		return errCatchUp
	}
	// Armed, the forge would merge this commit with nobody having seen it green.
	if err := j.disarm(ctx); err != nil {
		return err
	}
	if err := j.note(ctx, func(r *record) { r.Head, r.Before, r.Verified, r.Since, r.Gate = head, tip, head, time.Now(), "" }); err != nil {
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
	case issues.Repo != j.project.Repo:
		return "Closes " + issues.Repo + "#" + j.Item.Name
	}
	return "Closes #" + j.Item.Name
}

// conflicts asks git rather than believe the forge, whose answer is late, and on Gitea ambiguous.
func (j *Job) conflicts(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if j.conflict != "" {
		return stage.Verdict{Result: stage.Fail, Summary: "conflict in " + text.List(j.conflicted)}, nil
	}
	if state := j.pull.State; state == forge.Clean || state == forge.Blocked || j.pull.Queued {
		return passed, nil
	}
	base, err := j.project.upstream.Latest(ctx, j.project.Into)
	if err != nil || j.tree.IsAncestor(base, j.head()) {
		return passed, err
	}
	if j.pull.State == forge.Unknown {
		if j.mergeable == j.head()+base {
			return passed, nil
		}
		paths, err := j.tree.BeginMerge(base)
		if err = cmp.Or(err, j.tree.AbortMerge()); err != nil {
			return passed, err
		} else if len(paths) == 0 {
			j.mergeable = j.head() + base
			return passed, nil
		}
	}
	if j.tree.Edited() {
		return passed, stage.Stopf(stage.Blocked, "%s has uncommitted edits, so %s cannot be merged in", j.tree.Root, j.project.Into).Hintf("commit or drop them")
	}
	j.behind = base
	return passed, errCatchUp
}

// ci passes when every job on the head has passed and the list has stopped changing, also after ready.
func (j *Job) ci(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if !j.project.hosted() {
		return passed, nil
	}
	by, all := map[forge.Outcome][]forge.Job{}, []string{j.pull.Head, fmt.Sprint(j.pull.Draft)}
	for _, job := range j.pull.Jobs {
		by[job.Outcome], all = append(by[job.Outcome], job), append(all, job.Name+" "+string(job.Outcome))
	}
	for _, name := range j.RequireChecks {
		// A draft may be just what keeps a required job from starting.
		if !j.pull.Draft && !slices.ContainsFunc(j.pull.Jobs, func(job forge.Job) bool { return job.Name == name }) {
			by[forge.Pending] = append(by[forge.Pending], forge.Job{Name: name})
		}
	}
	slices.Sort(all)
	now := strings.Join(all, "\n")
	changed := now != j.jobs
	if changed {
		j.jobs, j.steady = now, time.Now()
	}
	age, unsettled := time.Since(j.claim.get().Since), j.Settle-time.Since(j.steady)
	switch none := len(j.pull.Jobs) == 0; {
	case len(by[forge.Failed]) > 0:
		return j.red(ctx, by[forge.Failed]), nil
	case len(by[forge.Pending]) > 0 && age > j.CITimeout:
		return passed, stage.Stopf(stage.Partial, "CI has not finished in %s: %s", text.Duration(j.CITimeout), names(by[forge.Pending]))
	case len(by[forge.Pending]) > 0:
		return j.later("CI is running", ": "+names(by[forge.Pending]))
	case none && !j.NoCI && age < j.CIStart:
		return j.later("CI has not started", "")
	case !none && (changed || unsettled > 0):
		return j.again(unsettled), nil
	case len(by[forge.Canceled]) > 0:
		return passed, stage.Stopf(stage.Blocked, "CI was canceled: %s", names(by[forge.Canceled])).Hintf("run it again")
	case !j.pull.Draft:
		return passed, nil
	}
	if err := j.note(ctx, func(r *record) { r.Since = time.Now() }); err != nil {
		return passed, err
	}
	err := j.forge.Ready(ctx, j.pull)
	if err == nil {
		j.runner.Say("marked ready for review; %s passed", text.Count(len(j.pull.Jobs), "CI job"))
	}
	return j.again(time.Second), err // Ready can start more jobs, so nothing merges on this poll.
}

func names(jobs []forge.Job) string {
	var list []string
	for _, job := range jobs {
		list = append(list, text.Line(job.Name, 80))
	}
	return text.List(list)
}

func (j *Job) red(ctx context.Context, jobs []forge.Job) stage.Verdict {
	var report strings.Builder
	shown := jobs[:min(len(jobs), 6)]
	for _, job := range shown {
		log := cmp.Or(j.forge.Log(ctx, job), "No log can be read from here.")
		said := strings.TrimSpace(text.Line(job.Summary, 1000) + "\n" + text.Line(job.URL, 300) + "\n\n" + text.Tail(text.Clean(log), 24<<10/len(shown)))
		fmt.Fprintf(&report, "### %s\n\n%s\n\n", text.Cell(job.Name), text.Fence(said))
	}
	return stage.Verdict{Result: stage.Fail, Summary: "CI failed: " + names(jobs), Output: j.project.login.Redact(report.String())}
}

// merge passes when the pull request is merged.
func (j *Job) merge(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	pull := j.pull
	switch open := j.disputed(); {
	case j.Merge == "manual" && !j.project.hosted():
		return j.depart(stage.Stopf(stage.Blocked, "%s is ready on %s", j.ID(), j.Branch).
			Hintf("merge it with `loopty ship %s --merge when-green`", text.Quote(j.ID())), j.fingerprint(nil))
	case j.Merge == "manual":
		return j.person("waiting for a person to merge "+j.URL, "merge it, then run the same command again to close the item", nil)
	case pull.Vetoed:
		return j.person("waiting for the reviewer who asked for changes on "+j.URL, "ask them to look again", nil)
	case open > 0:
		return j.person(fmt.Sprintf("waiting for %s to be resolved on %s", text.Count(open, "thread"), j.URL), "resolve or answer them", nil)
	}
	if why := j.needsApproval(); why != "" {
		if v, err := j.gate(ctx, beforeMerge, "", why); err != nil || v.Result != stage.Pass {
			return v, err
		}
	}
	var err error
	switch {
	case pull.Queued:
		return j.later("in the merge queue", "")
	case pull.State == forge.Unknown || pull.State == forge.Conflict || pull.State == forge.Behind:
		return j.soon("the forge is working out whether it can merge")
	case pull.State == forge.Blocked:
		if j.Merge == "auto" && !pull.AutoMerge {
			if err = j.forge.AutoMerge(ctx, pull, j.MergeMethod); err == nil {
				j.runner.Say("auto-merge is on")
				return j.again(time.Second), nil
			} else if !errors.Is(err, forge.ErrNotYet) {
				return passed, err
			}
		}
		return j.person("waiting for the forge's own rules to allow the merge of "+j.URL, "see what they ask for there", nil)
	}
	if err = j.note(ctx, func(*record) {}); err == nil {
		err = j.forge.Merge(ctx, pull, j.MergeMethod)
	}
	switch {
	case errors.Is(err, forge.ErrNotYet):
		return j.refused(err)
	case err == nil && pull.Queue:
		return j.refused(errors.New("sent to the merge queue"))
	case err == nil:
		j.pull.State = forge.Merged
	}
	return passed, err
}

// refused polls again at once, which may explain a refusal. If the same head keeps being refused, a person must look.
func (j *Job) refused(err error) (stage.Verdict, error) {
	if j.refusals[j.pull.Head]++; j.refusals[j.pull.Head] <= 5 {
		return j.again(100 * time.Millisecond << j.refusals[j.pull.Head]), nil
	}
	if j.pull.Queue {
		return passed, stage.Stopf(stage.Partial, "the merge queue keeps turning it away")
	}
	return j.person(err.Error(), "see why on "+j.URL, nil)
}

func (j *Job) needsApproval() string {
	switch {
	case slices.Contains(j.Gates, beforeMerge):
		return "it is ready to merge"
	case j.Merge == "when-green-and-approved" && !j.pull.Approved:
		return "it is green but no review has approved it"
	case j.project.hosted() && len(j.pull.Jobs) == 0 && !j.NoCI && !j.pull.Approved:
		return "no CI ran on it (--no-ci would merge without)"
	}
	return ""
}
