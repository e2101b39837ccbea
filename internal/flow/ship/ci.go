package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// ci passes when every job on the head has passed and the list has stopped changing, also after ready.
func (j *Job) ci(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if !j.project.hosted() {
		return passed, nil
	}
	by, all := map[forge.Outcome][]forge.Job{}, []string{j.pull.Head, fmt.Sprint(j.pull.Draft)}
	for _, job := range j.pull.Jobs {
		by[job.Outcome], all = append(by[job.Outcome], job), append(all, job.Name+" "+string(job.Outcome))
	}
	running := len(by[forge.Pending]) > 0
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
	case running:
		return j.later("CI is running", ": "+names(by[forge.Pending]))
	case len(by[forge.Pending]) > 0:
		return j.later("CI has not started what --require-check names: "+names(by[forge.Pending]), "")
	case none && !j.NoCI && age < j.CIStart:
		return j.later("CI has not started (--no-ci says that there is none)", "")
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
		j.runner.Say("marked ready for review; CI jobs passed: %s", cmp.Or(names(j.pull.Jobs), "there are none"))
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
		log := cmp.Or(j.forge.Log(ctx, j.pull.Head, job), "No log can be read from here.")
		said := strings.TrimSpace(text.Line(job.Summary, 1000) + "\n" + text.Line(job.URL, 300) + "\n\n" + text.Tail(text.Clean(log), 24<<10/len(shown)))
		fmt.Fprintf(&report, "### %s\n\n%s\n\n", text.Cell(job.Name), text.Fence(said))
	}
	return stage.Verdict{Result: stage.Fail, Summary: "CI failed: " + names(jobs), Output: j.project.login.Redact(report.String())}
}
