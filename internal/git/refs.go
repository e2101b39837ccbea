package git

import (
	"maps"
	"regexp"
	"strings"
)

// Refs is the remote-tracking branches and the stash at one moment.
type Refs struct {
	// Tips has the commit of each ref, by its full name.
	Tips map[string]string

	reflogs map[string]ReflogStamp
}

const (
	stashRef   = "refs/stash"
	remoteRefs = "refs/remotes/"
)

// Refs reads them all. It returns the last reading again if their reflogs show that none has moved since.
func (r *Repo) Refs(last Refs) Refs {
	reflogs := r.stampReflogs(remoteRefs, stashRef)
	if reflogs != nil && last.reflogs != nil && maps.Equal(reflogs, last.reflogs) {
		return last
	}

	refs := Refs{Tips: map[string]string{}, reflogs: reflogs}
	for line := range strings.Lines(r.ask("for-each-ref", "--format=%(objectname) %(refname)", remoteRefs, stashRef)) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs.Tips[name] = commit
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
