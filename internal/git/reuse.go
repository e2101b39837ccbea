package git

// MoveClone gives a checkout that Clone made the files of another commit or tree. It leaves untracked files alone.
func (r *Repo) MoveClone(dir, rev string) error {
	commit := r.Resolve(rev + "^{commit}")

	if commit == "" {
		head, _ := r.Head()

		snapshot, err := r.Snapshot(rev, "Work under review", head)
		if err != nil {
			return err
		}
		commit = snapshot
	}

	_, err := at(dir).run("reset", "--quiet", "--hard", commit)
	return err
}

// Unpin deletes a ref that Pin made, once its files are safe elsewhere.
func (r *Repo) Unpin(ref string) error {
	_, err := r.run("update-ref", "-d", ref)
	return err
}
