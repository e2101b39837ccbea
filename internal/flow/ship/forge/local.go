package forge

import (
	"context"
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
