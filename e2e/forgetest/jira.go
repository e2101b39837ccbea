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

// The transitions that do not simply finish a ticket.
const (
	// ToQA leads to the status "In QA".
	ToQA = "Hand over"
	// Resolve must be given a resolution.
	Resolve = "Resolve issue"
	// NeedsForm is refused for want of a field that only a person can fill in.
	NeedsForm = "Sign off"
	// Start leads to "In Progress", from where Finish is on offer.
	Start  = "Start work"
	Finish = "Finish"
	// Drop leads to "Won't Do", which is in the done category.
	Drop = "Drop"
)

// A Ticket's links name other tickets by key.
type Ticket struct {
	Key, Summary, Description, Created string
	// Status is "" for To Do.
	Status, Priority, Resolution string
	Labels                       []string
	Comments                     []Comment
	BlockedBy, Blocks, DependsOn []string
}

// Jira is the fake. Its search lags: it goes on showing each ticket as it first was.
type Jira struct {
	sync.Mutex
	URL     string
	Tickets []*Ticket
	// Transitions names those on offer for a ticket that is not in progress.
	Transitions []string
	Effects     []string

	cloud bool
	index []object
}

// NewJira serves Cloud, or Data Center under /jira.
func NewJira(t *testing.T, cloud bool, tickets ...*Ticket) *Jira {
	j := &Jira{Tickets: tickets, Transitions: []string{"Won't do", "Done"}, cloud: cloud}
	j.index = each(tickets, j.ticketJSON)

	prefix := "/jira"
	if cloud {
		prefix = ""
	}

	server := httptest.NewServer(http.StripPrefix(prefix+"/rest/api/2/", http.HandlerFunc(j.serve)))
	t.Cleanup(server.Close)
	j.URL = server.URL + prefix
	return j
}

func (j *Jira) serve(w http.ResponseWriter, r *http.Request) {
	j.Lock()
	defer j.Unlock()

	login := "Bearer " + JiraToken
	if j.cloud {
		login = "Basic " + base64.StdEncoding.EncodeToString([]byte(JiraEmail+":"+JiraToken))
	}

	switch path := r.URL.Path; {
	case r.Header.Get("Authorization") != login:
		w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
		send(w, http.StatusOK, object{"issues": []object{}})
	case path == "myself":
		send(w, http.StatusOK, j.userJSON(Self))
	case path == "user/assignable/search":
		asked := []string{r.FormValue("accountId") + r.FormValue("username")}
		send(w, http.StatusOK, each(slices.DeleteFunc(asked, func(s string) bool { return !isWriter(s) }), j.userJSON))
	case path == "search" && j.cloud:
		send(w, http.StatusGone, object{"errorMessages": []string{"The requested API has been removed."}})
	case path == "search" || (path == "search/jql" && j.cloud):
		send(w, http.StatusOK, j.search(r))
	default:
		status, reply := j.ticket(r)
		send(w, status, reply)
	}
}

func (j *Jira) userJSON(login string) object {
	if j.cloud {
		return object{"accountId": login, "displayName": login}
	}
	return object{"name": login, "displayName": login}
}

func (j *Jira) find(key string) *Ticket {
	if i := slices.IndexFunc(j.Tickets, func(t *Ticket) bool { return t.Key == key }); i >= 0 {
		return j.Tickets[i]
	}
	return nil
}

// destination is the status that a transition leads to.
func destination(transition string) string {
	switch transition {
	case ToQA:
		return "In QA"
	case Start:
		return "In Progress"
	case Drop:
		return "Won't Do"
	}
	return "Shipped"
}

func statusJSON(name string) object {
	category := "done"
	switch name {
	case "":
		name, category = "To Do", "new"
	case "In QA", "In Progress":
		category = "indeterminate"
	}
	return object{"name": name, "statusCategory": object{"key": category}}
}

func (j *Jira) ticketJSON(t *Ticket) object {
	links := []object{}
	add := func(keys []string, side, inward, outward string) {
		for _, key := range keys {
			other := object{"key": key, "fields": object{"status": statusJSON(j.find(key).Status)}}
			links = append(links, object{"type": object{"inward": inward, "outward": outward}, side: other})
		}
	}
	add(t.BlockedBy, "inwardIssue", "is blocked by", "blocks")
	add(t.Blocks, "outwardIssue", "is blocked by", "blocks")
	add(t.DependsOn, "outwardIssue", "is depended on by", "depends on")

	return object{"key": t.Key, "fields": object{
		"summary":     t.Summary,
		"description": orNull(t.Description),
		"created":     t.Created,
		"status":      statusJSON(t.Status),
		"priority":    object{"name": t.Priority},
		"labels":      slices.Clone(t.Labels),
		"issuelinks":  links,
	}}
}

