// Package forge opens, watches and merges pull requests: on GitHub, on Gitea, or with git alone.
package forge

import (
	"context"
	"errors"
	"fmt"
)

// A Forge holds pull requests. Its methods act without looking; the caller has just polled.
type Forge interface {
	// Find returns the number of the branch's open pull request, or of one that ended at head, or 0.
	Find(ctx context.Context, b Branch, head string) (int, error)
	Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error)
	Poll(ctx context.Context, b Branch, number int) (Pull, error)
	Ready(context.Context, Pull) error
	Comment(ctx context.Context, number int, body string) error
	Reply(ctx context.Context, p Pull, t Thread, body string) error
	Resolve(context.Context, Thread) error
	// Log returns the end of a job's log, or "" where there is none to be had.
	Log(ctx context.Context, head string, j Job) string
	// Merge merges p.Head and no other commit, or queues it. ErrNotYet means poll again.
	Merge(ctx context.Context, p Pull, method string) error
	// AutoMerge has the forge merge p.Head once its own rules allow. An empty method cancels that.
	AutoMerge(ctx context.Context, p Pull, method string) error
}

// ErrNotYet wraps a refusal to merge that a later poll may explain or outlive.
var ErrNotYet = errors.New("the merge was refused")

// ErrBehind is the ErrNotYet of a forge that wants the base merged in first, and whose polls do not say so.
var ErrBehind = fmt.Errorf("%w: the branch is behind its base", ErrNotYet)

// A Branch is what a pull request proposes. Owner is that of the repository that holds it.
type Branch struct{ Owner, Name, Base string }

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
	Number               int
	ID, URL, Title, Head string
	State                State
	Draft                bool
	// Queue says that merges go through a queue, Queued that this one is in it.
	Queue, Queued, AutoMerge bool
	Jobs                     []Job
	// Approved is of Head, by someone with write access. Vetoed is a standing request for changes.
	Approved, Vetoed bool
	Threads          []Thread
	// Comments has the conversation, oldest first, and Reviews the text of reviews that did not approve.
	Comments, Reviews []Comment
}

// An Outcome is how far a CI job has got.
type Outcome string

// A skipped job has Passed.
const (
	Pending  Outcome = "pending"
	Passed   Outcome = "passed"
	Failed   Outcome = "failed"
	Canceled Outcome = "canceled"
)

// A Job is a check run or a commit status. LogID is 0 where it has no log.
type Job struct {
	Name, Summary, URL string
	Outcome            Outcome
	LogID              int64
}

// A Thread is the comments on one line.
type Thread struct {
	ID, Path, Hunk string
	// Line is negative on the old side of a Gitea diff.
	Line                 int
	Resolved, Resolvable bool
	Comments             []Comment
}

// A Comment is Trusted if its author has write access, is listed by --trust, or is the token's own user.
type Comment struct {
	ID, Author, Body string
	Trusted          bool
	// Writer is false for a trusted author without write access, who cannot approve.
	Writer bool
}
