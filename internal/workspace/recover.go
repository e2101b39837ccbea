package workspace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// orphanGrace is how long the agent of a killed run is taken to have worked on. Later changes are a person's.
const orphanGrace = 3 * time.Second

// A Recovery finishes the iteration that a killed invocation left pending. It can itself be killed, and run again.
type Recovery struct {
	work    *Workspace
	pending *run.Pending
	// branch is the one that the iteration began on.
	branch string
	// over is when the killed run can no longer have changed anything.
	over time.Time
}

// Reopen takes the checkout as a killed invocation left it. Pending is the iteration that was under way on a branch,
// or nil. With midCommit, the kill fell while the branch moved.
func (w *Workspace) Reopen(pending *run.Pending, branch string, midCommit bool) (*Recovery, error) {
	r := &Recovery{work: w, pending: pending, branch: branch, over: time.Now()}
	if died := w.Run.LastAlive(); !died.IsZero() {
		r.over = died.Add(orphanGrace)
	}

	if err := r.refusePersonsOperation(); err != nil {
		return nil, err
	}
	if err := w.finishRestore(); err != nil {
		return nil, err
	}

	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil {
		return nil, err
	}
	if err := r.sortFiles(survey); err != nil {
		return nil, err
	}

	// The index can be behind loopty's own commit. After anyone else's, it is theirs.
	if midCommit && w.HeadIsOurs() {
		return r, w.WriteGitIndex()
	}
	return r, nil
}

// UnjudgedCommits returns where the branch was before the agent's own commits at its tip, or "" if it ends in none.
// Accepted is the last commit that an iteration is known to have kept.
func (w *Workspace) UnjudgedCommits(accepted string) (base, tree string) {
	head := w.repo.Resolve("HEAD")
	lines, _ := w.repo.Log("%H %T %cn", "--first-parent", "--max-count=1000")
	for _, line := range lines {
		base, rest, _ := strings.Cut(line, " ")
		tree, name, _ := strings.Cut(rest, " ")
		switch {
		case name == AgentCommitter && base != accepted:
		case base == head:
			return "", ""
		default:
			return base, tree
		}
	}
	return "", ""
}

// sortFiles parts the iteration's work from what the user has done since the checkout became theirs. That was when
// the run lent it to them or stepped aside, which it wrote down, or else at the kill.
func (r *Recovery) sortFiles(survey git.Survey) error {
	w, p := r.work, r.pending
	wasGiven := p != nil && p.Given != ""

	newSince := r.over
	if wasGiven {
		newSince = time.Now()
	}
	if err := w.resumeLedger(survey, p, newSince); err != nil {
		return err
	}
	if wasGiven {
		made, _, err := splitByTree(w.repo, survey.Untracked, p.Given)
		if err != nil {
			return err
		}
		if err := w.claim(slices.DeleteFunc(made, w.index.Hidden), nil); err != nil {
			return err
		}
	}

	if err := w.adoptHead(); err != nil || p == nil {
		return err
	}

	// A file that is as the run once had it is nobody's edit, however late it was written.
	edited, known := survey.Edited, []string{p.Given}
	if !wasGiven {
		edited = w.writtenSince(r.over, edited)
		known = []string{cmp.Or(p.Entry.Tree, p.Before), p.Before}
	}
	for _, tree := range known {
		changed, err := w.repo.Differing(tree, w.tree)
		if err != nil {
			return err
		}
		edited = among(edited, changed)
	}

	w.user.given = known[0]
	w.leaveToUser(edited)
	return w.adoptHead()
}

// Landed returns the commit in which the iteration reached the branch, or "".
// One that a hook has changed, or whose files it has, was never judged as it is, and does not count.
func (r *Recovery) Landed() string {
	w, e := r.work, r.pending.Entry
	commit := r.ownCommit()
	isAsJudged := w.headTree == e.Tree && !w.Carrying()
	if commit == w.head && !isAsJudged {
		return ""
	}
	return commit
}

// ownCommit returns loopty's commit of the iteration, or "".
func (r *Recovery) ownCommit() string {
	w, e := r.work, r.pending.Entry
	if w.head == "" || w.head == e.Base {
		return ""
	}

	trailer := "--grep=^" + strings.TrimSpace(IterationTrailer(e.Iteration)) + "$"
	commits, _ := w.repo.Log("%H", "--first-parent", "--basic-regexp", trailer, git.Range(e.Base, w.head))
	if len(commits) == 0 {
		return ""
	}
	return commits[0]
}

