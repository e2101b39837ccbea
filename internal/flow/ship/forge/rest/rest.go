// Package rest is the one layer on net/http: JSON, paging, rate limits and temporary faults.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// MaxPages ends a listing whose pages go round in circles.
const MaxPages = 1000

const maxReply = 32 << 20

// A Client calls one service.
type Client struct {
	// Base is the address that every path is added to.
	Base string
	// Header goes with every request to Base's host, and to no other.
	Header http.Header
	// Secret is the token in Header. Without one every request fails.
	Secret string
	// Refusal, if set, says why the user's token may not go to Base.
	Refusal error
	// LoginHint says how to get a Secret.
	LoginHint string
	// MaxWait bounds the time that one request waits for rate limits to lift.
	MaxWait time.Duration
	// Pause is Sleep, or stands in for it in order to announce a wait or skip it.
	Pause func(ctx context.Context, d time.Duration, why string) error

	// kept has the last reply to each request that asked for it to be kept, by path.
	kept map[string]response
}

// A Request is one call.
type Request struct {
	Method string
	Path   string
	// In is sent as JSON, unless it is nil.
	In any
	// Out is filled from JSON, unless it is nil. An io.Writer gets the reply as it comes.
	Out any
	// Repeatable marks a POST that may be sent again when nobody knows whether it took effect.
	Repeatable bool
	// Keep marks a GET that is made again and again, since asking GitHub whether a reply has changed
	// costs none of the rate limit. It is not for pages, which look the same when another follows.
	Keep bool
	// Limited recognises a rate limit reported with status 200.
	Limited func(body []byte) bool
}

// A response is how one attempt at a request went.
type response struct {
	status int
	header http.Header
	body   []byte
	// fault is set if the service could not be reached, or broke off.
	fault error
}

// An Error is a refusal by the service.
type Error struct {
	// Status is the HTTP status.
	Status int
	// Stop is what the user sees.
	Stop *stage.Stop
}

func (e *Error) Error() string { return e.Stop.Message }

func (e *Error) Unwrap() error { return e.Stop }

// Status returns the HTTP status behind err, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// CheckToken fails if there is none, or none that may be sent.
func (c *Client) CheckToken() error {
	if c.Refusal != nil {
		return c.Refusal
	}
	if c.Secret == "" {
		return stage.Stopf(stage.Usage, "no token for %s", c.Base).Hintf("%s", c.LoginHint)
	}
	return nil
}

// Get reads one JSON value.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.Call(ctx, http.MethodGet, path, nil, out)
}

// Call sends in and reads out; either may be nil.
func (c *Client) Call(ctx context.Context, method, path string, in, out any) error {
	_, err := c.Do(ctx, Request{Method: method, Path: path, In: in, Out: out})
	return err
}

// NextQuery reads a Link header. It takes only the query of the next link, so that a reply cannot send the token
// elsewhere.
func NextQuery(links string) string {
	for link := range strings.SplitSeq(links, "<") {
		address, rel, _ := strings.Cut(link, ">")

		u, err := url.Parse(address)
		if err == nil && strings.Contains(rel, `rel="next"`) {
			return u.RawQuery
		}
	}
	return ""
}

// Do sends a request, waiting out rate limits and retrying temporary faults. A POST that may have
// taken effect is not sent again: the error is Unavailable, and the caller looks before it retries.
func (c *Client) Do(ctx context.Context, r Request) (http.Header, error) {
	if err := c.CheckToken(); err != nil {
		return nil, err
	}

	var tried retries
	for {
		got := c.send(ctx, r)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}

		var err error
		switch {
		case got.rateLimited() || (r.Limited != nil && r.Limited(got.body)):
			err = c.awaitLimit(ctx, r, got, &tried)
		case got.fault != nil || got.status >= http.StatusInternalServerError:
			err = c.awaitRecovery(ctx, r, got, &tried)
		default:
			return got.header, c.decode(r, got)
		}
		if err != nil {
			return nil, err
		}
	}
}

// decode fills in the request's Out, or explains the service's refusal.
func (c *Client) decode(r Request, got response) error {
	// Jira answers a dead token with 200 and an empty result.
	jiraRefused := strings.Contains(got.header.Get("X-Seraph-LoginReason"), "AUTHENTICAT")
	if got.status == http.StatusUnauthorized || jiraRefused {
		stop := stage.Stopf(stage.Usage, "%s: the token was refused", c.name(r)).Hintf("%s", c.LoginHint)
		return &Error{Status: http.StatusUnauthorized, Stop: stop}
	}

	if got.status >= http.StatusMultipleChoices {
		stop := stage.Stopf(stage.Usage, "%s: %s", c.name(r), explain(got)).
			Hintf("`loopty doctor` tests the token, the repository and the sources")
		return &Error{Status: got.status, Stop: stop}
	}

	if r.Out != nil && len(got.body) > 0 && json.Unmarshal(got.body, r.Out) != nil {
		return stage.Stopf(stage.Usage, "%s: not the JSON expected: %s", c.name(r), explain(got)).
			Hintf("check that this is the address of the API")
	}
	return nil
}

