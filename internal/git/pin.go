package git

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/text"
)

// asLoopty is the identity of commits that are on no branch.
var asLoopty = []string{
	"GIT_AUTHOR_NAME=loopty", "GIT_AUTHOR_EMAIL=loopty@localhost",
	"GIT_COMMITTER_NAME=loopty", "GIT_COMMITTER_EMAIL=loopty@localhost",
}

func (r *Repo) commitTree(env []string, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for i, parent := range parents {
		if parent != "" && !slices.Contains(parents[:i], parent) {
			args = append(args, "-p", parent)
		}
	}
	return r.exec(call{env: env, stdin: message}, args...)
}

// Snapshot wraps a tree in a commit that is on no branch. It needs no identity of the user's.
func (r *Repo) Snapshot(tree, message string, parents ...string) (string, error) {
	return r.commitTree(asLoopty, tree, message+"\n", parents...)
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

// Fingerprint names a tree's contents outside .loopty/.
func (r *Repo) Fingerprint(tree string) (string, error) {
	out, err := r.run("ls-tree", "-r", "-z", tree)
	lines := slices.DeleteFunc(splitNUL(out), func(line string) bool {
		_, path, _ := strings.Cut(line, "\t")
		return IsOurs(path)
	})
	return text.Hash(joinNUL(lines)), err
}
