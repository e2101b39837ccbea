package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
)

// pageSize is small, so that every list has pages.
const pageSize = 2

type restInput struct {
	Title, Body, Head, Base, State, SHA string
	Draft                               bool
	Labels, Reviewers                   []string
	Teams                               []string `json:"team_reviewers"`
}

type restCall struct {
	*http.Request
	w     http.ResponseWriter
	in    restInput
	issue *Issue
}

func refusal(status int, message string) (int, any) { return status, object{"message": message} }

// A handler returns a status, and the value to send as JSON.
type handler = func(restCall) (int, any)

// handlers has one for each pattern within the repository.
func (g *GitHub) handlers() map[string]handler {
	return map[string]handler{
		"GET ":           g.repository,
		"POST /forks":    g.fork,
		"POST /git/refs": func(restCall) (int, any) { return invalid("Object does not exist") },

		"GET /collaborators/{user}/permission": permission,
		"GET /assignees/{user}":                assignable,

		"GET /issues":       g.listIssues,
		"POST /issues":      g.openIssue,
		"GET /issues/{n}":   func(c restCall) (int, any) { return http.StatusOK, g.issueJSON(c.issue) },
		"PATCH /issues/{n}": g.closeIssue,
		"GET /issues/{n}/dependencies/blocked_by": g.listBlockers,
		"GET /issues/{n}/comments":                listComments,
		"POST /issues/{n}/comments":               g.addComment,
		"POST /issues/{n}/labels":                 g.addLabel,
		"DELETE /issues/{n}/labels/{name}":        g.removeLabel,

		"GET /pulls":                          g.listPulls,
		"POST /pulls":                         g.createPull,
		"PATCH /pulls/{n}":                    g.editPull,
		"POST /pulls/{n}/requested_reviewers": g.requestReview,
		"PUT /pulls/{n}/merge":                g.mergePull,

		"GET /commits/{sha}/status":                 g.listStatuses,
		"GET /commits/{sha}/check-runs":             listCheckRuns,
		"GET /check-runs/{id}/annotations":          g.listAnnotations,
		"GET /actions/runs":                         listRuns,
		"GET /actions/runs/{id}/jobs":               g.listJobs,
		"POST /actions/runs/{id}/rerun-failed-jobs": g.rerun,
		"GET /actions/jobs/{id}/logs":               g.jobLog,
	}
}

func (g *GitHub) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/graphql", g.graphQL)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.t.Errorf("the fake has no %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})

	for pattern, handle := range g.handlers() {
		pattern = strings.Replace(pattern, " ", " /api/v3/repos/{owner}/app", 1)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, value := g.answer(restCall{Request: r, w: w}, handle)
			send(w, status, value)
		})
	}
	return mux
}

// answer reads a call's body and finds its issue, before the handler sees it.
func (g *GitHub) answer(c restCall, handle handler) (int, any) {
	_ = json.NewDecoder(c.Body).Decode(&c.in)

	n, _ := strconv.Atoi(c.PathValue("n"))
	if n > len(g.Issues) {
		return refusal(http.StatusNotFound, "Not Found")
	}
	if n > 0 {
		c.issue = g.Issues[n-1]
	}
	return handle(c)
}

func invalid(message string) (int, any) { return refusal(http.StatusUnprocessableEntity, message) }

func isWriter(login string) bool { return login == Self || login == Writer }

func permission(c restCall) (int, any) {
	switch user := c.PathValue("user"); {
	case isWriter(user):
		return http.StatusOK, object{"permission": "write"}
	case user == Stranger:
		return http.StatusOK, object{"permission": "read"}
	}
	return refusal(http.StatusNotFound, "Not Found")
}

func assignable(c restCall) (int, any) {
	if isWriter(c.PathValue("user")) {
		return http.StatusNoContent, nil
	}
	return refusal(http.StatusNotFound, "Not Found")
}

func (g *GitHub) openIssue(c restCall) (int, any) {
	if c.in.Title == "" {
		return invalid("Validation Failed")
	}

	issue := g.Add(Issue{Title: c.in.Title, Body: c.in.Body})
	g.effect("issue #%d", issue.Number)
	return http.StatusCreated, g.issueJSON(issue)
}

func (g *GitHub) closeIssue(c restCall) (int, any) {
	c.issue.Closed = c.in.State == "closed"
	g.effect("close #%d", c.issue.Number)
	return http.StatusOK, g.issueJSON(c.issue)
}

func (g *GitHub) listBlockers(c restCall) (int, any) {
	return page(c, c.issue.BlockedBy, func(n int) object { return g.issueJSON(g.Issues[n-1]) })
}

func listComments(c restCall) (int, any) { return page(c, c.issue.Comments, commentJSON) }

func (g *GitHub) addComment(c restCall) (int, any) {
	said := g.Say(Self, c.in.Body)
	c.issue.Comments = append(c.issue.Comments, said)
	g.effect("comment #%d %s", c.issue.Number, said.Body)
	return http.StatusCreated, commentJSON(said)
}

func (g *GitHub) addLabel(c restCall) (int, any) {
	c.issue.Labels = append(c.issue.Labels, c.in.Labels...)
	g.effect("label #%d %s", c.issue.Number, c.in.Labels[0])
	return http.StatusOK, each(c.issue.Labels, labelJSON)
}

func (g *GitHub) removeLabel(c restCall) (int, any) {
	i := slices.Index(c.issue.Labels, c.PathValue("name"))
	if i < 0 {
		return refusal(http.StatusNotFound, "Label does not exist")
	}

	c.issue.Labels = slices.Delete(c.issue.Labels, i, i+1)
	g.effect("unlabel #%d %s", c.issue.Number, c.PathValue("name"))
	return http.StatusOK, each(c.issue.Labels, labelJSON)
}

