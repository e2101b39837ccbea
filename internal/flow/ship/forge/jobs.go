package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/text"
)

var (
	aboutReview = regexp.MustCompile(`(?i)approv|\breviews?\b`)
	atWork      = regexp.MustCompile(`(?i)progress|running|queued|deploying`)
)

// wantsPerson reports whether a pending job's summary says that it waits for a review, as policy-bot's does.
// A bot that is itself reviewing does not count.
func wantsPerson(summary string) bool {
	return aboutReview.MatchString(summary) && !atWork.MatchString(summary)
}

// settle reads the state of a status, or the conclusion of a check run, in either API's spelling.
func (j Job) settle(state string) Job {
	switch state = strings.ToLower(state); state {
	case "success", "neutral", "skipped", "warning":
		j.Outcome = Passed
	case "", "pending", "expected":
		j.Outcome = Pending
	case "action_required":
		j.Outcome = Held
	case "cancelled", "stale": //nolint:misspell // GitHub's spelling.
		j.Outcome = Canceled
	default:
		j.Outcome = Failed
	}

	if j.Outcome == Pending && wantsPerson(j.Summary) {
		j.Outcome = Held
	}
	j.skipped = state == "skipped"
	return j
}

// giteaRun finds the number of a run of Gitea Actions in the address of one of its jobs.
var giteaRun = regexp.MustCompile(`/actions/runs/(\d+)`)

type restStatus struct {
	ID          int64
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
		job := Job{Name: s.Context, Summary: s.Description, URL: s.URL}
		if h.Gitea {
			job.ID = s.ID

			// A status of Gitea Actions links to its job by a path alone.
			base, err := url.Parse(h.API.Base)
			if found := giteaRun.FindStringSubmatch(job.URL); found != nil && err == nil && job.URL[0] == '/' {
				job.Run, _ = strconv.ParseInt(found[1], 10, 64)
				job.URL = base.Scheme + "://" + base.Host + job.URL
			}
		}
		jobs = append(jobs, job.settle(cmp.Or(s.State, s.Status)))
	}
	return jobs, nil
}

// JobsOf reads as much of a commit's CI on GitHub as the token may. It never has the check runs of other apps.
func (h *Host) JobsOf(ctx context.Context, sha string) ([]Job, error) {
	statuses, err := h.statuses(ctx, sha)
	if err := unlessDeclined(err); err != nil {
		return nil, err
	}

	actions, err := h.actionsJobs(ctx, sha)
	return append(statuses, actions...), unlessDeclined(err)
}

// An action is one run of a workflow, or one job of a run.
type action struct {
	ID         int64
	Name       string
	Conclusion string
	URL        string `json:"html_url"`
	// Event is what started a run.
	Event string
}

// actionsJobs reads the jobs of GitHub's or Gitea's own CI.
func (h *Host) actionsJobs(ctx context.Context, sha string) ([]Job, error) {
	type page struct {
		Runs []action `json:"workflow_runs"`
		Jobs []action
	}

	runs, err := pages(ctx, h, "/actions/runs", url.Values{"head_sha": {sha}}, func(p page) []action { return p.Runs })
	if err != nil {
		return nil, err
	}

	var jobs []Job
	for _, run := range runs {
		list := fmt.Sprintf("/actions/runs/%d/jobs", run.ID)
		parts, err := pages(ctx, h, list, nil, func(p page) []action { return p.Jobs })
		if err != nil {
			return nil, err
		}
		origin := run.Name + " " + run.Event

		// A workflow that is still running may yet start jobs, and one that could not start has none.
		if run.Conclusion == "" || len(parts) == 0 {
			whole := Job{Name: cmp.Or(run.Name, "workflow"), URL: run.URL, Run: run.ID, origin: origin}
			jobs = append(jobs, whole.settle(run.Conclusion))
		}

		for _, part := range parts {
			job := Job{Name: part.Name, URL: part.URL, ID: part.ID, Run: run.ID, origin: origin}
			jobs = append(jobs, job.settle(part.Conclusion))
		}
	}
	return jobs, nil
}