func (j *Jira) search(r *http.Request) object {
	from, _ := strconv.Atoi(r.FormValue("startAt") + r.FormValue("nextPageToken"))
	to := min(from+pageSize, len(j.index))

	reply := object{"issues": j.index[from:to]}
	if r.FormValue("fields") == "" {
		reply["issues"] = each(j.index[from:to], func(object) object { return object{"id": "1"} })
	}
	if !j.cloud {
		reply["total"] = len(j.index)
	} else if to < len(j.index) {
		reply["nextPageToken"] = strconv.Itoa(to)
	}
	return reply
}

type jiraInput struct {
	Body       string
	Transition struct{ ID string }
	Fields     struct{ Resolution struct{ ID string } }
	Update     struct {
		Labels []struct{ Add, Remove string }
	}
}

func (j *Jira) ticket(r *http.Request) (int, any) {
	key, below, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "issue/"), "/")
	t := j.find(key)
	if t == nil {
		return http.StatusNotFound, object{"errorMessages": []string{"Issue does not exist"}}
	}

	var in jiraInput
	_ = json.NewDecoder(r.Body).Decode(&in)

	switch r.Method + " " + below {
	case "GET comment":
		return http.StatusOK, object{"comments": j.newestFirst(t.Comments)}
	case "POST comment":
		t.Comments = append(t.Comments, Comment{Author: Self, Body: in.Body})
		return http.StatusCreated, object{}
	case "GET transitions":
		return http.StatusOK, object{"transitions": j.offered(t, r.FormValue("expand") == "transitions.fields")}
	case "POST transitions":
		return j.move(t, strings.TrimPrefix(in.Transition.ID, "id "), strings.TrimPrefix(in.Fields.Resolution.ID, "id "))
	case "PUT ":
		j.relabel(t, in.Update.Labels[0].Add, in.Update.Labels[0].Remove)
		return http.StatusNoContent, nil
	}
	return http.StatusOK, j.ticketJSON(t)
}

func (j *Jira) newestFirst(comments []Comment) []object {
	list := each(comments, func(c Comment) object { return object{"body": c.Body, "author": j.userJSON(c.Author)} })
	slices.Reverse(list)
	return list
}

func (j *Jira) offered(t *Ticket, withForms bool) []object {
	names := j.Transitions
	if t.Status == destination(Start) {
		names = []string{Drop, Finish}
	}

	choice := func(name string) object { return object{"id": "id " + name, "name": name} }
	return each(names, func(name string) object {
		transition := choice(name)
		transition["to"] = statusJSON(destination(name))
		if withForms && name == Resolve {
			resolutions := each([]string{"Won't Fix", "Incomplete", "Fixed", "Duplicate"}, choice)
			transition["fields"] = object{"resolution": object{"required": true, "allowedValues": resolutions}}
		}
		return transition
	})
}

func (j *Jira) move(t *Ticket, transition, resolution string) (int, any) {
	refuse := func(field, why string) (int, any) { return http.StatusBadRequest, object{"errors": object{field: why}} }

	switch {
	case transition == NeedsForm:
		return refuse("customfield_1", "Approver is required.")
	case transition == Resolve && resolution == "":
		return refuse("resolution", "Resolution is required.")
	case transition != Resolve && resolution != "":
		return refuse("resolution", "Field 'resolution' cannot be set. It is not on the appropriate screen, or unknown.")
	}

	t.Status = destination(transition)
	t.Resolution = resolution
	j.Effects = append(j.Effects, t.Key+" "+transition)
	return http.StatusNoContent, nil
}

func (j *Jira) relabel(t *Ticket, add, remove string) {
	if add != "" {
		t.Labels = append(t.Labels, add)
		j.Effects = append(j.Effects, t.Key+" +"+add)
		return
	}

	t.Labels = slices.DeleteFunc(t.Labels, func(label string) bool { return label == remove })
	j.Effects = append(j.Effects, t.Key+" -"+remove)
}
