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
		send(w, http.StatusOK, mutationReply(g.mutate(c)))
	}
}

func mutationReply(field, refused string) object {
	if refused != "" {
		return object{"data": object{field: nil}, "errors": []object{{"type": "UNPROCESSABLE", "message": refused}}}
	}
	return object{"data": object{field: object{"clientMutationId": nil}}}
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
	case slices.ContainsFunc(g.jobs, func(job Job) bool { return !job.passed() }):
		return "UNSTABLE"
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

	info := object{"hasNextPage": to < len(nodes), "endCursor": orNull(end)}
	return object{"nodes": nodes[from:to], "pageInfo": info}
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
	g.track(p)

	if isFirstPage := v.Threads+v.Jobs+v.Comments+v.Reviews == ""; isFirstPage && !p.Closed {
		p.Looks++
		g.jobs = g.CI(p)
	}

	pull := g.pullNode(p, c)
	if g.Report != nil {
		g.Report(p, pull)
	}

	reply := object{"data": object{"repository": object{"pullRequest": pull}}}
	if g.NoCheckRuns {
		reply["errors"] = []object{{
			"type":    "FORBIDDEN",
			"message": "Resource not accessible by personal access token",
			"path":    []any{"repository", "pullRequest", "commits", "nodes", 0, "commit", "statusCheckRollup"},
		}}
	}
	return reply
}

func (g *GitHub) pullNode(p *Issue, c graphCall) object {
	v := c.Variables
	status := g.status(p)
	reviews, opinions := reviewNodes(p)

	commit := object{"oid": p.Head, "statusCheckRollup": nil}
	if len(g.jobs) > 0 && !g.NoCheckRuns && status != "DIRTY" {
		commit["statusCheckRollup"] = object{"contexts": connection(g.jobNodes(), v.Jobs)}
	}

	pull := object{
		"id":                       strconv.Itoa(p.Number),
		"url":                      fmt.Sprintf("%s/%s/pull/%d", g.URL, Repo, p.Number),
		"title":                    p.Title,
		"body":                     p.Body,
		"state":                    strings.ToUpper(state(p)),
		"isDraft":                  p.Draft,
		"headRefOid":               p.Head,
		"mergeable":                "MERGEABLE",
		"mergeStateStatus":         status,
		"reviewDecision":           nil,
		"isMergeQueueEnabled":      g.Queue,
		"isInMergeQueue":           p.Queued,
		"autoMergeRequest":         nil,
		"timelineItems":            object{"nodes": removalNodes(p)},
		"latestOpinionatedReviews": object{"nodes": opinions},
		"reviews":                  connection(reviews, v.Reviews),
		"comments":                 connection(each(p.Comments, commentNode), v.Comments),
		"reviewThreads":            connection(threadNodes(p), v.Threads),
		"commits":                  object{"nodes": []object{{"commit": commit}}},
	}

	if status == "DIRTY" {
		pull["mergeable"] = "CONFLICTING"
	}
	if p.Merged {
		pull["state"] = "MERGED"
	}
	if p.AutoMerge {
		pull["autoMergeRequest"] = object{"enabledAt": "2026-01-01T00:00:00Z"}
	}
	return pull
}

func removalNodes(p *Issue) []object {
	if p.removal == "" {
		return []object{}
	}
	return []object{{"reason": p.removal, "beforeCommit": object{"oid": queueCommit}}}
}

// jobsPerAttempt keeps the ids of a rerun's jobs apart from those before it.
const jobsPerAttempt = 100

func (g *GitHub) jobID(i int) int { return g.Reruns*jobsPerAttempt + i + 1 }

func (g *GitHub) jobNodes() (nodes []object) {
	for i, job := range g.jobs {
		page := g.URL + "/jobs/" + job.Name
		if job.State != "" {
			nodes = append(nodes, object{"context": job.Name, "state": job.State, "description": job.Log, "targetUrl": page})
			continue
		}

		suite := object{"app": object{"slug": job.App}, "workflowRun": nil}
		if job.isAction() {
			run := object{"databaseId": job.Run + 1, "event": "pull_request", "workflow": object{"name": "ci"}}
			suite = object{"app": object{"slug": "github-actions"}, "workflowRun": run}
		}

		nodes = append(nodes, object{
			"databaseId": g.jobID(i),
			"name":       job.Name,
			"conclusion": orNull(job.Conclusion),
			"title":      nil,
			"detailsUrl": page,
			"checkSuite": suite,
		})
	}
	return nodes
}

func threadNodes(p *Issue) (threads []object) {
	for i, t := range p.Threads {
		nodes := each(t.Comments, commentNode)
		for _, node := range nodes {
			node["diffHunk"] = "@@ -0,0 +1 @@"
		}

		threads = append(threads, object{
			"id":               fmt.Sprintf("%d.%d", p.Number, i),
			"isResolved":       t.Resolved,
			"path":             t.Path,
			"line":             1,
			"viewerCanResolve": !t.Resolved,
			"comments":         object{"nodes": nodes},
		})
	}
	return threads
}

// reviewNodes returns the reviews that did not approve, and the writer's latest opinion.
func reviewNodes(p *Issue) (reviews, opinions []object) {
	for _, r := range p.Reviews {
		if r.State != "APPROVED" {
			reviews = append(reviews, commentNode(r.Comment))
		}
		if r.Author == Writer && r.State != "COMMENTED" {
			opinions = []object{{"state": r.State, "commit": object{"oid": r.Commit}}}
		}
	}
	return reviews, opinions
}