// dropSuperseded leaves out the jobs that have been run again, since GitHub lists every run of a commit.
func dropSuperseded(jobs []Job) []Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(old Job) bool { return slices.ContainsFunc(jobs, old.givesWayTo) })
}

// givesWayTo reports whether the other job is a later run of this one.
func (j Job) givesWayTo(other Job) bool {
	switch {
	case j.Name != other.Name:
		return false
	case j.Outcome == Canceled && other.Outcome != Canceled:
		return true
	case j.origin != other.origin, other.skipped:
		return false // A job that did not run has not put a failure right.
	case j.Run != 0:
		return other.Run > j.Run // Within one run, two jobs of the same name are two jobs.
	}
	return other.ID > j.ID
}

// behind finds the job that a status stands for, since a job of Gitea Actions shows only as a status that links to it.
// It returns the zero Job if there is none, or if the token may not list them. GitHub's jobs stand for themselves.
func (h *Host) behind(ctx context.Context, head string, status Job) Job {
	if !h.Gitea {
		return status
	}
	page := giteaRun.FindStringIndex(status.URL)
	if status.Run == 0 || page == nil {
		return Job{}
	}

	jobs, _ := h.actionsJobs(ctx, head)
	for _, job := range jobs {
		if job.ID != 0 && strings.HasSuffix(job.URL, status.URL[page[0]:]) {
			return job
		}
	}
	return Job{}
}

// Rerun starts the failed jobs of the forge's own CI again. It reports false if the forge or the token cannot start
// them all. Gitea has the call from version 1.26.
func (h *Host) Rerun(ctx context.Context, head string, failed []Job) (bool, error) {
	var runs []int64
	for _, job := range failed {
		job = h.behind(ctx, head, job)
		if job.Run == 0 {
			return false, nil
		}
		runs = append(runs, job.Run)
	}
	slices.Sort(runs)

	for _, run := range slices.Compact(runs) {
		err := h.API.Call(ctx, http.MethodPost, h.Path("/actions/runs/%d/rerun-failed-jobs", run), nil, nil)
		if err != nil {
			return false, unlessDeclined(err)
		}
	}
	return true, nil
}

// unlessDeclined drops the error of a call that this server does not have, or that this token may not make.
func unlessDeclined(err error) error {
	status := rest.Status(err)
	if status > http.StatusUnauthorized && status < http.StatusInternalServerError || status == http.StatusBadRequest {
		return nil
	}
	return err
}

// Log returns an Actions job's log up to the end of its failure, or "" if it cannot be had.
func (h *Host) Log(ctx context.Context, head string, j Job) string {
	j = h.behind(ctx, head, j)
	if j.Run == 0 || j.ID == 0 {
		return ""
	}

	whole := &text.Buffer{Limit: 16 << 20}
	if err := h.API.Get(ctx, h.Path("/actions/jobs/%d/logs", j.ID), whole); err != nil {
		return ""
	}
	return secret.Redact(timeStamp.ReplaceAllString(throughFailure(whole.String()), ""))
}

// timeStamp is what the runner puts before each line of a log. The first has a byte order mark before it.
var timeStamp = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z ?`)

// throughFailure cuts a log after the last step that failed.
//
// Such a step ends with an error line. What follows is the runner's own: uploads, the clean-up of each action,
// and the whole log of each service container.
func throughFailure(log string) string {
	const errorLine, cleanUp = "##[error]", "Post job cleanup."

	first := strings.Index(log, errorLine)
	if first < 0 {
		return log
	}

	steps, _, _ := strings.Cut(log[first:], cleanUp)
	last := first + strings.LastIndex(steps, errorLine)
	line, _, _ := strings.Cut(log[last:], "\n")
	return log[:last] + line
}
