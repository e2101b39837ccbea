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
	repo := l.Remote.Repo
	p := Pull{Branch: b, Number: number, URL: b.Name, State: Behind}
	if err := l.Remote.Fetch(ctx, "refs/heads/"+b.Base, "refs/heads/"+b.Name); err != nil {
		return p, err
	}
	base := l.Remote.Tip("refs/heads/" + b.Base)
	if p.Head = l.Remote.Tip("refs/heads/" + b.Name); p.Head == "" {
		p.State = Unknown
		return p, nil
	}
	squashed, err := repo.Log("%H", "--fixed-strings", "--grep="+trailer(p.Head), git.Range(p.Head, base))
	switch {
	case len(squashed) > 0 || repo.IsAncestor(p.Head, base) || repo.Resolve(base+"^{tree}") == repo.Resolve(p.Head+"^{tree}"):
		p.State = Merged
	case repo.IsAncestor(base, p.Head):
		p.State = Clean
	}
	return p, err
}

// trailer is how a squash is known again after a crash.
func trailer(head string) string { return "Loopty-Merged: " + head }

// Merge takes "rebase" as a fast-forward, since the branch already holds all of the base.
func (l Local) Merge(ctx context.Context, p Pull, method string) error {
	repo, ref := l.Remote.Repo, "refs/heads/"+p.Base
	base, next := l.Remote.Tip(ref), p.Head
	if !repo.IsAncestor(base, p.Head) {
		return ErrNotYet
	}
	subjects, err := repo.Log("* %s", "--reverse", "--no-merges", git.Range(base, p.Head))
	message := fmt.Sprintf("%s\n\n%s\n\n%s", l.Title, strings.Join(slices.Compact(subjects), "\n"), trailer(p.Head))
	if err == nil && method == "squash" {
		next, err = repo.Join(p.Head, message, base)
	} else if err == nil && method == "merge" {
		next, err = repo.Join(p.Head, message, base, p.Head)
	}
	if err != nil {
		return err
	}
	if l.Remote.Name != "" {
		err = l.Remote.Push(ctx, next, p.Base)
	} else {
		err = repo.Alone(ctx, func() error { return repo.Advance(p.Base, base, next) })
	}
	if err == nil {
		return nil
	}
	if tip, fetchErr := l.Remote.Latest(ctx, p.Base); fetchErr == nil && tip != base {
		return ErrNotYet
	}
	if l.Remote.Name == "" {
		return stage.Stopf(stage.Git, "%s was not merged into %s: %v", p.Name, p.Base, err).Hintf("commit or stash your edits, then run the same command again")
	}
	return err
}

// Create is not needed, since Find always finds.
func (Local) Create(context.Context, Branch, string, string, bool) (int, error) {
	return 0, errors.ErrUnsupported
}

// Comment has nowhere to post: the run's own last words say the same.
func (Local) Comment(context.Context, int, string) error { return nil }

// Ready and the rest answer what no local poll reports.
func (Local) Ready(context.Context, Pull) error                 { return errors.ErrUnsupported }
func (Local) Reply(context.Context, Pull, Thread, string) error { return errors.ErrUnsupported }
func (Local) Resolve(context.Context, Thread) error             { return errors.ErrUnsupported }
func (Local) AutoMerge(context.Context, Pull, string) error     { return errors.ErrUnsupported }
func (Local) Log(context.Context, string, Job) string           { return "" }
