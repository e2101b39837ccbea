package rest

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"time"

	"loopty/internal/stage"
)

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
