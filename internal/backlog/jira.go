package backlog

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Jira is the tickets that a query selects. It speaks version 2 of the API, whose text is plain strings.
type Jira struct {
	Title, Site, JQL string
	// Done names the transition or the status that closes a ticket. Empty takes one that leads to done.
	Done            string
	Cloud, Comments bool
	API             *rest.Client

	changed map[string]bool
}

const jiraFields = "summary,description,status,labels,issuelinks,created"

type jiraStatus struct {
	Name           string
	StatusCategory struct{ Key string }
}

type ticket struct {
	Key    string
	Fields struct {
		Summary, Description, Created string
		Status                        jiraStatus
		Labels                        []string
		IssueLinks                    []struct {
			Type                      struct{ Inward, Outward string }
			InwardIssue, OutwardIssue *ticket
		}
	}
}

// closed goes by the category, whatever the status is called, or else by the status that the user named.
func (j *Jira) closed(s jiraStatus) bool {
	return s.StatusCategory.Key == "done" || (j.Done != "" && strings.EqualFold(s.Name, j.Done))
}

// Name is the source's part of an id.
func (j *Jira) Name() string { return j.Title }

// Match takes a key or a ticket's URL.
func (j *Jira) Match(ref string) string {
	if _, key, ok := strings.Cut(ref, "/browse/"); ok && (j.Cloud || strings.HasPrefix(ref, j.Site)) {
		ref = key[:strings.IndexAny(key+"/", "/#?")]
	}
	if jiraKey().MatchString(ref) {
		return ref
	}
	return ""
}

// List pages by token on Cloud, and by offset on Data Center.
func (j *Jira) List(ctx context.Context, _ bool) ([]*Item, error) {
	var tickets []ticket
	query, cloud := url.Values{"jql": {j.JQL}, "fields": {jiraFields}, "maxResults": {"100"}}, j.Cloud
	for seen := map[string]bool{}; ; {
		var page struct {
			Issues        []ticket
			NextPageToken string
			Total         int
		}
		path := "/search?" + query.Encode()
		if cloud {
			path = "/search/jql?" + query.Encode()
		}
		if seen[path] || len(seen) == rest.MaxPages {
			return nil, stage.Stopf(stage.Unavailable, "source %s: Jira's pages do not end", j.Title).Hintf("narrow the jql, or try later")
		}
		seen[path] = true
		err := j.API.Get(ctx, path, &page)
		// An email does not prove Cloud, nor its absence Data Center; each refuses the other's search.
		if status := rest.Status(err); len(seen) == 1 && (status == http.StatusGone || status == http.StatusNotFound) {
			cloud = !cloud
			continue
		} else if err != nil {
			return nil, err
		}
		tickets = append(tickets, page.Issues...)
		if page.NextPageToken != "" {
			query.Set("nextPageToken", page.NextPageToken)
		} else if !cloud && len(page.Issues) > 0 && len(tickets) < page.Total {
			query.Set("startAt", strconv.Itoa(len(tickets)))
		} else {
			break
		}
	}
	if !strings.Contains(strings.ToLower(j.JQL), "order by") {
		slices.SortStableFunc(tickets, func(a, b ticket) int {
			first, _ := parseTime(a.Fields.Created)
			second, _ := parseTime(b.Fields.Created)
			return cmp.Or(first.Compare(second), strings.Compare(padNumbers(a.Key), padNumbers(b.Key)))
		})
	}
	var items []*Item
	for _, t := range tickets {
		item := j.item(t)
		if j.changed[t.Key] {
			fresh, err := j.Get(ctx, t.Key)
			if err != nil {
				return nil, err
			}
			j.changed[t.Key], item = fresh != nil && fresh.Closed != item.Closed, cmp.Or(fresh, item)
		}
		items = append(items, item)
	}
	return items, nil
}

