package ship

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"loopty/internal/backlog"
	"loopty/internal/forge"
)

// A Queue chooses the items to start in one project, for `ship --all` and `watch`.
type Queue struct {
	*Project
	Settings Settings
	// Pick takes new items as well as open runs.
	Pick bool

	ended map[string]time.Time
}

// A Plan is what a Queue can do now.
type Plan struct {
	Rows []Row
	// Start has the ids to hand to `loopty ship`, open runs first. Pending says that more may come by waiting.
	Start   []string
	Pending bool
}

// Pace is the time to leave between plans.
func (q *Queue) Pace() time.Duration { return q.pace(q.Settings) }

// Ended records that an item's worker has returned, so that it is not started again at once.
func (q *Queue) Ended(id string) {
	if q.ended == nil {
		q.ended = map[string]time.Time{}
	}
	q.ended[id] = time.Now()
	for _, source := range q.Backlog {
		if jira, ok := source.(*backlog.Jira); ok && strings.HasPrefix(id, jira.Name()+":") {
			jira.Changed(id[len(jira.Name())+1:])
		}
	}
}

// Plan looks at the backlog, the claims and the pull requests that wait for people.
func (q *Queue) Plan(ctx context.Context) (plan Plan, err error) {
	err = q.persist(ctx, func() error {
		plan, err = q.plan(ctx)
		return err
	})
	return plan, err
}

func (q *Queue) plan(ctx context.Context) (plan Plan, err error) {
	self, err := q.worker(ctx)
	if err != nil {
		return plan, err
	}
	if plan.Rows, err = q.Board(ctx, false); err != nil {
		return plan, err
	}
	var open, fresh []string
	for _, row := range plan.Rows {
		when, err := q.turnOf(ctx, row, self)
		switch {
		case err != nil:
			return plan, err
		case when == due && row.claim.Item == "":
			fresh = append(fresh, row.ID)
		case when == due:
			open = append(open, row.ID)
		}
		plan.Pending = plan.Pending || when != never
	}
	plan.Start = slices.Concat(open, fresh)
	return plan, nil
}

// A turn is when an item can be started.
type turn int

const (
	never turn = iota
	later
	due
)

func (q *Queue) turnOf(ctx context.Context, row Row, self string) (turn, error) {
	r := row.claim
	switch last, ran := q.ended[row.ID]; {
	case row.Status == Parked, r.Item == "" && (row.Status != Ready || !q.Pick):
		return never, nil
	case r.live() && (r.Worker != self || q.busy(row.ID)):
		return later, nil
	case ran && q.Settings.NoWatch, q.leftToUser(ctx, row):
		return never, nil
	case ran && time.Since(last) < q.Pace():
		return later, nil
	case row.Status == Closed:
		return due, nil
	case r.heldElsewhere(self):
		return later, nil
	case r.Seen != "":
		if changed, err := q.changed(ctx, row); !changed || err != nil {
			return later, err
		}
	}
	return due, nil
}

// leftToUser reports whether the item is a local branch that the user has yet to merge, which is not waited for.
func (q *Queue) leftToUser(ctx context.Context, row Row) bool {
	r := row.claim
	if q.hosted() || q.Settings.Merge != "manual" || r.Seen == "" || r.Gate != "" || row.Status == Closed {
		return false
	}
	pull, _ := q.poll(ctx, r)
	return pull.State != forge.Merged
}

// busy reports whether a process of this clone is shipping the item.
func (q *Queue) busy(id string) bool {
	lock := q.lock(id)
	defer func() { _ = lock.Close() }()
	free, _ := lock.TryLock()
	return !free
}

// changed spares a waiting run a process, a claim and a notification for each poll.
func (q *Queue) changed(ctx context.Context, row Row) (changed bool, err error) {
	var pull forge.Pull
	var ticket []forge.Comment
	if host, number := ticketOf(row.item, row.claim); host != nil {
		ticket, err = host.Comments(ctx, number)
	} else if row.claim.Pull != 0 {
		pull, err = q.poll(ctx, row.claim)
	}
	return fingerprint(q.Settings, row.claim, pull, ticket) != row.claim.Seen, err
}

func (q *Queue) poll(ctx context.Context, r record) (forge.Pull, error) {
	b := q.branch(r.Item)
	b.Base = cmp.Or(r.Into, b.Base)
	return q.forge("").Poll(ctx, b, r.Pull)
}
