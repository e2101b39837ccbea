package ship

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"loopty/internal/backlog"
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

// Board returns every item in the order of work, with the claimed ones that no source lists any more.
func (p *Project) Board(ctx context.Context, closed bool) ([]Row, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	items, err := p.Backlog.List(ctx, closed)
	if err != nil {
		return nil, err
	}
	notes, err := p.shared.Notes(claims)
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
		rows = append(rows, row(item, records[item.ID()]))
		delete(records, item.ID())
	}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		name, rest, _ := strings.Cut(id, ":")
		if i := slices.IndexFunc(p.Backlog, func(s backlog.Source) bool { return s.Name() == name }); i >= 0 {
			item, err := p.Backlog[i].Get(ctx, rest)
			if err != nil {
				return nil, err
			} else if item != nil {
				rows = append(rows, row(item, records[id]))
			}
		}
	}
	return rows, nil
}

func row(item *backlog.Item, r record) Row {
	row := Row{ID: item.ID(), Title: item.Title, Status: Ready, DependsOn: append([]string{}, item.DependsOn...), item: item, claim: r}
	switch {
	case item.Closed:
		row.Status = Closed
	case r.Parked != "":
		row.Status, row.Note = Parked, r.Parked
	case r.live() && r.Gate != r.Approved && r.Gate != "":
		row.Status, row.Note = Claimed, "waiting at the gate "+r.Gate
	case r.live():
		row.Status, row.Note = Claimed, "by worker "+r.Worker
	case r.Item != "":
		row.Status, row.Note = Claimed, cmp.Or(r.Waiting, "no worker has it")
	case item.Blocked() != "":
		row.Status, row.Note = Blocked, item.Blocked()
	}
	return row
}
