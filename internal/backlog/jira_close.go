package backlog

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A transition is one of the moves that a ticket's workflow offers from its present status.
type transition struct {
	ID   string
	Name string
	To   jiraStatus
}

// isCalled reports whether the move or the status that it leads to has a name.
func (t transition) isCalled(name string) bool {
	return strings.EqualFold(t.Name, name) || strings.EqualFold(t.To.Name, name)
}

// Close never guesses between transitions, since "Won't do" leads to done as well.
func (j *Jira) Close(ctx context.Context, item *Item) error {
	offered, err := j.transitions(ctx, item)
	if err != nil {
		return err
	}

	if closing, ok := j.closing(offered); ok {
		return j.move(ctx, item, closing)
	}

	var names []string
	for _, t := range offered {
		names = append(names, t.Name)
	}
	return stage.Stopf(stage.Blocked, "it is merged, but no one transition closes it; Jira offers: %s",
		cmp.Or(text.List(names), "none")).
		Hintf("close it yourself or set `done:` on source %s, then run the same command again", j.Title)
}

// closing picks the transition that the user named, or the one called Done, or the only one that leads to done.
func (j *Jira) closing(offered []transition) (transition, bool) {
	var finishing []transition
	for _, t := range offered {
		if t.isCalled(cmp.Or(j.Done, "Done")) {
			return t, true
		}
		if j.Done == "" && j.closed(t.To) {
			finishing = append(finishing, t)
		}
	}

	if len(finishing) != 1 {
		return transition{}, false
	}
	return finishing[0], true
}

func (j *Jira) transitions(ctx context.Context, item *Item) ([]transition, error) {
	var reply struct{ Transitions []transition }
	err := j.API.Get(ctx, "/issue/"+item.Name+"/transitions", &reply)
	return reply.Transitions, err
}

func (j *Jira) move(ctx context.Context, item *Item, t transition) error {
	var move struct {
		Transition struct {
			ID string `json:"id"`
		} `json:"transition"`
	}

	move.Transition.ID = t.ID
	return j.API.Call(ctx, http.MethodPost, "/issue/"+item.Name+"/transitions", move, nil)
}
