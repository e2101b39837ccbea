// Package backlog reads work items from Markdown files, GitHub, Gitea and Jira, and works out which are blocked.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// An Item is one piece of work. Nothing in it is ever run.
type Item struct {
	Source Source
	// Name is the item's within its source.
	Name  string
	Title string
	Body  string
	// URL is a ticket's page.
	URL string
	// Path is a file's place in the repository.
	Path   string
	Closed bool
	// Held says why the item is held back on purpose, which is no problem.
	Held   string
	Labels []string
	// Flow is how the item asks to be built, or "".
	Flow string
	// PassComments is set if the source wants the ticket's comments passed on to the agent.
	PassComments bool
	// rank is its priority.
	rank rank
	// created is zero if the item gives no date.
	created time.Time
	// Needs has what the item says that it depends on.
	Needs []Need
	// Problems says what is wrong with the item or its references. Any one blocks it.
	Problems []string
	// Unreadable is the problem, if there is one, that leaves the item with no text to give an agent.
	Unreadable string

	// DependsOn has the ids of Needs, once the item is linked.
	DependsOn []string
	// Blockers has those of them that are open.
	Blockers []string
}

// A Need is a reference to another item.
type Need struct {
	Ref string
	// Met says that the tracker itself reported that item closed.
	Met bool
}

// ID is the item's name across all sources.
func (i *Item) ID() string { return i.Source.Name() + ":" + i.Name }

// refuse notes why the item's text cannot be used.
func (i *Item) refuse(why string) {
	i.Unreadable = why
	i.Problems = append(i.Problems, why)
}

// checkText refuses a ticket that is not text, as a file or a goal would be refused.
func (i *Item) checkText() {
	if strings.ContainsRune(i.Title+i.Body, 0) {
		i.refuse("not text: it holds NUL bytes")
	}
}

// Blocked says why the item cannot be started, or returns "".
func (i *Item) Blocked() string {
	reasons := slices.Clone(i.Problems)
	if i.Held != "" {
		reasons = append(reasons, i.Held)
	}
	if len(i.Blockers) > 0 {
		reasons = append(reasons, "waits for "+text.List(i.Blockers))
	}
	return strings.Join(reasons, "; ")
}

// A Source is one tracker or one set of files.
type Source interface {
	// Name is the source's part of an id.
	Name() string
	// List returns the items in the order of work. It may leave out the closed ones unless asked for them.
	List(ctx context.Context, closed bool) ([]*Item, error)
	// Match returns the name of the item that ref means here, or "".
	Match(ref string) string
	// Get reads an item afresh, or returns nil if there is none.
	Get(ctx context.Context, name string) (*Item, error)
	// Close marks the item as done.
	Close(context.Context, *Item) error
}

// A Tracker is a source on whose tickets people can talk with loopty.
type Tracker interface {
	// Comments returns a ticket's conversation, oldest first.
	Comments(context.Context, *Item) ([]forge.Comment, error)
	// Comment adds to it. The body is Markdown.
	Comment(ctx context.Context, item *Item, body string) error
	// Label adds or removes a label.
	Label(ctx context.Context, item *Item, label string, on bool) error
}

// A Backlog is the sources, in the order of their priority.
type Backlog []Source

var errUnknown = errors.New("is not an item of any source")

// Find reads the item that a person named, with its dependencies.
func (b Backlog) Find(ctx context.Context, ref string) (*Item, error) {
	// A shell takes #12 for a comment, so 12 means the same.
	if isNumber(ref) && len(b.matching(ref)) == 0 {
		ref = "#" + ref
	}

	unknown := stage.Stopf(stage.Usage, "%q %v", ref, errUnknown).
		Hintf("`loopty list` shows the items, and `loopty init --backlog` starts a backlog")

	source, name, err := b.locate(ref, nil)
	if errors.Is(err, errUnknown) {
		return nil, unknown
	}
	if err != nil {
		return nil, stage.Stopf(stage.Usage, "%q %v", ref, err).Hintf("give the whole id")
	}

	item, err := source.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	if item == nil {
		return nil, unknown
	}
	return item, b.Link(ctx, []*Item{item})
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
			place := item.URL + item.Path
			if !seen[place] {
				seen[place] = true
				all = append(all, item)
			}
		}
	}
	return all, b.Link(ctx, all)
}

// locate turns a reference into a source and a name. The source of the item that refers is asked first.
func (b Backlog) locate(ref string, from Source) (Source, string, error) {
	if source, rest := b.Named(ref); source != nil {
		for _, spelling := range []string{rest, "#" + rest} {
			if name := source.Match(spelling); name != "" {
				return source, name, nil
			}
		}
		return nil, "", errUnknown
	}

	if from != nil && from.Match(ref) != "" {
		return from, from.Match(ref), nil
	}

	matches := b.matching(ref)
	switch len(matches) {
	case 0:
		// It may be a name that several files share.
		for _, source := range b {
			if files, isFiles := source.(*Markdown); isFiles && len(files.knownAs(ref)) > 1 {
				return nil, "", fmt.Errorf("could be %s", strings.Join(files.knownAs(ref), " or "))
			}
		}
		return nil, "", errUnknown
	case 1:
		return matches[0], matches[0].Match(ref), nil
	}

	one, other := matches[0], matches[1]
	return nil, "", fmt.Errorf("could be %s:%s or %s:%s", one.Name(), one.Match(ref), other.Name(), other.Match(ref))
}

// Named returns the source that a reference such as github:12 starts with, or nil, and the rest.
func (b Backlog) Named(ref string) (Source, string) {
	prefix, rest, hasPrefix := strings.Cut(ref, ":")

	for _, source := range b {
		if hasPrefix && strings.EqualFold(source.Name(), prefix) {
			return source, rest
		}
	}
	return nil, ""
}

// matching returns the sources that have a reference. Files come first, since Jira takes anything like PROJ-7.
func (b Backlog) matching(ref string) []Source {
	var files, trackers []Source

	for _, source := range b {
		_, isFiles := source.(*Markdown)
		switch {
		case source.Match(ref) == "":
		case isFiles:
			files = append(files, source)
		default:
			trackers = append(trackers, source)
		}
	}

	if len(files) > 0 {
		return files
	}
	return trackers
}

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
			var ids []string
			for _, member := range group {
				ids = append(ids, member.ID())
			}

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
