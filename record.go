package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// begin opens the entry of an iteration. It reaches the disk with the first phase, before any agent starts.
func (l *loop) begin(key string, role stage.Role) *stage.Entry {
	now := time.Now()
	e := l.journal.next(now)
	e.Status, e.Stage, e.Role, e.Agent, e.Base, e.Goal = stage.Completed, key, role, l.agent.Name(), l.work.head, l.memory.goal
	if start := l.identify(l.work.tree); !l.memory.seen[start] {
		e.Start, l.memory.seen[start] = start, true
	}
	if e.CarriedIn = l.work.carrying(); l.best != nil {
		e.Baseline, e.Measure, e.Unit = new(*l.best), text.Hash(l.metric.Line), *cmp.Or(l.metric.Unit, new(""))
	}
	l.state.Pending, l.state.Iteration = &pending{Entry: e, File: e.File, Began: now, Before: l.work.tree}, e.Iteration
	return &l.state.Pending.Entry
}

// identify names a tree's files outside .loopty/, so that committing the journal changes nothing.
func (l *loop) identify(tree string) string {
	if !l.settings.TrackJournal {
		return tree
	}
	id, err := l.work.Fingerprint(tree)
	if err != nil {
		return tree
	}
	return id
}

// end writes the pending entry to the journal, and says what became of it.
func (l *loop) end(ctx context.Context) error {
	e := &l.state.Pending.Entry
	if id := l.identify(e.Tree); id != e.Tree {
		e.Work = id
	}
	if w := l.work; w.noCommit && w.carrying() {
		e.Accepted = w.base
	}
	notes := l.control.notes()
	if e.Role != stage.Review {
		if e.Steering = noteTexts(notes); len(notes) > 0 {
			l.memory.stalls = 0
		}
		if !e.Void {
			l.memory.stalls = streak(l.memory.stalls, !progressed(*e, l.memory.seen))
		}
	}
	if e.Stalls = l.memory.stalls; e.Stalls == stallWarning && e.Stalls < l.settings.StallLimit && e.Stage == goalKey && !e.Void && !l.settings.NoSpinCheck {
		l.Warn("no progress in %d iterations; the run stops at %d", e.Stalls, l.settings.StallLimit)
	}
	if err := l.store(*e); err != nil {
		return err
	}
	if e.Role != stage.Review {
		l.tally = l.tally.add(*e)
		l.control.forget(notes)
	}
	if e.Outcome == stage.Kept && e.Metric != nil && e.Failed().Result == "" {
		l.best = e.Metric
	}
	l.state.Pending = nil
	l.memory.add(*e)
	l.totals.add(*e)
	l.forgetOlder()
	l.ui.Step(e.Iteration, string(e.Outcome), outcomeLine(*e))
	l.emit(event{Event: "iteration", Iteration: e.Iteration, statusEntry: new(newStatusEntry(*e))})
	if e.Iteration%500 == 0 {
		l.work.Tidy()
	}
	return l.commitRecord(ctx, fmt.Sprintf("Record iteration %d", e.Iteration))
}

func outcomeLine(e stage.Entry) string {
	parts := []string{strings.TrimSpace(text.ShortCommit(e.Commit) + " " + e.Subject)}
	if e.FilesChanged != nil && *e.FilesChanged > 0 {
		parts = append(parts, fmt.Sprintf("%s +%d -%d", text.Count(*e.FilesChanged, "file"), *e.Insertions, *e.Deletions))
	}
	if e.Cost != nil {
		parts = append(parts, text.Dollars(*e.Cost))
	}
	if e.Ref != "" && e.Outcome != stage.Kept {
		parts = append(parts, e.Ref)
	}
	return strings.Join(parts, "  ")
}

// store writes an entry, new or revised, and guards it from then on.
func (l *loop) store(e stage.Entry) error {
	data, err := l.journal.write(e)
	if err != nil {
		return err
	}
	path := filepath.Join(l.journal.dir, e.File)
	l.trackLater(path)
	return l.guard.add(path, data)
}

// forgetOlder lets go of the entries that are too old for a prompt, so that a long run does not grow.
// Those that a flow needs in order to resume stay, without their text.
func (l *loop) forgetOlder() {
	entries := l.journal.entries
	old := max(len(entries)-recalled, 0)
	// The latest verdict says whether the branch is failing, however many tries were cut short since.
	judged := l.journal.last(func(e *stage.Entry) bool {
		return e.Stage == goalKey && e.Role != stage.Review && (len(e.Verdicts) > 0 || e.Outcome == stage.Kept)
	})
	kept := entries[:0]
	for _, e := range entries[:old] {
		delete(l.guard.files, filepath.Join(l.journal.dir, e.File))
		if e.Stage != "" && (e.Stage != goalKey || e.Result != "" || e.File == judged.File) {
			e.Body = ""
			kept = append(kept, e)
		}
	}
	l.journal.entries = slices.Concat(kept, entries[old:])
}

// Entries returns the entries of the flow's stages and the latest of the goal's, oldest first.
func (l *loop) Entries() []stage.Entry { return slices.Clone(l.journal.entries) }

func (l *loop) trackLater(paths ...string) {
	if l.settings.TrackJournal && !l.work.noCommit {
		l.unrecorded = append(l.unrecorded, paths...)
	}
}

// commitRecord commits a tracked journal's new files, and nothing else.
func (l *loop) commitRecord(ctx context.Context, subject string) error {
	w := l.work
	var paths []string
	for _, path := range l.unrecorded {
		rel := l.project.relative(path)
		if paths = append(paths, rel); w.Root != l.project.repo.Root {
			if err := text.CopyFile(path, filepath.Join(w.Root, rel)); err != nil {
				return err
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	tree, err := w.Add(w.headTree, paths)
	if err == nil && tree != w.headTree {
		if err = l.committing(); err == nil {
			err = w.commit(ctx, git.Commit{Tree: tree, Exact: true, Message: subject + "\n\nLoopty-Journal: " + l.run.name + "\n", Budget: l.settings.CheckTimeout})
		}
	}
	if refusal, refused := errors.AsType[*git.Refusal](err); refused {
		l.Warn("a hook refused the journal's commit, which will be tried again: %s", text.Line(refusal.Output, 300))
		return nil
	}
	l.unrecorded = nil
	return err
}
