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
	Project  *Project
	Settings Settings
	// Pick takes new items as well as open runs.
	Pick bool

	// ended has the time at which each item's last worker returned.
	ended map[string]time.Time
}

// A Plan is what a Queue can do now.
type Plan struct {
	// Rows is the whole board.
	Rows []Row
	// Start has the ids to hand to `loopty ship`, open runs first.
	Start []string
	// Pending says that more may come by waiting.
	Pending bool
}

// A turn is when an item can be started.
type turn int

const (
	never turn = iota
	later
	due
)

// Pace is the time to leave between plans.
func (q *Queue) Pace() time.Duration { return q.Project.pace(q.Settings) }

// BranchOf names an item's branch, and so its run.
func (q *Queue) BranchOf(id string) string { return branchName(id) }

// Ended records that an item's worker has returned, so that it is not started again at once.
func (q *Queue) Ended(id string) {
	if q.ended == nil {
		q.ended = map[string]time.Time{}
	}
	q.ended[id] = time.Now()

	sourceName, name, _ := strings.Cut(id, ":")
	for _, source := range q.Project.Backlog {
		if jira, ok := source.(*backlog.Jira); ok && jira.Name() == sourceName {
			jira.Changed(name)
		}
	}
}

// Plan looks at the backlog, the claims and the pull requests that wait for people.
func (q *Queue) Plan(ctx context.Context) (plan Plan, err error) {
	err = persist(ctx, q.Project.login, func() (err error) {
		plan, err = q.plan(ctx)
		return err
	})
	return plan, err
}

func (q *Queue) plan(ctx context.Context) (Plan, error) {
	self, err := workerName(ctx, q.Project.repo)
	if err != nil {
		return Plan{}, err
	}

	rows, err := q.Project.Board(ctx, false)
	if err != nil {
		return Plan{}, err
	}

	plan := Plan{Rows: rows}
	var open, fresh []string
	for _, row := range rows {
		when, err := q.turnOf(ctx, row, self)
		switch {
		case err != nil:
			return plan, err
		case when == due && row.claim.Item == "":
			fresh = append(fresh, row.ID)
		case when == due:
			open = append(open, row.ID)
		}

		if when != never {
			plan.Pending = true
		}
	}

	plan.Start = slices.Concat(open, fresh)
	return plan, nil
}

func (q *Queue) turnOf(ctx context.Context, row Row, self string) (turn, error) {
	r := row.claim
	last, ran := q.ended[row.ID]
	canBegin := row.Status == Ready && q.Pick

	switch {
	case r.Item == "" && !canBegin:
		return never, nil
	case row.Status == Parked:
		return q.turnOfParked(ctx, row)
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
	case r.Seen == "":
		return due, nil
	}

	changed, err := q.changed(ctx, row)
	if err != nil || !changed {
		return later, err
	}
	return due, nil
}

// turnOfParked is never until a writer answers, so that a queue with nothing else to do comes to an end.
func (q *Queue) turnOfParked(ctx context.Context, row Row) (turn, error) {
	said, err := responseTo(ctx, q.Project, row.item, row.claim)

	switch {
	case err != nil || !said.resumes(row.claim):
		return never, err
	case time.Since(q.ended[row.ID]) < q.Pace():
		return later, nil
	}
	return due, nil
}

// leftToUser reports whether the item is a local branch that the user has yet to merge, which is not waited for.
func (q *Queue) leftToUser(ctx context.Context, row Row) bool {
	r := row.claim
	mergedByHand := !q.Project.hosted() && q.Settings.Merge == mergeManually
	waitsForMerge := r.Seen != "" && r.Gate == "" && row.Status != Closed
	if !mergedByHand || !waitsForMerge {
		return false
	}

	pull, err := q.poll(ctx, r)
	return err != nil || pull.State != forge.Merged
}

// busy reports whether a process of this clone is shipping the item.
func (q *Queue) busy(id string) bool {
	lock := itemLock(q.Project.repo, id)
	defer func() { _ = lock.Close() }()

	free, _ := lock.TryLock()
	return !free
}

// changed reports whether a run that waits for a person has something to act on.
// Looking from here spares it a process, a claim and a notification for each poll.
func (q *Queue) changed(ctx context.Context, row Row) (bool, error) {
	r := row.claim

	pull, err := q.poll(ctx, r)
	if err != nil {
		return false, err
	}

	onTicket, err := ticketConversation(ctx, q.Project, row.item, r)
	if err != nil {
		return false, err
	}

	var ticketComments []forge.Comment
	if onTicket != nil && r.atGate() {
		ticketComments = onTicket.comments
	}
	return fingerprint(q.Settings, r, pull, ticketComments) != r.Seen, nil
}

// poll reads a run's pull request, or returns the zero Pull if it has none.
func (q *Queue) poll(ctx context.Context, r record) (forge.Pull, error) {
	if r.Pull == 0 {
		return forge.Pull{}, nil
	}

	proposal := q.Project.proposal(r.Item)
	proposal.Base = cmp.Or(r.Into, proposal.Base)
	return q.Project.forge("").Poll(ctx, proposal, r.Pull)
}
