// Package backlog reads work items from Markdown files, GitHub, Gitea and Jira, and works out which are blocked.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// An Item is one piece of work. Nothing in it is ever run.
type Item struct {
	Source      Source
	Name, Title string
	Body        string
	// URL is a ticket's page, and Path a file's place in the repository.
	URL, Path string
	// A Draft is held back on purpose, which is no problem.
	Closed, Draft bool
	Labels        []string
	Needs         []Need
	// Problems says what is wrong with the item or its references. Any one blocks it.
	Problems []string
	// DependsOn has the ids of Needs, and Blockers those of them that are open. Link fills them in.
	DependsOn, Blockers []string
}

// A Need is a reference to another item. Met says that the tracker itself reported that one closed.
type Need struct {
	Ref string
	Met bool
}

// ID is the item's name across all sources.
func (i *Item) ID() string { return i.Source.Name() + ":" + i.Name }

// Blocked says why the item cannot be started, or returns "".
func (i *Item) Blocked() string {
	reasons := slices.Clone(i.Problems)
	if i.Draft {
		reasons = append(reasons, "it is a draft")
	}
	if len(i.Blockers) > 0 {
		reasons = append(reasons, "waits for "+text.List(i.Blockers))
	}
	return strings.Join(reasons, "; ")
}

// A Source is one tracker or one set of files.
type Source interface {
	Name() string
	// List returns the items oldest first. It may leave out the closed ones unless asked for them.
	List(ctx context.Context, closed bool) ([]*Item, error)
	// Match returns the name of the item that ref means here, or "".
	Match(ref string) string
	// Get reads an item afresh, or returns nil if there is none.
	Get(ctx context.Context, name string) (*Item, error)
	// Discussion returns the item's comments, if the source is set to pass them on.
	Discussion(context.Context, *Item) ([]string, error)
	// Label adds or removes a label.
	Label(ctx context.Context, item *Item, label string, on bool) error
	Close(context.Context, *Item) error
}

// A Backlog is the sources, in the order of their priority.
type Backlog []Source

var errUnknown = errors.New("is not an item of any source")

// locate turns a reference into a source and a name. The source of the item that refers is asked first.
func (b Backlog) locate(ref string, from Source) (Source, string, error) {
	if prefix, rest, ok := strings.Cut(ref, ":"); ok {
		if i := slices.IndexFunc(b, func(s Source) bool { return strings.EqualFold(s.Name(), prefix) }); i >= 0 {
			for _, spelling := range []string{rest, "#" + rest} {
				if name := b[i].Match(spelling); name != "" {
					return b[i], name, nil
				}
			}
			return nil, "", errUnknown
		}
	}
	if from != nil && from.Match(ref) != "" {
		return from, from.Match(ref), nil
	}
	matches := slices.DeleteFunc(slices.Clone(b), func(s Source) bool { return s.Match(ref) == "" })
	// Jira takes anything of the shape PROJ-7, so a file of that name comes first.
	if files := slices.DeleteFunc(slices.Clone(matches), func(s Source) bool { _, ok := s.(*Markdown); return !ok }); len(files) > 0 {
		matches = files
	}
	switch len(matches) {
	case 0:
		return nil, "", errUnknown
	case 1:
		return matches[0], matches[0].Match(ref), nil
	}
	return nil, "", fmt.Errorf("could be %s:%s or %s:%s", matches[0].Name(), matches[0].Match(ref), matches[1].Name(), matches[1].Match(ref))
}

// Find reads the item that a person named, with its dependencies.
func (b Backlog) Find(ctx context.Context, ref string) (*Item, error) {
	if isNumber(ref) && !slices.ContainsFunc(b, func(s Source) bool { return s.Match(ref) != "" }) {
		ref = "#" + ref // A shell takes #12 for a comment.
	}
	source, name, err := b.locate(ref, nil)
	if err == nil {
		item, err := source.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if item != nil {
			return item, b.Link(ctx, []*Item{item})
		}
	} else if !errors.Is(err, errUnknown) {
		return nil, stage.Stopf(stage.Usage, "%q %v", ref, err).Hintf("give the whole id")
	}
	return nil, stage.Stopf(stage.Usage, "%q %v", ref, errUnknown).Hintf("`loopty list` shows the items, and `loopty init --backlog` starts a backlog")
}

// List returns the items of every source, linked. A ticket that two sources share belongs to the first.
func (b Backlog) List(ctx context.Context, closed bool) ([]*Item, error) {
	var all []*Item
	seen := map[string]bool{}
	for _, source := range b {
		items, err := source.List(ctx, closed)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if place := item.URL + item.Path; !seen[place] {
				seen[place], all = true, append(all, item)
			}
		}
	}
	return all, b.Link(ctx, all)
}

// Link resolves the items' references, reading any item that is not among them, and names every cycle.
func (b Backlog) Link(ctx context.Context, items []*Item) error {
	known := make(map[string]*Item, len(items))
	for _, item := range items {
		known[item.ID()] = item
	}
	edges := map[*Item][]*Item{}
	items = slices.Clip(items)
	for i := 0; i < len(items); i++ {
		item := items[i]
		for _, need := range item.Needs {
			id := need.Ref
			source, name, why := b.locate(need.Ref, item.Source)
			if why == nil {
				id, why = source.Name()+":"+name, errUnknown
			}
			if slices.Contains(item.DependsOn, id) {
				continue
			}
			if item.DependsOn = append(item.DependsOn, id); need.Met || item.Closed {
				continue
			}
			other, read := known[id]
			if !read && source != nil {
				var err error
				if other, err = source.Get(ctx, name); err != nil {
					return err
				}
				if known[id] = other; other != nil {
					items = append(items, other)
				}
			}
			if other == nil {
				item.Problems = append(item.Problems, fmt.Sprintf("depends on %q, which %v", need.Ref, why))
			} else if !other.Closed {
				item.Blockers, edges[item] = append(item.Blockers, id), append(edges[item], other)
			}
		}
	}
	nameCycles(items, edges)
	return nil
}

// nameCycles finds the strongly connected components, by Tarjan's method.
func nameCycles(items []*Item, edges map[*Item][]*Item) {
	const finished = int(^uint(0) >> 1)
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
			return
		}
		group := stack[depth-1:]
		stack = stack[:depth-1]
		var ids []string
		for _, member := range group {
			low[member], ids = finished, append(ids, member.ID())
		}
		if len(group) > 1 || slices.Contains(edges[item], item) {
			problem := "dependency cycle: " + text.List(ids)
			for _, member := range group {
				member.Problems = append(member.Problems, problem)
			}
		}
	}
	for _, item := range items {
		if low[item] == 0 {
			visit(item)
		}
	}
}