// Changed has List read a ticket by its key until the search, which lags behind writes, has caught up.
func (j *Jira) Changed(key string) {
	if j.changed == nil {
		j.changed = map[string]bool{}
	}
	j.changed[key] = true
}

// Get reads by key, which unlike a search does not lag behind writes.
func (j *Jira) Get(ctx context.Context, name string) (*Item, error) {
	var t ticket
	if err := j.API.Get(ctx, "/issue/"+name+"?fields="+jiraFields, &t); rest.Status(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return j.item(t), nil
}

func (j *Jira) item(t ticket) *Item {
	body := strings.ReplaceAll(t.Fields.Description, "\r\n", "\n")
	item := &Item{Source: j, Name: t.Key, Title: t.Fields.Summary, Body: body, URL: j.Site + "/browse/" + t.Key,
		Closed: j.closed(t.Fields.Status), Labels: t.Fields.Labels, Needs: dependsOn(body)}
	for _, l := range t.Fields.IssueLinks {
		// "is blocked by" is an inward phrase, but "depends on" an outward one.
		other, phrase := l.InwardIssue, l.Type.Inward
		if other == nil {
			other, phrase = l.OutwardIssue, l.Type.Outward
		}
		if phrase = strings.ToLower(phrase); other != nil && (strings.HasSuffix(phrase, "blocked by") || strings.HasPrefix(phrase, "depends")) {
			item.Needs = append(item.Needs, Need{other.Key, j.closed(other.Fields.Status)})
		}
	}
	return item
}

// Discussion returns the latest comments.
func (j *Jira) Discussion(ctx context.Context, item *Item) (said []string, err error) {
	if !j.Comments {
		return nil, nil
	}
	var reply struct {
		Comments []struct {
			Body   string
			Author struct{ DisplayName string }
		}
	}
	err = j.API.Get(ctx, "/issue/"+item.Name+"/comment?orderBy=-created&maxResults=100", &reply)
	for _, c := range slices.Backward(reply.Comments) {
		said = append(said, c.Author.DisplayName+": "+c.Body)
	}
	return said, err
}

// Label adds or removes a label.
func (j *Jira) Label(ctx context.Context, item *Item, label string, on bool) error {
	type change struct {
		Add    string `json:"add,omitempty"`
		Remove string `json:"remove,omitempty"`
	}
	var edit struct {
		Update struct {
			Labels [1]change `json:"labels"`
		} `json:"update"`
	}
	if edit.Update.Labels[0] = (change{Remove: label}); on {
		edit.Update.Labels[0] = change{Add: label}
	}
	return j.API.Call(ctx, http.MethodPut, "/issue/"+item.Name, edit, nil)
}

// Close never guesses between transitions, since "Won't do" leads to done as well.
func (j *Jira) Close(ctx context.Context, item *Item) error {
	var reply struct {
		Transitions []struct {
			ID, Name string
			To       jiraStatus
		}
	}
	if err := j.API.Get(ctx, "/issue/"+item.Name+"/transitions", &reply); err != nil {
		return err
	}
	var offered, exact, done []string
	for _, t := range reply.Transitions {
		offered = append(offered, t.Name)
		if want := cmp.Or(j.Done, "Done"); strings.EqualFold(t.Name, want) || strings.EqualFold(t.To.Name, want) {
			exact = append(exact, t.ID)
		} else if j.Done == "" && j.closed(t.To) {
			done = append(done, t.ID)
		}
	}
	if len(exact) == 0 && len(done) != 1 {
		return stage.Stopf(stage.Blocked, "it is merged, but no one transition closes it; Jira offers: %s", cmp.Or(text.List(offered), "none")).
			Hintf("close it yourself or set `done:` on source %s, then run the same command again", j.Title)
	}
	var move struct {
		Transition struct {
			ID string `json:"id"`
		} `json:"transition"`
	}
	move.Transition.ID = append(exact, done...)[0]
	return j.API.Call(ctx, http.MethodPost, "/issue/"+item.Name+"/transitions", move, nil)
}
