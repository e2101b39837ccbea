package workspace

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// One rule says whose a change is. The checkout is the agent's from its start to the end of its checks, and the
// user's at every other time: in a wait, a cooldown, a wrap-up with no tools, and between invocations.
//
// What the user does in their own time is neither committed nor undone. Their new files join their own. Their edits
// to tracked files are left out of every tree, and no agent or check starts while those are there.

// userEdits is what the workspace knows of the time in which the user had the checkout.
type userEdits struct {
	// given is the tree that the user was left with, and follows their commits. It is "" once it has no more use.
	given string
	// paths lists the tracked files that they have edited since, and not committed.
	paths []string
	// committed lists the paths that their commits and pulls have changed during the run.
	committed []string
}

// A position is what was checked out at one moment.
type position struct{ head, branch string }

// look is the one look at the checkout that is made whenever it changes hands. It builds on what a person has
// committed or pulled.
//
// A person may commit again just after it. So what follows goes by the position that was seen, or that commit would be
// taken for an agent's or a check's, and undone.
func (w *Workspace) look() error {
	if err := w.YieldToPerson(); err != nil {
		return err
	}
	return w.followPerson()
}

// YieldToPerson stops the run if a person is in the middle of a git operation, or has left the branch.
func (w *Workspace) YieldToPerson() error {
	if command := w.repo.PersonsOperation(); command != "" {
		return w.stepAside(git.RefuseUnfinished(command))
	}

	w.seen.head, w.seen.branch = w.repo.Head()
	if w.seen.branch != w.branch && w.personSwitched() {
		return w.stepAside(w.refuseSwitch(w.seen.branch))
	}
	return nil
}

// stepAside pins the work of the iteration under way, and returns why the run stops. It touches no file, no branch
// and not git's index. The iteration stays pending, and the next invocation finishes it.
func (w *Workspace) stepAside(why *stage.Stop) error {
	pending := w.Live.Pending
	if pending == nil {
		return why
	}

	// Before its snapshot, the agent's work is known only from the files.
	own := cmp.Or(w.user.given, w.tree)
	if wasWorking := pending.Entry.Tree == "" && pending.Entry.Role.Writes(); wasWorking {
		w.tree = own
		if w.user.given == "" {
			var err error
			if own, err = w.scanBesideOperation(); err != nil {
				return err
			}
		}
	}

	if w.Carrying() {
		if err := w.pin(&pending.Entry, w.head); err != nil {
			return err
		}
		why.Message += "; loopty has touched nothing, and its work is pinned at " + pending.Entry.Ref
	}
	if err := w.recordGiven(own); err != nil {
		return err
	}
	return why
}

// scanBesideOperation reads the working files, and returns them less what an open operation has brought.
// git stages all of that, so the rest is the agent's.
func (w *Workspace) scanBesideOperation() (own string, err error) {
	if err := w.Scan(); err != nil || w.repo.Unfinished() == "" {
		return w.tree, err
	}

	brought, err := w.repo.StagedPaths()
	if err != nil {
		return "", err
	}
	return w.index.Graft(w.tree, "HEAD", brought)
}

// recordGiven notes the tree that the user has, also for the invocation after a kill.
func (w *Workspace) recordGiven(tree string) error {
	w.user.given = tree

	pending := w.Live.Pending
	if pending == nil || pending.Given == tree {
		return nil
	}
	pending.Given = tree
	return w.Run.SaveLive(w.Live)
}

// Lend leaves the checkout to the user while pause runs, in the middle of an iteration.
func (w *Workspace) Lend(pause func() error) error {
	if err := w.look(); err != nil {
		return err
	}
	given, err := w.scanFrom(w.tree)
	if err != nil {
		return err
	}
	if err := w.Ledger.Inspect("the agent"); err != nil {
		return err
	}
	if err := w.recordGiven(given); err != nil {
		return err
	}

	failure := pause()
	if err := w.look(); err != nil {
		return err
	}
	return cmp.Or(w.sortUsersChanges(), failure)
}

// Take takes the checkout from the user, for an iteration or for checks between two. It fails if they have left edits.
func (w *Workspace) Take() error {
	if w.touched {
		if err := w.UndoSideEffects("a check", false); err != nil {
			return err
		}
	}

	// The working tree holds none of the user's edits, so those that were found earlier are found again.
	w.user.given = w.tree
	if err := w.Follow(); err != nil {
		return err
	}
	if flowIsMerging := w.repo.Unfinished() != ""; flowIsMerging {
		return w.recordGiven("")
	}

	if err := w.sortUsersChanges(); err != nil {
		return err
	}
	if err := w.RefuseEdits(); err != nil {
		return err
	}
	return w.repo.StartAgentTrace()
}

// sortUsersChanges finds what the user has done to the files since they were given them.
func (w *Workspace) sortUsersChanges() error {
	given := w.user.given
	for _, path := range w.user.paths {
		delete(w.index.UserFiles, path)
	}
	w.user.paths = nil

	now, err := w.claimAfterPause(given)
	if err != nil {
		return err
	}
	w.noteStaged()
	if now == given {
		return w.recordGiven("")
	}

	changed, err := w.repo.Differing(given, now)
	if err != nil {
		return err
	}
	edited, err := w.editsAmong(changed, now)
	if err != nil {
		return err
	}
	if err := w.adoptUsersChanges(now, without(changed, edited)); err != nil {
		return err
	}
	if len(edited) == 0 {
		return w.recordGiven("")
	}

	w.leaveToUser(edited)
	w.tree, err = w.index.Graft(w.tree, given, edited)
	if err != nil {
		return err
	}
	return w.recordGiven(given)
}

