package ship

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// The labels that show a claim on a ticket.
const (
	claimedLabel = "loopty:claimed"
	parkedLabel  = "loopty:parked"
)

// Options is how one item is shipped.
type Options struct {
	Settings
	Force bool
	// NewFlow has Flow replace the one that the run began with.
	NewFlow bool
	// Queued is for a job of a Queue. It leaves parked items alone and returns rather than wait for a person.
	Queued bool
	Warn   func(format string, args ...any)
	// Host opens the run in a worktree, whose branch starts at from if it is new, and calls Build and Land.
	Host func(ctx context.Context, job *Job, from string) error
	// Discard removes the run's worktree and branch.
	Discard func(branch string) error
}

// A Job is one item on its way.
type Job struct {
	Options
	Item *backlog.Item
	// Branch names the run too, and Request is the item as text.
	Branch, Request string
	// URL is the pull request's, once it is known.
	URL string

	project *Project
	forge   forge.Forge
	worker  string
	claim   *claim
	runner  stage.Runner
	tree    *git.Repo
	watch
}

// ErrNotMine wraps the reasons for which a job never began.
var ErrNotMine = errors.New("not taken")

// Prepare reads an item and names its branch. It changes nothing.
func (p *Project) Prepare(ctx context.Context, ref string, o Options) (*Job, error) {
	item, err := p.Find(ctx, ref)
	if err != nil {
		return nil, err
	}
	j := &Job{Options: o, Item: item, Branch: p.branch(item.ID()).Name, project: p, watch: watch{refusals: map[string]int{}}}
	j.Request, err = Text(ctx, item)
	return j, cmp.Or(err, p.checkBase())
}

// Ship takes the item as far as it can go. A Stop with the reason Done means that it is closed.
func (j *Job) Ship(ctx context.Context) error {
	p := j.project
	var err error
	if j.worker, err = p.worker(ctx); err != nil {
		return err
	}
	// Workers of one clone share a name, so this lock keeps them apart, and shows at once when one has died.
	lock := p.lock(j.ID())
	defer func() { _ = lock.Close() }()
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.Join(stage.Stopf(stage.Locked, "%s is being shipped from this clone already", j.ID()).Hintf("see `loopty status --run %s`", j.Branch), ErrNotMine)
	}
	if err := p.persist(ctx, func() error { return j.take(ctx) }); err != nil {
		return err
	}
	if j.claim.get().Item == "" {
		return j.done("%s is closed already", j.ID())
	}

	working, lost := context.WithCancelCause(ctx)
	renewed := make(chan struct{})
	go func() { defer close(renewed); j.renew(working, lost) }()
	err = j.drive(working)
	if cause := context.Cause(working); isReason(cause, stage.Locked) {
		err = errors.Join(cause, ErrNotMine)
	}
	lost(nil)
	<-renewed

	// The claim is handed back even after a signal, or the item would be stuck until its lease lapsed.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if failed := p.persist(parting, func() error { return j.leave(parting, err) }); failed != nil && !isReason(err, stage.Locked) {
		j.Warn("the claim on %s was not handed back, and will lapse: %v", j.ID(), failed)
	}
	return err
}

// take claims the item, unless it is closed and needs no tidying.
func (j *Job) take(ctx context.Context) (err error) {
	p := j.project
	if err := cmp.Or(p.repo.CheckIdentity(), p.reach(ctx, true)); err != nil {
		return err
	}
	j.forge = p.forge(j.title())
	if j.claim, err = p.claim(j.ID()); err != nil || (j.Item.Closed && j.claim.commit == "") {
		return err
	}
	err = j.claim.update(ctx, func(r *record) error {
		if stop := j.barred(*r); stop != nil {
			return errors.Join(stop, ErrNotMine)
		}
		if r.Parked != "" {
			j.resumed, r.Parked, r.Rounds, r.Since = true, "", nil, time.Now()
			r.Parks++
		}
		if r.Flow == "" || j.NewFlow {
			r.Flow = j.Flow
		}
		r.Into, r.Gates = cmp.Or(r.Into, p.Into), r.gatesWith(j.Settings)
		j.inherited = j.inherited || r.Worker != j.worker
		r.Item, r.Worker, r.Expires, r.Waiting, r.Seen = j.ID(), j.worker, time.Now().Add(j.Lease), "", ""
		return nil
	})
	if err != nil {
		return err
	}
	r := j.claim.get()
	if r.Into != p.Into {
		j.Warn("%s was begun for %s, so it goes there and not into %s", j.ID(), r.Into, p.Into)
	}
	j.Flow, j.Gates, p.Into = r.Flow, r.Gates, r.Into
	return nil
}

// barred says why this worker may not take the item, or returns nil.
func (j *Job) barred(r record) *stage.Stop {
	switch {
	case r.live() && r.Worker != j.worker:
		return stage.Stopf(stage.Locked, "%s is claimed by worker %s", r.Item, r.Worker).
			Hintf("if that worker is dead, its claim lapses at %s", r.Expires.Local().Format(time.TimeOnly))
	case j.Item.Closed:
		return nil
	case r.Parked != "" && j.Queued:
		return stage.Stopf(stage.Blocked, "%s is parked", r.Item)
	case j.Force:
		return nil
	case r.Item == "" && j.Item.Blocked() != "":
		return stage.Stopf(stage.Blocked, "%s is blocked: %s", j.ID(), j.Item.Blocked()).Hintf("see `loopty list`, or pass --force")
	case r.heldElsewhere(j.worker):
		return stage.Stopf(stage.Blocked, "the work on %s is not pushed yet, and is in another clone", j.ID()).Hintf("go on there, or pass --force to build it again here")
	}
	return nil
}

