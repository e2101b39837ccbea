package ship

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"loopty/internal/backlog"
	"loopty/internal/project"
)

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

	records, err := p.records()
	if err != nil {
		return nil, err
	}

	rows := make([]Row, 0, len(items))
	for _, item := range items {
		rows = append(rows, newRow(item, records[item.ID()]))
		delete(records, item.ID())
	}

	for _, id := range slices.Sorted(maps.Keys(records)) {
		item, err := p.itemByID(ctx, id)
		if err != nil {
			return nil, err
		}
		if item != nil {
			rows = append(rows, newRow(item, records[id]))
		}
	}
	return rows, nil
}

// records returns the claims as last fetched, by the ids of their items.
func (p *Project) records() (map[string]record, error) {
	notes, err := p.shared.Notes(project.ClaimRefs)
	if err != nil {
		return nil, err
	}

	records := map[string]record{}
	for _, note := range notes {
		r := parseRecord(note)
		records[r.Item] = r
	}
	return records, nil
}

// itemByID returns nil if the item or its source is gone.
func (p *Project) itemByID(ctx context.Context, id string) (*backlog.Item, error) {
	sourceName, name, _ := strings.Cut(id, ":")

	for _, source := range p.Backlog {
		if source.Name() == sourceName {
			return source.Get(ctx, name)
		}
	}
	return nil, nil
}

func newRow(item *backlog.Item, r record) Row {
	status, note := standing(item, r)

	return Row{
		ID:        item.ID(),
		Title:     item.Title,
		Status:    status,
		DependsOn: append([]string{}, item.DependsOn...), // In JSON, none is [] and not null.
		Note:      note,
		item:      item,
		claim:     r,
	}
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
