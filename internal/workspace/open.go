package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Enter goes to the run's branch. In a new worktree it calls setUp.
func (w *Workspace) Enter(setUp func() error) error {
	// In a worktree, a flow may have left a merge of its own.
	if command := w.repo.Unfinished(); command != "" && (!w.Settings.Worktree || w.repo.PersonsOperation() != "") {
		return git.RefuseUnfinished(command)
	}
	if err := w.finishRestore(); err != nil {
		return err
	}
	if err := w.switchBranch(); err != nil {
		return err
	}

	// --setup is run until it has once succeeded.
	if !w.Settings.Worktree || text.Exists(run.PreparedFile(w.repo)) {
		return nil
	}
	if err := w.sparingSettings(setUp); err != nil {
		return err
	}
	if err := w.undoSetupEdits(); err != nil {
		return err
	}
	return w.markPrepared()
}

func (w *Workspace) switchBranch() error {
	s := w.Settings
	if _, branch := w.repo.Head(); s.Branch == "" || branch == s.Branch {
		return nil
	}

	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if len(survey.Edited) > 0 && !s.IncludeDirty && !s.NoCommit {
		return w.refuseEdits(survey.Edited)
	}

	// git changes the files before it moves HEAD. If a kill falls in between, they are put back.
	if err := w.adoptCleanHead(); err != nil {
		return err
	}
	if target := w.repo.SwitchTarget(s.Branch, w.From); target != w.head {
		if err := w.writeNote(byRestore, target, w.headTree); err != nil {
			return err
		}
	}

	err = w.repo.Switch(s.Branch, w.From)
	if wasCutShort := err != nil && stage.AsStop(err).Reason != stage.Git; wasCutShort {
		return err
	}
	return errors.Join(err, w.dropNote())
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

	*w = Workspace{
		Options: w.Options, Ledger: w.Ledger, repo: w.repo, index: index, journalFiles: w.journalFiles, swept: w.swept,
	}
	return survey, nil
}

// Open sorts what is uncommitted. It is carried work if the tree is still the one that the last entry recorded,
// and otherwise it is the user's.
func (w *Workspace) Open(ctx context.Context, last stage.Entry) error {
	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if err := w.sortUncommitted(ctx, survey, last); err != nil {
		return err
	}
	w.noteStaged()
	if err := w.repo.StartAgentTrace(); err != nil {
		return err
	}

	// The person who has committed since may have taken that entry's failing work along.
	if last.Outcome == stage.Carried && w.head != last.Base && w.repo.IsAncestor(last.Base, w.head) && !w.Carrying() {
		w.noteSweep(last.Base, w.head)
	}

	if err := w.startLedger(survey); err != nil {
		return err
	}
	if err := w.keepBase(); err != nil {
		return err
	}
	if !w.Carrying() {
		return nil
	}

	carried, err := w.repo.Change(w.base, w.tree)
	if err != nil {
		return err
	}
	return w.Progress.Secrets.Learn(carried, w.Settings.AllowSecret...)
}

func (w *Workspace) sortUncommitted(ctx context.Context, survey git.Survey, last stage.Entry) error {
	found, err := w.findCarried(survey, last)
	if err != nil || found.carried {
		return err
	}

	// A merge that is half done is taken out. Only a flow starts one in a worktree, and it will start it again.
	s := w.Settings
	if found.surveyed && s.Worktree && w.repo.Unfinished() != "" {
		if _, err := w.DropCarried(last.Iteration); err != nil {
			return err
		}
		if err := w.repo.Quit(); err != nil {
			return err
		}
		return w.WriteGitIndex()
	}

	edited := w.committable(survey.Edited)
	if len(found.recorded) > 0 && len(edited) == 0 && !s.IncludeDirty {
		w.Progress.Warn("the tree has changed since iteration %d, so its new files now count as yours "+
			"and will not be committed: %s", last.Iteration, text.List(found.recorded))
	}

	clear(w.index.UserFiles)
	w.hide(survey.Ignored)
	if s.IncludeDirty {
		return w.commitUsersWork(ctx, found.unlanded)
	}

	w.hide(survey.Untracked)
	switch {
	case s.NoCommit:
		return w.adoptHead()
	case len(edited) > 0:
		return w.refuseEdits(edited)
	}
	return w.adoptCleanHead()
}

// committable drops the files that git refused in the last scan. No commit can take their edits.
func (w *Workspace) committable(edited []string) []string {
	return slices.DeleteFunc(slices.Clone(edited), func(path string) bool {
		return slices.ContainsFunc(w.index.Unaddable, func(file git.Unaddable) bool { return file.Path == path })
	})
}