// Base is the base branch's commit.
func (j *Job) Base() string { return j.project.base() }

// ID is the item's.
func (j *Job) ID() string { return j.Item.ID() }

func (j *Job) title() string { return text.Line(j.Item.Title, 200) }

// reread returns the item as it is now. One that is gone counts as closed.
func (j *Job) reread(ctx context.Context) error {
	if err := j.project.refresh(ctx); err != nil {
		return err
	}
	item, err := j.Item.Source.Get(ctx, j.Item.Name)
	if item != nil {
		j.Item = item
	} else if err == nil {
		j.Item.Closed = true
	}
	return err
}

// drive does all that needs the claim.
func (j *Job) drive(ctx context.Context) error {
	p, from := j.project, ""
	err := p.persist(ctx, func() (err error) {
		// Another worker may have finished the item between the first reading and the claim.
		if err = j.reread(ctx); err == nil {
			from, err = j.recall(ctx)
		}
		return err
	})
	if err == nil && !j.Item.Closed && j.pull.State != forge.Merged {
		j.label(ctx, claimedLabel)
		if err = j.Host(ctx, j, from); j.pull.State == forge.Merged && isReason(err, stage.Done) {
			err = nil
		}
	}
	if err == nil {
		err = p.persist(ctx, func() error { return j.finish(ctx) })
	}
	return err
}

// recall finds what an earlier worker left on the remote, and returns the commit to start from.
func (j *Job) recall(ctx context.Context) (string, error) {
	p, r := j.project, j.claim.get()
	// Before the first push a branch is unfinished work, unless the run parked on finding a person's in its place.
	displaced := j.resumed && r.Built != "" && p.shared.Name != ""
	if r.Head == "" && !displaced {
		return p.base(), nil
	}
	tip, err := p.shared.Latest(ctx, j.Branch)
	if err != nil {
		return "", err
	}
	if j.thrownAway(tip) {
		return p.base(), j.note(ctx, func(r *record) { r.progress = progress{} })
	}
	if err := j.poll(ctx); err != nil {
		return "", err
	}
	switch lost := p.repo.Resolve(r.Head+"^{commit}") == ""; {
	case j.pull.State == forge.Merged:
	case j.resumed && tip != "" && tip != r.Head && tip != r.Before: // Resuming accepts what a person pushed.
		j.replaced = r.Head
		err = j.note(ctx, func(r *record) { r.Head, r.Before, r.Since = tip, "", time.Now() })
	case r.Head != "" && lost: // That worker died before its push.
		err = j.note(ctx, func(r *record) { r.Head, r.Before, r.Verified = r.Before, "", "" })
	}
	return cmp.Or(p.repo.Resolve(j.claim.get().Head+"^{commit}"), p.base()), err
}

// thrownAway reports whether the user has deleted the branch, or reset it to the base, in place of merging it.
// The local forge would take that for a merge.
func (j *Job) thrownAway(tip string) bool {
	p := j.project
	if p.hosted() || j.Item.Closed || (tip == "" && p.shared.Name != "") {
		return false
	}
	return p.repo.IsAncestor(tip, p.base()) && !p.repo.IsAncestor(j.claim.get().Head, p.base())
}

// Build calls build, unless the item has been built already.
func (j *Job) Build(ctx context.Context, runner stage.Runner, tree *git.Repo, build func() error) error {
	j.runner, j.tree, j.earlier = runner, tree, len(runner.Entries())
	if r := j.claim.get(); r.Head != "" || (r.Built == j.worker && j.hasWork()) {
		return nil
	}
	if err := j.startAtBase(); err != nil {
		return err
	}
	if p := j.project; !p.repo.IsAncestor(p.repo.Resolve("refs/heads/"+p.Into), j.Base()) {
		runner.Warn("%s has commits that are not on %s, and the work starts without them", p.Into, p.baseName())
	}
	if err := build(); err != nil {
		return err
	}
	if !j.hasWork() {
		return stage.Stopf(stage.Partial, "the work changed nothing").Hintf("close the item if it is done, or make it clearer")
	}
	return j.project.persist(ctx, func() error { return j.note(ctx, func(r *record) { r.Built = j.worker }) })
}

// Land sees the pull request through, after Build. verify has the commands among the runner's checks.
func (j *Job) Land(ctx context.Context, verify []string) error {
	j.commands = verify
	for {
		if err := j.catchUp(ctx); err != nil {
			return err
		}
		if _, err := j.runner.Run(ctx, j.stage(ctx)); !errors.Is(err, errCatchUp) {
			return err
		}
	}
}

// label leaves at most one of loopty's labels on the ticket. The ref is the claim, so a failure is only a warning.
func (j *Job) label(ctx context.Context, want string) {
	for _, label := range []string{claimedLabel, parkedLabel} {
		if on := label == want; on != slices.Contains(j.Item.Labels, label) {
			if err := j.Item.Source.Label(ctx, j.Item, label, on); err != nil {
				j.Warn("label %s: %v", label, err)
			} else if j.Item.Labels = slices.DeleteFunc(j.Item.Labels, func(l string) bool { return l == label }); on {
				j.Item.Labels = append(j.Item.Labels, label)
			}
		}
	}
}
