package git

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/stage"
)

// A Commit is one to be made on top of HEAD.
type Commit struct {
	Tree    string
	Parent  string // where HEAD must be
	Ref     string // the branch's ref, or HEAD where that is detached
	Message string
	Merge   string        // a second parent
	Exact   bool          // the hooks may not change the tree; a hidden path they never may
	Budget  time.Duration // limits the hooks
	Env     []string      // changes their environment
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
	// RanHooks is set if a hook ran, which may have changed any file.
	RanHooks bool
	// IsOvertaken is set if HEAD has moved on already.
	IsOvertaken bool
}

// Commit makes the commit through the repository's hooks and signing. ctx ends a hook.
func (x *Index) Commit(ctx context.Context, c Commit) (Made, error) {
	if err := x.load(c.Tree); err != nil {
		return Made{}, err
	}
	if err := x.prepareParents(c); err != nil {
		return Made{}, err
	}

	// A worktree shares its branch with the first checkout, but not its submodules' commits, which the branch names.
	// A failure need not hold up the work: the worktree has them still, and is not removed until they are copied.
	if checkouts := x.WithFirstCheckout(); len(checkouts) > 1 {
		_ = checkouts[1].keepSubmoduleCommits(x.Repo)
	}

	trace := x.file.path + "-trace"
	_ = os.Remove(trace) // git appends to it.
	defer func() { _ = os.Remove(trace) }()

	x.tree = ""
	env := append(slices.Clip(c.Env), "GIT_TRACE2_EVENT="+trace)
	_, err := x.file.exec(call{ctx: ctx, env: env, stdin: c.Message, budget: c.Budget},
		"commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")

	// A post-commit hook that fails or hangs does not take the commit back.
	hooks := readHookTrace(trace)
	if err != nil && !hooks.committed {
		return Made{}, x.whyNotCommitted(ctx, c, err, hooks.failed)
	}
	if !hooks.ran {
		x.tree = c.Tree
	}

	made, err := x.withoutStrays(c, hooks)
	if err == nil && x.working == c.Tree {
		x.working = made.Tree
	}
	return made, err
}

// prepareParents sees to it that git gives the commit the parents that it asks for, and no others.
// git takes them from HEAD and MERGE_HEAD, and would conclude a person's merge with none of its changes.
func (r *Repo) prepareParents(c Commit) error {
	if command := r.Unfinished(); command != "" && (c.Merge == "" || r.PersonsOperation() != "") {
		return RefuseUnfinished(command)
	}
	if r.Resolve("HEAD") != c.Parent {
		return headMoved()
	}
	if c.Merge == "" {
		return nil
	}

	if err := r.noteOwnMerge(c.Merge); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.GitDir, "MERGE_HEAD"), []byte(c.Merge+"\n"), 0o666); err != nil {
		return fmt.Errorf("starting a merge commit: %w", err)
	}
	return nil
}

func headMoved() error {
	stop := stage.Stopf(stage.Git, "another commit was made just as loopty made its own").
		Hintf("run the same command again; the work is in the tree")
	return fmt.Errorf("%w: %w", ErrHeadMoved, stop)
}