func (w *Workspace) refuseEdits(edited []string) error {
	verb := "have"
	if len(edited) == 1 {
		verb = "has"
	}
	stop := stage.Stopf(stage.Usage, "%s %s uncommitted edits: %s",
		text.Count(len(edited), "tracked file"), verb, text.List(edited))

	switch {
	case w.Settings.Worktree:
		return stop.Hintf("they are in the run's worktree, %s; commit or stash them there", w.repo.Root)
	case w.Borrowed:
		return stop.Hintf("commit or stash them first")
	}
	return stop.Hintf("commit them, or pass --include-dirty or --worktree")
}

// A finding is how the uncommitted files compare with the last entry's tree.
type finding struct {
	// surveyed is set if there was anything to compare.
	surveyed bool
	// carried is set if they are that entry's work, which the workspace has then taken up.
	carried bool
	// recorded lists the untracked files that the entry's tree holds.
	recorded []string
	// unlanded lists the paths at which that entry left work which no commit has taken since.
	unlanded []string
}

// findCarried changes no file.
func (w *Workspace) findCarried(survey git.Survey, last stage.Entry) (finding, error) {
	if len(survey.Edited)+len(survey.Untracked) == 0 {
		return finding{}, nil
	}
	if last.Tree == "" || w.repo.Resolve(last.Tree+"^{tree}") == "" {
		return finding{}, nil // A fresh clone lacks that tree, and has no carried work either.
	}

	theirs, recorded, err := splitByTree(w.repo, survey.Untracked, last.Tree)
	if err != nil {
		return finding{}, err
	}

	w.hide(slices.Concat(theirs, survey.Ignored))
	if err := w.adoptHead(); err != nil {
		return finding{}, err
	}

	expected, unlanded, err := w.leftBy(last)
	if err != nil {
		return finding{}, err
	}

	found := finding{surveyed: true, recorded: recorded, unlanded: unlanded}
	isAsLeft := slices.ContainsFunc([]string{last.Tree, expected}, func(tree string) bool {
		changed, err := w.changedSince(tree)
		return err == nil && len(changed) == 0
	})
	if !w.Settings.NoCommit {
		found.carried = isAsLeft && w.Carrying()
		return found, nil
	}

	hasAccepted := last.Accepted != "" && w.repo.Resolve(last.Accepted+"^{tree}") != ""
	if isAsLeft && hasAccepted && w.head == last.Base {
		w.base = last.Accepted
	}
	found.carried = true
	return found, nil
}

// leftBy returns the tree that an entry left, with whatever has been committed or pulled since,
// and the paths at which it still holds that entry's work.
func (w *Workspace) leftBy(last stage.Entry) (tree string, unlanded []string, err error) {
	stoodOn, err := w.repo.TreeOf(cmp.Or(last.Commit, last.Base))
	if err != nil {
		return last.Tree, nil, nil // That commit has been rewritten and pruned.
	}

	tree, contested, err := w.index.Replay(last.Tree, stoodOn, w.headTree)
	if err != nil {
		return "", nil, err
	}

	left, err := w.repo.Differing(stoodOn, last.Tree)
	return tree, without(left, contested), err
}

// commitUsersWork is --include-dirty. The unlanded paths hold work that has not passed its checks, and stay carried.
func (w *Workspace) commitUsersWork(ctx context.Context, unlanded []string) error {
	if err := w.adoptHead(); err != nil || !w.Carrying() {
		return err
	}

	tree, err := w.index.Graft(w.tree, w.headTree, unlanded)
	if err != nil {
		return err
	}
	if tree != w.tree {
		w.Progress.Warn("--include-dirty leaves out %s, where work is carried that has not passed its checks",
			text.List(unlanded))
	}
	if tree == w.headTree {
		return nil
	}

	change, err := w.repo.Change(w.BaseRev(), tree)
	if err != nil {
		return err
	}

	secrets, err := secret.Check(w.repo, w.Settings.AllowSecret...).Judge(ctx, change)
	if err != nil {
		return err
	}
	if secrets.Result != stage.Pass && !w.Settings.NoSecretCheck {
		return stage.Stopf(stage.Usage, "--include-dirty would commit %s", secrets.Summary).
			Hintf("list that file in .gitignore, or pass --allow-secret for it")
	}

	err = w.CommitOwn("Commit the work that was here before the loop\n", func(message string) error {
		return w.commit(ctx, git.Commit{Tree: tree, Message: message})
	})
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		return stage.Stopf(stage.Git, "a hook refused to commit your edits: %s", refusal.Output).
			Hintf("commit them yourself, or pass --worktree")
	}
	if err != nil {
		return err
	}

	w.Progress.Say("committed your %s as %s", text.Count(len(change.Files), "changed file"), text.ShortCommit(w.made))
	return nil
}
