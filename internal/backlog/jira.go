package backlog

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"loopty/internal/rest"
	"loopty/internal/stage"
)

// Jira is the tickets that a query selects. It speaks version 2 of the API, whose text is plain strings.
type Jira struct {
	// Title is the source's name.
	Title string
	// Site is Jira's address.
	Site string
	// JQL is the query.
	JQL string
	// Done names the transition or the status that closes a ticket. It may be empty.
	Done string
	// Cloud says that the login is an email, as Jira Cloud wants.
	Cloud bool
	// PassComments has a ticket's comments passed on to the agent.
	PassComments bool
	API          *rest.Client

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
	return s.StatusCategory.Key == "done" || (j.Done != "" && strings.EqualFold(s.Name, j.Done))
}

// Name is the source's part of an id.
func (j *Jira) Name() string { return j.Title }

// Match takes a key or a ticket's URL. On Cloud the API may have another address than the pages.
func (j *Jira) Match(ref string) string {
	_, rest, isURL := strings.Cut(ref, "/browse/")
	if isURL && (j.Cloud || strings.HasPrefix(ref, j.Site)) {
		ref = firstSegment(rest)
	}

	if jiraKey().MatchString(ref) {
		return ref
	}
	return ""
}

// List keeps Jira's order if the query sets one.
func (j *Jira) List(ctx context.Context, _ bool) ([]*Item, error) {
	tickets, err := j.search(ctx, j.Cloud)

	// An email does not prove Cloud, nor its absence Data Center. Each refuses the other's search.
	if status := rest.Status(err); status == http.StatusGone || status == http.StatusNotFound {
		tickets, err = j.search(ctx, !j.Cloud)
	}
	if err != nil {
		return nil, err
	}

	var list []dated
	for _, t := range tickets {
		item, err := j.freshest(ctx, j.item(t))
		if err != nil {
			return nil, err
		}

		created, _ := parseTime(t.Fields.Created) // One with no date comes first.
		list = append(list, newDated(item, created))
	}

	if strings.Contains(strings.ToLower(j.JQL), "order by") {
		return itemsOf(list), nil
	}
	return inOrderOfWork(list), nil
}

// search pages by token on Cloud, and by offset on Data Center.
func (j *Jira) search(ctx context.Context, cloud bool) (tickets []ticket, err error) {
	path := "/search?"
	if cloud {
		path = "/search/jql?"
	}
	query := url.Values{"jql": {j.JQL}, "fields": {jiraFields}, "maxResults": {"100"}}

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
	return nil, stage.Stopf(stage.Unavailable, "source %s: Jira's pages do not end", j.Title).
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
		URL:    j.Site + "/browse/" + t.Key,
		Closed: j.closed(t.Fields.Status),
		Labels: t.Fields.Labels,
		Needs:  dependsOn(body),
	}

	item.rank, _ = rankOf(t.Fields.Priority.Name)
	item.readLabels()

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
