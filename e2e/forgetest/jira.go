package forgetest

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// What the fake Jira accepts. Cloud wants both, and Data Center the token alone.
const (
	JiraEmail = "worker@example.com"
	JiraToken = "made-up-jira-token"
)

// Transitions that do not close a ticket: one leads to the status "In QA", and one is refused for want of a field.
const (
	ToQA      = "Hand over"
	NeedsForm = "Sign off"
)

// A Ticket's links name other tickets by key.
type Ticket struct {
	Key, Summary, Description, Created string
	Done, InQA                         bool
	Labels, Comments                   []string
	BlockedBy, Blocks, DependsOn       []string
}

// Jira is the fake. Its search lags: it goes on showing each ticket as it first was.
type Jira struct {
	sync.Mutex
	URL     string
	Tickets []*Ticket
	// Transitions names those on offer, which lead to done, but for ToQA and NeedsForm.
	Transitions []string
	Effects     []string

	index []object
}

// NewJira serves Cloud, or Data Center under /jira.
func NewJira(t *testing.T, cloud bool, tickets ...*Ticket) *Jira {
	j := &Jira{Tickets: tickets, Transitions: []string{"Won't do", "Done"}}
	j.index = each(tickets, j.ticketJSON)
	prefix, login := "/jira", "Bearer "+JiraToken
	if cloud {
		prefix, login = "", "Basic "+base64.StdEncoding.EncodeToString([]byte(JiraEmail+":"+JiraToken))
	}
	server := httptest.NewServer(http.StripPrefix(prefix+"/rest/api/2/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		j.Lock()
		defer j.Unlock()
		switch path := r.URL.Path; {
		case r.Header.Get("Authorization") != login:
			w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
			send(w, http.StatusOK, object{"issues": []object{}})
		case path == "myself":
			send(w, http.StatusOK, object{"displayName": Self})
		case path == "search" && cloud:
			send(w, http.StatusGone, object{"errorMessages": []string{"The requested API has been removed."}})
		case path == "search" || (path == "search/jql" && cloud):
			send(w, http.StatusOK, j.search(r, cloud))
		default:
			status, reply := j.ticket(r)
			send(w, status, reply)
		}
	})))
	t.Cleanup(server.Close)
	j.URL = server.URL + prefix
	return j
}

func (j *Jira) find(key string) *Ticket {
	if i := slices.IndexFunc(j.Tickets, func(t *Ticket) bool { return t.Key == key }); i >= 0 {
		return j.Tickets[i]
	}
	return nil
}

func jiraStatus(t *Ticket) object {
	switch {
	case t.Done:
		return object{"name": "Shipped", "statusCategory": object{"key": "done"}}
	case t.InQA:
		return object{"name": "In QA", "statusCategory": object{"key": "indeterminate"}}
	}
	return object{"name": "To Do", "statusCategory": object{"key": "new"}}
}

func (j *Jira) ticketJSON(t *Ticket) object {
	links := []object{}
	add := func(keys []string, side, inward, outward string) {
		for _, key := range keys {
			links = append(links, object{"type": object{"inward": inward, "outward": outward}, side: object{"key": key, "fields": object{"status": jiraStatus(j.find(key))}}})
		}
	}
	add(t.BlockedBy, "inwardIssue", "is blocked by", "blocks")
	add(t.Blocks, "outwardIssue", "is blocked by", "blocks")
	add(t.DependsOn, "outwardIssue", "is depended on by", "depends on")
	return object{"key": t.Key, "fields": object{"summary": t.Summary, "description": orNull(t.Description), "created": t.Created,
		"status": jiraStatus(t), "labels": slices.Clone(t.Labels), "issuelinks": links}}
}

func (j *Jira) search(r *http.Request, cloud bool) object {
	from, _ := strconv.Atoi(r.FormValue("startAt") + r.FormValue("nextPageToken"))
	to := min(from+pageSize, len(j.index))
	reply := object{"issues": j.index[from:to]}
	if r.FormValue("fields") == "" {
		reply["issues"] = each(j.index[from:to], func(object) object { return object{"id": "1"} })
	}
	if !cloud {
		reply["total"] = len(j.index)
	} else if to < len(j.index) {
		reply["nextPageToken"] = strconv.Itoa(to)
	}
	return reply
}

func (j *Jira) ticket(r *http.Request) (int, any) {
	key, below, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "issue/"), "/")
	t := j.find(key)
	if t == nil {
		return http.StatusNotFound, object{"errorMessages": []string{"Issue does not exist"}}
	}
	var in struct {
		Transition struct{ ID string }
		Update     struct {
			Labels []struct{ Add, Remove string }
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&in)
	switch r.Method + " " + below {
	case "GET comment":
		return http.StatusOK, object{"comments": each(t.Comments, func(s string) object { return object{"body": s, "author": object{"displayName": Writer}} })}
	case "GET transitions":
		return http.StatusOK, object{"transitions": each(j.Transitions, func(s string) object {
			return object{"id": "id " + s, "name": s, "to": jiraStatus(&Ticket{Done: s != ToQA, InQA: true})}
		})}
	case "POST transitions":
		name := strings.TrimPrefix(in.Transition.ID, "id ")
		if name == NeedsForm {
			return http.StatusBadRequest, object{"errors": object{"resolution": "Resolution is required."}}
		}
		t.Done, t.InQA, j.Effects = name != ToQA, name == ToQA, append(j.Effects, key+" "+name)
	case "PUT ":
		if change := in.Update.Labels[0]; change.Add != "" {
			t.Labels, j.Effects = append(t.Labels, change.Add), append(j.Effects, key+" +"+change.Add)
		} else {
			t.Labels, j.Effects = slices.DeleteFunc(t.Labels, func(l string) bool { return l == change.Remove }), append(j.Effects, key+" -"+change.Remove)
		}
	default:
		return http.StatusOK, j.ticketJSON(t)
	}
	return http.StatusNoContent, nil
}
