package git

// MoveClone gives a checkout that Clone made the files of another commit or tree. It leaves untracked files alone.
func (r *Repo) MoveClone(dir, rev string) error {
	commit, err := r.CommitOf(rev)
	if err != nil {
		return err
	}

	_, err = at(dir).run("reset", "--quiet", "--hard", commit)
	return err
}

// CommitOf returns the commit that rev names. For a tree it makes one on top of HEAD, which is on no branch.
func (r *Repo) CommitOf(rev string) (string, error) {
	if commit := r.Resolve(rev + "^{commit}"); commit != "" {
		return commit, nil
	}

	head, _ := r.Head()
	return r.Snapshot(rev, "Work under review", head)
}

// Unpin deletes a ref that Pin made, once its files are safe elsewhere.
func (r *Repo) Unpin(ref string) error {
	_, err := r.run("update-ref", "-d", ref)
	return err
}
