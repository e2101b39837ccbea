// Package ship takes a backlog item to a merged pull request: claim, work, publish, fix, merge, close.
//
// A Job is one item on its way, and has four parts: the ticket, the claim, the branch and the pull request.
// Once the work is built, a landing drives those parts as one stage of the loop.
//
// A worker may be killed after any effect, and another may carry on in another clone. So every step looks
// before it acts, and whatever must outlive the process is written to the claim before it is acted on.
package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/command"
	"loopty/internal/command/report"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// Options is how one item is shipped.
type Options struct {
	Settings Settings
	// Force takes an item even if it is blocked.
	Force bool
	// NewFlow has the flow in Settings replace the one that the run began with.
	NewFlow bool
	// Queued is for a job of a Queue. It leaves a parked item alone until a writer has answered,
	// and returns rather than wait for a person.
	Queued bool
	// Warn writes a warning for the user.
	Warn func(format string, args ...any)
	// Host opens the run in a worktree, whose branch starts at from if it is new, and calls Build and Land.
	Host func(ctx context.Context, job *Job, from string) error
	// Discard removes the run's worktree and branch.
	Discard func(branch string) error
}

// A Job is one item on its way. It is also the data of the `item` prompt.
type Job struct {
	// Item is the item as it was first read.
	Item *backlog.Item
	// Request is the item as an agent is given it.
	Request string
	// Branch names the item's branch, and so its run.
	Branch string
	// Flow says how the item is built.
	Flow string
	// URL is the pull request's address, if it has one when Ship returns.
	URL string

	options Options
	// settings is those of options, with the gates that the run began with.
	settings Settings
	project  *Project
	// latest is the item as it was last read. People may change it at any time.
	latest *backlog.Item
	claim  *claim
	branch *branch
	pull   *pullRequest
	// response is what writers have said to the run, if it was parked.
	response response
	// left is set once the run has been ended during a wait.
	left *departure
}

// ErrNotMine wraps the reasons for which a job never began.
var ErrNotMine = errors.New("not taken")

// ID is the item's.
func (j *Job) ID() string { return j.Item.ID() }

// Base is the base branch's commit.
func (j *Job) Base() string { return j.project.base() }

// Ship takes the item as far as it can go. A Stop with the reason Done means that it is closed.
func (j *Job) Ship(ctx context.Context) error {
	worker, err := workerName(ctx, j.project.repo)
	if err != nil {
		return err
	}

	// Workers of one clone share a name, so this lock keeps them apart, and shows at once when one has died.
	lock := itemLock(j.project.repo, j.ID())
	defer func() { _ = lock.Close() }()

	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("locking %s: %w", j.ID(), err)
	}
	if !locked {
		busy := stage.Stopf(stage.Locked, "%s is being shipped from this clone already", j.ID()).
			Hintf("see `loopty status --run %s`", j.Branch)
		return errors.Join(busy, ErrNotMine)
	}

	err = persist(ctx, j.project.login, func() error { return j.take(ctx, worker) })
	if err != nil {
		return err
	}
	if j.claim.get().Item == "" {
		return j.done("%s is closed already", j.ID())
	}

	ending := j.claim.hold(ctx, j.drive)
	j.URL = j.pull.state.URL
	if !j.project.hosted() && isReason(ending, stage.Done) {
		j.URL = "" // It was the branch, which is gone.
	}

	// The claim is handed back even after a signal, or the item would be stuck until its lease lapsed.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()

	err = persist(parting, j.project.login, func() error { return j.leave(parting, ending) })
	if err != nil && !isReason(ending, stage.Locked) {
		j.options.Warn("the claim on %s was not handed back, and will lapse: %v", j.ID(), err)
	}
	return ending
}

// drive does all that needs the claim.
func (j *Job) drive(ctx context.Context) error {
	var from string
	err := persist(ctx, j.project.login, func() (err error) {
		from, err = j.recall(ctx)
		return err
	})
	if err != nil {
		return err
	}

	if !j.latest.Closed && !j.pull.merged() {
		j.label(ctx, claimedLabel)

		err := j.options.Host(ctx, j, from)
		landed := j.pull.merged() && isReason(err, stage.Done)
		if err != nil && !landed {
			return err
		}
	}

	return persist(ctx, j.project.login, func() error { return j.finish(ctx) })
}

// Build calls build, unless the item has been built already.
func (j *Job) Build(ctx context.Context, run command.Session, build func() error) error {
	j.branch.open(run)
	if err := passOnReplies(ctx, j.claim, j.branch.place); err != nil {
		return err
	}

	r := j.claim.get()
	builtHere := r.Built == j.claim.worker && j.branch.hasWork()
	if r.Head != "" || builtHere {
		return nil
	}

	if err := j.branch.startAtBase(); err != nil {
		return err
	}

	if err := build(); err != nil {
		return err
	}
	if !j.branch.hasWork() {
		return stage.Stopf(stage.Partial, "the work changed nothing").
			Hintf("close the item if it is done, or make it clearer")
	}

	story, err := report.Current(j.branch.place, nil)
	if err != nil {
		return err
	}
	return j.claim.noteThroughOutage(ctx, func(r *record) {
		r.Built = j.claim.worker
		r.Summary = strings.TrimSpace(ui.Safe(story.Story()))
		r.Decisions = strings.TrimSpace(ui.Safe(decisionsIn(run.Entries())))
	})
}

// Text is an item as an agent is given it. Comments are in it only where the source asks for them.
func Text(ctx context.Context, item *backlog.Item) (string, error) {
	if item.Unreadable != "" && !item.Closed {
		return "", stage.Stopf(stage.Usage, "%s: %s", item.ID(), item.Unreadable).Hintf("correct the item").Again()
	}

	var said []string
	if tracker, isTicket := item.Source.(backlog.Tracker); isTicket && item.PassComments {
		comments, err := tracker.Comments(ctx, item)
		if err != nil {
			return "", err
		}
		for _, c := range comments {
			said = append(said, text.Clean(c.Author+": "+c.Body))
		}
	}

	body := strings.TrimPrefix(strings.TrimSpace(item.Body), "# "+item.Title)
	if len(said) > 0 {
		body += "\n\n## Comments on the ticket\n\n" + text.Fence(text.Tail(strings.Join(said, "\n\n"), 32<<10))
	}
	return titleOf(item) + "\n\n" + strings.TrimSpace(body) + "\n", nil
}

func titleOf(item *backlog.Item) string { return text.Line(item.Title, 200) }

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
	claim.lease = j.settings.Lease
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
	j.settings.Gates = r.Gates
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
	r.Gates = r.gatesWith(j.settings)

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
	if err := j.reread(ctx); err != nil {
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
	if p.hosted() || j.latest.Closed || notPushed {
		return false
	}
	return p.repo.IsAncestor(tip, p.base()) && !p.repo.IsAncestor(j.claim.get().Head, p.base())
}
