package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/stage"
)

type reply struct {
	status int
	header string
	body   string
}

// A service answers with each of its replies in turn, and then with the last for ever.
type service struct {
	client *Client
	seen   []*http.Request
	// minutes has the client's pauses, rounded.
	minutes []int
}

func serve(t *testing.T, replies ...reply) *service {
	s := new(service)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next := replies[min(len(s.seen), len(replies)-1)]
		s.seen = append(s.seen, r)

		for line := range strings.Lines(next.header) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(next.status)
		_, _ = fmt.Fprint(w, next.body)
	}))
	t.Cleanup(server.Close)

	secret.LearnToken("the test", "hush-hush")
	s.client = &Client{
		Base:    server.URL,
		Header:  http.Header{"Authorization": {"Bearer hush-hush"}},
		Secret:  "hush-hush",
		MaxWait: time.Hour,
		Pause: func(_ context.Context, d time.Duration, _ string) error {
			s.minutes = append(s.minutes, int(d.Round(time.Minute).Minutes()))
			return nil
		},
	}
	return s
}

func TestLimitsAndFaultsAreWaitedOutOrReported(t *testing.T) {
	ok := reply{200, "", "1"}
	soon := time.Now().Add(30 * time.Minute)
	githubLimit := reply{403, fmt.Sprint("X-RateLimit-Remaining: 0\nX-RateLimit-Reset: ", soon.Unix()), ""}
	jiraLimit := reply{429, "X-RateLimit-Reset: " + soon.Format(time.RFC3339), ""}
	secondaryLimit := reply{403, "", "secondary rate limit"}
	deadJiraToken := reply{200, "X-Seraph-LoginReason: AUTHENTICATED_FAILED", "1"}

	for name, c := range map[string]struct {
		method  string
		replies []reply
		minutes []int
		reason  stage.Reason
	}{
		"retry-after":           {"POST", []reply{{429, "Retry-After: 600", ""}, ok}, []int{10}, stage.Done},
		"GitHub's reset":        {"GET", []reply{githubLimit, ok}, []int{30}, stage.Done},
		"Jira's reset":          {"GET", []reply{jiraLimit, ok}, []int{30}, stage.Done},
		"a secondary limit":     {"GET", []reply{secondaryLimit, {429, "", ""}, ok}, []int{1, 2}, stage.Done},
		"past --max-wait":       {"GET", []reply{{429, "Retry-After: 2400", ""}}, []int{40}, stage.UsageLimit},
		"forbidden is no limit": {"GET", []reply{{403, "", "not for hush-hush"}}, nil, stage.Usage},
		"a temporary fault":     {"PUT", []reply{{502, "", ""}, ok}, []int{0}, stage.Done},
		"a lasting fault":       {"GET", []reply{{500, "", "hush-hush"}}, []int{0, 0, 0}, stage.Unavailable},
		"a POST is sent once":   {"POST", []reply{{502, "", ""}, ok}, nil, stage.Unavailable},
		"a POST stays a POST":   {"POST", []reply{{301, "Location: /moved", ""}, ok}, nil, stage.Usage},
		"a dead Jira token":     {"GET", []reply{deadJiraToken}, nil, stage.Usage},
		"a web page":            {"GET", []reply{{200, "", "<html>"}}, nil, stage.Usage},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.replies...)

			var out int
			stop := stage.AsStop(s.client.Call(t.Context(), c.method, "/", nil, &out))

			if stop.Reason != c.reason || (stop.Reason == stage.Done && out != 1) {
				t.Errorf("got %d, %v; want the reason %q", out, stop, c.reason)
			}
			if strings.Contains(stop.Message, "hush-hush") {
				t.Errorf("the token is in %q", stop.Message)
			}
			if !slices.Equal(s.minutes, c.minutes) {
				t.Errorf("paused for %v minutes, want %v", s.minutes, c.minutes)
			}
		})
	}
}

func TestTokenStaysWithItsHost(t *testing.T) {
	other := serve(t, reply{200, "", "3"})
	s := serve(t, reply{302, "Location: " + other.client.Base, ""})

	var got int
	if err := s.client.Get(t.Context(), "/list", &got); err != nil || got != 3 {
		t.Fatalf("got %v, %v", got, err)
	}
	if len(other.seen) != 1 || other.seen[0].Header.Get("Authorization") != "" {
		t.Error("the token went to another port")
	}
}

func TestKeptRepliesAreAskedForByTheirTags(t *testing.T) {
	unchanged := reply{304, "", ""}
	s := serve(t, reply{200, `ETag: "a"`, "1"}, unchanged, reply{200, `ETag: "b"`, "2"}, unchanged)

	var got []string
	for i := range 4 {
		var out int
		_, err := s.client.Do(t.Context(), Request{Method: http.MethodGet, Path: "/", Out: &out, Keep: true})
		got = append(got, fmt.Sprint(s.seen[i].Header.Get("If-None-Match"), out, err))
	}

	if want := []string{`1 <nil>`, `"a"1 <nil>`, `"a"2 <nil>`, `"b"2 <nil>`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
