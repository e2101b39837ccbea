package backlog

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A dated is an item with what its age is told by.
type dated struct {
	item    *Item
	created time.Time
	// key is the item's name with its numbers padded, which puts item-2 before item-10.
	key string
}

var digits = lazy(`\d+`)

func newDated(item *Item, created time.Time) dated {
	pad := func(n string) string { return strings.Repeat("0", max(12-len(n), 0)) + n }
	return dated{item: item, created: created, key: digits().ReplaceAllStringFunc(item.Name, pad)}
}

// inOrderOfWork sorts by priority, and then oldest first.
func inOrderOfWork(list []dated) []*Item {
	slices.SortFunc(list, func(a, b dated) int {
		return cmp.Or(
			cmp.Compare(a.item.rank, b.item.rank),
			a.created.Compare(b.created),
			strings.Compare(a.key, b.key),
			strings.Compare(a.item.Name, b.item.Name),
		)
	})
	return itemsOf(list)
}

func itemsOf(list []dated) []*Item {
	items := make([]*Item, len(list))
	for i := range list {
		items[i] = list[i].item
	}
	return items
}
