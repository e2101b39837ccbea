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