func (g *GitHub) listPulls(c restCall) (int, any) {
	isAnothers := func(p *Issue) bool { return p.Owner+":"+p.Branch != c.FormValue("head") }
	return page(c, slices.DeleteFunc(g.Pulls(), isAnothers), g.pullJSON)
}

func (g *GitHub) editPull(c restCall) (int, any) {
	c.issue.Body = c.in.Body
	g.effect("describe #%d", c.issue.Number)
	return http.StatusOK, g.pullJSON(c.issue)
}

func (g *GitHub) requestReview(c restCall) (int, any) {
	if slices.Contains(c.in.Reviewers, Stranger) {
		return invalid("Reviews may only be requested from collaborators.")
	}

	c.issue.Reviewers = slices.Concat(c.issue.Reviewers, c.in.Reviewers, c.in.Teams)
	g.effect("invite #%d", c.issue.Number)
	return http.StatusCreated, g.pullJSON(c.issue)
}

func each[T any](list []T, convert func(T) object) []object {
	objects := []object{}
	for _, item := range list {
		objects = append(objects, convert(item))
	}
	return objects
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func page[T any](c restCall, list []T, convert func(T) object) (int, any) {
	query := c.URL.Query()
	n, _ := strconv.Atoi(query.Get("page"))
	from := max(n-1, 0) * pageSize
	if from+pageSize < len(list) {
		query.Set("page", strconv.Itoa(max(n, 1)+1))
		next := fmt.Sprintf("http://%s/api/v3/repositories/1?%s", c.Host, query.Encode())
		c.w.Header().Set("Link", "<"+next+`>; rel="next"`)
	}
	return http.StatusOK, each(list[from:min(from+pageSize, len(list))], convert)
}

func labelJSON(name string) object { return object{"id": 1, "name": name} }

func commentJSON(c Comment) object {
	return object{"id": c.ID, "body": c.Body, "user": object{"login": c.Author}}
}

func state(i *Issue) string {
	if i.Closed {
		return "closed"
	}
	return "open"
}

func (g *GitHub) issueJSON(i *Issue) object {
	reply := object{
		"number":   i.Number,
		"title":    i.Title,
		"body":     orNull(i.Body),
		"state":    state(i),
		"labels":   each(i.Labels, labelJSON),
		"html_url": fmt.Sprintf("%s/%s/issues/%d", g.URL, Repo, i.Number),

		"issue_dependencies_summary": object{"total_blocked_by": len(i.BlockedBy)},
	}
	if i.IsPull {
		reply["pull_request"] = object{}
	}
	return reply
}

func (g *GitHub) pullJSON(p *Issue) object {
	g.track(p)
	return object{"number": p.Number, "state": state(p), "head": object{"ref": p.Branch, "sha": p.Head}}
}

func (g *GitHub) listIssues(c restCall) (int, any) {
	list := slices.DeleteFunc(slices.Clone(g.Issues), func(i *Issue) bool {
		return !slices.Contains(i.Labels, c.FormValue("labels")) || (i.Closed && c.FormValue("state") != "all")
	})
	if c.FormValue("direction") != "asc" {
		slices.Reverse(list)
	}
	return page(c, list, g.issueJSON)
}

func (g *GitHub) repoJSON(owner string) object {
	reply := object{
		"full_name":      owner + "/app",
		"default_branch": "main",
		"clone_url":      g.URL + "/" + owner + "/app.git",
		"permissions":    object{"push": true},
	}
	if owner == Self {
		reply["parent"] = object{"full_name": Repo}
	}
	return reply
}

func (g *GitHub) repository(c restCall) (int, any) {
	if _, err := os.Stat(g.dir + "/" + c.PathValue("owner") + "/app.git"); err != nil {
		return refusal(http.StatusNotFound, "Not Found")
	}
	return http.StatusOK, g.repoJSON(c.PathValue("owner"))
}

func (g *GitHub) fork(restCall) (int, any) {
	g.Git("clone", "--quiet", "--bare", ".", g.forkDir())
	g.effect("fork")
	return http.StatusAccepted, g.repoJSON(Self)
}

func (g *GitHub) createPull(c restCall) (int, any) {
	if c.in.Head == c.in.Base {
		return invalid("Validation Failed")
	}

	pull := Issue{IsPull: true, Title: c.in.Title, Body: c.in.Body, Base: c.in.Base, Draft: c.in.Draft}
	pull.Owner, pull.Branch, _ = strings.Cut(c.in.Head, ":")
	isTwin := func(p *Issue) bool { return !p.Closed && p.Branch == pull.Branch }

	switch g.track(&pull); {
	case pull.Draft && g.NoDrafts:
		return refusal(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case pull.Head == "" || slices.ContainsFunc(g.Pulls(), isTwin):
		g.t.Errorf("a pull request was opened twice, or before its push: %s", c.in.Head)
		return refusal(http.StatusUnprocessableEntity, "Validation Failed")
	}
	g.effect("open %s", pull.Branch)
	return http.StatusCreated, g.pullJSON(g.Add(pull))
}

func (g *GitHub) mergePull(c restCall) (int, any) {
	p := c.issue
	g.track(p)
	if p.Head != c.in.SHA {
		return refusal(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	if status := g.status(p); (status != "CLEAN" && status != "UNSTABLE") || g.Queue || p.Closed {
		return refusal(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	g.Merge(p)
	g.effect("merge #%d", p.Number)
	return http.StatusOK, object{"merged": true}
}
