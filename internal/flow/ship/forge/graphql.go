package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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

	refusal := &graphError{stop: stop, onlyJobs: true}
	for _, e := range reply.Errors {
		if !e.concerns("statusCheckRollup") {
			refusal.onlyJobs = false
		}
	}
	return refusal
}
