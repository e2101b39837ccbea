package ship

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
)

// A branch is a job's commits, in this clone and on the remote. It is never forced and never rebased.
type branch struct {
	name    string
	project *Project
	claim   *claim

	// runner, place and tree are the run, its files and its worktree. They are not set until the run is open.
	runner stage.Runner
	place  run.Run
	tree   *git.Repo
	// earlier is the number of the journal's last entry by then.
	earlier int

	// resumed says that the run was parked until this worker took it.
	resumed bool
	// inherited says that another clone had the claim last.
	inherited bool
	// replaced is the head that a person's push has superseded.
	replaced string
	// behind is a commit of the base that the branch must take in.
	behind string
	// conflict is a commit that it cannot take in cleanly, and conflicted has the paths.
	conflict   string
	conflicted []string
}

// errCatchUp leaves the loop for a commit that needs no agent.
var errCatchUp = errors.New("the branch must catch up")

func (b *branch) open(run command.Session) {
	b.runner = run
	b.place = run.Workspace().Run
	b.tree = run.Workspace().Repo()

	if entries := run.Entries(); len(entries) > 0 {
		b.earlier = entries[len(entries)-1].Iteration
	}
}

// leadUp returns the entries that may explain why the run has stopped.
// Once the work is built those are only this invocation's, since an older one's trouble was seen to.
func (b *branch) leadUp() []stage.Entry {
	switch {
	case b.runner == nil:
		return nil
	case b.claim.get().Built == "":
		return b.runner.Entries()
	}
	return slices.DeleteFunc(b.recent(), func(e stage.Entry) bool { return e.Stage != stageKey })
}

// recent returns the entries that this invocation has added to the journal.
func (b *branch) recent() []stage.Entry {
	isEarlier := func(e stage.Entry) bool { return e.Iteration <= b.earlier }
	return slices.DeleteFunc(slices.Clone(b.runner.Entries()), isEarlier)
}

func (b *branch) head() string {
	commit, _ := b.tree.Head()
	return commit
}

// has reports whether a commit is on the branch.
func (b *branch) has(commit string) bool { return b.tree.IsAncestor(commit, b.head()) }

// hasWork reports whether the branch changes any file outside .loopty/. In doubt it does.
func (b *branch) hasWork() bool {
	start, _ := b.tree.MergeBase(b.head(), b.project.base())
	change, err := b.tree.Change(start, b.head())
	return err != nil || len(change.Files) > 0
}

// startAtBase moves up a branch left by a start that failed, which may lack the items that this one depends on.
func (b *branch) startAtBase() error {
	p := b.project
	if !p.repo.IsAncestor(p.repo.Resolve("refs/heads/"+p.Into), p.base()) {
		b.runner.Warn("%s has commits that are not on %s, and the work starts without them", p.Into, p.baseName())
	}

	begun := slices.ContainsFunc(b.runner.Entries(), func(e stage.Entry) bool { return e.Outcome != stage.Errored })
	if begun || b.head() == p.base() || !b.tree.IsAncestor(b.head(), p.base()) {
		return nil
	}
	return b.tree.Follow(p.base())
}

// reconcile makes the claim's head agree with the remote branch, which is at tip.
func (b *branch) reconcile(ctx context.Context, tip string) error {
	r := b.claim.get()

	// Resuming accepts what a person pushed.
	movedByPerson := tip != "" && tip != r.Head && tip != r.Before
	if b.resumed && movedByPerson {
		b.replaced = r.Head
		return b.claim.note(ctx, func(r *record) {
			r.Head = tip
			r.Before = ""
			r.Since = time.Now()
		})
	}

	diedBeforePush := r.Head != "" && b.project.repo.Resolve(r.Head+"^{commit}") == ""
	if diedBeforePush {
		return b.claim.note(ctx, func(r *record) { r.forgetHead(r.Before) })
	}
	return nil
}

