package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"loopty/internal/flow/ship/forge/rest"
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

func (g github) Log(ctx context.Context, _ string, j Job) string { return g.host.log(ctx, j) }

func (g github) Rerun(ctx context.Context, _ string, failed []Job) (bool, error) {
	return g.host.rerun(ctx, failed)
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
