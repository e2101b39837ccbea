package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// TakeAgentCommits builds on the agent's own commits, and returns the last of them, or "" if it made none.
func (w *Workspace) TakeAgentCommits() (string, error) {
	tip := w.agentTip
	if tip == "" {
		return "", nil
	}

	w.agentTip = ""
	return tip, w.buildOn(tip)
}

// Accept makes the working files the base without a commit.
func (w *Workspace) Accept() error {
	w.base, w.ignored = w.tree, nil
	if err := w.keepBase(); err != nil {
		return err
	}
	return w.WriteGitIndex()
}

// Commit puts the working files on the branch. Merge is a second parent, or "".
// A hook's refusal is a *git.Refusal.
func (w *Workspace) Commit(ctx context.Context, message, merge string) error {
	var included []string
	if w.included.path != "" {
		included = []string{w.included.path}
	}

	// Hooks can take minutes. git begins no merge while something is staged, so none can be opened under them.
	staged, err := w.index.Graft(w.tree, w.headTree, included)
	if err != nil {
		return err
	}
	if err := w.index.WriteGitIndex(staged); err != nil {
		return err
	}
	if err := w.commit(ctx, git.Commit{Tree: w.tree, Message: message, Merge: merge}); err != nil {
		return err
	}

	w.ignored = nil
	return nil
}

// commit lets the hooks finish after a first signal. A second signal ends them.
func (w *Workspace) commit(ctx context.Context, c git.Commit) error {
	ctx, cancel := proc.UntilHurried(ctx)
	defer cancel()

	c.Parent, c.Ref = w.head, w.branchRef()
	c.Budget = w.Settings.CheckTimeout
	c.Env = w.HookEnv
	made, err := w.index.Commit(ctx, c)
	if err != nil {
		return err
	}

	w.made, w.head = made.Commit, made.Commit
	w.headTree = made.Tree
	w.base = made.Tree
	if made.IsOvertaken {
		if err := w.look(); err != nil {
			return err
		}
	}
	if err := w.WriteGitIndex(); err != nil {
		return err
	}
	if isAsJudged := !made.RanHooks && made.Tree == w.tree; isAsJudged {
		return nil
	}
	if err := w.Scan(); err != nil {
		return err
	}

	if isOpening := w.index.Recognize == nil; isOpening {
		return nil
	}

	// What a hook has built and git ignores would otherwise be taken for the user's.
	return w.Ledger.Inspect("a commit hook")
}

// TakeBack moves the branch back to a commit, and leaves the files as they are.
func (w *Workspace) TakeBack(commit string) error {
	if err := w.buildOn(commit); err != nil {
		return err
	}
	if err := w.rewind(commit); err != nil {
		return err
	}
	return w.WriteGitIndex()
}

// pin keeps an attempt for good, and records where before the files are touched.
func (w *Workspace) pin(e *stage.Entry, parents ...string) error {
	if e.Ref != "" {
		return nil
	}

	message := fmt.Sprintf("Attempt of iteration %d", e.Iteration)
	ref, err := w.repo.Pin(w.Run.AttemptRef(e.Iteration), w.tree, message, parents...)
	if err != nil {
		return err
	}
	e.Ref = ref
	w.pinned = w.tree
	return w.Run.SaveLive(w.Live)
}

// SetAside pins an attempt that does not land and takes it off the branch. Its files stay.
func (w *Workspace) SetAside(e *stage.Entry) error {
	if _, err := w.NeedsRecheck(); err != nil {
		return err
	}
	if err := w.pin(e, cmp.Or(w.agentTip, w.head)); err != nil {
		return err
	}
	if err := w.repo.Quit(); err != nil {
		return err
	}

	if w.agentTip == "" {
		return nil
	}
	w.agentTip = ""
	return w.rewind(w.head)
}

// UndoPaths pins an attempt, and then puts back the paths that its verdicts name.
func (w *Workspace) UndoPaths(e *stage.Entry) error {
	if err := w.pin(e, w.head); err != nil {
		return err
	}

	tree := w.tree
	for _, v := range e.Verdicts {
		if len(v.Undo) == 0 {
			continue
		}
		grafted, err := w.index.Graft(tree, cmp.Or(v.UndoTo, w.base), v.Undo)
		if err != nil {
			return err
		}
		tree = grafted
	}

	err := w.Restore(tree, e.Ref)
	e.Tree = w.tree
	return err
}

