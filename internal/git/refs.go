package git

import (
	"fmt"
	"regexp"
	"slices"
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

// KeepAll points some refs at their objects, all or none.
func (r *Repo) KeepAll(objects map[string]string) error {
	var updates strings.Builder
	for ref, object := range objects {
		fmt.Fprintf(&updates, "update %s %s\n", ref, object)
	}

	_, err := r.exec(call{stdin: updates.String()}, "update-ref", "--stdin")
	return err
}

// asLoopty is the identity of commits that are on no branch.
var asLoopty = []string{
	"GIT_AUTHOR_NAME=loopty", "GIT_AUTHOR_EMAIL=loopty@localhost",
	"GIT_COMMITTER_NAME=loopty", "GIT_COMMITTER_EMAIL=loopty@localhost",
}

// commitTree makes a commit that is on no branch. It passes over a parent that is "" or is named twice.
func (r *Repo) commitTree(env []string, sign bool, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree + "^{tree}"}
	if sign {
		args = append(args, "-S")
	}
	for i, parent := range parents {
		if parent != "" && !slices.Contains(parents[:i], parent) {
			args = append(args, "-p", parent)
		}
	}
	return r.exec(call{env: env, stdin: message + "\n"}, args...)
}

// Snapshot wraps a tree in a commit that is on no branch. It needs no identity of the user's.
func (r *Repo) Snapshot(tree, message string, parents ...string) (string, error) {
	return r.commitTree(asLoopty, false, tree, message, parents...)
}

// Join makes a commit of head's files with the given parents, signed if the user's commits are.
func (r *Repo) Join(head, message string, parents ...string) (string, error) {
	return r.commitTree(nil, r.Signs(), head, message, parents...)
}

// Pin keeps a tree for good under ref, or under ref-2 and so on if that is taken, and returns the ref.
func (r *Repo) Pin(ref, tree, message string, parents ...string) (string, error) {
	commit, err := r.Snapshot(tree, message, parents...)
	if err != nil {
		return "", err
	}

	name := ref
	for n := 2; ; n++ {
		_, err := r.run("update-ref", name, commit, "")
		if err == nil {
			return name, nil
		}

		switch r.Resolve(name) {
		case commit:
			return name, nil
		case "":
			return "", err
		}
		name = fmt.Sprintf("%s-%d", ref, n)
	}
}

// Append keeps a tree under a ref, in a commit on top of those that the ref holds already. It returns that commit.
func (r *Repo) Append(ref, tree, message string) (string, error) {
	last := r.Resolve(ref)
	if last != "" && r.Resolve(last+"^{tree}") == tree {
		return last, nil
	}

	commit, err := r.Snapshot(tree, message, last)
	if err != nil {
		return "", err
	}

	_, err = r.run("update-ref", ref, commit, last)
	return commit, err
}

// CommitOf returns the commit that rev names. For a tree it makes one on top of HEAD, which is on no branch.
func (r *Repo) CommitOf(rev string) (string, error) {
	if commit := r.Resolve(rev + "^{commit}"); commit != "" {
		return commit, nil
	}

	return r.Snapshot(rev, "Work under review", r.Resolve("HEAD"))
}

// Unpin deletes a ref that Pin made, once its files are safe elsewhere.
func (r *Repo) Unpin(ref string) error {
	return r.do("update-ref", "-d", ref)
}