// Salvage pins what a killed iteration left in the tree, leaves it there to be carried, and records the outcome.
func (r *Recovery) Salvage() error {
	w, e := r.work, &r.pending.Entry
	if err := r.retrace(); err != nil {
		return err
	}

	change, err := w.repo.Change(r.pending.Before, w.tree)
	if err != nil {
		return err
	}
	e.Tree = w.tree
	if e.Ref == "" || w.Carrying() {
		journal.Measure(e, change.Files)
	}
	if err := r.recordOutcome(len(change.Files) > 0); err != nil {
		return err
	}

	note := ""
	if paths := git.Paths(change.Files); len(paths) > 0 {
		note = "; these files are carried as its work: " + text.List(paths)
	}
	w.Progress.Warn("iteration %d was cut off before it could finish%s", e.Iteration, note)

	if err := w.Ledger.Inspect("that iteration, or something since,"); err != nil {
		return err
	}

	// Whatever the agent staged would look like the user's edits.
	if w.Settings.NoCommit {
		return w.index.PutBackStaged(w.headTree, w.headTree)
	}
	return w.WriteGitIndex()
}

// refusePersonsOperation leaves alone a merge or a rebase that is not the run's, and touches nothing until it ends.
func (r *Recovery) refusePersonsOperation() error {
	w := r.work
	beganLater := w.repo.UnfinishedSince().After(r.over) && !w.Settings.Worktree
	if w.repo.PersonsOperation() == "" && !beganLater {
		return nil
	}

	stop := git.RefuseUnfinished(w.repo.Unfinished())
	if r.pending == nil || r.pending.Entry.Ref != "" {
		return stop
	}

	// The person may abort the operation, and that can take the agent's files along.
	survey, err := w.survey(run.IndexFile(w.repo))
	if err != nil {
		return err
	}
	if err := r.sortFiles(survey); err != nil {
		return err
	}
	if w.Carrying() {
		if _, err := w.repo.Pin(w.Run.AttemptRef(r.pending.Entry.Iteration), w.tree, putBackMessage, w.head); err != nil {
			return err
		}
	}
	return stop
}

// retrace goes back to where the iteration began, and from there does what its snapshot would have done.
func (r *Recovery) retrace() error {
	w, p, branch := r.work, r.pending, r.branch
	e := &p.Entry
	baseIsGone := e.Base != "" && w.repo.Resolve(e.Base+"^{commit}") == ""
	if baseIsGone || (w.branch != branch && w.personSwitched()) {
		w.Progress.Warn("iteration %d began on %s, and the checkout has since been switched; "+
			"the run goes on from here", e.Iteration, Name(branch))
		return nil
	}

	// A commit of loopty's own is here only if Landed has not accepted it, so it leaves the branch.
	if w.head != "" && r.ownCommit() == w.head {
		e.Ref = ""
		if err := w.pin(e, w.head); err != nil {
			return err
		}
		if err := w.TakeBack(w.repo.Resolve(w.head + "^")); err != nil {
			return err
		}
	}

	w.branch = branch
	if err := w.buildOn(e.Base); err != nil {
		return err
	}
	w.tree = p.Before
	if w.Settings.NoCommit {
		w.base = p.Before
	}

	w.seen.head, w.seen.branch = w.repo.Head()
	if err := w.followPerson(); err != nil {
		return err
	}
	if err := w.Scan(); err != nil {
		return err
	}
	w.index.RemovePlaceholders()

	// An earlier pin may lack the commits that are about to leave the branch.
	if w.headHasMoved() {
		e.Ref = ""
	}

	try := Try{Entry: e, Gated: p.Gated}
	if w.Settings.Worktree {
		try.Merge = w.repo.Resolve("MERGE_HEAD") // The flow that began it will begin it again.
	}

	offHistory, err := w.repairHead(try)
	if err != nil {
		return err
	}
	if offHistory {
		return w.Restore(p.Before, e.Ref)
	}

	_, err = w.TakeAgentCommits()
	return err
}

// recordOutcome finds out how far a killed iteration got.
func (r *Recovery) recordOutcome(changed bool) error {
	w, e := r.work, &r.pending.Entry
	switch {
	case w.Carrying() || (w.Settings.NoCommit && changed):
		e.Outcome = stage.Carried
		if pinIsStale := w.repo.Resolve(e.Ref+"^{tree}") != w.tree; pinIsStale {
			e.Ref = ""
		}
		return w.pin(e, w.head)
	case e.Ref != "" && !w.Swept():
		e.Outcome = stage.Reverted
	case changed && w.head != e.Base:
		e.Outcome = stage.Kept
		e.Commit = w.head
	default:
		e.Outcome = stage.Unchanged
	}
	return nil
}
