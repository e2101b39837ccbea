package git

import "strings"

// WorkingFiles lists the files that git tracks, and the untracked ones that it does not ignore.
func (r *Repo) WorkingFiles() ([]string, error) {
	out, err := r.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
