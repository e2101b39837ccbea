package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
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
	Labels                              []string
}

type restCall struct {
	*http.Request
	w     http.ResponseWriter
	in    restInput
	issue *Issue
}

func refusal(status int, message string) (int, any) { return status, object{"message": message} }

func (g *GitHub) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/graphql", g.graphQL)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.t.Errorf("the fake has no %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	for pattern, handle := range map[string]func(restCall) (int, any){
		"GET ":            g.repository,
		"POST /forks":     g.fork,
		"GET /issues":     g.listIssues,
		"GET /issues/{n}": func(c restCall) (int, any) { return http.StatusOK, g.issueJSON(c.issue) },
		"PATCH /issues/{n}": func(c restCall) (int, any) {
			c.issue.Closed = c.in.State == "closed"
			g.effect("close #%d", c.issue.Number)
			return http.StatusOK, g.issueJSON(c.issue)
		},
		"GET /issues/{n}/dependencies/blocked_by": func(c restCall) (int, any) {
			return page(c, c.issue.BlockedBy, func(n int) object { return g.issueJSON(g.Issues[n-1]) })
		},
		"GET /issues/{n}/comments": func(c restCall) (int, any) { return page(c, c.issue.Comments, commentJSON) },
		"POST /issues/{n}/comments": func(c restCall) (int, any) {
			said := g.Say(Self, c.in.Body)
			c.issue.Comments = append(c.issue.Comments, said)
			g.effect("comment #%d %s", c.issue.Number, said.Body)
			return http.StatusCreated, commentJSON(said)
		},
		"POST /issues/{n}/labels": func(c restCall) (int, any) {
			c.issue.Labels = append(c.issue.Labels, c.in.Labels...)
			g.effect("label #%d %s", c.issue.Number, c.in.Labels[0])
			return http.StatusOK, each(c.issue.Labels, labelJSON)
		},
		"DELETE /issues/{n}/labels/{name}": func(c restCall) (int, any) {
			i := slices.Index(c.issue.Labels, c.PathValue("name"))
			if i < 0 {
				return refusal(http.StatusNotFound, "Label does not exist")
			}
			c.issue.Labels = slices.Delete(c.issue.Labels, i, i+1)
			g.effect("unlabel #%d %s", c.issue.Number, c.PathValue("name"))
			return http.StatusOK, each(c.issue.Labels, labelJSON)
		},
		"GET /collaborators/{user}/permission": func(c restCall) (int, any) {
			if user := c.PathValue("user"); user == Self || user == Writer {
				return http.StatusOK, object{"permission": "write"}
			} else if user == Stranger {
				return http.StatusOK, object{"permission": "read"}
			}
			return refusal(http.StatusNotFound, "Not Found")
		},
		"GET /pulls": func(c restCall) (int, any) {
			return page(c, slices.DeleteFunc(g.Pulls(), func(p *Issue) bool { return p.Owner+":"+p.Branch != c.FormValue("head") }), g.pullJSON)
		},
		"POST /pulls":          g.createPull,
		"PUT /pulls/{n}/merge": g.mergePull,
		"GET /commits/{sha}/status": func(restCall) (int, any) {
			return http.StatusOK, object{"state": "pending", "total_count": 0, "statuses": []object{}}
		},
		"GET /actions/runs": func(restCall) (int, any) {
			return http.StatusOK, object{"total_count": 1, "workflow_runs": []object{{"id": 1, "name": "ci", "conclusion": "success"}}}
		},
		"GET /actions/runs/{id}/jobs": func(restCall) (int, any) {
			jobs := []object{}
			for i, job := range g.jobs {
				jobs = append(jobs, object{"id": i + 1, "name": job.Name, "conclusion": orNull(strings.ToLower(job.Conclusion))})
			}
			return http.StatusOK, object{"total_count": len(jobs), "jobs": jobs}
		},
		"GET /actions/jobs/{id}/logs": func(c restCall) (int, any) {
			id, _ := strconv.Atoi(c.PathValue("id"))
			c.w.Header().Set("Location", strings.Replace(g.URL, "127.0.0.1", "localhost", 1)+"/storage/?log="+url.QueryEscape(g.jobs[id-1].Log))
			return http.StatusFound, nil
		},
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v3/repos/{owner}/app", 1), func(w http.ResponseWriter, r *http.Request) {
			c := restCall{Request: r, w: w}
			_ = json.NewDecoder(r.Body).Decode(&c.in)
			if n, err := strconv.Atoi(r.PathValue("n")); err == nil && n > len(g.Issues) {
				send(w, http.StatusNotFound, object{"message": "Not Found"})
				return
			} else if err == nil {
				c.issue = g.Issues[n-1]
			}
			status, value := handle(c)
			send(w, status, value)
		})
	}
	return mux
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
		c.w.Header().Set("Link", fmt.Sprintf(`<http://%s/api/v3/repositories/1?%s>; rel="next"`, c.Host, query.Encode()))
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
	reply := object{"number": i.Number, "title": i.Title, "body": orNull(i.Body), "state": state(i), "labels": each(i.Labels, labelJSON),
		"html_url": fmt.Sprintf("%s/%s/issues/%d", g.URL, Repo, i.Number), "issue_dependencies_summary": object{"total_blocked_by": len(i.BlockedBy)}}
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
	reply := object{"full_name": owner + "/app", "default_branch": "main", "clone_url": g.URL + "/" + owner + "/app.git", "permissions": object{"push": true}}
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
	pull := Issue{IsPull: true, Title: c.in.Title, Body: c.in.Body, Base: c.in.Base, Draft: c.in.Draft}
	pull.Owner, pull.Branch, _ = strings.Cut(c.in.Head, ":")
	switch g.track(&pull); {
	case pull.Draft && g.NoDrafts:
		return refusal(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case pull.Head == "" || slices.ContainsFunc(g.Pulls(), func(p *Issue) bool { return !p.Closed && p.Branch == pull.Branch }):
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
	if g.status(p) != "CLEAN" || g.Queue || p.Closed {
		return refusal(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	g.Merge(p)
	g.effect("merge #%d", p.Number)
	return http.StatusOK, object{"merged": true}
}
