// Package rest is the one layer on net/http: JSON, paging, rate limits and passing faults.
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

	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	maxReply = 32 << 20
	// MaxPages ends a listing whose pages go round in circles.
	MaxPages     = 1000
	faultRetries = 3
)

// A Client calls one service.
type Client struct {
	Base string
	// Header goes with every request to Base's host, and to no other.
	Header http.Header
	// Secret is kept out of errors. Without one every request fails, and LoginHint says how to get it.
	Secret, LoginHint string
	// MaxWait bounds the time that one request waits for rate limits to lift.
	MaxWait time.Duration
	// Pause is Sleep, or stands in for it in order to announce a wait or skip it.
	Pause func(ctx context.Context, d time.Duration, why string) error

	kept map[string]tagged
}

// A tagged is a reply with its ETag. Asking GitHub whether one has changed costs none of the rate limit.
type tagged struct {
	etag string
	body []byte
}

// A Request is one call. In and Out are JSON; an Out that is an io.Writer gets the reply as it comes.
type Request struct {
	Method, Path string
	In, Out      any
	// Repeatable marks a POST that may be sent again when nobody knows whether it took effect.
	Repeatable bool
	// Keep marks a GET that is made again and again. It is not for pages, which look the same when another follows.
	Keep bool
	// Limited recognises a rate limit reported with status 200.
	Limited func(body []byte) bool
}

// An Error is a refusal by the service. It unwraps to the *stage.Stop that the user sees.
type Error struct {
	Status int
	*stage.Stop
}

func (e *Error) Unwrap() error { return e.Stop }

// Status returns the HTTP status behind err, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// CheckToken fails if there is none.
func (c *Client) CheckToken() error {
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

// Pages gets path, which has a query, and each page that follows.
func Pages[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	var pages []T
	for range MaxPages {
		var page T
		header, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path, Out: &page})
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
		query := nextQuery(header.Get("Link"))
		if query == "" {
			return pages, nil
		}
		path, _, _ = strings.Cut(path, "?")
		path += "?" + query
	}
	return nil, stage.Stopf(stage.Usage, "%s%s has more than %d pages", c.Base, path, MaxPages)
}

// nextQuery takes only the query of the next link, so that a reply cannot send the token elsewhere.
func nextQuery(links string) string {
	for link := range strings.SplitSeq(links, "<") {
		address, rel, _ := strings.Cut(link, ">")
		if u, err := url.Parse(address); err == nil && strings.Contains(rel, `rel="next"`) {
			return u.RawQuery
		}
	}
	return ""
}

// Do sends a request, waiting out rate limits and retrying passing faults. A POST that may have
// taken effect is not sent again: the error is Unavailable, and the caller looks before it retries.
func (c *Client) Do(ctx context.Context, r Request) (http.Header, error) {
	if err := c.CheckToken(); err != nil {
		return nil, err
	}
	var waited time.Duration
	for faults, limits := 0, 0; ; {
		status, header, body, err := c.send(ctx, r)
		what := fmt.Sprintf("%s %s%s", r.Method, c.Base, strings.SplitN(r.Path, "?", 2)[0])
		var pause time.Duration
		var why string
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case limited(status, header, body) || (r.Limited != nil && r.Limited(body)):
			pause, why = limitWait(header, limits), "rate limit at "+c.Base
			limits++
			if waited += pause; waited > c.MaxWait {
				return nil, stage.Stopf(stage.UsageLimit, "%s: rate limited for %s", what, pause.Round(time.Second)).Hintf("try later, or raise --max-wait")
			}
		case err != nil || status >= http.StatusInternalServerError:
			why = what + ": " + c.explain(status, body, err)
			if faults == faultRetries || (r.Method == http.MethodPost && !r.Repeatable) {
				return nil, &Error{status, stage.Stopf(stage.Unavailable, "%s", why).Hintf("check the address, or try later")}
			}
			pause = time.Second << faults
			faults++
		// Jira answers a dead token with 200 and an empty result.
		case status == http.StatusUnauthorized || strings.Contains(header.Get("X-Seraph-LoginReason"), "AUTHENTICAT"):
			return nil, &Error{http.StatusUnauthorized, stage.Stopf(stage.Usage, "%s: the token was refused", what).Hintf("%s", c.LoginHint)}
		case status >= http.StatusMultipleChoices:
			return nil, &Error{status, stage.Stopf(stage.Usage, "%s: %s", what, c.explain(status, body, nil)).Hintf("`loopty doctor` tests the token, the repository and the sources")}
		case r.Out != nil && len(body) > 0 && json.Unmarshal(body, r.Out) != nil:
			return nil, stage.Stopf(stage.Usage, "%s: not the JSON expected: %s", what, c.explain(status, body, nil)).Hintf("check that this is the address of the API")
		default:
			return header, nil
		}
		if err := c.Pause(ctx, pause, why); err != nil {
			return nil, err
		}
	}
}

