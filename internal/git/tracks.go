package git

import "path/filepath"

// Tracks reports whether the file at a path came with the repository: whether it, or the file that it links to,
// is in the index here or in a submodule. A git that cannot tell is taken to say yes.
func (r *Repo) Tracks(path string) bool {
	file, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	file, err = filepath.Rel(r.Root, file)
	if err != nil || !filepath.IsLocal(file) {
		return false
	}

	// On macOS a file answers to its name in any case.
	listed, err := r.run("ls-files", "--recurse-submodules", "--", ":(literal,icase)"+file)
	return err != nil || listed != ""
}

// HasLFSFiles reports whether any tracked file is stored with Git LFS.
func (r *Repo) HasLFSFiles() bool { return r.ask("ls-files", "--", ":(attr:filter=lfs)") != "" }
