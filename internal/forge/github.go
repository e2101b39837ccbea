package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"loopty/internal/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type github struct{ *Host }

// variables has those of every GraphQL operation.
type variables struct {
	Owner    string `json:"owner,omitempty"`
	Name     string `json:"name,omitempty"`
	Number   int    `json:"number,omitempty"`
	Threads  string `json:"threads,omitempty"`
	Jobs     string `json:"jobs,omitempty"`
	Comments string `json:"comments,omitempty"`
	Reviews  string `json:"reviews,omitempty"`
	ID       string `json:"id,omitempty"`
	Body     string `json:"body,omitempty"`
	Head     string `json:"head,omitempty"`
	Method   string `json:"method,omitempty"`
}

type graphReply struct {
	Data   json.RawMessage
	Errors []struct {
		Type, Message string
		Path          json.RawMessage
	}
}

// A graphError is a refusal that came with status 200, perhaps beside some of the data.
type graphError struct {
	// onlyJobs says that nothing but the CI results was refused.
	onlyJobs bool
	*stage.Stop
}

func (e *graphError) Unwrap() error { return e.Stop }

func (g github) graphQL(ctx context.Context, query string, vars variables, out any) error {
	api := *g.API
	api.Base = strings.TrimSuffix(api.Base, "/v3") // Enterprise Server has /api/v3 and /api/graphql.
	var reply graphReply
	_, err := api.Do(ctx, rest.Request{
		Method: http.MethodPost, Path: "/graphql", Repeatable: strings.HasPrefix(query, "query"), Out: &reply,
		In: struct {
			Query     string    `json:"query"`
			Variables variables `json:"variables"`
		}{query, vars},
		Limited: func(body []byte) bool {
			var r graphReply
			return json.Unmarshal(body, &r) == nil && len(r.Errors) > 0 && strings.HasPrefix(r.Errors[0].Type, "RATE_LIMIT")
		},
	})
	if err == nil && out != nil && len(reply.Data) > 0 {
		err = json.Unmarshal(reply.Data, out)
	}
	if err != nil || len(reply.Errors) == 0 {
		return err
	}
	first, reason := reply.Errors[0], stage.Usage
	if strings.HasPrefix(first.Message, "Something went wrong") {
		reason = stage.Unavailable
	}
	refusal := &graphError{true, stage.Stopf(reason, "GitHub: %s", text.Line(api.Redact(first.Message), 400)).Hintf("check the token's permissions on %s", g.Repo)}
	for _, e := range reply.Errors {
		refusal.onlyJobs = refusal.onlyJobs && strings.Contains(string(e.Path), "statusCheckRollup")
	}
	return refusal
}

func (g github) Find(ctx context.Context, b Branch, head string) (int, error) {
	pulls, err := All[restPull](ctx, g.Host, "/pulls", url.Values{"head": {b.Owner + ":" + b.Name}, "state": {"all"}})
	return pick(pulls, head), err
}

func (g github) Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error) {
	number, err := g.create(ctx, newPull{title, body, b.Owner + ":" + b.Name, b.Base, draft})
	if draft && rest.Status(err) == http.StatusUnprocessableEntity && strings.Contains(strings.ToLower(err.Error()), "draft") {
		return g.Create(ctx, b, title, body, false) // Some plans have no drafts.
	}
	return number, err
}

func (g github) Ready(ctx context.Context, p Pull) error {
	return g.graphQL(ctx, `mutation Ready($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`, variables{ID: p.ID}, nil)
}

func (g github) Reply(ctx context.Context, _ Pull, t Thread, body string) error {
	return g.graphQL(ctx, `mutation Reply($id: ID!, $body: String!) {
		addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) { clientMutationId } }`, variables{ID: t.ID, Body: body}, nil)
}

func (g github) Resolve(ctx context.Context, t Thread) error {
	return g.graphQL(ctx, `mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }`, variables{ID: t.ID}, nil)
}

func (g github) Merge(ctx context.Context, p Pull, method string) error {
	if p.Queue {
		return g.mergeLater(ctx, `mutation Enqueue($id: ID!, $head: GitObjectID!) {
			enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }`, variables{ID: p.ID, Head: p.Head})
	}
	return notYet(g.API.Call(ctx, http.MethodPut, g.Path("/pulls/%d/merge", p.Number), struct {
		SHA    string `json:"sha"`
		Method string `json:"merge_method"`
	}{p.Head, method}, nil))
}

func (g github) AutoMerge(ctx context.Context, p Pull, method string) error {
	if method == "" {
		return g.graphQL(ctx, `mutation Disarm($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }`, variables{ID: p.ID}, nil)
	}
	return g.mergeLater(ctx, `mutation Arm($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
		enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) { clientMutationId } }`,
		variables{ID: p.ID, Head: p.Head, Method: strings.ToUpper(method)})
}

func (g github) mergeLater(ctx context.Context, mutation string, vars variables) error {
	err := g.graphQL(ctx, mutation, vars, nil)
	if _, refused := errors.AsType[*graphError](err); refused {
		return fmt.Errorf("%w: %s", ErrNotYet, err.Error())
	}
	return err
}
