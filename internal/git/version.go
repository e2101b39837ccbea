package git

// Version returns what `git --version` prints.
func (r *Repo) Version() string {
	version, _ := r.run("--version") // Open has shown that git runs.
	return version
}
