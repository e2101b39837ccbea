package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A ciWatch follows the CI jobs of the pull request's head.
//
// After a push there are first no jobs and then only some, so one quick job can look like green. Marking a draft
// ready can start more. So green needs a list that has stopped changing, both before ready and after it.
type ciWatch struct {
	*landing

	// standing sums up the jobs at the last poll, and steady is when that last changed.
	standing string
	steady   time.Time
	// declined is the last head whose jobs the forge would not start again.
	declined string
}

// judge passes when CI is green and the pull request is no draft.
func (c *ciWatch) judge(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if !c.project.hosted() {
		return passed, nil
	}

	jobs := c.jobs()
	changed := c.observe(jobs)
	unsettled := c.settings.Settle - time.Since(c.steady)

	failed := having(jobs, forge.Failed)
	running := having(jobs, forge.Pending)
	missing := c.missing(jobs)

	mayStart, err := c.mayYetStart(ctx)
	if err != nil {
		return passed, err
	}

	switch {
	case len(failed) > 0:
		return c.judgeFailure(ctx, failed)
	case c.mayWaitForReady(running):
		return c.markReady(ctx, "these jobs may be waiting for that: "+names(running))
	case len(running)+len(missing) > 0:
		return c.await(running, missing)
	case mayStart:
		const waiting = "CI has not started, and is given %s (--no-ci says that there is none)"
		return c.wait.forMachine(fmt.Sprintf(waiting, text.Duration(c.settings.CIStart)))
	case (len(jobs) > 0 || !c.settings.NoCI) && (changed || unsettled > 0):
		return c.wait.again(unsettled), nil
	}
	return c.judgeSettled(ctx, jobs)
}

// mayYetStart reports whether there is no job, but CI is still to be waited for.
// A pull request waits for it in vain only once, and not again when it is marked ready or pushed to.
func (c *ciWatch) mayYetStart(ctx context.Context) (bool, error) {
	hasJobs := len(c.pull.state.Jobs) > 0
	waitedInVain := c.claim.get().NoCI

	switch {
	case hasJobs && waitedInVain:
		return false, c.claim.note(ctx, func(r *record) { r.NoCI = false })
	case hasJobs || waitedInVain || c.settings.NoCI:
		return false, nil
	case c.age() < c.settings.CIStart:
		return true, nil
	}

	c.runner.Say("no CI started in %s, so it is not waited for again", text.Duration(c.settings.CIStart))
	return false, c.claim.note(ctx, func(r *record) { r.NoCI = true })
}

// judgeSettled is for a list in which no job has failed or is running, and which has stopped changing.
func (c *ciWatch) judgeSettled(ctx context.Context, jobs []forge.Job) (stage.Verdict, error) {
	pull := c.pull.state
	canceled := having(jobs, forge.Canceled)
	held := having(jobs, forge.Held)

	switch {
	case slices.ContainsFunc(canceled, mayHaveTimedOut):
		return c.judgeFailure(ctx, canceled)
	case len(canceled) > 0:
		return passed, stage.Stopf(stage.Blocked, "CI was canceled: %s", links(canceled)).Hintf("run it again")
	case pull.Draft && len(held) > 0:
		return c.markReady(ctx, "these jobs wait for a person: "+names(held))
	case pull.Draft:
		return c.markReady(ctx, "CI jobs passed: "+cmp.Or(names(jobs), "there are none"))
	case len(held) > 0:
		return c.wait.forPerson("CI waits for a person: "+links(held), "see what it asks for on "+pull.URL, nil)
	case pull.Partial && pull.Unstable && c.settings.Merge != mergeManually:
		hidden := forge.Job{Name: "a check that this token may not read", URL: pull.URL + "/checks"}
		return c.await([]forge.Job{hidden}, nil)
	}
	return passed, nil
}

