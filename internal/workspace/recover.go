package workspace

import (
	"loopty/internal/git"
	"loopty/internal/project"
	"loopty/internal/record"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Reopen takes the checkout as a killed invocation left it. With midCommit, the kill fell while the branch moved.
func (w *Workspace) Reopen(midCommit bool) error {
	if _, err := w.survey(project.IndexFile(w.repo)); err != nil {
		return err
	}
	w.loadUsersFiles()
	if err := w.adoptHead(); err != nil {
		return err
	}

	// The index can be behind loopty's own commit. After anyone else's, it is theirs.
	if midCommit && w.HeadIsOurs() {
		return w.Publish()
	}
	return nil
}

// HasLanded reports whether the head is the commit of that iteration.
func (w *Workspace) HasLanded(e stage.Entry) bool {
	return e.Outcome == stage.Kept && w.head != e.Base && w.headHasTrailer(IterationTrailer(e.Iteration))
}

// Salvage pins what a killed iteration left in the tree, leaves it there to be carried, and records the outcome.
// Branch is the one that the iteration began on.
func (w *Workspace) Salvage(p *project.Pending, branch string) error {
	e := &p.Entry
	if err := w.foldBack(p, branch); err != nil {
		return err
	}

	change, err := w.repo.Change(p.Before, w.tree)
	if err != nil {
		return err
	}
	e.Tree = w.tree
	if e.Ref == "" || w.Carrying() {
		record.Measure(e, change.Files)
	}
	if err := w.recordOutcome(e, len(change.Files) > 0); err != nil {
		return err
	}

	note := ""
	if paths := git.Paths(change.Files); len(paths) > 0 {
		note = "; these files are carried as its work, though some may be yours: " + text.List(paths)
	}
	w.Progress.Warn("iteration %d was cut off before it could finish%s", e.Iteration, note)

	if w.repo.Unfinished() != "" && w.Settings.Worktree {
		return w.repo.Quit()
	}
	return nil
}

// recordOutcome finds out how far a killed iteration got.
func (w *Workspace) recordOutcome(e *stage.Entry, changed bool) error {
	switch {
	case w.Carrying() || (w.Settings.NoCommit && changed):
		e.Outcome = stage.Carried
		if pinIsStale := w.repo.Resolve(e.Ref+"^{tree}") != w.tree; pinIsStale {
			e.Ref = ""
		}
		return w.pin(e, w.head)
	case e.Ref != "":
		e.Outcome = stage.Reverted
	case changed && w.head != e.Base:
		e.Outcome = stage.Kept
		e.Commit = w.head
	default:
		e.Outcome = stage.Unchanged
	}
	return nil
}

// foldBack takes an agent's unchecked commits off the branch, and leaves their files in the tree.
func (w *Workspace) foldBack(p *project.Pending, branch string) error {
	e := &p.Entry
	if !w.onlyAgentMovedHead(*e, branch) {
		return nil
	}

	tainted, err := w.tainted(e.Base, w.head)
	if err != nil {
		return err
	}
	mayStay := !p.Gated && !tainted && w.branch == branch && !w.Settings.NoCommit
	if mayStay {
		return nil
	}

	parent := w.head
	if tainted {
		parent = e.Base
	}
	if err := w.buildOn(e.Base); err != nil {
		return err
	}
	if err := w.Scan(); err != nil {
		return err
	}

	e.Ref = ""
	w.branch = branch
	if err := w.pin(e, parent); err != nil {
		return err
	}
	return w.TakeBack(e.Base)
}

// onlyAgentMovedHead is false where HEAD has not moved, and where commits or branches may be the user's.
func (w *Workspace) onlyAgentMovedHead(e stage.Entry, branch string) bool {
	if w.branch != branch {
		branchIsIntact := w.repo.Resolve("refs/heads/"+branch) == e.Base
		if w.branch == "" || !branchIsIntact || !agentBranched(w.repo, w.branch, e.Base) {
			w.Progress.Warn("iteration %d began on %s, and the checkout has since been switched; "+
				"the run goes on from here", e.Iteration, Name(branch))
			return false
		}
	} else if w.head == e.Base {
		return false
	}

	if !w.repo.IsAncestor(e.Base, w.head) || !agentCommitted(w.repo, e.Base, w.head) {
		w.Progress.Warn("commits made since iteration %d began may be yours, and stay on the branch unchecked",
			e.Iteration)
		return false
	}
	return true
}
