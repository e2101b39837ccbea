package forge

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"strings"

	"loopty/internal/rest"
	"loopty/internal/stage"
)

//go:embed poll.graphql
var pollQuery string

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
	ID, Body, DiffHunk string
	Author             struct {
		Type  string `json:"__typename"`
		Login string
	}
}

type graphJob struct {
	DatabaseID                             int64
	Name, Conclusion, Title, DetailsURL    string
	Context, State, Description, TargetURL string
	CheckSuite                             struct{ App struct{ Slug string } }
}

type graphPull struct {
	ID, URL, Title, State, HeadRefOid            string
	Mergeable, MergeStateStatus, ReviewDecision  string
	IsDraft, IsMergeQueueEnabled, IsInMergeQueue bool
	AutoMergeRequest                             *struct{}
	LatestOpinionatedReviews                     connection[struct {
		State  string
		Commit struct{ Oid string }
	}]
	Reviews, Comments connection[graphComment]
	ReviewThreads     connection[struct {
		ID, Path                     string
		Line                         int
		IsResolved, ViewerCanResolve bool
		Comments                     connection[graphComment]
	}]
	Commits connection[struct {
		Commit struct {
			Oid               string
			StatusCheckRollup struct{ Contexts connection[graphJob] }
		}
	}]
}

// Poll costs one query, and one more for each further page of its longest list.
func (g github) Poll(ctx context.Context, b Branch, number int) (Pull, error) {
	p := Pull{Branch: b, Number: number}
	vars := variables{Number: number}
	vars.Owner, vars.Name, _ = strings.Cut(g.Repo, "/")
	refused := false
	for page, more := 0, true; more; page++ {
		var reply struct {
			Repository struct{ PullRequest graphPull }
		}
		err := g.graphQL(ctx, pollQuery, vars, &reply)
		if e, ok := errors.AsType[*graphError](err); ok && e.onlyJobs {
			refused = true
		} else if err != nil {
			return p, err
		}
		raw := reply.Repository.PullRequest
		if page > 0 && (raw.HeadRefOid != p.Head || page == rest.MaxPages) {
			return p, stage.Stopf(stage.Unavailable, "pull request %d changed while it was read", number)
		}
		more = p.add(raw, &vars)
	}
	if refused { // Some tokens may not read check runs, and unreadable must not count as none.
		statuses, err := g.statuses(ctx, p.Head)
		actions, failed := g.actionsJobs(ctx, p.Head)
		if p.Jobs = append(statuses, actions...); cmp.Or(err, failed) != nil {
			return p, cmp.Or(err, failed)
		}
	}
	p.Jobs = dropSuperseded(p.Jobs)
	return p, g.vouchAll(ctx, p)
}

// add takes in one page, and reports whether another follows.
func (p *Pull) add(raw graphPull, vars *variables) bool {
	p.ID, p.URL, p.Title, p.Head, p.Draft, p.State = raw.ID, raw.URL, raw.Title, raw.HeadRefOid, raw.IsDraft, raw.state()
	p.Queue, p.Queued, p.AutoMerge = raw.IsMergeQueueEnabled, raw.IsInMergeQueue, raw.AutoMergeRequest != nil
	// The decision stays null where no rule requires reviews, so it can veto but is not needed to approve.
	p.Vetoed = raw.ReviewDecision == "CHANGES_REQUESTED"
	for _, r := range raw.LatestOpinionatedReviews.Nodes {
		p.Approved = p.Approved || (r.State == "APPROVED" && r.Commit.Oid == p.Head && raw.ReviewDecision != "REVIEW_REQUIRED")
		p.Vetoed = p.Vetoed || r.State == "CHANGES_REQUESTED"
	}
	p.Comments = append(p.Comments, comments(raw.Comments.Nodes)...)
	p.Reviews = append(p.Reviews, comments(raw.Reviews.Nodes)...)
	for _, t := range raw.ReviewThreads.Nodes {
		if said := t.Comments.Nodes; len(said) > 0 {
			p.Threads = append(p.Threads, Thread{t.ID, t.Path, said[0].DiffHunk, t.Line, t.IsResolved, t.ViewerCanResolve, comments(said)})
		}
	}
	var jobs connection[graphJob]
	for _, last := range raw.Commits.Nodes {
		if last.Commit.Oid == p.Head {
			jobs = last.Commit.StatusCheckRollup.Contexts
		}
	}
	for _, j := range jobs.Nodes {
		job := Job{cmp.Or(j.Name, j.Context), cmp.Or(j.Title, j.Description), cmp.Or(j.DetailsURL, j.TargetURL), outcome(cmp.Or(j.Conclusion, j.State)), 0}
		if j.CheckSuite.App.Slug == "github-actions" {
			job.LogID = j.DatabaseID
		}
		p.Jobs = append(p.Jobs, job)
	}
	a, b, c, d := jobs.advance(&vars.Jobs), raw.Comments.advance(&vars.Comments), raw.Reviews.advance(&vars.Reviews), raw.ReviewThreads.advance(&vars.Threads)
	return a || b || c || d
}

func comments(nodes []graphComment) (list []Comment) {
	for _, c := range nodes {
		// GraphQL leaves the suffix off, which would lend an app the access of a user of the same name.
		if c.Author.Type == "Bot" && !strings.HasSuffix(c.Author.Login, "[bot]") {
			c.Author.Login += "[bot]"
		}
		list = append(list, Comment{ID: c.ID, Author: c.Author.Login, Body: c.Body})
	}
	return list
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
