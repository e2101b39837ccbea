package ship

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func (j *Job) head() string {
	commit, _ := j.tree.Head()
	return commit
}

// hasWork reports whether the branch changes any file outside .loopty/.
func (j *Job) hasWork() bool {
	start, _ := j.tree.MergeBase(j.head(), j.Base())
	change, err := j.tree.Change(start, j.head())
	return err != nil || len(change.Files) > 0
}

// startAtBase moves up a branch left by a start that failed, which may lack the items that this one depends on.
func (j *Job) startAtBase() error {
	begun := slices.ContainsFunc(j.runner.Entries(), func(e stage.Entry) bool { return e.Outcome != stage.Errored })
	if head := j.head(); begun || head == j.Base() || !j.tree.IsAncestor(head, j.Base()) {
		return nil
	}
	return j.tree.Follow(j.Base())
}

// errCatchUp leaves the loop for a commit that needs no agent.
var errCatchUp = errors.New("the branch must catch up")

// catchUp makes the commits that need no agent: others' pushes, a clean merge of the base, and `status: closed`.
func (j *Job) catchUp(ctx context.Context) error {
	if j.conflict = ""; j.tree.Edited() {
		return nil // Work carried from a failed try comes first.
	}
	for _, other := range []string{j.claim.get().Head, j.behind} {
		var err error
		switch head := j.head(); {
		case j.tree.IsAncestor(other, head):
		case j.tree.IsAncestor(head, other) || (other != j.behind && j.tree.IsAncestor(head, j.replaced)):
			err = j.tree.Follow(other)
		case other != j.behind && j.inherited: // Another worker has done the same work again since.
			var ref string
			if ref, err = j.tree.Pin("refs/loopty/"+key(j.ID())+"/superseded", head+"^{tree}", "Work that another worker did again", head); err == nil {
				j.runner.Warn("another worker has pushed its own work; this clone's is kept at %s", ref)
				err = j.tree.Follow(other)
			}
		default:
			err = j.mergeCleanly(ctx, other)
		}
		if err != nil || j.conflict != "" {
			return err
		}
	}
	j.behind, j.inherited = "", false
	return j.commitClosed()
}

// commitClosed commits `status: closed`. It edits no file first, so that a kill leaves nothing half done.
func (j *Job) commitClosed() error {
	file, head := j.Item.Path, j.head()
	if file == "" || j.tree.Resolve(head+":"+file) == "" {
		return nil
	}
	data, err := j.tree.Show(head + ":" + file)
	if err != nil {
		return err
	}
	closed, err := backlog.Closed(file, data)
	if err != nil || bytes.Equal(closed, data) {
		return err
	}
	tree, err := j.tree.Overlay(j.runner.Scratch("close.index"), head, "", nil, map[string]string{file: string(closed)})
	if err != nil {
		return err
	}
	return j.commit(tree, "Close "+j.ID(), head)
}

// mergeCleanly leaves a conflict for a fix round.
func (j *Job) mergeCleanly(ctx context.Context, other string) error {
	tree, paths, err := j.trialMerge(other)
	if err != nil {
		return err
	} else if len(paths) > 0 {
		j.conflict, j.conflicted = other, paths
		return nil
	}
	from, subject := j.head(), j.mergeSubject(other)
	if err := j.commit(tree, subject, from, other); err != nil {
		return err
	}
	j.runner.Say("%s", subject)
	if other != j.behind {
		return nil
	}
	return j.carryApproval(ctx, from)
}

// trialMerge returns the merged tree or the paths in conflict, and leaves the files as they were.
func (j *Job) trialMerge(other string) (tree string, conflicts []string, err error) {
	defer func() { err = cmp.Or(err, j.tree.AbortMerge()) }()
	if conflicts, err = j.tree.BeginMerge(other); err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}
	index, _, err := j.tree.NewIndex(j.runner.Scratch("merge.index"))
	if err == nil {
		tree, err = index.Staged()
	}
	return tree, nil, err
}

// commit is for those that hold no agent's work. They go past the hooks, whose rules for messages loopty cannot know.
func (j *Job) commit(tree, subject string, parents ...string) error {
	commit, err := j.tree.Join(tree, subject, parents...)
	if err != nil {
		return err
	}
	return j.tree.Follow(commit)
}

func (j *Job) mergeSubject(other string) string {
	if other == j.claim.get().Head {
		return "Merge what was pushed to " + j.Branch
	}
	return "Merge " + j.project.Into + " into " + j.Branch
}

// conflicts asks git rather than believe the forge, whose answer is late, and on Gitea ambiguous.
func (j *Job) conflicts(ctx context.Context, _ stage.Change) (stage.Verdict, error) {
	if j.conflict != "" {
		return stage.Verdict{Result: stage.Fail, Summary: "conflict in " + text.List(j.conflicted)}, nil
	}
	if state := j.pull.State; state == forge.Clean || state == forge.Blocked || j.pull.Queued {
		return passed, nil
	}
	base, err := j.project.upstream.Latest(ctx, j.project.Into)
	if err != nil || j.tree.IsAncestor(base, j.head()) {
		return passed, err
	}
	if j.pull.State == forge.Unknown {
		if j.mergeable == j.head()+base {
			return passed, nil
		}
		if _, paths, err := j.trialMerge(base); err != nil {
			return passed, err
		} else if len(paths) == 0 {
			j.mergeable = j.head() + base
			return passed, nil
		}
	}
	return passed, j.takeIn(base)
}

// takeIn leaves the loop to merge a commit of the base into the branch.
func (j *Job) takeIn(base string) error {
	if j.tree.Edited() {
		return stage.Stopf(stage.Blocked, "%s has uncommitted edits, so %s cannot be merged in", j.tree.Root, j.project.Into).Hintf("commit or drop them")
	}
	j.behind = base
	return errCatchUp
}

// tryNewerBase takes the base in before a resumed run spends a round on red CI, since a person may have mended it there.
func (j *Job) tryNewerBase() error {
	if !j.resumed || j.tree.IsAncestor(j.Base(), j.head()) || j.tree.Edited() {
		return nil
	}
	j.resumed = false
	return j.takeIn(j.Base())
}
