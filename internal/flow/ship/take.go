package ship

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"loopty/internal/stage"
)

// take claims the item, unless it is closed and needs no tidying.
func (j *Job) take(ctx context.Context, worker string) error {
	p := j.project
	if err := p.repo.CheckIdentity(); err != nil {
		return err
	}
	if err := p.reach(ctx, true); err != nil {
		return err
	}

	claim, err := openClaim(p, j.ID())
	if err != nil {
		return err
	}
	claim.worker = worker
	claim.lease = j.options.Settings.Lease
	j.claim = claim
	j.branch.claim = claim
	j.pull = &pullRequest{project: p, claim: claim, forge: p.forge(titleOf(j.Item))}

	if j.Item.Closed && claim.commit == "" {
		return nil
	}
	if r := claim.get(); r.Parked != "" {
		j.response, err = responseTo(ctx, p, j.Item, r)
		if err != nil {
			return err
		}
	}
	if err := claim.update(ctx, j.enter); err != nil {
		return err
	}

	// A run keeps the flow, the gates and the base branch that it began with.
	r := claim.get()
	if r.Into != p.Into {
		j.options.Warn("%s was begun for %s, so it goes there and not into %s", j.ID(), r.Into, p.Into)
	}
	j.Flow = r.Flow
	j.options.Settings.Gates = r.Gates
	p.Into = r.Into
	return nil
}

// enter makes a record this worker's.
func (j *Job) enter(r *record) error {
	if stop := j.barred(*r); stop != nil {
		return errors.Join(stop, ErrNotMine)
	}

	if r.Parked != "" {
		if j.response.resumes(*r) {
			r.Replies = slices.Concat(r.Replies, j.response.replies)
		}
		j.branch.resumed = true
		r.unpark()
	}
	if r.Worker != j.claim.worker {
		j.branch.inherited = true
		r.Heard = 0
	}
	if r.Item == "" {
		r.Began = time.Now().UnixMilli()
	}

	mayChooseAgain := j.Item.Flow != "" && !r.holdsWork()
	if r.Flow == "" || j.options.NewFlow || mayChooseAgain {
		r.Flow = j.Flow
	}
	r.Into = cmp.Or(r.Into, j.project.Into)
	r.Gates = r.gatesWith(j.options.Settings)

	r.Item = j.ID()
	r.Worker = j.claim.worker
	r.Expires = time.Now().Add(j.claim.lease)
	r.Waiting = ""
	r.Seen = ""
	return nil
}

// barred says why this worker may not take the item, or returns nil.
func (j *Job) barred(r record) *stage.Stop {
	switch {
	case r.live() && r.Worker != j.claim.worker:
		return stage.Stopf(stage.Locked, "%s is claimed by worker %s", r.Item, r.Worker).
			Hintf("if that worker is dead, its claim lapses at %s", r.Expires.Local().Format(time.TimeOnly))
	case j.Item.Closed:
		return nil
	case r.Parked != "" && j.options.Queued && !j.response.resumes(r):
		return stage.Stopf(stage.Blocked, "%s is parked", r.Item)
	case j.options.Force:
		return nil
	case r.Item == "" && j.Item.Blocked() != "":
		return stage.Stopf(stage.Blocked, "%s is blocked: %s", j.ID(), j.Item.Blocked()).
			Hintf("see `loopty list`, or pass --force")
	case r.heldElsewhere(j.claim.worker):
		return stage.Stopf(stage.Blocked, "the work on %s is not pushed yet, and is in another clone", j.ID()).
			Hintf("go on there, or pass --force to build it again here")
	}
	return nil
}

// recall finds what an earlier worker left on the remote, and returns the commit to start from.
func (j *Job) recall(ctx context.Context) (string, error) {
	// Another worker may have finished the item between the first reading and the claim.
	if err := j.ticket.reread(ctx); err != nil {
		return "", err
	}

	// Before the first push a branch is unfinished work, unless the run parked on finding a person's in its place.
	p := j.project
	r := j.claim.get()
	displaced := j.branch.resumed && r.Built != "" && p.shared.Name != ""
	if r.Head == "" && !displaced {
		return p.base(), nil
	}

	tip, err := p.shared.Latest(ctx, j.Branch)
	if err != nil {
		return "", err
	}
	if j.thrownAway(tip) {
		return p.base(), j.claim.note(ctx, func(r *record) { r.progress = progress{} })
	}

	if err := j.pull.poll(ctx); err != nil {
		return "", err
	}
	if !j.pull.merged() {
		if err := j.branch.reconcile(ctx, tip); err != nil {
			return "", err
		}
	}
	return cmp.Or(p.repo.Resolve(j.claim.get().Head+"^{commit}"), p.base()), nil
}

// thrownAway reports whether the user has deleted the branch, or reset it to the base, in place of merging it.
// The local forge would take that for a merge.
func (j *Job) thrownAway(tip string) bool {
	p := j.project
	notPushed := tip == "" && p.shared.Name != ""
	if p.hosted() || j.ticket.item.Closed || notPushed {
		return false
	}
	return p.repo.IsAncestor(tip, p.base()) && !p.repo.IsAncestor(j.claim.get().Head, p.base())
}
