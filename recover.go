package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// recoverFrom finishes the iteration that the last invocation left pending. It can itself be killed
// at any point and run again.
func (l *loop) recoverFrom(ctx context.Context, previous live) error {
	p := previous.Pending
	if p != nil {
		if _, err := os.Stat(filepath.Join(l.run.journalDir(), p.File)); err == nil {
			p = nil
		}
	}
	midCommit := previous.Phase == commitPhase && (previous.Reason == "" || previous.Pending != nil)
	if p == nil && !midCommit {
		return nil
	}
	_, err := l.survey()
	if err != nil {
		return err
	}
	w := l.work
	theirs, _ := os.ReadFile(l.run.private("untracked"))
	w.claim(nil, strings.Split(string(theirs), "\x00"))
	if err := w.adoptHead(); err != nil {
		return err
	}
	var message string
	if midCommit && w.head != "" {
		lines, _ := w.Log("%B", "-1")
		// Only the index can be behind loopty's own commit; after anyone else's, it is theirs.
		if message = strings.Join(lines, ""); strings.Contains(message, "\nLoopty-") {
			err = w.publish()
		}
	}
	if err != nil || p == nil {
		return err
	}
	if err := l.readRecord(); err != nil {
		return err
	}
	l.state = previous
	l.state.Process, l.state.Reason = proc.Self(), ""
	e := &p.Entry
	e.File, e.Body = p.File, p.Body
	if p.Unbilled != "" {
		e.Cost, p.Unbilled = addCost(e.Cost, l.agent.LostCost(p.Unbilled)), ""
	}
	if e.Outcome == stage.Kept && w.head != e.Base && strings.Contains(message, trailer(e.Iteration)+"\n") {
		e.Commit = w.head
	} else if err := l.salvage(p, previous.Branch); err != nil {
		return err
	}
	err = l.end(ctx)
	// The iteration was another invocation's, and counts toward none of this one's caps.
	l.tally, l.totals = tally{}, totals{}
	return err
}

// salvage pins what a killed iteration left in the tree, and leaves it there to be carried.
func (l *loop) salvage(p *pending, branch string) error {
	w, e := l.work, &p.Entry
	e.Status, e.Void, e.Result, e.Verdicts = stage.Interrupted, true, "", nil
	if e.Seconds == nil {
		e.Seconds = new(int(max(l.run.lastAlive().Sub(p.Began), 0) / time.Second))
	}
	if err := l.foldBack(p, branch); err != nil {
		return err
	}
	change, err := w.Change(p.Before, w.tree)
	if err != nil {
		return err
	}
	if e.Tree = w.tree; e.Ref == "" || w.carrying() {
		measure(e, change.Files)
	}
	switch {
	case w.carrying() || (w.noCommit && len(change.Files) > 0):
		e.Outcome = stage.Carried
		if w.Resolve(e.Ref+"^{tree}") != w.tree {
			e.Ref = ""
		}
		if err := l.pin(e, w.head); err != nil {
			return err
		}
	case e.Ref != "":
		e.Outcome = stage.Reverted
	case len(change.Files) > 0 && w.head != e.Base:
		e.Outcome, e.Commit = stage.Kept, w.head
	default:
		e.Outcome = stage.Unchanged
	}
	note := ""
	if paths := git.Paths(change.Files); len(paths) > 0 {
		note = "; these files are carried as its work, though some may be yours: " + text.List(paths)
	}
	l.Warn("iteration %d was cut off before it could finish%s", e.Iteration, note)
	e.Subject = cmp.Or(e.Subject, "Interrupted")
	e.Body = cmp.Or(e.Body, factualBody(*e, ""))
	if w.Unfinished() != "" && l.settings.Worktree {
		return w.Quit()
	}
	return nil
}

// foldBack takes an agent's unchecked commits off the branch, and leaves their files in the tree.
// Commits and branches that may be the user's are never touched.
func (l *loop) foldBack(p *pending, branch string) error {
	w, e := l.work, &p.Entry
	own, switched := w.head, w.branch != branch
	if switched && (w.branch == "" || !w.agentBranched(w.branch, e.Base) || w.Resolve("refs/heads/"+branch) != e.Base) {
		l.Warn("iteration %d began on %s, and the checkout has since been switched; the run goes on from here", e.Iteration, cmp.Or(branch, "a detached HEAD"))
		return nil
	}
	if own == e.Base && !switched {
		return nil
	}
	if !w.IsAncestor(e.Base, own) || !w.agentCommitted(e.Base, own) {
		l.Warn("commits made since iteration %d began may be yours, and stay on the branch unchecked", e.Iteration)
		return nil
	}
	tainted, err := w.tainted(e.Base, own, !l.settings.NoSecretCheck)
	if mustGo := p.Gated || tainted || switched || w.noCommit; err != nil || !mustGo {
		return err
	}
	if tainted {
		own = e.Base
	}
	base, err := w.TreeOf(e.Base)
	if err != nil {
		return err
	}
	if w.tree, err = w.Scan(base); err != nil {
		return err
	}
	e.Ref, w.branch = "", branch
	if err := l.pin(e, own); err != nil {
		return err
	}
	return w.takeBack(e.Base)
}