// editsAmong returns those of the user's changes that stand in the run's way. A file that they have committed, or put
// back as the branch has it, does not. Under --no-commit neither does one that holds no unjudged work.
func (w *Workspace) editsAmong(changed []string, now string) ([]string, error) {
	uncommitted, err := w.repo.Differing(cmp.Or(w.repo.Resolve("HEAD"), w.headTree), now)
	if err != nil || !w.Settings.NoCommit {
		return among(changed, uncommitted), err
	}

	unjudged, err := w.repo.Differing(w.base, w.user.given)
	return among(among(changed, uncommitted), unjudged), err
}

// adoptUsersChanges takes some paths as they are now, so that they count as no agent's work.
func (w *Workspace) adoptUsersChanges(now string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}

	judged := w.tree
	trees := []*string{&w.tree}
	if w.Settings.NoCommit {
		trees = append(trees, &w.base)
	}
	pending := w.Live.Pending
	if pending != nil {
		trees = append(trees, &pending.Before)
	}

	for _, tree := range trees {
		grafted, err := w.index.Graft(*tree, now, paths)
		if err != nil {
			return err
		}
		*tree = grafted
	}

	if pending != nil && pending.Entry.Tree != "" && w.tree != judged {
		pending.Entry.Tree = w.tree
		w.needsRecheck = true
	}
	return w.keepBase()
}

// leaveToUser keeps the user's edits of some tracked files out of every tree, commit and restore.
func (w *Workspace) leaveToUser(paths []string) {
	w.user.paths = paths
	w.hide(paths)
}

// scanFrom returns the working files less the user's edits. Where the user has edited one of the agent's files,
// it has the agent's version.
func (w *Workspace) scanFrom(base string) (string, error) {
	tree, err := w.index.Scan(base)
	if err != nil || len(w.user.paths) == 0 {
		return tree, err
	}
	return w.index.Graft(tree, w.user.given, w.user.paths)
}

// RefuseEdits fails while the user has edits in tracked files, since an agent or a check would build on them.
func (w *Workspace) RefuseEdits() error {
	if len(w.user.paths) == 0 {
		return nil
	}
	return w.refuseEdits(w.user.paths)
}

// UserEditedWork reports whether the user has edits in a file of the work, which therefore cannot be taken out.
func (w *Workspace) UserEditedWork() bool {
	if len(w.user.paths) == 0 {
		return false
	}

	work, err := w.repo.Differing(w.base, w.tree)
	return err != nil || slices.ContainsFunc(work, func(path string) bool { return slices.Contains(w.user.paths, path) })
}

// CameFromGit reports whether the file at an absolute path is as a person's commit, pull or switch has left it.
// To put it back would undo their change, or a teammate's.
func (w *Workspace) CameFromGit(path string) bool {
	name, isInside := strings.CutPrefix(path, w.repo.Root+"/")
	if !isInside || w.head == "" {
		return false
	}

	w.seen.head, w.seen.branch = w.repo.Head()
	if w.repo.PersonsOperation() != "" || (w.seen.branch != w.branch && w.personSwitched()) {
		return w.headHolds(path) || w.repo.Tracks(path)
	}

	tip := w.PersonsTip()
	isYetToBeFollowed := w.repo.Resolve(tip+":"+name) != w.repo.Resolve(w.head+":"+name)
	return (isYetToBeFollowed || slices.Contains(w.user.committed, name)) && w.repo.IsAsIn(tip, name)
}

// A sweep is a person's commit that may have taken in work of the agent's, as `git commit -a` does.
type sweep struct {
	// commit is "" if there was none.
	commit string
	// announced is set once the user has heard that it fails.
	announced bool
}

// noteSweep records that a person's commit may hold unjudged work. The secrets check reads only what is yet to be
// committed, so it is made here.
func (w *Workspace) noteSweep(from, commit string) {
	if w.swept.commit == commit {
		return
	}
	w.swept = sweep{commit: commit}

	secrets, _ := secret.InCommits(w.repo, from, commit, w.Settings.AllowSecret)
	if len(secrets) > 0 && !w.Settings.NoSecretCheck {
		w.Progress.Warn("your commit %s may have taken in work of the agent's, and seems to hold a secret in %s",
			text.ShortCommit(commit), secrets[0].Path)
	}
}

// Swept reports whether a person's commit may hold work of the agent's that has not passed the checks since.
func (w *Workspace) Swept() bool { return w.swept.commit != "" }

// NoteVerdict is told what failed when the checks ran on the working files. That is the zero verdict if all passed.
func (w *Workspace) NoteVerdict(failed stage.Verdict) {
	switch {
	case failed.Result == "":
		w.swept = sweep{}
	case w.Swept() && failed.Result == stage.Fail && !w.swept.announced:
		w.swept.announced = true
		w.Progress.Warn("your commit %s may have taken in work of the agent's, and %s fails with it on the branch",
			text.ShortCommit(w.swept.commit), failed.Check)
	}
}