// jobs returns those that count. A failure that has been started again is running, though the forge may not say so yet.
func (c *ciWatch) jobs() (jobs []forge.Job) {
	r := c.claim.get()
	rerunIsNew := r.Rerun == c.pull.state.Head && c.age() < c.settings.CIStart

	for _, job := range c.pull.state.Jobs {
		endedBadly := job.Outcome == forge.Failed || job.Outcome == forge.Canceled
		if rerunIsNew && endedBadly && slices.Contains(r.Stale, job.ID) {
			job.Outcome = forge.Pending
		}
		if !c.settings.ignores(job.Name) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// mayWaitForReady reports whether a draft has long waited for nothing but other services. One of them may want a
// review, which nobody is asked for while it is a draft.
func (c *ciWatch) mayWaitForReady(running []forge.Job) bool {
	return c.pull.state.Draft && len(running) > 0 && !slices.ContainsFunc(running, isForgesOwn) &&
		c.age() > c.settings.CIStart
}

func isForgesOwn(job forge.Job) bool { return job.Run != 0 }

// mayHaveTimedOut is for a canceled job. Some tokens are not told why it was canceled.
func mayHaveTimedOut(job forge.Job) bool { return isForgesOwn(job) && job.Summary == "" }

// judgeFailure has failed jobs run once more, where the forge can do that, since an agent cannot fix a flaky one.
func (c *ciWatch) judgeFailure(ctx context.Context, failed []forge.Job) (stage.Verdict, error) {
	head := c.pull.state.Head
	hasForeign := slices.ContainsFunc(failed, func(job forge.Job) bool { return !isForgesOwn(job) })
	if hasForeign || c.claim.get().Rerun == head || c.declined == head {
		return c.red(ctx, failed), nil
	}

	// A run can be started again only when all of it has ended.
	unfinished := slices.DeleteFunc(having(c.pull.state.Jobs, forge.Pending), func(job forge.Job) bool {
		return !slices.ContainsFunc(failed, func(other forge.Job) bool { return other.Run == job.Run })
	})
	if len(unfinished) > 0 {
		return c.await(unfinished, nil)
	}

	started, err := c.project.host.Rerun(ctx, head, failed)
	if err != nil {
		return passed, err
	}
	if !started {
		c.declined = head
		c.runner.Say("the forge would not run %s again", names(failed))
		return c.red(ctx, failed), nil
	}

	c.runner.Say("%s failed, and is run once more", names(failed))
	return c.wait.again(time.Second), c.claim.note(ctx, func(r *record) {
		r.Rerun = head
		r.Since = time.Now()
		r.Stale = nil
		for _, job := range failed {
			r.Stale = append(r.Stale, job.ID)
		}
	})
}

// age is the time since CI was last given cause to start.
func (c *ciWatch) age() time.Duration { return time.Since(c.claim.get().Since) }

// observe reports whether the jobs stand otherwise than at the last poll.
func (c *ciWatch) observe(jobs []forge.Job) (changed bool) {
	lines := []string{c.pull.state.Head, fmt.Sprint(c.pull.state.Draft)}
	for _, job := range jobs {
		lines = append(lines, job.Name+" "+string(job.Outcome))
	}
	slices.Sort(lines)

	standing := strings.Join(lines, "\n")
	if standing == c.standing {
		return false
	}

	c.standing = standing
	c.steady = time.Now()
	return true
}

// missing returns the jobs that --require-check names and CI has not started.
func (c *ciWatch) missing(jobs []forge.Job) (missing []forge.Job) {
	if c.pull.state.Draft {
		return nil // Being a draft may be just what keeps them from starting.
	}

	for _, name := range c.settings.RequireChecks {
		if !slices.ContainsFunc(jobs, func(job forge.Job) bool { return job.Name == name }) {
			missing = append(missing, forge.Job{Name: name})
		}
	}
	return missing
}

// await waits for jobs, up to --ci-timeout.
func (c *ciWatch) await(running, missing []forge.Job) (stage.Verdict, error) {
	all := links(slices.Concat(running, missing))

	switch {
	case c.age() > c.settings.CITimeout:
		return passed, stage.Stopf(stage.Partial, "CI has not finished in %s: %s", text.Duration(c.settings.CITimeout), all)
	case len(running) > 0:
		return c.wait.forMachine("CI is running: " + all)
	}
	return c.wait.forMachine("CI has not started what --require-check names: " + all)
}

// markReady ends the draft. It never passes, since that gives CI cause to start more jobs.
func (c *ciWatch) markReady(ctx context.Context, why string) (stage.Verdict, error) {
	if err := c.claim.note(ctx, func(r *record) { r.Since = time.Now() }); err != nil {
		return passed, err
	}
	if err := c.pull.hosted().Ready(ctx, c.pull.state); err != nil {
		return passed, err
	}

	c.runner.Say("marked ready for review; %s", why)
	return c.wait.again(time.Second), nil
}

// red is the verdict that shows an agent what failed in each job.
func (c *ciWatch) red(ctx context.Context, failed []forge.Job) stage.Verdict {
	const mostJobs = 6

	var report strings.Builder
	for i, job := range failed[:min(len(failed), mostJobs)] {
		log := cmp.Or(c.project.host.Log(ctx, c.pull.state.Head, job), "No log can be read from here.")
		excerpt := excerptOf(ui.Safe(log), c.runner.Scratch(fmt.Sprintf("ci-job-%d.log", i+1)))

		said := strings.TrimSpace(text.Line(job.Summary, 1000) + "\n" + text.Line(job.URL, 300) + "\n\n" + excerpt)
		fmt.Fprintf(&report, "### %s\n\n%s\n\n", text.Cell(job.Name), text.Fence(said))
	}

	output := ui.Safe(report.String())
	return stage.Verdict{Result: stage.Fail, Summary: "CI failed: " + names(failed), Output: output}
}

// excerptOf shortens a log as a verify command's is shortened. The whole of it goes into a file, since an agent
// has no token to fetch it with.
func excerptOf(log, file string) string {
	log = text.Clean(log)
	out := stage.Output{Text: text.Tail(log, 6<<10)}
	if text.WritePrivate(file, []byte(log)) == nil {
		out.Log = file
	}

	excerpt := check.NewExcerpt()
	_, _ = excerpt.Write([]byte(log))
	return excerpt.Shorten(out).Text
}

func having(jobs []forge.Job, outcome forge.Outcome) []forge.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(job forge.Job) bool { return job.Outcome != outcome })
}

func names(jobs []forge.Job) string {
	var list []string
	for _, job := range jobs {
		list = append(list, text.Line(job.Name, 80))
	}
	return text.List(list)
}

// links names jobs, each with its page.
func links(jobs []forge.Job) string {
	var list []string
	for _, job := range jobs {
		list = append(list, strings.TrimSpace(text.Line(job.Name, 80)+" "+text.Line(job.URL, 200)))
	}
	return text.List(list)
}
