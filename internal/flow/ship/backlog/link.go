package backlog

import (
	"context"
	"fmt"
	"math"
	"slices"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A graph is the items that have been read, and the open ones that each waits for.
type graph struct {
	backlog Backlog
	// items grows as dependencies are read.
	items []*Item
	// known has the items by id, and nil for an id that has none.
	known map[string]*Item
	edges map[*Item][]*Item
}

// Link resolves the items' references, reading any item that is not among them, and names every cycle.
func (b Backlog) Link(ctx context.Context, items []*Item) error {
	g := graph{backlog: b, items: slices.Clip(items), known: map[string]*Item{}, edges: map[*Item][]*Item{}}
	for _, item := range items {
		g.known[item.ID()] = item
	}

	for i := 0; i < len(g.items); i++ {
		item := g.items[i]
		for _, need := range item.Needs {
			if err := g.link(ctx, item, need); err != nil {
				return err
			}
		}
	}

	nameCycles(g.items, g.edges)
	return nil
}

// link follows one reference.
func (g *graph) link(ctx context.Context, item *Item, need Need) error {
	id := need.Ref
	source, name, unplaced := g.backlog.locate(need.Ref, item.Source)
	if unplaced == nil {
		id = source.Name() + ":" + name
	}

	if slices.Contains(item.DependsOn, id) {
		return nil
	}
	item.DependsOn = append(item.DependsOn, id)
	if need.Met || item.Closed {
		return nil
	}

	blame := func(why error) {
		item.Problems = append(item.Problems, fmt.Sprintf("depends on %q, which %v", need.Ref, why))
	}
	if unplaced != nil {
		blame(unplaced)
		return nil
	}

	other, err := g.read(ctx, source, name)
	switch {
	case isRefusal(err):
		blame(fmt.Errorf("cannot be read: %w", err))
	case err != nil:
		return err
	case other == nil:
		blame(errUnknown)
	case !other.Closed:
		item.Blockers = append(item.Blockers, id)
		g.edges[item] = append(g.edges[item], other)
	}
	return nil
}

// isRefusal reports whether a tracker has said no, which unlike an outage will not pass with time.
func isRefusal(err error) bool { return err != nil && stage.AsStop(err).Reason == stage.Usage }

// read asks a source for each item only once.
func (g *graph) read(ctx context.Context, source Source, name string) (*Item, error) {
	id := source.Name() + ":" + name
	if item, asked := g.known[id]; asked {
		return item, nil
	}

	item, err := source.Get(ctx, name)
	if err != nil {
		return nil, err
	}

	g.known[id] = item
	if item != nil {
		g.items = append(g.items, item)
	}
	return item, nil
}

// nameCycles finds the groups of items that all reach each other, by Tarjan's method.
func nameCycles(items []*Item, edges map[*Item][]*Item) {
	// low is the least depth of the stack that an item reaches. It is 0 before the item's visit.
	const finished = math.MaxInt
	low := map[*Item]int{}
	var stack []*Item

	var visit func(*Item)
	visit = func(item *Item) {
		stack = append(stack, item)
		depth := len(stack)
		low[item] = depth

		for _, next := range edges[item] {
			if low[next] == 0 {
				visit(next)
			}
			low[item] = min(low[item], low[next])
		}
		if low[item] < depth {
			return // It belongs to the group of an item further down.
		}

		group := stack[depth-1:]
		stack = stack[:depth-1]
		for _, member := range group {
			low[member] = finished
		}

		if len(group) > 1 || slices.Contains(edges[item], item) {
			blameCycle(group)
		}
	}

	for _, item := range items {
		if low[item] == 0 {
			visit(item)
		}
	}
}

func blameCycle(group []*Item) {
	var ids []string
	for _, member := range group {
		ids = append(ids, member.ID())
	}

	problem := "dependency cycle: " + text.List(ids)
	for _, member := range group {
		member.Problems = append(member.Problems, problem)
	}
}
