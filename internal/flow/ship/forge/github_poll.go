package forge

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
)

// The types here are the reply to this query, field for field.
//
//go:embed poll.graphql
var pollQuery string

// A connection is one page of a list.
type connection[T any] struct {
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
	Nodes []T
}

// advance moves the cursor past this page, and reports whether another follows.
func (c connection[T]) advance(cursor *string) bool {
	*cursor = cmp.Or(c.PageInfo.EndCursor, *cursor)
	return c.PageInfo.HasNextPage
}

type graphComment struct {
	ID       string
	Body     string
	DiffHunk string
	Author   struct {
		Type  string `json:"__typename"`
		Login string
	}
}

type graphThread struct {
	ID               string
	Path             string
	Line             int
	IsResolved       bool
	ViewerCanResolve bool
	Comments         connection[graphComment]
}

// A graphOpinion is the latest review by which a writer approved or asked for changes.
type graphOpinion struct {
	State  string
	Commit struct{ Oid string }
}

type graphJob struct {
	// A check run has these.
	DatabaseID int64
	Name       string
	Conclusion string
	Title      string
	DetailsURL string
	CheckSuite struct {
		App         struct{ Slug string }
		WorkflowRun struct {
			DatabaseID int64
			Event      string
			Workflow   struct{ Name string }
		}
	}

	// A commit status has these.
	Context     string
	State       string
	Description string
	TargetURL   string
}

type graphCommit struct {
	Commit struct {
		Oid               string
		StatusCheckRollup struct{ Contexts connection[graphJob] }
	}
}

type graphRemoval struct {
	Reason       string
	BeforeCommit struct{ Oid string }
}

type graphPull struct {
	ID         string
	URL        string
	Title      string
	Body       string
	State      string
	HeadRefOid string
	IsDraft    bool

	Mergeable           string
	MergeStateStatus    string
	IsMergeQueueEnabled bool
	IsInMergeQueue      bool
	AutoMergeRequest    *struct{}
	TimelineItems       connection[graphRemoval]

	ReviewDecision           string
	LatestOpinionatedReviews connection[graphOpinion]
	Reviews                  connection[graphComment]
	Comments                 connection[graphComment]
	ReviewThreads            connection[graphThread]
	Commits                  connection[graphCommit]
}

// Poll costs one query, and one more for each further page of its longest list.
func (g github) Poll(ctx context.Context, b Branch, number int) (Pull, error) {
	raw, jobsRefused, err := g.read(ctx, number)
	if err != nil {
		return Pull{}, err
	}

	p := raw.pull()
	p.Branch = b
	p.Number = number

	// Some tokens may not read check runs, and unreadable must not count as none.
	if jobsRefused {
		p.Partial = true
		p.Jobs, err = g.host.JobsOf(ctx, p.Head)
		if err != nil {
			return p, err
		}
	}

	p.Jobs = dropSuperseded(p.Jobs)
	if err := g.explainCanceled(ctx, p.Jobs); err != nil {
		return p, err
	}
	return p, g.host.vouchAll(ctx, p)
}

// read returns a pull request with every page of its lists, and whether the CI results were refused.
func (g github) read(ctx context.Context, number int) (whole graphPull, jobsRefused bool, err error) {
	vars := variables{Number: number}
	vars.Owner, vars.Name, _ = strings.Cut(g.host.Repo, "/")

	for n := range rest.MaxPages {
		var reply struct {
			Repository struct{ PullRequest graphPull }
		}

		err := g.host.graphQL(ctx, pollQuery, vars, &reply)
		if refusal, ok := errors.AsType[*graphError](err); ok && refusal.onlyJobs {
			jobsRefused = true
		} else if err != nil {
			return whole, false, err
		}

		page := reply.Repository.PullRequest
		if n > 0 && page.HeadRefOid != whole.HeadRefOid {
			break
		}

		more := page.advance(&vars)
		whole = page.after(whole)
		if !more {
			return whole, jobsRefused, nil
		}
	}
	return whole, false, stage.Stopf(stage.Unavailable, "pull request %d changed while it was read", number)
}

// explainCanceled gives each canceled job of Actions its cause as a Summary, where the token may read that.
//
// GitHub calls a job that ran out of time canceled too, and only an annotation tells the two apart.
// That job has failed, since it may be the work that hangs.
func (g github) explainCanceled(ctx context.Context, jobs []Job) error {
	for i, job := range jobs {
		if job.Outcome != Canceled || job.Run == 0 || job.ID == 0 {
			continue
		}

		var annotations []struct {
			Level   string `json:"annotation_level"`
			Message string
		}
		path := g.host.Path("/check-runs/%d/annotations", job.ID)
		_, err := g.host.API.Do(ctx, rest.Request{Method: http.MethodGet, Path: path, Out: &annotations, Keep: true})
		if err := unlessDeclined(err); err != nil {
			return err
		}

		for _, a := range annotations {
			if a.Level == "failure" {
				jobs[i].Summary = strings.TrimSpace(jobs[i].Summary + " " + a.Message)
			}
		}
		if strings.Contains(jobs[i].Summary, "exceeded the maximum execution time") {
			jobs[i].Outcome = Failed
		}
	}
	return nil
}