// catchUp makes the commits that need no agent: others' pushes, a clean merge of the base, and the item's closing.
func (b *branch) catchUp(ctx context.Context, item *backlog.Item) error {
	b.conflict = ""
	if b.tree.Edited() {
		return nil // Work carried from a failed try comes first.
	}

	if err := b.takeInPushed(); err != nil || b.conflict != "" {
		return err
	}
	if err := b.takeInBase(ctx); err != nil || b.conflict != "" {
		return err
	}

	b.behind = ""
	b.inherited = false
	return commitClosed(b.tree, item)
}

// takeInPushed brings in what another worker or a person has pushed.
func (b *branch) takeInPushed() error {
	pushed := b.claim.get().Head
	head := b.head()

	switch {
	case b.has(pushed):
		return nil
	case b.tree.IsAncestor(head, pushed), b.tree.IsAncestor(head, b.replaced):
		return b.tree.Follow(pushed)
	case !b.inherited:
		return b.mergeCleanly(pushed)
	}

	// Another worker has done the same work again since.
	name := run.SupersededRef(key(b.claim.id))
	ref, err := b.tree.Pin(name, head+"^{tree}", "Work that another worker did again", head)
	if err != nil {
		return err
	}

	b.runner.Warn("another worker has pushed its own work; this clone's is kept at %s", ref)
	return b.tree.Follow(pushed)
}

// takeInBase brings in the commit of the base that the branch was found to lack.
func (b *branch) takeInBase(ctx context.Context) error {
	from := b.head()
	if b.has(b.behind) {
		return nil
	}
	if b.tree.IsAncestor(from, b.behind) {
		return b.tree.Follow(b.behind)
	}

	if err := b.mergeCleanly(b.behind); err != nil || b.conflict != "" {
		return err
	}
	return carryApproval(ctx, b.claim, from, b.head())
}

// mergeCleanly leaves a conflict for a fix round.
func (b *branch) mergeCleanly(other string) error {
	tree, paths, err := b.trialMerge(other)
	if err != nil {
		return err
	}
	if len(paths) > 0 {
		b.conflict = other
		b.conflicted = paths
		return nil
	}

	subject := b.mergeSubject(other)
	if err := commitPastHooks(b.tree, tree, subject, b.head(), other); err != nil {
		return err
	}

	b.runner.Say("%s", subject)
	return nil
}

// trialMerge returns the merged tree or the paths in conflict, and leaves the files as they were.
func (b *branch) trialMerge(other string) (tree string, conflicts []string, err error) {
	defer func() { err = errors.Join(err, b.tree.AbortMerge()) }()

	conflicts, err = b.tree.BeginMerge(other)
	if err != nil || len(conflicts) > 0 {
		return "", conflicts, err
	}

	index, _, err := b.tree.NewIndex(b.runner.Scratch("merge.index"))
	if err != nil {
		return "", nil, err
	}

	tree, err = index.Staged()
	return tree, nil, err
}

// beginMerge leaves a merge half done for an agent, unless one has begun on it, and returns the paths in conflict.
func (b *branch) beginMerge(other string) ([]string, error) {
	b.conflict = ""
	if b.tree.Edited() {
		return b.conflicted, nil
	}
	return b.tree.BeginMerge(other)
}

func (b *branch) mergeSubject(other string) string {
	if other == b.claim.get().Head {
		return "Merge what was pushed to " + b.name
	}
	return "Merge " + b.project.Into + " into " + b.name
}

// leaveForBase leaves the loop, so that catchUp merges a commit of the base into the branch.
func (b *branch) leaveForBase(base string) error {
	if b.tree.Edited() {
		return stage.Stopf(stage.Blocked, "%s has uncommitted edits, so %s cannot be merged in",
			b.tree.Root, b.project.Into).Hintf("commit or drop them")
	}

	b.behind = base
	return errCatchUp
}

