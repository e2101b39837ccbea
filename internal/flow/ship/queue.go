package ship

import (
	"cmp"
	"context"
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
	var fresh []string
	for _, row := range plan.Rows {
		r, due := row.claim, true
		switch last, again := q.ended[row.ID]; {
		case row.Status == Parked, r.Item == "" && (row.Status != Ready || !q.Pick):
			continue
		case r.live() && (r.Worker != self || q.busy(row.ID)):
			due = false
		case again && q.Settings.NoWatch, !q.hosted() && r.Seen != "" && r.Gate == "" && q.Settings.Merge == "manual" && !q.merged(ctx, row):
			continue
		case again && time.Since(last) < q.Pace():
			due = false
		case r.Item == "":
			fresh = append(fresh, row.ID)
			continue
		case row.Status == Closed:
		case r.heldElsewhere(self):
			due = false
		case r.Seen != "":
			if due, err = q.changed(ctx, row); err != nil {
				return plan, err
			}
		}
		if due {
			plan.Start = append(plan.Start, row.ID)
		}
		plan.Pending = true
	}
	plan.Start = append(plan.Start, fresh...)
	return plan, nil
}

// merged looks at a local branch that was left for the user to merge, which is not waited for.
func (q *Queue) merged(ctx context.Context, row Row) bool {
	pull, _ := q.poll(ctx, row.claim)
	return pull.State == forge.Merged || row.Status == Closed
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
