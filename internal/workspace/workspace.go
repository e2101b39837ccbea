// Package workspace keeps a run's checkout right: it knows whose files are whose, and it pins, commits and restores.
//
// Three trees describe a checkout. The head's tree is what the branch holds. The base is the last tree that was
// accepted, which is the head's except under --no-commit. The working tree is the files as they are, less the user's
// own and .loopty/. Where it differs from the base, work is being carried.
//
// The package holds these rules, and e2e/sequence_test.go checks the first six after every step of random sequences.
//
//  1. loopty overwrites nothing that it has no copy of. A tree is pinned before its files are put back, and whatever
//     else stands in the way is moved aside. A command that says it changed nothing changed nothing (restore.go).
//  2. The user's files stay the user's, wherever an agent moves them. They are written down and copied before any
//     agent starts. They enter no commit and no pin, and a loss is reported with the command that makes it good
//     (userfiles.go, and package keep).
//  3. A commit holds what the agent changed and nothing else. Every scan starts from git's own index, and what was
//     uncommitted at the start is either recorded as carried work or is the user's (open.go, snapshot.go).
//  4. A person's commits and pulls stay on the branch, whenever they are made. The reflog says who moved the branch.
//     A commit that was pushed is never taken off it in silence (history.go).
//  5. What lands is the tree that was judged, and it went through the user's hooks (land.go, commit.go).
//  6. The same command always goes on. Each step that a kill could leave half done is written down first, and the
//     next invocation finishes it (recover.go, restore.go).
//  7. A worktree behaves like the checkout, with the same hooks and submodules (place.go).
//  8. An agent's push fails, and a ref that it deletes is pinned. What else it does beyond the files, such as a stash,
//     is said in one warning each. watch.go holds this rule.
package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/workspace/keep"
)

// A Workspace is the checkout that a run works in, as loopty last saw it.
type Workspace struct {
	Options
	// Ledger keeps the files that git does not protect. It is set once the checkout is locked.
	Ledger *keep.Ledger

	repo  *git.Repo
	index *git.Index
	// journalFiles lists the journal's files that are yet to be committed.
	journalFiles []string

	// untracked lists the untracked files that were the user's at the start.
	untracked []string
	user      userEdits
	// Under --no-commit, staged is the tree in the user's index, or "" if that is not to be put back.
	// keptBase is then the commit that keeps the latest base, or "".
	staged   string
	keptBase string

	head     string
	branch   string
	headTree string
	base     string
	tree     string
	// made is the last commit that loopty made.
	made string
	// seen is what was checked out at the last look.
	seen position
	// ignored lists the files that git ignores and that agents have made since the base was accepted.
	ignored []string
	// agentTip is the last of the agent's own commits, while they may stay and are yet to be taken or left.
	agentTip string
	// included is what the commit under way does to a file that is outside the tree.
	included inclusion

	// pinned is the last tree that may be overwritten without another pin.
	pinned string
	// needsRecheck is set once the checks may have seen other files than the working tree's.
	needsRecheck bool
	underChecks  editsUnderChecks
	swept        sweep

	// touched is set while something other than the worker may have changed the checkout.
	touched bool
}

// Options says which checkout a run needs.
type Options struct {
	Project  run.Project
	Run      run.Run
	Settings *config.Loop
	Progress *progress.Reporter
	// Live is what other shells see, and what the next invocation goes on from after a kill.
	Live *run.Live
	// From is where a new branch starts. "" is HEAD.
	From string
	// Outside lists paths, from the repository's root, that are no part of the tree. A folder ends in a slash.
	Outside []string
	// GoalFile is no part of the tree either. It may be "".
	GoalFile string
	// Borrowed is set for a command that has none of the loop's flags.
	Borrowed bool
	// HookEnv changes the environment of the commit hooks, which can run the agent's code as a check can.
	HookEnv []string
}

// Repo returns the checkout's repository.
func (w *Workspace) Repo() *git.Repo { return w.repo }

// Dir returns where agents and checks run: the project's folder, or its twin in a worktree.
func (w *Workspace) Dir() string { return w.Project.DirIn(w.repo.Root) }

// Head returns the commit that the run builds on. It is "" before a repository's first.
func (w *Workspace) Head() string { return w.head }

// Branch returns the run's branch. It is "" on a detached HEAD.
func (w *Workspace) Branch() string { return w.branch }

