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

type restStatus struct {
	Context     string
	Description string
	// State is GitHub's name for what Gitea calls Status.
	State  string
	Status string
	URL    string `json:"target_url"`
}

// statuses reads the latest commit status of each context.
func (h *Host) statuses(ctx context.Context, sha string) ([]Job, error) {
	type page struct{ Statuses []restStatus }

	statuses, err := pages(ctx, h, "/commits/"+sha+"/status", nil, func(p page) []restStatus { return p.Statuses })
	if err != nil {
		return nil, err
	}

	var jobs []Job
	for _, s := range statuses {
		jobs = append(jobs, Job{
			Name:    s.Context,
			Summary: s.Description,
			URL:     s.URL,
			Outcome: outcome(cmp.Or(s.State, s.Status)),
		})
	}
	return jobs, nil
}

// An action is one run of a workflow, or one job of a run.
type action struct {
	ID         int64
	Name       string
	Conclusion string
	URL        string `json:"html_url"`
}

// actionsJobs reads the jobs of GitHub's or Gitea's own CI.
func (h *Host) actionsJobs(ctx context.Context, sha string) ([]Job, error) {
	type page struct {
		Runs []action `json:"workflow_runs"`
	}

	runs, err := pages(ctx, h, "/actions/runs", url.Values{"head_sha": {sha}}, func(p page) []action { return p.Runs })
	if err != nil {
		return nil, err
	}

	var all []Job
	for _, run := range runs {
		jobs, err := h.jobsOfRun(ctx, run)
		if err != nil {
			return nil, err
		}
		all = append(all, jobs...)
	}
	return all, nil
}

func (h *Host) jobsOfRun(ctx context.Context, run action) (jobs []Job, err error) {
	type page struct{ Jobs []action }

	parts, err := pages(ctx, h, fmt.Sprintf("/actions/runs/%d/jobs", run.ID), nil, func(p page) []action { return p.Jobs })
	if err != nil {
		return nil, err
	}

	// A workflow that is still running may yet start jobs, and one that could not start has none.
	if run.Conclusion == "" || len(parts) == 0 {
		jobs = append(jobs, Job{Name: cmp.Or(run.Name, "workflow"), URL: run.URL, Outcome: outcome(run.Conclusion)})
	}

	for _, part := range parts {
		jobs = append(jobs, Job{Name: part.Name, URL: part.URL, Outcome: outcome(part.Conclusion), LogID: part.ID})
	}
	return jobs, nil
}

// dropSuperseded leaves out a canceled job that has been run again.
func dropSuperseded(jobs []Job) []Job {
	rerun := map[string]bool{}
	for _, j := range jobs {
		if j.Outcome != Canceled {
			rerun[j.Name] = true
		}
	}
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.Outcome == Canceled && rerun[j.Name] })
}

// log returns the end of an Actions job's log, or "" if it cannot be had.
func (h *Host) log(ctx context.Context, j Job) string {
	if j.LogID == 0 {
		return ""
	}

	var end tail
	if err := h.API.Get(ctx, h.Path("/actions/jobs/%d/logs", j.LogID), &end); err != nil {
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
