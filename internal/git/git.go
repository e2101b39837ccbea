// Package git makes every git call. It runs the git binary, so that hooks, signing, LFS and the
// user's configuration all apply.
package git

import (
	"os"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A Repo is one working tree.
type Repo struct {
	Root      string // the top folder of the working files
	GitDir    string // git's folder for this working tree alone
	CommonDir string // git's folder for what all the worktrees share
}

// Open finds the repository that holds dir.
func Open(dir string) (*Repo, error) {
	// This is the one command that looks for a repository in the folders above.
	search := call{env: []string{"LC_ALL=C", "GIT_CEILING_DIRECTORIES=" + os.Getenv("GIT_CEILING_DIRECTORIES")}}
	out, err := at(dir).exec(search,
		"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if strings.Contains(gitSaid(err), "not a git repository") {
		return nil, ErrNoRepo
	}
	if err != nil {
		return nil, err
	}

	// An old git prints the option that it does not know as one more line.
	paths := strings.Split(out, "\n")
	if len(paths) != 3 {
		return nil, stage.Stopf(stage.Git, "git is too old").Hintf("install git 2.31 or later")
	}
	return &Repo{Root: paths[0], GitDir: paths[1], CommonDir: paths[2]}, nil
}

// Init makes dir a repository.
func Init(dir string) (*Repo, error) {
	if _, err := at(dir).run("init", "--quiet"); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Resolve returns the object that rev names, or "".
func (r *Repo) Resolve(rev string) string {
	return r.ask("rev-parse", "--quiet", "--verify", "--end-of-options", rev)
}

// TreeOf returns a commit's tree. The commit "" of a new repository has the empty tree.
func (r *Repo) TreeOf(commit string) (string, error) {
	if commit == "" {
		return r.run("mktree")
	}
	return r.run("rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
}

// Head returns the checked-out commit, "" before the first, and the branch, "" when detached.
func (r *Repo) Head() (commit, branch string) {
	ref := r.ask("symbolic-ref", "--quiet", "HEAD")
	return r.Resolve("HEAD"), strings.TrimPrefix(ref, "refs/heads/")
}

// IsAncestor reports whether commit b is a or descends from it. Every commit descends from "".
func (r *Repo) IsAncestor(a, b string) bool {
	if a == "" || a == b {
		return true
	}
	return b != "" && r.ok("merge-base", "--is-ancestor", a, b)
}

// MergeBase returns the commit at which two histories parted.
func (r *Repo) MergeBase(a, b string) (string, error) { return r.run("merge-base", a, b) }

// Files lists a tree's paths, all of them or those under the given ones.
func (r *Repo) Files(tree string, under ...string) ([]string, error) {
	out, err := r.run(slices.Concat([]string{"ls-tree", "-r", "-z", "--name-only", tree, "--"}, under)...)
	return splitNUL(out), err
}

// CheckIdentity fails unless git can name an author and a committer.
func (r *Repo) CheckIdentity() error {
	if r.ok("var", "GIT_AUTHOR_IDENT") && r.ok("var", "GIT_COMMITTER_IDENT") {
		return nil
	}
	return stage.Stopf(stage.Git, "git cannot commit: user.name and user.email are not set").
		Hintf("run git config --global user.name NAME, and git config --global user.email ADDRESS")
}

// Tidy lets git pack its loose objects, as `git commit` would have.
func (r *Repo) Tidy() { _, _ = r.run("gc", "--auto", "--quiet") }

// Version returns what `git --version` prints.
func (r *Repo) Version() string { return r.ask("--version") }

// enabled reports whether one of git's yes-or-no settings is on.
func (r *Repo) enabled(setting string) bool { return r.ask("config", "--type=bool", setting) == "true" }