// Base returns the last tree that was accepted.
func (w *Workspace) Base() string { return w.base }

// Tree returns the tree of the working files.
func (w *Workspace) Tree() string { return w.tree }

// Carrying reports whether the working files hold work that has not been accepted.
func (w *Workspace) Carrying() bool { return w.tree != w.base }

// HasAgentCommits reports whether the agent made commits that may stay.
func (w *Workspace) HasAgentCommits() bool { return w.agentTip != "" }

// BaseRev names what a change is measured from: the head if that is the base, and otherwise the base's tree.
func (w *Workspace) BaseRev() string {
	if w.head == "" || w.base != w.headTree {
		return w.base
	}
	return w.head
}

// ChangeSince describes the working files against a commit. The commit "" of a new repository has no files.
func (w *Workspace) ChangeSince(commit string) (stage.Change, error) {
	if commit == "" {
		var err error
		if commit, err = w.repo.TreeOf(""); err != nil {
			return stage.Change{}, err
		}
	}

	change, err := w.repo.Change(commit, w.tree)
	change.Ignored = w.ignored
	return change, err
}

// Identify names a tree's files outside .loopty/, so that committing the journal changes nothing.
func (w *Workspace) Identify(tree string) string {
	if !w.Settings.TrackJournal {
		return tree
	}

	id, err := w.repo.Fingerprint(tree)
	if err != nil {
		return tree
	}
	return id
}

// A State is what a prompt needs to know of the checkout.
type State struct {
	// Work identifies the working files.
	Work     string
	Carrying bool
}

// State returns how the checkout stands.
func (w *Workspace) State() State { return State{Work: w.Identify(w.tree), Carrying: w.Carrying()} }

// IterationTrailer ends the message of an iteration's commit.
func IterationTrailer(iteration int) string { return fmt.Sprintf("Loopty-Iteration: %d\n", iteration) }

// HeadIsOurs reports whether loopty made the head, which its trailers show.
func (w *Workspace) HeadIsOurs() bool {
	if w.head == "" {
		return false
	}
	lines, _ := w.repo.Log("%B", "-1")
	return strings.Contains(strings.Join(lines, ""), "\nLoopty-")
}

// Name is how a message calls a branch.
func Name(branch string) string { return cmp.Or(branch, "a detached HEAD") }

// adoptHead takes whatever is checked out as the commit to build on.
func (w *Workspace) adoptHead() error {
	if err := w.adoptCleanHead(); err != nil {
		return err
	}
	if err := w.Scan(); err != nil {
		return err
	}

	if w.Settings.NoCommit {
		w.base = w.tree
	}
	return nil
}

// adoptCleanHead is adoptHead for working files that are known to match.
func (w *Workspace) adoptCleanHead() error {
	head, branch := w.repo.Head()
	w.branch = branch
	if err := w.buildOn(head); err != nil {
		return err
	}

	w.tree = w.headTree
	return nil
}

// buildOn makes a commit the head and the base. It changes nothing in git.
func (w *Workspace) buildOn(commit string) error {
	tree, err := w.repo.TreeOf(commit)
	if err != nil {
		return err
	}

	w.head = commit
	w.headTree = tree
	w.base = tree
	return nil
}

// Scan reads the working files again.
func (w *Workspace) Scan() error {
	tree, err := w.scanFrom(w.base)
	if err != nil {
		return err
	}
	tree, err = w.withIncluded(tree)
	if err != nil {
		return err
	}
	w.tree = tree
	return nil
}

// WriteGitIndex brings git's own index into line with the head, dropping whatever an agent staged.
func (w *Workspace) WriteGitIndex() error {
	if w.Settings.NoCommit {
		return nil
	}
	return w.index.WriteGitIndex(w.headTree)
}

// without returns the paths that are not among the others.
func without(paths, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return found
	})
}

// among returns the paths that are among the others.
func among(paths, others []string) []string { return without(paths, without(paths, others)) }

// splitByTree sorts paths into those that a tree lacks and those that it holds.
func splitByTree(repo *git.Repo, paths []string, tree string) (lacks, holds []string, err error) {
	if len(paths) == 0 {
		return nil, nil, nil
	}

	files, err := repo.Files(tree)
	if err != nil {
		return nil, nil, err
	}

	lacks = without(paths, files)
	return lacks, without(paths, lacks), nil
}
