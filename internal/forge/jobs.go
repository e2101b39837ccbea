package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// outcome reads the state of a status, or the conclusion of a check run, in either API's spelling.
func outcome(state string) Outcome {
	switch strings.ToLower(state) {
	case "success", "neutral", "skipped", "warning":
		return Passed
	case "", "pending", "expected", "action_required":
		return Pending
	case "cancelled", "stale": //nolint:misspell // GitHub's spelling.
		return Canceled
	}
	return Failed
}

// statuses reads the latest commit status of each context.
func (h *Host) statuses(ctx context.Context, sha string) ([]Job, error) {
	type page struct {
		Statuses []struct {
			Context, Description, State, Status string
			URL                                 string `json:"target_url"`
		}
	}
	return pages(ctx, h, "/commits/"+sha+"/status", nil, func(p page) (jobs []Job) {
		for _, s := range p.Statuses {
			jobs = append(jobs, Job{Name: s.Context, Summary: s.Description, URL: s.URL, Outcome: outcome(cmp.Or(s.State, s.Status))})
		}
		return jobs
	})
}

// actionsJobs reads the jobs of GitHub's or Gitea's own CI.
func (h *Host) actionsJobs(ctx context.Context, sha string) ([]Job, error) {
	type run struct {
		ID               int64
		Name, Conclusion string
		URL              string `json:"html_url"`
	}
	type page struct {
		Runs []run `json:"workflow_runs"`
		Jobs []run
	}
	var jobs []Job
	runs, err := pages(ctx, h, "/actions/runs", url.Values{"head_sha": {sha}}, func(p page) []run { return p.Runs })
	for _, r := range runs {
		parts, err := pages(ctx, h, fmt.Sprintf("/actions/runs/%d/jobs", r.ID), nil, func(p page) []run { return p.Jobs })
		if err != nil {
			return nil, err
		}
		// A workflow that is still running may yet start jobs, and one that could not start has none.
		if r.Conclusion == "" || len(parts) == 0 {
			jobs = append(jobs, Job{Name: cmp.Or(r.Name, "workflow"), URL: r.URL, Outcome: outcome(r.Conclusion)})
		}
		for _, j := range parts {
			jobs = append(jobs, Job{Name: j.Name, URL: j.URL, Outcome: outcome(j.Conclusion), LogID: j.ID})
		}
	}
	return jobs, err
}

// dropSuperseded leaves out a canceled job that has been run again.
func dropSuperseded(jobs []Job) []Job {
	rerun := map[string]bool{}
	for _, j := range jobs {
		rerun[j.Name] = rerun[j.Name] || j.Outcome != Canceled
	}
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.Outcome == Canceled && rerun[j.Name] })
}

// Log returns the end of an Actions job's log.
func (h *Host) Log(ctx context.Context, head string, j Job) string {
	if h.Gitea && strings.Contains(j.URL, "/actions/runs/") { // There a job shows only as a status that links to it.
		jobs, _ := h.actionsJobs(ctx, head)
		if i := slices.IndexFunc(jobs, func(a Job) bool { return a.LogID != 0 && strings.HasSuffix(a.URL, j.URL) }); i >= 0 {
			j = jobs[i]
		}
	}
	var end tail
	if j.LogID == 0 || h.API.Get(ctx, h.Path("/actions/jobs/%d/logs", j.LogID), &end) != nil {
		return ""
	}
	return h.API.Redact(string(end))
}

// A tail keeps the last bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 64 << 10
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-keep, 0):]
	return len(p), nil
}
