package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Commit is one to be made on top of HEAD.
type Commit struct {
	Tree    string
	Parent  string // where HEAD must be
	Message string
	Merge   string        // a second parent
	Exact   bool          // the hooks may not change the tree; a hidden path they never may
	Budget  time.Duration // limits the hooks
}

// A Refusal is a commit that a hook turned down.
type Refusal struct {
	Hook   string // its name, such as pre-commit or commit-msg
	Output string // what the hooks printed
}

func (r *Refusal) Error() string { return r.Output }

// IsOfMessage reports whether it was the message that was refused, and not the files.
func (r *Refusal) IsOfMessage() bool { return r.Hook == "commit-msg" }

// ErrHeadMoved is within the error of a commit that was not made because somebody else committed first.
var ErrHeadMoved = errors.New("HEAD moved")

// Made is a commit that is on the branch.
type Made struct {
	Commit string
	Tree   string
	Hooked bool // hooks ran, so Tree and the working files may have changed
}

// Commit makes the commit through the repository's hooks and signing. ctx ends a hook.
func (x *Index) Commit(ctx context.Context, c Commit) (Made, error) {
	setup := x.commitSetup()

	var made Made
	var err error
	if setup.hooked || setup.signed || c.Merge != "" {
		made, err = x.gitCommit(ctx, c, setup)
	} else {
		made, err = x.plainCommit(c)
	}

	if err == nil && x.working == c.Tree {
		x.working = made.Tree
	}
	return made, err
}

// plainCommit is for when `git commit` would look at every file again and do nothing else.
func (r *Repo) plainCommit(c Commit) (Made, error) {
	move := r.startWaiting(nil, "update-ref", "-m", "commit: "+text.FirstLine(c.Message), "--stdin")

	commit, err := r.commitTree(nil, c.Tree, c.Message, c.Parent)
	if err != nil {
		_ = move("")
		return Made{}, err
	}

	// git moves HEAD only if it is at the old value, which is "" for a branch that must not exist yet.
	err = move(fmt.Sprintf("update HEAD %s %q\n", commit, c.Parent))
	if err != nil && r.Resolve("HEAD") != c.Parent {
		return Made{}, headMoved()
	}
	return Made{Commit: commit, Tree: c.Tree}, err
}

func headMoved() error {
	stop := stage.Stopf(stage.Git, "another commit was made just as loopty made its own").
		Hintf("run the same command again; the work is in the tree")
	return fmt.Errorf("%w: %w", ErrHeadMoved, stop)
}

func (x *Index) gitCommit(ctx context.Context, c Commit, setup commitSetup) (Made, error) {
	if err := x.load(c.Tree); err != nil {
		return Made{}, err
	}

	if head, _ := x.Head(); head != c.Parent {
		return Made{}, headMoved()
	}

	if c.Merge != "" {
		if err := os.WriteFile(filepath.Join(x.GitDir, "MERGE_HEAD"), []byte(c.Merge+"\n"), 0o666); err != nil {
			return Made{}, fmt.Errorf("starting a merge commit: %w", err)
		}
	}

	trace := x.file.path + "-trace"
	_ = os.Remove(trace) // git appends to it.
	defer func() { _ = os.Remove(trace) }()

	x.tree = ""
	env := append(x.file.env(), "GIT_TRACE2_EVENT="+trace)
	_, err := x.exec(call{ctx: ctx, env: env, stdin: c.Message, budget: c.Budget},
		"commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")

	// A post-commit hook that fails or hangs does not take the commit back.
	hooks := readHookTrace(trace)
	if err != nil && !hooks.committed {
		return Made{}, x.whyNotCommitted(ctx, c, err, hooks.failed, setup.signed)
	}

	head, _ := x.Head()
	return x.withoutStrays(Made{Commit: head, Hooked: setup.hooked}, c)
}

// whyNotCommitted tells a hook's refusal from a failure to sign, and both from the rest.
func (r *Repo) whyNotCommitted(ctx context.Context, c Commit, err error, failedHook string, signed bool) error {
	words := gitSaid(err)
	switch {
	case words == "" || ctx.Err() != nil:
		return err
	case failedHook != "":
		return &Refusal{Hook: failedHook, Output: words}
	case r.Resolve("HEAD") != c.Parent:
		return headMoved()
	case !signed:
		return err
	}

	if signing := r.CheckSigning(ctx); signing != nil {
		return signing
	}
	return err
}

// Signs reports whether the user's commits are signed.
func (r *Repo) Signs() bool { return r.enabled("commit.gpgSign") }

// CheckSigning signs a commit that is on no branch, if the user's commits are signed, and fails if git cannot.
func (r *Repo) CheckSigning(ctx context.Context) error {
	if !r.Signs() {
		return nil
	}

	tree, err := r.TreeOf("")
	if err != nil {
		return err
	}

	_, err = r.exec(call{ctx: ctx, stdin: "Try signing\n", budget: 30 * time.Second}, "commit-tree", "-S", tree)
	if words := gitSaid(err); words != "" {
		return stage.Stopf(stage.Git, "git cannot sign a commit: %s", words).
			Hintf("loopty cannot type a passphrase: unlock the key in gpg-agent or ssh-agent for the whole run, " +
				"or run git config commit.gpgSign false")
	}
	return err
}

// withoutStrays amends a commit into which a hook, with `git add -A` perhaps, has swept files that may not land.
func (x *Index) withoutStrays(made Made, c Commit) (Made, error) {
	var err error
	made.Tree, err = x.TreeOf(made.Commit)
	if err != nil || made.Tree == c.Tree {
		return made, err
	}

	changed, err := x.Differing(c.Tree, made.Tree)
	if err != nil {
		return made, err
	}

	strays := slices.DeleteFunc(changed, func(path string) bool { return !c.Exact && !x.Hidden(path) })
	if len(strays) == 0 {
		return made, nil
	}

	made.Tree, err = x.Graft(made.Tree, c.Tree, strays)
	if err != nil {
		return made, err
	}

	// The hooks have had their say, and would only sweep the files in again.
	_, err = x.file.run("", "-c", "core.hooksPath="+os.DevNull,
		"commit", "--quiet", "--amend", "--no-edit", "--allow-empty")
	made.Commit, _ = x.Head()
	return made, err
}
