package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/project"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Enter goes to the run's branch. In a new worktree it calls setUp.
func (w *Workspace) Enter(setUp func() error) error {
	if unfinished := w.repo.Unfinished(); unfinished != "" && !w.Settings.Worktree {
		return stage.Stopf(stage.Git, "a git %s is half done here", unfinished).
			Hintf("finish it, or run git %s --abort", unfinished)
	}
	if err := w.switchBranch(); err != nil {
		return err
	}

	// --setup is run until it has once succeeded.
	if !w.Settings.Worktree || text.Exists(project.PreparedFile(w.repo)) {
		return nil
	}
	if err := setUp(); err != nil {
		return err
	}
	if err := w.undoSetupEdits(); err != nil {
		return err
	}
	return os.WriteFile(project.PreparedFile(w.repo), nil, 0o600)
}

func (w *Workspace) switchBranch() error {
	s := w.Settings
	if _, branch := w.repo.Head(); s.Branch == "" || branch == s.Branch {
		return nil
	}

	survey, err := w.survey(project.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if len(survey.Edited) > 0 && !s.IncludeDirty && !s.NoCommit {
		return w.refuseEdits(survey.Edited)
	}
	return w.repo.Switch(s.Branch, w.From)
}

// undoSetupEdits takes out what --setup did to tracked files, since that is no one's work.
func (w *Workspace) undoSetupEdits() error {
	survey, err := w.survey(project.IndexFile(w.repo))
	if err != nil || len(survey.Edited) == 0 {
		return err
	}

	w.markUsersFiles(survey.Untracked, survey.Ignored)
	if err := w.adoptHead(); err != nil {
		return err
	}
	if _, err := w.pinAndRestore(w.headTree, w.Run.SetupRef()); err != nil {
		return err
	}

	w.Progress.Warn("--setup changed %s; that is undone, and kept at %s", text.List(survey.Edited), w.Run.SetupRef())
	return nil
}

// survey starts loopty's index afresh in a file, and returns what git sees in the checkout.
func (w *Workspace) survey(indexFile string) (git.Survey, error) {
	outside := slices.Clone(w.Outside)
	if goal, err := filepath.Rel(w.repo.Root, w.GoalFile); err == nil && filepath.IsLocal(goal) {
		outside = append(outside, goal)
	}

	index, survey, err := w.repo.NewIndex(indexFile, outside...)
	if err != nil {
		return git.Survey{}, err
	}

	*w = Workspace{Options: w.Options, repo: w.repo, index: index, tracker: w.tracker}
	if w.Settings.NoCommit {
		w.staged, _ = index.Staged() // An index with conflicts has no tree.
	}
	return survey, nil
}

// Open sorts what is uncommitted. It is carried work if the tree is still the one that the last entry recorded,
// and otherwise it is the user's.
func (w *Workspace) Open(ctx context.Context, last stage.Entry) error {
	survey, err := w.survey(project.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if err := w.sortUncommitted(ctx, survey, last); err != nil {
		return err
	}
	if err := w.saveUsersFiles(); err != nil {
		return err
	}
	if !w.Carrying() {
		return nil
	}

	carried, err := w.repo.Change(w.base, w.tree)
	if err != nil {
		return err
	}
	return w.Progress.Secrets.Learn(carried)
}

func (w *Workspace) sortUncommitted(ctx context.Context, survey git.Survey, last stage.Entry) error {
	found, err := w.findCarried(survey, last)
	if err != nil || found.carried {
		return err
	}

	s := w.Settings
	if found.surveyed && s.Worktree && w.repo.Unfinished() != "" {
		return w.dropMerge(last)
	}
	if len(found.recorded) > 0 && len(survey.Edited) == 0 && !s.IncludeDirty {
		w.Progress.Warn("the tree has changed since iteration %d, so its new files now count as yours "+
			"and will not be committed: %s", last.Iteration, text.List(found.recorded))
	}

	clear(w.index.Theirs)
	if s.IncludeDirty {
		w.markUsersFiles(nil, survey.Ignored)
		return w.commitUsersWork(ctx)
	}

	w.markUsersFiles(survey.Untracked, survey.Ignored)
	switch {
	case s.NoCommit:
		return w.adoptHead()
	case len(survey.Edited) > 0:
		return w.refuseEdits(survey.Edited)
	}
	return w.adoptCleanHead()
}

// A finding is how the uncommitted files compare with the last entry's tree.
type finding struct {
	// surveyed is set if there was anything to compare.
	surveyed bool
	// carried is set if they are that entry's work, which the workspace has then taken up.
	carried bool
	// recorded lists the untracked files that the entry's tree holds.
	recorded []string
}

// findCarried changes no file.
func (w *Workspace) findCarried(survey git.Survey, last stage.Entry) (finding, error) {
	if len(survey.Edited)+len(survey.Untracked) == 0 {
		return finding{}, nil
	}
	files, err := w.repo.Files(last.Tree)
	if err != nil {
		return finding{}, nil // A fresh clone lacks that tree, and has no carried work either.
	}

	slices.Sort(files)
	found := finding{surveyed: true}
	var theirs []string
	for _, path := range survey.Untracked {
		if _, recorded := slices.BinarySearch(files, path); recorded {
			found.recorded = append(found.recorded, path)
		} else {
			theirs = append(theirs, path)
		}
	}

	w.markUsersFiles(theirs, survey.Ignored)
	if err := w.adoptHead(); err != nil {
		return found, err
	}
	now, err := w.repo.Fingerprint(w.tree)
	if err != nil {
		return found, err
	}
	was, _ := w.repo.Fingerprint(last.Tree)

	if !w.Settings.NoCommit {
		found.carried = now == was && w.Carrying()
		return found, nil
	}

	hasAccepted := last.Accepted != "" && w.repo.Resolve(last.Accepted+"^{tree}") != ""
	if now == was && hasAccepted && w.head == last.Base {
		w.base = last.Accepted
	}
	found.carried = true
	return found, nil
}

// dropMerge takes out a merge that is half done. Only a flow starts one in a worktree, and it will start it again.
func (w *Workspace) dropMerge(last stage.Entry) error {
	if _, err := w.pinAndRestore(w.base, w.Run.UndoneRef(last.Iteration)); err != nil {
		return err
	}
	if err := w.repo.Quit(); err != nil {
		return err
	}
	return w.Publish()
}

// commitUsersWork is --include-dirty.
func (w *Workspace) commitUsersWork(ctx context.Context) error {
	if err := w.adoptHead(); err != nil || !w.Carrying() {
		return err
	}
	change, err := w.repo.Change(w.BaseRev(), w.tree)
	if err != nil {
		return err
	}

	secrets, err := check.Secrets(w.repo).Judge(ctx, change)
	if err != nil {
		return err
	}
	if secrets.Result != stage.Pass && !w.Settings.NoSecretCheck {
		return stage.Stopf(stage.Usage, "--include-dirty would commit %s", secrets.Summary).
			Hintf("list that file in .gitignore, or pass --no-secret-check")
	}

	err = w.commit(ctx, git.Commit{Tree: w.tree, Message: "Commit the work that was here before the loop\n"})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused to commit your edits: %s", refusal.Output).
			Hintf("commit them yourself, or pass --worktree")
	}
	if err != nil {
		return err
	}

	w.Progress.Say("committed your %s as %s", text.Count(len(change.Files), "changed file"), text.ShortCommit(w.head))
	return nil
}
