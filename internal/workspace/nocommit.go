package workspace

import (
	"loopty/internal/git"
	"loopty/internal/run/progress"
	"loopty/internal/text"
)

// uncommitted protects what no branch does under --no-commit: the user's index, and the base, which holds their edits
// and all the work that has passed. In any other run it has nothing to do.
type uncommitted struct {
	index    *git.Index
	progress *progress.Reporter
	// ref keeps each base.
	ref string

	// staged is the tree in the user's index, or "" if that is not to be put back.
	staged string
	// kept is the commit that keeps the latest base, or "".
	kept string
}

// noteStaged takes git's index as the user's own. One with conflicts has no tree.
func (u *uncommitted) noteStaged() { u.staged, _ = u.index.Staged() }

// follow brings a person's commits, from one tree to another, into what they have staged.
func (u *uncommitted) follow(from, to string) error {
	if u.staged == "" {
		return nil
	}

	changed, err := u.index.Differing(from, to)
	if err != nil {
		return err
	}

	u.staged, err = u.index.Graft(u.staged, to, changed)
	return err
}

// keep puts a base under the ref before an agent can reach its files.
func (u *uncommitted) keep(headTree, base string) (err error) {
	if base != headTree {
		u.kept, err = u.index.Append(u.ref, base, "Uncommitted work that was accepted")
	}
	return err
}

// putBackStaged undoes what an agent has staged over the user's own.
func (u *uncommitted) putBackStaged(headTree string) error {
	if u.staged == "" {
		return nil
	}
	return u.index.PutBackStaged(headTree, u.staged)
}

// warnOfDiscarded names the base's changes that an agent was given and has thrown away, as git checkout does.
func (u *uncommitted) warnOfDiscarded(headTree, base, given, now string) error {
	if u.kept == "" || base == headTree {
		return nil
	}

	changed := map[string][]string{}
	for _, tree := range []string{base, given, now} {
		paths, err := u.index.Differing(headTree, tree)
		if err != nil {
			return err
		}
		changed[tree] = paths
	}

	discarded := without(among(changed[base], changed[given]), changed[now])
	if len(discarded) > 0 {
		u.progress.Warn("the agent threw away the uncommitted changes to %s; to get a file back: "+
			"git restore --source=%s FILE", text.List(discarded), text.ShortCommit(u.kept))
	}
	return nil
}
