// Package git makes every git call. It runs the git binary, so that hooks, signing, LFS and the
// user's configuration all apply.
package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// ErrNoRepo is returned by Open for a folder outside any repository.
var ErrNoRepo = errors.New("not in a git repository")

// A Repo is one working tree. GitDir is its own, and CommonDir is shared with the other worktrees.
type Repo struct{ Root, GitDir, CommonDir string }

// Unset names the variables with which a hook that starts loopty would point git at the wrong place.
var Unset = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"}

// Open finds the repository that holds dir.
func Open(dir string) (*Repo, error) {
	out, err := (&Repo{Root: dir}).exec(call{env: []string{"LC_ALL=C"}},
		"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil, ErrNoRepo
	}
	if err != nil {
		return nil, err
	}
	paths := strings.Split(out, "\n")
	if len(paths) != 3 {
		return nil, stage.Stopf(stage.Git, "git is too old").Hintf("install git 2.31 or later")
	}
	return &Repo{paths[0], paths[1], paths[2]}, nil
}

// Init makes dir a repository.
func Init(dir string) (*Repo, error) {
	if _, err := (&Repo{Root: dir}).run("init", "--quiet"); err != nil {
		return nil, err
	}
	return Open(dir)
}

// A call is what a git command needs beyond its arguments.
type call struct {
	// ctx is for calls that may hang. The rest run to their end even after Ctrl+C, so that none is torn.
	ctx   context.Context
	env   []string
	stdin string
	// later gives the input once git has started, so that starting overlaps with working it out.
	later  func() string
	stdout io.Writer
	budget time.Duration
}

func (r *Repo) run(args ...string) (string, error) { return r.exec(call{}, args...) }

// ok reports whether a command that answers by its exit status said yes.
func (r *Repo) ok(args ...string) bool {
	_, err := r.run(args...)
	return err == nil
}

// exec returns stdout less its last newline. A refusal is a *stage.Stop in git's own words.
func (r *Repo) exec(c call, args ...string) (string, error) {
	var out bytes.Buffer
	said := &text.Buffer{Limit: 16 << 10}
	cmd := proc.Cmd{Args: append([]string{"git"}, args...), Dir: r.Root, Stdout: &out, Stderr: said, Budget: c.budget,
		Env: append(append([]string{"GIT_TERMINAL_PROMPT=0", "GIT_LITERAL_PATHSPECS"}, Unset...), c.env...)}
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	if c.later != nil {
		input, w := io.Pipe()
		worked := make(chan struct{})
		go func() {
			defer close(worked)
			_, _ = io.WriteString(w, c.later())
			_ = w.Close()
		}()
		cmd.Stdin = input
		defer func() { _, _ = input.Close(), <-worked }()
	}
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	if c.ctx == nil {
		c.ctx = context.Background()
	}
	result, err := proc.Run(c.ctx, cmd)
	switch words := strings.TrimSpace(said.String()); {
	case errors.Is(err, exec.ErrNotFound):
		return "", stage.Stopf(stage.Usage, "git is not on PATH (%s)", os.Getenv("PATH")).Hintf("install git, or add its folder to PATH")
	case err != nil:
		return "", err
	case result.Exit == 0:
		return strings.TrimSuffix(out.String(), "\n"), nil
	case result.TimedOut:
		return "", stage.Stopf(stage.Git, "git %s did not finish in %s: %s", args[0], c.budget, words)
	case diskIsFull(words):
		return "", stage.Stopf(stage.Internal, "git %s: %s", args[0], words).Hintf("free some disk space and run the same command again")
	case words == "":
		return "", stage.Stopf(stage.Git, "git %s: exit %d %s", args[0], result.Exit, text.Tail(out.String(), 2000))
	default:
		return "", stage.Stopf(stage.Git, "git %s: %s", args[0], words)
	}
}

func diskIsFull(words string) bool {
	for _, sign := range []string{"No space left", "Disk quota exceeded", "File too large", "Out of diskspace", "unable to write new"} {
		if strings.Contains(words, sign) {
			return true
		}
	}
	return false
}

func splitNUL(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == 0 }) }

func joinNUL(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }

// Resolve returns the object that rev names, or "".
func (r *Repo) Resolve(rev string) string {
	out, _ := r.run("rev-parse", "--quiet", "--verify", "--end-of-options", rev)
	return out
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
	// The loop asks several times an iteration, and loose refs can be read without starting git.
	head, _ := os.ReadFile(filepath.Join(r.GitDir, "HEAD"))
	if name, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/"); ok {
		if id, err := os.ReadFile(filepath.Join(r.CommonDir, "refs", "heads", name)); err == nil && len(id) > 40 && !bytes.HasPrefix(id, []byte("ref:")) {
			return strings.TrimSpace(string(id)), name
		}
	}
	ref, _ := r.run("symbolic-ref", "--quiet", "HEAD")
	return r.Resolve("HEAD"), strings.TrimPrefix(ref, "refs/heads/")
}

// IsAncestor reports whether commit b is a or descends from it. Every commit descends from "".
func (r *Repo) IsAncestor(a, b string) bool {
	return a == "" || a == b || (b != "" && r.ok("merge-base", "--is-ancestor", a, b))
}

// MergeBase returns the commit at which two histories parted.
func (r *Repo) MergeBase(a, b string) (string, error) { return r.run("merge-base", a, b) }

// Show returns a blob, named by its id or as TREE:PATH.
func (r *Repo) Show(blob string) ([]byte, error) {
	var out bytes.Buffer
	_, err := r.exec(call{stdout: &out}, "cat-file", "blob", blob)
	return out.Bytes(), err
}

// Files lists a tree's paths, all of them or those under the given ones.
func (r *Repo) Files(tree string, under ...string) ([]string, error) {
	out, err := r.run(append([]string{"ls-tree", "-r", "-z", "--name-only", tree, "--"}, under...)...)
	return splitNUL(out), err
}

// CheckIdentity fails unless git can name an author and a committer.
func (r *Repo) CheckIdentity() error {
	author := make(chan bool)
	go func() { author <- r.ok("var", "GIT_AUTHOR_IDENT") }()
	if committer := r.ok("var", "GIT_COMMITTER_IDENT"); <-author && committer {
		return nil
	}
	return stage.Stopf(stage.Git, "git cannot commit: user.name and user.email are not set").
		Hintf("run git config --global user.name NAME, and git config --global user.email ADDRESS")
}

// Tidy lets git pack its loose objects, as `git commit` would have.
func (r *Repo) Tidy() { _, _ = r.run("gc", "--auto", "--quiet") }

// Version returns what `git --version` prints.
func (r *Repo) Version() string {
	version, _ := r.run("--version") // Open has shown that git runs.
	return version
}
