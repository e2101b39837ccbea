package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// github is the Forge of github.com and of Enterprise Server.
type github struct{ host *Host }

// The changes for which GitHub has no REST call.
const (
	readyMutation = `mutation Ready($id: ID!) {
		markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`

	replyMutation = `mutation Reply($id: ID!, $body: String!) {
		addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) { clientMutationId } }`

	resolveMutation = `mutation Resolve($id: ID!) {
		resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`

	enqueueMutation = `mutation Enqueue($id: ID!, $head: GitObjectID!) {
		enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }`

	armMutation = `mutation Arm($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
		enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) {
			clientMutationId } }`

	disarmMutation = `mutation Disarm($id: ID!) {
		disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }`
)

func (g github) Find(ctx context.Context, b Branch, head string) (int, error) {
	pulls, err := All[restPull](ctx, g.host, "/pulls", url.Values{"head": {b.Owner + ":" + b.Name}, "state": {"all"}})
	return pick(pulls, head), err
}

func (g github) Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error) {
	pull := newPull{Title: title, Body: body, Head: b.Owner + ":" + b.Name, Base: b.Base, Draft: draft}
	number, err := g.host.create(ctx, pull)

	// Some plans have no drafts.
	invalid := rest.Status(err) == http.StatusUnprocessableEntity
	if draft && invalid && strings.Contains(strings.ToLower(err.Error()), "draft") {
		return g.Create(ctx, b, title, body, false)
	}
	return number, err
}

func (g github) Ready(ctx context.Context, p Pull) error {
	return g.host.graphQL(ctx, readyMutation, variables{ID: p.ID}, nil)
}

func (g github) Reply(ctx context.Context, _ Pull, t Thread, body string) error {
	return g.host.graphQL(ctx, replyMutation, variables{ID: t.ID, Body: body}, nil)
}

func (g github) Resolve(ctx context.Context, t Thread) error {
	return g.host.graphQL(ctx, resolveMutation, variables{ID: t.ID}, nil)
}

func (g github) Merge(ctx context.Context, p Pull, method string) error {
	if p.Queue {
		return g.mergeLater(ctx, enqueueMutation, variables{ID: p.ID, Head: p.Head})
	}

	merge := struct {
		SHA    string `json:"sha"`
		Method string `json:"merge_method"`
	}{p.Head, method}
	return notYet(g.host.API.Call(ctx, http.MethodPut, g.host.Path("/pulls/%d/merge", p.Number), merge, nil))
}

func (g github) AutoMerge(ctx context.Context, p Pull, method string) error {
	if method == "" {
		return g.host.graphQL(ctx, disarmMutation, variables{ID: p.ID}, nil)
	}
	return g.mergeLater(ctx, armMutation, variables{ID: p.ID, Head: p.Head, Method: strings.ToUpper(method)})
}

func (g github) mergeLater(ctx context.Context, mutation string, vars variables) error {
	err := g.host.graphQL(ctx, mutation, vars, nil)
	if _, refused := errors.AsType[*graphError](err); refused {
		return fmt.Errorf("%w: %s", ErrNotYet, err.Error())
	}
	return err
}

// variables has those of every GraphQL operation.
type variables struct {
	// The pull request to poll.
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Number int    `json:"number,omitempty"`

	// The cursors of its lists.
	Threads  string `json:"threads,omitempty"`
	Jobs     string `json:"jobs,omitempty"`
	Comments string `json:"comments,omitempty"`
	Reviews  string `json:"reviews,omitempty"`

	// The inputs of mutations.
	ID     string `json:"id,omitempty"`
	Body   string `json:"body,omitempty"`
	Head   string `json:"head,omitempty"`
	Method string `json:"method,omitempty"`
}

type graphRequest struct {
	Query     string    `json:"query"`
	Variables variables `json:"variables"`
}

type graphReply struct {
	Data   json.RawMessage
	Errors []graphFault
}

type graphFault struct {
	Type    string
	Message string
	Path    json.RawMessage
}

// concerns reports whether the fault is at or below a field.
func (f graphFault) concerns(field string) bool { return strings.Contains(string(f.Path), field) }

// A graphError is a refusal that came with status 200, perhaps beside some of the data.
type graphError struct {
	stop *stage.Stop
	// onlyJobs says that nothing but the CI results was refused.
	onlyJobs bool
}

func (e *graphError) Error() string { return e.stop.Message }

func (e *graphError) Unwrap() error { return e.stop }

// graphQL sends one operation to GitHub. out gets whatever data came back, even beside an error.
func (h *Host) graphQL(ctx context.Context, query string, vars variables, out any) error {
	// Enterprise Server has /api/v3 and /api/graphql.
	api := *h.API
	api.Base = strings.TrimSuffix(api.Base, "/v3")

	var reply graphReply
	_, err := api.Do(ctx, rest.Request{
		Method:     http.MethodPost,
		Path:       "/graphql",
		In:         graphRequest{Query: query, Variables: vars},
		Out:        &reply,
		Repeatable: strings.HasPrefix(query, "query"),
		Limited:    isGraphLimit,
	})
	if err != nil {
		return err
	}

	if out != nil && len(reply.Data) > 0 {
		if err := json.Unmarshal(reply.Data, out); err != nil {
			return fmt.Errorf("reading GitHub's reply: %w", err)
		}
	}

	// A job can be judged without the workflow that it is part of.
	reply.Errors = slices.DeleteFunc(reply.Errors, func(e graphFault) bool { return e.concerns("workflowRun") })
	if len(reply.Errors) == 0 {
		return nil
	}
	return h.graphRefusal(reply)
}

func isGraphLimit(body []byte) bool {
	var reply graphReply
	if json.Unmarshal(body, &reply) != nil || len(reply.Errors) == 0 {
		return false
	}
	return strings.HasPrefix(reply.Errors[0].Type, "RATE_LIMIT")
}

func (h *Host) graphRefusal(reply graphReply) *graphError {
	message := reply.Errors[0].Message

	reason := stage.Usage
	if strings.HasPrefix(message, "Something went wrong") {
		reason = stage.Unavailable
	}

	stop := stage.Stopf(reason, "GitHub: %s", text.Line(secret.Redact(message), 400)).
		Hintf("check the token's permissions on %s", h.Repo)

	isOther := func(e graphFault) bool { return !e.concerns("statusCheckRollup") }
	return &graphError{stop: stop, onlyJobs: !slices.ContainsFunc(reply.Errors, isOther)}
}