// An inclusion is what the commit under way does to a tracked file that is outside the tree.
type inclusion struct {
	path      string // "" if it does nothing
	content   string
	isDeleted bool
}

// Include gives a tracked file that is outside the tree a new content in the next commit, until Exclude is called.
// It touches no working file.
func (w *Workspace) Include(path string, content []byte) error {
	return w.include(inclusion{path: path, content: string(content)})
}

// IncludeDeletion is Include for a file that the next commit deletes.
func (w *Workspace) IncludeDeletion(path string) error {
	return w.include(inclusion{path: path, isDeleted: true})
}

func (w *Workspace) include(change inclusion) (err error) {
	if w.Settings.NoCommit {
		return nil
	}

	w.included = change
	w.tree, err = w.withIncluded(w.tree)
	return err
}

// Exclude ends what Include began. The next scan no longer finds that change, unless it was committed.
func (w *Workspace) Exclude() { w.included = inclusion{} }

func (w *Workspace) withIncluded(tree string) (with string, err error) {
	switch file := w.included; {
	case file.path == "":
		return tree, nil
	case file.isDeleted:
		with, err = w.repo.Without(tree, []string{file.path})
	default:
		with, err = w.repo.Overlay(tree, "", nil, map[string]string{file.path: file.content})
	}
	if err != nil {
		return "", fmt.Errorf("adding the plan to the commit: %w", err)
	}
	return with, nil
}

// Under --track-journal the journal is committed too, in commits that hold nothing else.

// FindJournal turns --track-journal on where the journal is tracked already, unless the user has chosen.
// It brings in the files that only a worktree has.
func (w *Workspace) FindJournal(userChose bool) error {
	var tracked []string
	if head := w.repo.Resolve("HEAD"); head != "" {
		var err error
		if tracked, err = w.repo.Files(head, w.Project.Relative(w.Run.JournalDir())); err != nil {
			return err
		}
	}
	if len(tracked) > 0 && !userChose {
		w.Settings.TrackJournal = true
	}

	for _, rel := range tracked {
		path := filepath.Join(w.Project.Repo.Root, rel)
		if !w.Settings.Worktree || text.Exists(path) {
			continue
		}
		if err := text.CopyFile(filepath.Join(w.repo.Root, rel), path); err != nil {
			return fmt.Errorf("copying the journal from the worktree: %w", err)
		}
	}

	w.AddToJournal(run.MarkdownIn(w.Run.JournalDir())...)
	return nil
}

// AddToJournal notes files for the journal's next commit.
func (w *Workspace) AddToJournal(paths ...string) {
	if s := w.Settings; s.TrackJournal && !s.NoCommit {
		w.journalFiles = append(w.journalFiles, paths...)
	}
}

// CommitJournal commits the files that wait. If a hook refuses, they wait for the next time.
func (w *Workspace) CommitJournal(ctx context.Context, subject string) error {
	if len(w.journalFiles) == 0 {
		return nil
	}

	err := w.commitJournal(ctx, subject)
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		w.Progress.Warn("a hook refused the journal's commit, which will be tried again: %s",
			text.Line(refusal.Output, 300))
		return nil
	}

	w.journalFiles = nil
	return err
}

func (w *Workspace) commitJournal(ctx context.Context, subject string) error {
	var paths []string
	for _, path := range w.journalFiles {
		rel := w.Project.Relative(path)
		paths = append(paths, rel)
		if !w.Settings.Worktree {
			continue
		}
		if err := text.CopyFile(path, filepath.Join(w.repo.Root, rel)); err != nil {
			return fmt.Errorf("copying the journal to the worktree: %w", err)
		}
	}

	tree, err := w.index.Add(w.headTree, paths)
	if err != nil || tree == w.headTree {
		return err
	}

	if err := w.Progress.Committing(); err != nil {
		return err
	}
	message := fmt.Sprintf("%s\n\nLoopty-Journal: %s\n", subject, w.Run.Name)
	return w.sparingFiles(func() error {
		return w.CommitOwn(message, func(message string) error {
			return w.commit(ctx, git.Commit{Tree: tree, Exact: true, Message: message})
		})
	})
}