// whyNotCommitted tells a hook's refusal from a failure to sign, and both from the rest.
func (r *Repo) whyNotCommitted(ctx context.Context, c Commit, err error, failedHook string) error {
	words := gitSaid(err)
	switch {
	case words == "" || ctx.Err() != nil:
		return err
	case failedHook != "":
		return &Refusal{Hook: failedHook, Output: words}
	case r.Resolve("HEAD") != c.Parent:
		return headMoved()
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

// findMade returns the commit that was just made. That need not be HEAD: a post-commit hook can take minutes, in which
// a person may commit, pull or switch.
func (r *Repo) findMade(c Commit, hooks hookTrace) (made Made, err error) {
	made = Made{Commit: r.Resolve("HEAD"), RanHooks: hooks.ran}
	made.Tree, err = r.TreeOf(made.Commit)
	if err != nil || made.Tree == c.Tree || hooks.committedAgain {
		return made, err
	}

	moves := r.Moves(c.Ref)
	since := slices.IndexFunc(moves, func(move Move) bool { return move.To == c.Parent })
	if since > 0 && moves[since-1].To != made.Commit {
		made.Commit, made.IsOvertaken = moves[since-1].To, true
		made.Tree, err = r.TreeOf(made.Commit)
	}
	return made, err
}

// withoutStrays returns the commit that was just made. It first amends one into which a hook, with `git add -A`
// perhaps, has swept files that may not land.
func (x *Index) withoutStrays(c Commit, hooks hookTrace) (Made, error) {
	made, err := x.findMade(c, hooks)
	if err != nil || made.Tree == c.Tree || made.IsOvertaken {
		return made, err
	}

	changed, err := x.Differing(c.Tree, made.Tree)
	if err != nil {
		return made, err
	}

	strays := slices.DeleteFunc(changed, func(path string) bool {
		isLitter := x.isLitter(path) && x.Resolve(c.Tree+":"+path) == ""
		return !c.Exact && !x.Hidden(path) && !isLitter
	})
	if len(strays) == 0 {
		return made, nil
	}

	made.Tree, err = x.Graft(made.Tree, c.Tree, strays)
	if err != nil {
		return made, err
	}

	// The hooks have had their say, and would only sweep the files in again.
	amend := append(x.withoutHooks(), "commit", "--quiet", "--amend", "--no-edit", "--allow-empty")
	_, err = x.file.run("", amend...)
	made.Commit = x.Resolve("HEAD")
	return made, err
}

// A traceEvent is a line of git's trace2 format.
type traceEvent struct {
	Event    string    `json:"event"`
	Session  string    `json:"sid"` // names the git process
	Time     time.Time `json:"time"`
	Name     string    `json:"name"` // of the command
	Worktree string    `json:"worktree"`
	Child    int       `json:"child_id"`
	Hook     string    `json:"hook_name"`
	Code     int       `json:"code"`
}

// readTrace passes over lines that a kill has cut short. A missing file has no events.
func readTrace(file string) iter.Seq[traceEvent] {
	return func(yield func(traceEvent) bool) {
		f, err := os.Open(file)
		if err != nil {
			return
		}
		defer func() { _ = f.Close() }()

		lines := bufio.NewScanner(f)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			var event traceEvent
			if json.Unmarshal(lines.Bytes(), &event) == nil && !yield(event) {
				return
			}
		}
	}
}

// A hookTrace is what the hooks of one `git commit` did.
type hookTrace struct {
	ran            bool   // there was one, of any kind
	failed         string // the one that failed or never ended, or ""
	committed      bool   // git got as far as the post-commit hook
	committedAgain bool   // that hook ran git commit itself, as one does that amends
}

// readHookTrace reads the trace of a `git commit`, which says nothing itself of the hook that stopped it.
// One event can have several hooks, and git runs them all even after one has failed.
func readHookTrace(file string) (hooks hookTrace) {
	session := ""
	notPassed := map[int]string{}

	for event := range readTrace(file) {
		// The first event is the commit's own. The gits that its hooks run write here too.
		if session == "" {
			session = event.Session
		}

		hooks.ran = hooks.ran || event.Hook != ""
		switch {
		case event.Session != session:
			hooks.committedAgain = hooks.committedAgain || (hooks.committed && event.Name == "commit")
		case event.Event == "child_start" && slices.Contains(CommitHooks, event.Hook):
			notPassed[event.Child] = event.Hook
			hooks.committed = event.Hook == "post-commit"
		case event.Event == "child_exit" && event.Code == 0:
			delete(notPassed, event.Child)
		}
	}

	// Without a trace, nothing shows that no hook ran.
	hooks.ran = hooks.ran || session == ""

	// git goes on to no other event after a refusal, so all of these are of one.
	for _, hook := range notPassed {
		hooks.failed = hook
	}
	return hooks
}
