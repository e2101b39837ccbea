package backlog

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A transition is one of the moves that a ticket's workflow offers from its present status.
type transition struct {
	ID   string
	Name string
	To   jiraStatus
	// Fields is the form that it asks to have filled in.
	Fields struct {
		Resolution struct{ AllowedValues []jiraChoice }
	}
}

// A jiraChoice is one of a list that Jira offers.
type jiraChoice struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// isCalled reports whether the move or the status that it leads to has a name.
func (t transition) isCalled(name string) bool {
	return strings.EqualFold(t.Name, name) || strings.EqualFold(t.To.Name, name)
}

// A move into the done category may be one that gives the work up, so its words must say which it is.
var (
	saysDone    = lazy(`(?i)\b(?:done|close|resolve|complete|finish|fix|ship|release|merge)(?:d|ed|ped)?\b`)
	saysDropped = lazy(`(?i)won.?t|\bnot\b|can.?t|cannot|cancel|reject|declin|duplicate|abandon|obsolete|invalid`)
)

func meansFinished(words string) bool {
	return saysDone().MatchString(words) && !saysDropped().MatchString(words)
}

func (t transition) finishes() bool {
	return t.To.StatusCategory.Key == "done" && meansFinished(t.Name+" "+t.To.Name)
}

// Close takes a ticket through In Progress, if its workflow has no other way to finish it.
func (j *Jira) Close(ctx context.Context, item *Item) error {
	offered, err := j.transitions(ctx, item)
	if err != nil {
		return err
	}

	start := slices.IndexFunc(offered, func(t transition) bool { return t.isCalled("In Progress") })
	if _, ok := j.closing(offered); !ok && start >= 0 {
		if err := j.move(ctx, item, offered[start]); err != nil {
			return err
		}

		offered, err = j.transitions(ctx, item)
		if err != nil {
			return err
		}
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

// closing picks the transition that the user named, or the one called Done, or the only one that says as much.
func (j *Jira) closing(offered []transition) (transition, bool) {
	var finishing []transition
	for _, t := range offered {
		if t.isCalled(cmp.Or(j.Done, "Done")) && (j.Done != "" || !saysDropped().MatchString(t.Name)) {
			return t, true
		}
		if j.Done == "" && t.finishes() {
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
	err := j.API.Get(ctx, "/issue/"+item.Name+"/transitions?expand=transitions.fields", &reply)
	return reply.Transitions, err
}

// move makes a transition. Jira refuses one without a resolution if its form has that field, and with one if it
// has not. The form's own default is not trusted, since it may be one that gives the work up.
func (j *Jira) move(ctx context.Context, item *Item, t transition) error {
	var move struct {
		Transition jiraChoice `json:"transition"`
		Fields     struct {
			Resolution jiraChoice `json:"resolution"`
		} `json:"fields,omitzero"`
	}
	move.Transition.ID = t.ID

	resolutions := t.Fields.Resolution.AllowedValues
	if i := slices.IndexFunc(resolutions, func(r jiraChoice) bool { return meansFinished(r.Name) }); i >= 0 {
		move.Fields.Resolution.ID = resolutions[i].ID
	}
	return j.API.Call(ctx, http.MethodPost, "/issue/"+item.Name+"/transitions", move, nil)
}
