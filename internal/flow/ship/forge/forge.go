// Package forge opens, watches and merges pull requests: on GitHub, on Gitea, or with git alone.
package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// A Forge merges pull requests. Its methods act without looking; the caller has just polled.
type Forge interface {
	// Find returns the number of the branch's open pull request, or of one that ended at head, or 0.
	Find(ctx context.Context, b Branch, head string) (int, error)
	// Poll reads all that there is to know about one.
	Poll(ctx context.Context, b Branch, number int) (Pull, error)
	// Merge merges p.Head and no other commit, or queues it. ErrNotYet means poll again.
	Merge(ctx context.Context, p Pull, method string) error
}

// A Hosted forge also has drafts and threads. Its CI is read through the Host.
type Hosted interface {
	Forge

	// Create opens a pull request, and returns its number.
	Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error)
	// Ready ends a draft.
	Ready(context.Context, Pull) error
	// AutoMerge has the forge merge p.Head once its own rules allow. An empty method cancels that.
	AutoMerge(ctx context.Context, p Pull, method string) error

	// Reply adds to a thread.
	Reply(ctx context.Context, p Pull, t Thread, body string) error
	// Resolve marks a thread as settled.
	Resolve(context.Context, Thread) error
}

// ErrNotYet wraps a refusal to merge that a later poll may explain or outlive.
var ErrNotYet = errors.New("the merge was refused")

// ErrBehind is the ErrNotYet of a forge that wants the base merged in first, and whose polls do not say so.
var ErrBehind = fmt.Errorf("%w: the branch is behind its base", ErrNotYet)

// A Branch is what a pull request proposes.
type Branch struct {
	// Owner is the login whose repository holds the branch.
	Owner string
	Name  string
	// Base names the branch that it is to be merged into.
	Base string
}

// A State says whether a pull request can merge.
type State string

// Blocked is by the forge's own rules. Unknown is still being worked out.
const (
	Clean    State = "clean"
	Behind   State = "behind"
	Conflict State = "conflict"
	Blocked  State = "blocked"
	Unknown  State = "unknown"
	Merged   State = "merged"
	Closed   State = "closed"
)

// A Pull is a pull request at one moment.
type Pull struct {
	Branch
	Number int
	// ID is its name in GitHub's GraphQL.
	ID    string
	URL   string
	Title string
	Body  string
	// Head is the commit that the forge has seen last.
	Head  string
	State State
	Draft bool

	// Queue says that merges go through a queue.
	Queue bool
	// Queued says that this one is in it.
	Queued bool
	// Removal is the last time that it left the queue.
	Removal Removal
	// AutoMerge says that the forge will merge it once its own rules allow.
	AutoMerge bool

	// Jobs is the CI of Head.
	Jobs []Job
	// Partial says that the token may not read all of the CI, so that there may be more jobs than these.
	Partial bool
	// Unstable is GitHub's word that some job has not passed, whether or not it is among Jobs.
	Unstable bool

	// Approved is of Head, by someone with write access.
	Approved bool
	// Vetoed is a standing request for changes.
	Vetoed  bool
	Threads []Thread
	// Comments has the conversation, oldest first.
	Comments []Comment
	// Reviews has the text of the reviews that did not approve.
	Reviews []Comment
}

// A Removal is a pull request's leaving of the merge queue.
type Removal struct {
	// Reason is GitHub's word for it, such as failed_checks.
	Reason string
	// Commit is what the queue tested: the pull request on top of the base and of those ahead of it.
	Commit string
}

// The reasons for a Removal that are no fault of the pull request.
const (
	RemovedByPerson = "manual"
	RemovedByMerge  = "merged"
)

// An Outcome is how far a CI job has got.
type Outcome string

// A skipped job has Passed. One that is Held waits for a person, such as for a review.
const (
	Pending  Outcome = "pending"
	Held     Outcome = "held"
	Passed   Outcome = "passed"
	Failed   Outcome = "failed"
	Canceled Outcome = "canceled"
)

// A Job is a check run or a commit status.
type Job struct {
	Name string
	// Summary is the job's own line on its result.
	Summary string
	// URL is its page.
	URL     string
	Outcome Outcome
	// ID grows with each run of the job. It is 0 for GitHub's commit statuses.
	ID int64
	// Run is the run of the forge's own CI that the job is part of, or 0 if another service reported it.
	Run int64

	// origin is the workflow and event, or else the app, that started it.
	origin  string
	skipped bool
}

