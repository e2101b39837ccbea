package forgetest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type graphCall struct {
	Query     string
	Variables struct {
		Number                                           int
		ID, Body, Head, Threads, Jobs, Comments, Reviews string
	}
}

func operation(body []byte) (c graphCall) {
	_ = json.Unmarshal(body, &c)
	return c
}

func (c graphCall) name() string {
	return append(strings.FieldsFunc(c.Query, func(r rune) bool { return r == ' ' || r == '(' }), "", "")[1]
}

func (g *GitHub) graphQL(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c := operation(body)
	switch c.name() {
	case "Self":
		send(w, http.StatusOK, object{"data": object{"viewer": object{"login": Self}}})
	case "Poll":
		send(w, http.StatusOK, g.poll(c))
	default:
		if field, refused := g.mutate(c); refused != "" {
			send(w, http.StatusOK, object{"data": object{field: nil}, "errors": []object{{"type": "UNPROCESSABLE", "message": refused}}})
		} else {
			send(w, http.StatusOK, object{"data": object{field: object{"clientMutationId": nil}}})
		}
	}
}

// mutate reads ids of the form PULL or PULL.THREAD.
func (g *GitHub) mutate(c graphCall) (field, refused string) {
	var number, thread int
	_, _ = fmt.Sscanf(c.Variables.ID, "%d.%d", &number, &thread)
	p := g.Issues[number-1]
	_, field, _ = strings.Cut(c.Query, "{")
	field, _, _ = strings.Cut(strings.TrimSpace(field), "(")
	if g.track(p); c.Variables.Head != "" && c.Variables.Head != p.Head {
		return field, "The head has moved"
	}
	switch field {
	case "markPullRequestReadyForReview":
		p.Draft, p.Looks = false, 0
	case "addPullRequestReviewThreadReply":
		p.Threads[thread].Comments = append(p.Threads[thread].Comments, g.Say(Self, c.Variables.Body))
	case "resolveReviewThread":
		p.Threads[thread].Resolved = true
	case "enqueuePullRequest":
		p.Queued = true
	case "disablePullRequestAutoMerge":
		p.AutoMerge = false
	case "enablePullRequestAutoMerge":
		if g.NoAutoMerge || g.status(p) != "BLOCKED" {
			return field, "Auto merge is not allowed for this pull request"
		}
		p.AutoMerge = true
	default:
		g.t.Errorf("the fake has no mutation %s", field)
	}
	g.effect("%s %s", c.name(), c.Variables.ID)
	return field, ""
}

func (g *GitHub) status(p *Issue) string {
	switch tree, behind := g.mergedTree(p); {
	case tree == "":
		return "DIRTY"
	case p.Draft:
		return "DRAFT"
	case behind && g.Strict:
		return "BEHIND"
	case g.Protected:
		return "BLOCKED"
	}
	return "CLEAN"
}

func connection(nodes []object, cursor string) object {
	from, _ := strconv.Atoi(cursor)
	from = min(from, len(nodes))
	to, end := min(from+pageSize, len(nodes)), ""
	if to > from {
		end = strconv.Itoa(to)
	}
	return object{"nodes": nodes[from:to], "pageInfo": object{"hasNextPage": to < len(nodes), "endCursor": orNull(end)}}
}

func commentNode(c Comment) object {
	author := object{"__typename": "User", "login": c.Author}
	if app, ok := strings.CutSuffix(c.Author, "[bot]"); ok {
		author = object{"__typename": "Bot", "login": app}
	}
	return object{"id": fmt.Sprint("C_", c.ID), "body": c.Body, "author": author}
}

func (g *GitHub) poll(c graphCall) object {
	v := c.Variables
	p := g.Issues[v.Number-1]
	if g.track(p); v.Threads+v.Jobs+v.Comments+v.Reviews == "" && !p.Closed {
		p.Looks++
		g.jobs = g.CI(p)
	}
	var jobs, threads, reviews, opinions []object
	status, mergeable := g.status(p), "MERGEABLE"
	for i, job := range g.jobs {
		if job.State != "" {
			jobs = append(jobs, object{"context": job.Name, "state": job.State, "description": job.Log, "targetUrl": nil})
		} else {
			jobs = append(jobs, object{"databaseId": i + 1, "name": job.Name, "conclusion": orNull(job.Conclusion), "title": nil, "detailsUrl": nil,
				"checkSuite": object{"app": object{"slug": "github-actions"}}})
		}
	}
	if status == "DIRTY" {
		mergeable, jobs = "CONFLICTING", nil
	}
	for i, t := range p.Threads {
		nodes := each(t.Comments, commentNode)
		for _, node := range nodes {
			node["diffHunk"] = "@@ -0,0 +1 @@"
		}
		threads = append(threads, object{"id": fmt.Sprintf("%d.%d", p.Number, i), "isResolved": t.Resolved, "path": t.Path, "line": 1,
			"viewerCanResolve": !t.Resolved, "comments": object{"nodes": nodes}})
	}
	for i, r := range p.Reviews {
		if r.State != "APPROVED" {
			reviews = append(reviews, commentNode(r.Comment))
		}
		if r.Author == Writer && r.State != "COMMENTED" && !slices.ContainsFunc(p.Reviews[i+1:], func(r Review) bool { return r.Author == Writer && r.State != "COMMENTED" }) {
			opinions = append(opinions, object{"state": r.State, "commit": object{"oid": r.Commit}})
		}
	}
	commit := object{"oid": p.Head, "statusCheckRollup": nil}
	if len(jobs) > 0 && !g.NoCheckRuns {
		commit["statusCheckRollup"] = object{"contexts": connection(jobs, v.Jobs)}
	}
	pull := object{"id": strconv.Itoa(p.Number), "url": fmt.Sprintf("%s/%s/pull/%d", g.URL, Repo, p.Number), "title": p.Title,
		"state": strings.ToUpper(state(p)), "isDraft": p.Draft, "headRefOid": p.Head, "mergeable": mergeable, "mergeStateStatus": status,
		"reviewDecision": nil, "isMergeQueueEnabled": g.Queue, "isInMergeQueue": p.Queued, "autoMergeRequest": nil,
		"latestOpinionatedReviews": object{"nodes": opinions}, "reviews": connection(reviews, v.Reviews),
		"comments": connection(each(p.Comments, commentNode), v.Comments), "reviewThreads": connection(threads, v.Threads),
		"commits": object{"nodes": []object{{"commit": commit}}}}
	if p.Merged {
		pull["state"] = "MERGED"
	}
	if p.AutoMerge {
		pull["autoMergeRequest"] = object{"enabledAt": "2026-01-01T00:00:00Z"}
	}
	if g.Report != nil {
		g.Report(p, pull)
	}
	reply := object{"data": object{"repository": object{"pullRequest": pull}}}
	if g.NoCheckRuns {
		reply["errors"] = []object{{"type": "FORBIDDEN", "message": "Resource not accessible by personal access token",
			"path": []any{"repository", "pullRequest", "commits", "nodes", 0, "commit", "statusCheckRollup"}}}
	}
	return reply
}
