package weakened

import (
	"cmp"
	"slices"
)

// mostNear bounds every search, which keeps the comparison linear in the size of the change.
const mostNear = 48

// An index finds the few items that are worth comparing with another: those that share its rarest keys.
type index[T comparable] struct {
	lists map[string][]T // by key, in the order of adding
	taken map[T]bool     // the items that are no longer offered
}

func newIndex[T comparable]() *index[T] {
	return &index[T]{lists: map[string][]T{}, taken: map[T]bool{}}
}

func (x *index[T]) add(item T, keys []string) {
	for _, key := range keys {
		list := x.lists[key]
		if len(list) == 0 || list[len(list)-1] != item {
			x.lists[key] = append(list, item)
		}
	}
}

func (x *index[T]) take(item T) { x.taken[item] = true }

// near returns at most mostNear items that have any of the keys.
func (x *index[T]) near(keys []string) []T {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return len(x.lists[key]) == 0 })
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Or(len(x.lists[a])-len(x.lists[b]), cmp.Compare(a, b))
	})

	var found []T
	for _, key := range slices.Compact(keys) {
		list := x.lists[key]
		for len(list) > 0 && x.taken[list[0]] {
			list = list[1:]
		}
		x.lists[key] = list

		for _, item := range list[:min(len(list), mostNear)] {
			if len(found) == mostNear {
				return found
			}
			if !x.taken[item] && !slices.Contains(found, item) {
				found = append(found, item)
			}
		}
	}
	return found
}
