package git

import (
	"regexp"
	"strings"
)

// Refs is the branches, the remote-tracking branches and the stash at one moment.
type Refs struct {
	// Tips has the commit of each ref, by its full name.
	Tips map[string]string
	// Current is the branch that is checked out, or "".
	Current string
}

const stashRef = "refs/stash"

// Refs reads them all with one command.
func (r *Repo) Refs() Refs {
	refs := Refs{Tips: map[string]string{}}
	out := r.ask("for-each-ref", "--format=%(objectname) %(refname) %(HEAD)", "refs/heads/", "refs/remotes/", stashRef)

	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}

		refs.Tips[fields[1]] = fields[0]
		if isCheckedOut := len(fields) == 3; isCheckedOut {
			refs.Current = strings.TrimPrefix(fields[1], "refs/heads/")
		}
	}
	return refs
}

// Keep points a ref at a commit, so that git does not collect it.
func (r *Repo) Keep(ref, commit string) error {
	_, err := r.run("update-ref", ref, commit)
	return err
}

// A Stashed is one entry of the stash.
type Stashed struct {
	Commit  string
	By      string // the committer's name under which git was run
	Branch  string
	Subject string
}

var stashedOn = regexp.MustCompile(`^(?:WIP on|On) ([^:]+):`)

// Stash returns the entries of the stash. It does not ask git if there was none among the refs.
func (r *Repo) Stash(refs Refs) []Stashed {
	if refs.Tips[stashRef] == "" {
		return nil
	}
	lines, _ := r.Log("%H%n%gn%n%s", "--walk-reflogs", stashRef)

	var entries []Stashed
	for _, line := range lines {
		var entry Stashed
		entry.Commit, line, _ = strings.Cut(line, "\n")
		entry.By, entry.Subject, _ = strings.Cut(line, "\n")
		if m := stashedOn.FindStringSubmatch(entry.Subject); m != nil {
			entry.Branch = m[1]
		}
		entries = append(entries, entry)
	}
	return entries
}
