package git

import (
	"fmt"
	"regexp"
	"strings"
)

// Refs is the local branches, the tags and the stash at one moment.
type Refs struct {
	// Tips has the object of each branch and tag, by its name below refs/.
	Tips  map[string]string `json:"tips"`
	Stash []Stashed         `json:"stash"`
}

// A Stashed is one entry of the stash.
type Stashed struct {
	Commit  string `json:"commit"`
	By      string `json:"by"` // the committer's name under which git was run
	Branch  string `json:"branch"`
	Subject string `json:"subject"`
}

var stashedOn = regexp.MustCompile(`^(?:WIP on|On) ([^:]+):`)

// Refs reads them all.
func (r *Repo) Refs() (Refs, error) {
	out, err := r.run("for-each-ref", "--format=%(objectname) %(refname:lstrip=1)",
		"refs/heads/", "refs/tags/", "refs/stash")
	if err != nil {
		return Refs{}, err
	}

	refs := Refs{Tips: map[string]string{}, Stash: []Stashed{}}
	for line := range strings.Lines(out) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs.Tips[name] = object
	}
	if refs.Tips["stash"] == "" {
		return refs, nil
	}
	delete(refs.Tips, "stash")

	lines, err := r.Log("%H%n%gn%n%s", "--walk-reflogs", "refs/stash")
	for _, line := range lines {
		var entry Stashed
		entry.Commit, line, _ = strings.Cut(line, "\n")
		entry.By, entry.Subject, _ = strings.Cut(line, "\n")
		if m := stashedOn.FindStringSubmatch(entry.Subject); m != nil {
			entry.Branch = m[1]
		}
		refs.Stash = append(refs.Stash, entry)
	}
	return refs, err
}

// Keep points a ref at a commit, so that git does not collect it.
func (r *Repo) Keep(ref, commit string) error { return r.KeepAll(map[string]string{ref: commit}) }

// KeepAll points some refs at their objects, all or none.
func (r *Repo) KeepAll(objects map[string]string) error {
	var updates strings.Builder
	for ref, object := range objects {
		fmt.Fprintf(&updates, "update %s %s\n", ref, object)
	}

	_, err := r.exec(call{stdin: updates.String()}, "update-ref", "--stdin")
	return err
}
