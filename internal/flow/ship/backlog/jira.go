package backlog

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/flow/ship/forge"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Jira is the tickets that a query selects. It speaks version 2 of the API, whose text is plain strings.
type Jira struct {
	Spec Spec
	API  *rest.Client

	// changed has the keys of the tickets that the search may be behind on.
	changed map[string]bool
}

const jiraFields = "summary,description,status,labels,issuelinks,created,priority"

type jiraStatus struct {
	Name           string
	StatusCategory struct{ Key string }
}

type ticket struct {
	Key    string
	Fields struct {
		Summary     string
		Description string
		Created     string
		Status      jiraStatus
		Priority    struct{ Name string }
		Labels      []string
		IssueLinks  []jiraLink
	}
}

// A jiraLink has one of the two tickets, which is read with the phrase of the same direction.
type jiraLink struct {
	Type         struct{ Inward, Outward string }
	InwardIssue  *ticket
	OutwardIssue *ticket
}

// dependency returns the ticket that the link waits for, or nil.
func (l jiraLink) dependency() *ticket {
	// "is blocked by" is an inward phrase, but "depends on" an outward one.
	other, phrase := l.InwardIssue, l.Type.Inward
	if other == nil {
		other, phrase = l.OutwardIssue, l.Type.Outward
	}

	phrase = strings.ToLower(phrase)
	if strings.HasSuffix(phrase, "blocked by") || strings.HasPrefix(phrase, "depends") {
		return other
	}
	return nil
}

// closed goes by the category, whatever the status is called, or else by the status that the user named.
func (j *Jira) closed(s jiraStatus) bool {
	return s.StatusCategory.Key == "done" || (j.Spec.Done != "" && strings.EqualFold(s.Name, j.Spec.Done))
}

// Name is the source's part of an id.
func (j *Jira) Name() string { return j.Spec.Name }

// isCloud goes by the login, which on Jira Cloud is an email.
func (j *Jira) isCloud() bool { return j.Spec.Email != "" }

// Match takes a key or a ticket's URL. On Cloud the API may have another address than the pages.
func (j *Jira) Match(ref string) string {
	_, rest, isURL := strings.Cut(ref, "/browse/")
	if isURL && (j.isCloud() || strings.HasPrefix(ref, j.Spec.URL)) {
		ref = firstSegment(rest)
	}

	if jiraKey.MatchString(ref) {
		return ref
	}
	return ""
}

// List keeps Jira's order if the query sets one.
func (j *Jira) List(ctx context.Context, _ bool) ([]*Item, error) {
	tickets, err := j.search(ctx, j.isCloud())

	// An email does not prove Cloud, nor its absence Data Center. Each refuses the other's search.
	if status := rest.Status(err); status == http.StatusGone || status == http.StatusNotFound {
		tickets, err = j.search(ctx, !j.isCloud())
	}
	if err != nil {
		return nil, err
	}

	var items []*Item
	for _, t := range tickets {
		item, err := j.freshest(ctx, j.item(t))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}

	if !strings.Contains(strings.ToLower(j.Spec.JQL), "order by") {
		sortForWork(items)
	}
	return items, nil
}

// search pages by token on Cloud, and by offset on Data Center.
func (j *Jira) search(ctx context.Context, cloud bool) (tickets []ticket, err error) {
	path := "/search?"
	if cloud {
		path = "/search/jql?"
	}
	query := url.Values{"jql": {j.Spec.JQL}, "fields": {jiraFields}, "maxResults": {"100"}}

	asked := map[string]bool{}
	for !asked[query.Encode()] && len(asked) < rest.MaxPages {
		asked[query.Encode()] = true

		var page struct {
			Issues        []ticket
			NextPageToken string
			Total         int
		}
		if err := j.API.Get(ctx, path+query.Encode(), &page); err != nil {
			return nil, err
		}
		tickets = append(tickets, page.Issues...)

		switch {
		case page.NextPageToken != "":
			query.Set("nextPageToken", page.NextPageToken)
		case !cloud && len(page.Issues) > 0 && len(tickets) < page.Total:
			query.Set("startAt", strconv.Itoa(len(tickets)))
		default:
			return tickets, nil
		}
	}
	return nil, stage.Stopf(stage.Unavailable, "source %s: Jira's pages do not end", j.Spec.Name).
		Hintf("narrow the jql, or try later")
}

// Changed has List read a ticket by its key until the search, which lags behind writes, has caught up.
func (j *Jira) Changed(key string) {
	if j.changed == nil {
		j.changed = map[string]bool{}
	}
	j.changed[key] = true
}

// freshest reads a search's result again if the ticket has been changed.
func (j *Jira) freshest(ctx context.Context, found *Item) (*Item, error) {
	if !j.changed[found.Name] {
		return found, nil
	}

	fresh, err := j.Get(ctx, found.Name)
	if err != nil || fresh == nil {
		return found, err
	}

	j.changed[found.Name] = fresh.Closed != found.Closed
	return fresh, nil
}

// Get reads by key, which unlike a search does not lag behind writes.
func (j *Jira) Get(ctx context.Context, name string) (*Item, error) {
	var t ticket
	err := j.API.Get(ctx, "/issue/"+name+"?fields="+jiraFields, &t)
	if rest.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return j.item(t), nil
}

