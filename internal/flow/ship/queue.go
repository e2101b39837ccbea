package ship

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/ship/forge"
	"loopty/internal/run"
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

// Ended records that an item's worker has returned, so that it is not started again at once.
func (q *Queue) Ended(id string) {
	if q.ended == nil {
		q.ended = map[string]time.Time{}
	}
	q.ended[id] = time.Now()

	source, name := q.Project.Backlog.Named(id)
	if jira, isJira := source.(*backlog.Jira); isJira {
		jira.Changed(name)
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
	case r.Item == "" && !canBegin, row.item.Unreadable != "" && row.Status != Closed:
		return never, nil
	case row.Status == Parked:
		// Its turn is never until a writer answers, so that a queue with nothing else to do comes to an end.
		said, err := responseTo(ctx, q.Project, row.item, r)
		if err != nil || !said.resumes(r) {
			return never, err
		}
		if time.Since(last) < q.Pace() {
			return later, nil
		}
		return due, nil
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

// A Status is where an item stands.
type Status string

// The statuses.
const (
	Ready   Status = "ready"
	Blocked Status = "blocked"
	Claimed Status = "claimed"
	Parked  Status = "parked"
	Closed  Status = "closed"
)

// A Row is one line of `loopty list`.
type Row struct {
	ID        string   `json:"id"`
	Title     string   `json:"title"`
	Status    Status   `json:"status"`
	DependsOn []string `json:"depends_on"`
	// Note says why an item is blocked or parked, or what its run is doing.
	Note string `json:"note,omitempty"`

	item  *backlog.Item
	claim record
}

// NeedsPerson reports whether the item's run waits for one, or the item itself is at fault.
func (r Row) NeedsPerson() bool {
	return r.claim.Seen != "" || (r.Status == Blocked && len(r.item.Problems) > 0)
}

// Settled reports whether the item's last worker left it parked or waiting, rather than failing.
func (r Row) Settled() bool { return r.Status == Parked || r.claim.Waiting != "" || r.claim.live() }

// WaitsForItsOneDependency reports whether Note says no more than DependsOn does.
func (r Row) WaitsForItsOneDependency() bool {
	return r.Status == Blocked && len(r.DependsOn) == 1 && len(r.item.Problems) == 0 && r.item.Held == ""
}

// Board returns every item in the order of work, and then the claimed ones that no source lists any more.
func (p *Project) Board(ctx context.Context, closed bool) ([]Row, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}

	items, err := p.Backlog.List(ctx, closed)
	if err != nil {
		return nil, err
	}

	notes, err := p.shared.Notes(run.ClaimRefs)
	if err != nil {
		return nil, err
	}
	records := map[string]record{}
	for _, note := range notes {
		r := parseRecord(note)
		records[r.Item] = r
	}

	rows := make([]Row, 0, len(items))
	for _, item := range items {
		rows = append(rows, newRow(item, records[item.ID()]))
		delete(records, item.ID())
	}

	for _, id := range slices.Sorted(maps.Keys(records)) {
		source, name := p.Backlog.Named(id)
		if source == nil {
			continue
		}

		item, err := source.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if item != nil {
			rows = append(rows, newRow(item, records[id]))
		}
	}
	return rows, nil
}

func newRow(item *backlog.Item, r record) Row {
	row := Row{ID: item.ID(), Title: item.Title, DependsOn: item.DependsOn, item: item, claim: r}
	row.Status, row.Note = standing(item, r)
	return row
}

func standing(item *backlog.Item, r record) (status Status, note string) {
	switch {
	case item.Closed:
		return Closed, ""
	case r.Parked != "":
		return Parked, r.Parked
	case r.live() && r.atGate():
		return Claimed, "waiting at the gate " + r.Gate
	case r.live():
		return Claimed, "by worker " + r.Worker
	case r.Item != "":
		return Claimed, cmp.Or(r.Waiting, "no worker has it")
	case item.Blocked() != "":
		return Blocked, item.Blocked()
	}
	return Ready, ""
}