// A Thread is the comments on one line.
type Thread struct {
	ID   string
	Path string
	// Hunk is the part of the diff that it is about.
	Hunk string
	// Line is negative on the old side of a Gitea diff.
	Line     int
	Resolved bool
	// Resolvable says that the token may resolve it.
	Resolvable bool
	Comments   []Comment
}

// A Comment is something said on a ticket or a pull request.
type Comment struct {
	ID string
	// Author is a login.
	Author string
	Body   string
	// Trusted says that the author has write access, is listed by --trust, or is the token's own user.
	Trusted bool
	// Writer is false for a trusted author without write access, who cannot approve.
	Writer bool
}

// Local merges with git alone: into the base branch here, or by a push where there is a remote.
// Its pull request is just the branch, with no CI, no draft and nobody to talk to.
type Local struct {
	Remote git.Remote
	// Title heads the commit on the base branch.
	Title string
}

// Find always finds the branch.
func (Local) Find(context.Context, Branch, string) (int, error) { return 1, nil }

// Poll says Behind whenever the base has moved, so that the files merged are the files checked.
func (l Local) Poll(ctx context.Context, b Branch, number int) (Pull, error) {
	p := Pull{Branch: b, Number: number, URL: b.Name, State: Unknown}
	if err := l.Remote.Fetch(ctx, "refs/heads/"+b.Base, "refs/heads/"+b.Name); err != nil {
		return p, err
	}

	base := l.Remote.Tip("refs/heads/" + b.Base)
	p.Head = l.Remote.Tip("refs/heads/" + b.Name)
	if p.Head == "" {
		return p, nil
	}

	merged, err := l.isMerged(p.Head, base)
	switch {
	case merged:
		p.State = Merged
	case l.Remote.Repo.IsAncestor(base, p.Head):
		p.State = Clean
	default:
		p.State = Behind
	}
	return p, err
}

// isMerged knows a true merge, a squash by hand of a branch that was up to date, and loopty's own squash.
func (l Local) isMerged(head, base string) (bool, error) {
	repo := l.Remote.Repo
	if repo.IsAncestor(head, base) || repo.Resolve(base+"^{tree}") == repo.Resolve(head+"^{tree}") {
		return true, nil
	}

	squashes, err := repo.Log("%H", "--fixed-strings", "--grep="+trailer(head), git.Range(head, base))
	return len(squashes) > 0, err
}

// trailer is how a squash is known again after a crash.
func trailer(head string) string { return "Loopty-Merged: " + head }

// Merge moves the base branch, if the pull request already holds all of it.
func (l Local) Merge(ctx context.Context, p Pull, method string) error {
	repo := l.Remote.Repo
	base := l.Remote.Tip("refs/heads/" + p.Base)
	if !repo.IsAncestor(base, p.Head) {
		return ErrNotYet
	}

	next, err := l.mergeCommit(base, p.Head, method)
	if err != nil {
		return err
	}

	isHere := l.Remote.Name == ""
	if isHere {
		err = repo.Alone(ctx, func() error { return repo.Advance(p.Base, base, next) })
	} else {
		err = l.Remote.Push(ctx, next, p.Base)
	}

	switch {
	case err == nil:
		return nil
	case l.hasMoved(ctx, p.Base, base):
		return ErrNotYet
	case isHere:
		return stage.Stopf(stage.Git, "%s was not merged into %s: %v", p.Name, p.Base, err).
			Hintf("commit or stash your edits, then run the same command again")
	}
	return err
}

// mergeCommit takes "rebase" as a fast-forward, since head already holds all of base.
func (l Local) mergeCommit(base, head, method string) (string, error) {
	if method == "rebase" {
		return head, nil
	}

	repo := l.Remote.Repo
	subjects, err := repo.Log("* %s", "--reverse", "--no-merges", git.Range(base, head))
	if err != nil {
		return "", err
	}

	message := fmt.Sprintf("%s\n\n%s\n\n%s", l.Title, strings.Join(slices.Compact(subjects), "\n"), trailer(head))
	if method == "squash" {
		return repo.Join(head, message, base)
	}
	return repo.Join(head, message, base, head)
}

// hasMoved reports whether another worker's merge came first.
func (l Local) hasMoved(ctx context.Context, branch, from string) bool {
	tip, err := l.Remote.Latest(ctx, branch)
	return err == nil && tip != from
}
