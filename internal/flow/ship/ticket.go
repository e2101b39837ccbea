package ship

import (
	"context"
	"net/http"
	"slices"

	"loopty/internal/backlog"
	"loopty/internal/rest"
	"loopty/internal/stage"
)

// The labels that show a claim on a ticket.
const (
	claimedLabel = "loopty:claimed"
	parkedLabel  = "loopty:parked"
)

// A ticket is a job's item at its source, where people may change it at any time.
type ticket struct {
	// item is as it was last read.
	item    *backlog.Item
	project *Project
	warn    func(format string, args ...any)
}

// reread reads the item as it is now. One that is gone counts as closed.
func (t *ticket) reread(ctx context.Context) error {
	if err := t.project.refresh(ctx); err != nil {
		return err
	}

	item, err := t.item.Source.Get(ctx, t.item.Name)
	switch {
	case err != nil:
		return err
	case item == nil:
		t.item.Closed = true
	default:
		t.item = item
	}
	return nil
}

// label leaves at most one of loopty's labels on the ticket. The ref is the claim, so a failure is only a warning.
func (t *ticket) label(ctx context.Context, want string) {
	item := t.item

	for _, label := range []string{claimedLabel, parkedLabel} {
		wanted := label == want
		if wanted == slices.Contains(item.Labels, label) {
			continue
		}

		if err := item.Source.Label(ctx, item, label, wanted); err != nil {
			t.warn("label %s: %v", label, err)
			continue
		}

		item.Labels = slices.DeleteFunc(item.Labels, func(l string) bool { return l == label })
		if wanted {
			item.Labels = append(item.Labels, label)
		}
	}
}

// close parks an item that will not close, which would otherwise be built again or hold up the queue.
func (t *ticket) close(ctx context.Context) error {
	const hint = "close it yourself, then run the same command again"

	if err := t.reread(ctx); err != nil || t.item.Closed {
		return err
	}

	err := t.item.Source.Close(ctx, t.item)
	refused := isReason(err, stage.Usage) && rest.Status(err) != http.StatusUnauthorized
	if refused {
		return stage.Stopf(stage.Blocked, "it is merged, but could not be closed: %v", err).Hintf(hint)
	}
	if err != nil {
		return err
	}

	if err := t.reread(ctx); err != nil || t.item.Closed {
		return err
	}
	return stage.Stopf(stage.Blocked, "it is merged, but its source still has it open").Hintf(hint)
}