// advance moves every cursor past this page, and reports whether any list has another.
func (raw graphPull) advance(vars *variables) bool {
	more := []bool{
		raw.Comments.advance(&vars.Comments),
		raw.Reviews.advance(&vars.Reviews),
		raw.ReviewThreads.advance(&vars.Threads),
	}

	for _, last := range raw.Commits.Nodes {
		more = append(more, last.Commit.StatusCheckRollup.Contexts.advance(&vars.Jobs))
	}
	return slices.Contains(more, true)
}

// after returns this page with the lists of the earlier pages in front of its own.
func (raw graphPull) after(earlier graphPull) graphPull {
	raw.Comments.Nodes = append(earlier.Comments.Nodes, raw.Comments.Nodes...)
	raw.Reviews.Nodes = append(earlier.Reviews.Nodes, raw.Reviews.Nodes...)
	raw.ReviewThreads.Nodes = append(earlier.ReviewThreads.Nodes, raw.ReviewThreads.Nodes...)
	raw.Commits.Nodes = append(earlier.Commits.Nodes, raw.Commits.Nodes...)
	return raw
}

func (raw graphPull) pull() Pull {
	p := Pull{
		ID:        raw.ID,
		URL:       raw.URL,
		Title:     raw.Title,
		Body:      raw.Body,
		Head:      raw.HeadRefOid,
		State:     raw.state(),
		Draft:     raw.IsDraft,
		Queue:     raw.IsMergeQueueEnabled,
		Queued:    raw.IsInMergeQueue,
		AutoMerge: raw.AutoMergeRequest != nil,
		Unstable:  raw.MergeStateStatus == "UNSTABLE",
		Comments:  comments(raw.Comments.Nodes),
		Reviews:   comments(raw.Reviews.Nodes),
	}

	// Just after a push, GitHub may still call an older commit the last. Its jobs are left out.
	for _, last := range raw.Commits.Nodes {
		for _, j := range last.Commit.StatusCheckRollup.Contexts.Nodes {
			if last.Commit.Oid == p.Head {
				p.Jobs = append(p.Jobs, j.job())
			}
		}
	}

	for _, t := range raw.ReviewThreads.Nodes {
		if said := t.Comments.Nodes; len(said) > 0 {
			p.Threads = append(p.Threads, Thread{
				ID:         t.ID,
				Path:       t.Path,
				Hunk:       said[0].DiffHunk,
				Line:       t.Line,
				Resolved:   t.IsResolved,
				Resolvable: t.ViewerCanResolve,
				Comments:   comments(said),
			})
		}
	}

	for _, removal := range raw.TimelineItems.Nodes {
		p.Removal = Removal{Reason: strings.ToLower(removal.Reason), Commit: removal.BeforeCommit.Oid}
	}

	// The decision stays null where no rule requires reviews, so it can veto but is not needed to approve.
	p.Vetoed = raw.ReviewDecision == "CHANGES_REQUESTED"
	for _, opinion := range raw.LatestOpinionatedReviews.Nodes {
		approvesHead := opinion.State == "APPROVED" && opinion.Commit.Oid == p.Head
		if approvesHead && raw.ReviewDecision != "REVIEW_REQUIRED" {
			p.Approved = true
		}
		if opinion.State == "CHANGES_REQUESTED" {
			p.Vetoed = true
		}
	}
	return p
}

func (raw graphPull) state() State {
	switch {
	case raw.State == "MERGED":
		return Merged
	case raw.State == "CLOSED":
		return Closed
	case raw.Mergeable == "CONFLICTING" || raw.MergeStateStatus == "DIRTY":
		return Conflict
	case raw.Mergeable == "UNKNOWN" || raw.MergeStateStatus == "UNKNOWN":
		return Unknown
	case raw.MergeStateStatus == "BEHIND":
		return Behind
	case raw.MergeStateStatus == "BLOCKED":
		return Blocked
	}
	return Clean
}

func (j graphJob) job() Job {
	run := j.CheckSuite.WorkflowRun

	job := Job{
		Name:    cmp.Or(j.Name, j.Context),
		Summary: cmp.Or(j.Title, j.Description),
		URL:     cmp.Or(j.DetailsURL, j.TargetURL),
		ID:      j.DatabaseID,
		Run:     run.DatabaseID,
		origin:  j.CheckSuite.App.Slug + " " + run.Workflow.Name + " " + run.Event,
	}

	// A token that may not read Actions is not told the workflow, so no other job is known to be a run of this one.
	if j.CheckSuite.App.Slug == "github-actions" && job.Run == 0 {
		job.origin = strconv.FormatInt(job.ID, 10)
	}
	return job.settle(cmp.Or(j.Conclusion, j.State))
}

func comments(nodes []graphComment) (list []Comment) {
	for _, c := range nodes {
		// GraphQL leaves the suffix off, and an app would then have the access of a user of the same name.
		if c.Author.Type == "Bot" && !strings.HasSuffix(c.Author.Login, "[bot]") {
			c.Author.Login += "[bot]"
		}
		list = append(list, Comment{ID: c.ID, Author: c.Author.Login, Body: c.Body})
	}
	return list
}