// tryNewerBase takes the base in before a resumed run spends a round on red CI. A person may have fixed it there.
func (b *branch) tryNewerBase() error {
	base := b.project.base()
	if !b.resumed || b.has(base) || b.tree.Edited() {
		return nil
	}

	b.resumed = false
	return b.leaveForBase(base)
}

// push moves the remote branch to the head, whose proof it records first. It calls before once the push is certain.
func (b *branch) push(ctx context.Context, verified proof, before func(context.Context) error) error {
	shared := b.project.shared
	tip, err := shared.Latest(ctx, b.name)
	if err != nil {
		return err
	}

	head := b.head()
	r := b.claim.get()
	if tip == head && r.Head == head {
		return nil
	}

	// Before the first push, the user may have pushed this very branch to look at it.
	pushedForALook := r.Head == "" && b.has(tip)
	ours := slices.Contains([]string{"", head, r.Head, r.Before}, tip) || pushedForALook
	if !ours {
		return stage.Stopf(stage.Blocked, "someone else pushed to %s", b.name).Hintf("resuming takes their commits in")
	}
	if !b.has(tip) {
		return errCatchUp
	}

	if err := before(ctx); err != nil {
		return err
	}

	story, err := report.Current(b.place, nil)
	if err != nil {
		return err
	}

	err = b.claim.note(ctx, func(r *record) {
		r.Caveats = withEntry(r.Caveats, b.claim.worker, story.Caveats())
		r.Head = head
		r.Before = tip
		r.proof = verified
		r.Since = time.Now()
		r.Gate = ""
	})
	if err != nil {
		return err
	}

	err = shared.Push(ctx, head, b.name)
	if isReason(err, stage.Git) {
		// The claim has just gone to the same remote with the same login. So the refusal is of these commits, as of
		// a workflow that the token may not change: the item is parked, and others can go on. The claim forgets the
		// commits, so that a person may rewrite them.
		var parked error = stage.Stopf(stage.Blocked, "its push was refused: %v", err).
			Hintf("allow what was refused, or change the commits of %s in the clone that made them", b.name)
		return cmp.Or(b.claim.note(ctx, func(r *record) { r.forgetHead(tip) }), parked)
	}
	if err != nil {
		return err
	}
	if shared.Name != "" {
		b.runner.Say("pushed %.7s to %s", head, b.name)
	}
	return nil
}

// deleteRemote removes the remote branch, unless it has moved on from the commit that was merged.
func (b *branch) deleteRemote(ctx context.Context, merged string) error {
	shared := b.project.shared
	if shared.Name == "" {
		return nil
	}

	tip, err := shared.Latest(ctx, b.name)
	if err != nil || tip != merged {
		return err
	}

	_, err = shared.Swap(ctx, "refs/heads/"+b.name, tip, "")
	return err
}

// commitClosed commits the closing of an item that is a file on the branch.
// It edits no file first, so that a kill leaves nothing half done.
func commitClosed(repo *git.Repo, item *backlog.Item) error {
	head, _ := repo.Head()
	files, isFile := item.Source.(*backlog.Markdown)
	if !isFile || repo.Resolve(head+":"+item.Path) == "" {
		return nil
	}

	data, err := repo.Show(head + ":" + item.Path)
	if err != nil {
		return err
	}

	closed, err := files.Closed(item.Path, data)
	if err != nil || bytes.Equal(closed, data) {
		return err
	}

	tree, err := repo.Overlay(head, "", nil, map[string]string{item.Path: string(closed)})
	if err != nil {
		return err
	}
	return commitPastHooks(repo, tree, "Close "+item.ID(), head)
}

// commitPastHooks is for commits that hold no agent's work. loopty cannot know the hooks' rules for messages.
func commitPastHooks(repo *git.Repo, tree, subject string, parents ...string) error {
	commit, err := repo.Join(tree, subject, parents...)
	if err != nil {
		return err
	}
	return repo.Follow(commit)
}