func (j *Jira) item(t ticket) *Item {
	body := strings.ReplaceAll(t.Fields.Description, "\r\n", "\n")
	item := &Item{
		Source: j,
		Name:   t.Key,
		Title:  t.Fields.Summary,
		Body:   body,
		URL:    j.Spec.URL + "/browse/" + t.Key,
		Closed: j.closed(t.Fields.Status),
		Labels: t.Fields.Labels,
		Needs:  dependsOn(body),
	}

	item.created, _ = parseTime(t.Fields.Created) // One with no date comes first.
	item.rank, _ = rankOf(t.Fields.Priority.Name)
	item.readLabels()
	item.checkText()
	item.PassComments = j.Spec.Comments

	for _, link := range t.Fields.IssueLinks {
		if other := link.dependency(); other != nil {
			item.Needs = append(item.Needs, Need{Ref: other.Key, Met: j.closed(other.Fields.Status)})
		}
	}
	return item
}

// Label adds or removes a label.
func (j *Jira) Label(ctx context.Context, item *Item, label string, on bool) error {
	type change struct {
		Add    string `json:"add,omitempty"`
		Remove string `json:"remove,omitempty"`
	}
	var edit struct {
		Update struct {
			Labels []change `json:"labels"`
		} `json:"update"`
	}

	edit.Update.Labels = []change{{Remove: label}}
	if on {
		edit.Update.Labels = []change{{Add: label}}
	}
	return j.API.Call(ctx, http.MethodPut, "/issue/"+item.Name, edit, nil)
}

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
	saysDone    = regexp.MustCompile(`(?i)\b(?:done|close|resolve|complete|finish|fix|ship|release|merge)(?:d|ed|ped)?\b`)
	saysDropped = regexp.MustCompile(
		`(?i)won.?t|\bnot\b|can.?t|cannot|cancel|reject|declin|duplicate|abandon|obsolete|invalid`)
)

func meansFinished(words string) bool {
	return saysDone.MatchString(words) && !saysDropped.MatchString(words)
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
		Hintf("close it yourself or set `done:` on source %s", j.Spec.Name).Again()
}

// closing picks the transition that the user named, or the one called Done, or the only one that says as much.
func (j *Jira) closing(offered []transition) (transition, bool) {
	var finishing []transition
	for _, t := range offered {
		if t.isCalled(cmp.Or(j.Spec.Done, "Done")) && (j.Spec.Done != "" || !saysDropped.MatchString(t.Name)) {
			return t, true
		}
		if j.Spec.Done == "" && t.finishes() {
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

// Jira's markup has no hidden comments and takes two hyphens for a dash, so loopty's marker stands in brackets there.
var (
	hiddenMarker = regexp.MustCompile(`<!-- (loopty .*) -->\z`)
	shownMarker  = regexp.MustCompile(`(?m)^\((loopty .*)\)\s*\z`)
	fenceLine    = regexp.MustCompile("(?m)^```+$")
	codeSpan     = regexp.MustCompile("`([^`\n]+)`")
)

// A jiraUser has an AccountID on Cloud, and a Name on Data Center.
type jiraUser struct {
	AccountID   string
	Name        string
	DisplayName string
}

func (u jiraUser) id() string { return cmp.Or(u.AccountID, u.Name) }

type jiraComment struct {
	ID     string
	Body   string
	Author jiraUser
}

// Comments returns the latest hundred. It counts as a writer anyone who could be assigned the ticket, which a customer
// or a visitor cannot.
func (j *Jira) Comments(ctx context.Context, item *Item) ([]forge.Comment, error) {
	var latest struct{ Comments []jiraComment }
	err := j.API.Get(ctx, "/issue/"+item.Name+"/comment?orderBy=-created&maxResults=100", &latest)
	if err != nil || len(latest.Comments) == 0 {
		return nil, err
	}

	var self jiraUser
	if err := j.API.Get(ctx, "/myself", &self); err != nil {
		return nil, err
	}

	var comments []forge.Comment
	writers := map[string]bool{"": false} // An anonymous author has no id.
	for _, c := range slices.Backward(latest.Comments) {
		author := c.Author.id()
		if _, asked := writers[author]; !asked {
			writers[author], err = j.assignable(ctx, item, c.Author)
			if err != nil {
				return nil, err
			}
		}

		comments = append(comments, forge.Comment{
			ID:      c.ID,
			Author:  c.Author.DisplayName,
			Body:    shownMarker.ReplaceAllString(c.Body, "<!-- $1 -->"),
			Writer:  writers[author],
			Trusted: writers[author] || (author != "" && author == self.id()),
		})
	}
	return comments, nil
}

func (j *Jira) assignable(ctx context.Context, item *Item, u jiraUser) (bool, error) {
	query := url.Values{"issueKey": {item.Name}, "username": {u.Name}}
	if u.AccountID != "" {
		query = url.Values{"issueKey": {item.Name}, "accountId": {u.AccountID}}
	}

	var found []jiraUser
	err := j.API.Get(ctx, "/user/assignable/search?"+query.Encode(), &found)
	if isRefusal(err) {
		return false, nil
	}
	return slices.ContainsFunc(found, func(other jiraUser) bool { return other.id() == u.id() }), err
}

// Comment turns the little Markdown that loopty writes into Jira's markup.
func (j *Jira) Comment(ctx context.Context, item *Item, body string) error {
	body = hiddenMarker.ReplaceAllString(body, "($1)")
	body = fenceLine.ReplaceAllString(body, "{noformat}")
	body = codeSpan.ReplaceAllString(body, "{{$1}}")

	comment := struct {
		Body string `json:"body"`
	}{body}
	return j.API.Call(ctx, http.MethodPost, "/issue/"+item.Name+"/comment", comment, nil)
}