func (c *Client) send(ctx context.Context, r Request) (status int, header http.Header, body []byte, err error) {
	if r.In != nil {
		if body, err = json.Marshal(r.In); err != nil {
			return 0, nil, nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, c.Base+r.Path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, nil, err
	}
	req.Header = c.Header.Clone()
	req.Header.Set("User-Agent", "loopty")
	if r.In != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	kept, known := c.kept[r.Path]
	if known = known && r.Keep; known {
		req.Header.Set("If-None-Match", kept.etag)
	}
	resp, err := (&http.Client{Timeout: 2 * time.Minute, CheckRedirect: redirect}).Do(req)
	if err != nil {
		return 0, nil, nil, errors.Unwrap(err) // Without the address, which after a redirect is a signed one.
	}
	defer func() { _ = resp.Body.Close() }()
	if w, ok := r.Out.(io.Writer); ok && resp.StatusCode == http.StatusOK {
		_, err = io.Copy(w, resp.Body)
		return resp.StatusCode, resp.Header, nil, err
	}
	if known && resp.StatusCode == http.StatusNotModified {
		return http.StatusOK, resp.Header, kept.body, nil
	}
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err == nil && r.Keep && resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") != "" {
		if c.kept == nil {
			c.kept = map[string]tagged{}
		}
		c.kept[r.Path] = tagged{resp.Header.Get("ETag"), body}
	}
	return resp.StatusCode, resp.Header, body, err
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

func limited(status int, h http.Header, body []byte) bool {
	return status == http.StatusTooManyRequests || (status == http.StatusForbidden &&
		(h.Get("Retry-After") != "" || h.Get("X-RateLimit-Remaining") == "0" || bytes.Contains(body, []byte("rate limit"))))
}

// limitWait reads the reset as GitHub (Unix seconds) or Jira (an ISO time) gives it.
func limitWait(h http.Header, earlier int) time.Duration {
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	reset := h.Get("X-RateLimit-Reset")
	if unix, err := strconv.ParseInt(reset, 10, 64); err == nil && h.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Until(time.Unix(unix, 0)), 0) + time.Second
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, reset); err == nil {
			return max(time.Until(t), 0) + time.Second
		}
	}
	return time.Minute << min(earlier, 4)
}

func (c *Client) explain(status int, body []byte, err error) string {
	if err != nil {
		return text.Line(c.Redact(err.Error()), 300)
	}
	return fmt.Sprintf("%d %s", status, text.Line(c.Redact(cmp.Or(string(body), http.StatusText(status))), 400))
}

// Redact removes the token from text that the service sent.
func (c *Client) Redact(s string) string {
	_, encoded, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	for _, secret := range []string{encoded, c.Secret} {
		if secret != "" {
			s = strings.ReplaceAll(s, secret, "[token]")
		}
	}
	return s
}

// Sleep waits for d, or until ctx is done.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