// send makes one attempt.
func (c *Client) send(ctx context.Context, r Request) response {
	req, err := c.build(ctx, r)
	if err != nil {
		return response{fault: err}
	}

	kept, known := c.kept[r.Path]
	conditional := known && r.Keep
	if conditional {
		req.Header.Set("If-None-Match", kept.header.Get("ETag"))
	}

	client := http.Client{Timeout: 2 * time.Minute, CheckRedirect: redirect}
	resp, err := client.Do(req)
	if err != nil {
		// The address is left out, since after a redirect it is a signed one.
		return response{fault: errors.Unwrap(err)}
	}
	defer func() { _ = resp.Body.Close() }()

	if conditional && resp.StatusCode == http.StatusNotModified {
		return kept
	}

	got := response{status: resp.StatusCode, header: resp.Header}
	if w, ok := r.Out.(io.Writer); ok && got.status == http.StatusOK {
		_, got.fault = io.Copy(w, resp.Body)
		return got
	}

	got.body, got.fault = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if r.Keep && got.fault == nil && got.status == http.StatusOK && got.header.Get("ETag") != "" {
		if c.kept == nil {
			c.kept = map[string]response{}
		}
		c.kept[r.Path] = got
	}
	return got
}

func (c *Client) build(ctx context.Context, r Request) (*http.Request, error) {
	header := c.Header.Clone()
	header.Set("User-Agent", "loopty")

	var body []byte
	if r.In != nil {
		encoded, err := json.Marshal(r.In)
		if err != nil {
			return nil, err
		}
		body = []byte(secret.Hide(string(encoded)))
		header.Set("Content-Type", "application/json")
	}

	req, err := http.NewRequestWithContext(ctx, r.Method, c.Base+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	return req, nil
}

// redirect is stricter than net/http, which would keep the token for another port and turn a POST into a GET.
func redirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 5 || req.Method != first.Method {
		return http.ErrUseLastResponse
	}

	if req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host {
		req.Header.Del("Authorization")
	}
	return nil
}

// name is how a request appears in a message.
func (c *Client) name(r Request) string {
	path, _, _ := strings.Cut(r.Path, "?")
	return r.Method + " " + c.Base + path
}

func explain(got response) string {
	if got.fault != nil {
		return text.Line(secret.Redact(got.fault.Error()), 300)
	}

	said := cmp.Or(string(got.body), http.StatusText(got.status))
	return fmt.Sprintf("%d %s", got.status, text.Line(secret.Redact(said), 400))
}

// An Outage is the time spent so far on a service that does not answer.
type Outage struct{ waited time.Duration }

// Pause returns how long to wait before the next try, or false if that would take longer than limit in all.
// The pauses double from one second to five minutes.
func (o *Outage) Pause(limit time.Duration) (time.Duration, bool) {
	pause := min(o.waited+time.Second, 5*time.Minute)
	o.waited += pause
	return pause, o.waited <= limit
}

// faultPatience gives a request three more tries. A longer outage is the caller's to sit out.
const faultPatience = 7 * time.Second

// retries is what one request has met so far.
type retries struct {
	outage Outage
	limits int
	// waited is the time spent on the limits.
	waited time.Duration
}

// awaitLimit pauses until a rate limit lifts, or fails if that would take longer than MaxWait in all.
func (c *Client) awaitLimit(ctx context.Context, r Request, got response, tried *retries) error {
	pause := limitWait(got.header, tried.limits)
	tried.limits++
	tried.waited += pause

	if tried.waited > c.MaxWait {
		return stage.Stopf(stage.UsageLimit, "%s: rate limited for %s", c.name(r), pause.Round(time.Second)).
			Hintf("try later, or raise --max-wait")
	}
	return c.Pause(ctx, pause, "rate limit at "+c.Base)
}

// awaitRecovery pauses after a fault, or fails if the request may not be sent again.
func (c *Client) awaitRecovery(ctx context.Context, r Request, got response, tried *retries) error {
	why := c.name(r) + ": " + explain(got)

	mayHaveTakenEffect := r.Method == http.MethodPost && !r.Repeatable
	pause, again := tried.outage.Pause(faultPatience)
	if mayHaveTakenEffect || !again {
		stop := stage.Stopf(stage.Unavailable, "%s", why).Hintf("check the address, or try later")
		return &Error{Status: got.status, Stop: stop}
	}
	return c.Pause(ctx, pause, why)
}

// rateLimited allows for GitHub, which gives 403 for a limit as well as for a refusal.
func (r response) rateLimited() bool {
	if r.status != http.StatusForbidden {
		return r.status == http.StatusTooManyRequests
	}

	return r.header.Get("Retry-After") != "" ||
		r.header.Get("X-RateLimit-Remaining") == "0" ||
		bytes.Contains(r.body, []byte("rate limit"))
}

// limitWait reads when a limit lifts. Without that it waits longer for each earlier limit.
func limitWait(h http.Header, earlier int) time.Duration {
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}

	// GitHub gives Unix seconds, even for a limit that has not been reached.
	reset := h.Get("X-RateLimit-Reset")
	unix, err := strconv.ParseInt(reset, 10, 64)
	if err == nil && h.Get("X-RateLimit-Remaining") == "0" {
		return justPast(time.Unix(unix, 0))
	}

	// Jira gives an ISO time, with or without seconds.
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, reset); err == nil {
			return justPast(t)
		}
	}
	return time.Minute << min(earlier, 4)
}

func justPast(t time.Time) time.Duration { return max(time.Until(t), 0) + time.Second }

// Sleep waits for d, or until ctx is done.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
