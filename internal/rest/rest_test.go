package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"loopty/internal/stage"
)

type reply struct {
	status       int
	header, body string
}

// serve answers with each reply in turn, and then with the last for ever.
func serve(t *testing.T, replies ...reply) (c *Client, seen *[]*http.Request, pauses *[]time.Duration) {
	seen, pauses = new([]*http.Request), new([]time.Duration)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next := replies[min(len(*seen), len(replies)-1)]
		*seen = append(*seen, r)
		for line := range strings.Lines(next.header) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(next.status)
		_, _ = fmt.Fprint(w, next.body)
	}))
	t.Cleanup(server.Close)
	return &Client{Base: server.URL, Header: http.Header{"Authorization": {"Bearer hush"}}, Secret: "hush", MaxWait: time.Hour,
		Pause: func(_ context.Context, d time.Duration, _ string) error {
			*pauses = append(*pauses, d)
			return nil
		}}, seen, pauses
}

func TestDo(t *testing.T) {
	ok, soon := reply{200, "", "1"}, time.Now().Add(30*time.Minute)
	for name, c := range map[string]struct {
		method  string
		replies []reply
		minutes []time.Duration
		reason  stage.Reason
	}{
		"retry-after":           {"POST", []reply{{429, "Retry-After: 600", ""}, ok}, []time.Duration{10}, ""},
		"GitHub's reset":        {"GET", []reply{{403, fmt.Sprint("X-RateLimit-Remaining: 0\nX-RateLimit-Reset: ", soon.Unix()), ""}, ok}, []time.Duration{30}, ""},
		"Jira's reset":          {"GET", []reply{{429, "X-RateLimit-Reset: " + soon.Format(time.RFC3339), ""}, ok}, []time.Duration{30}, ""},
		"a secondary limit":     {"GET", []reply{{403, "", "secondary rate limit"}, {429, "", ""}, ok}, []time.Duration{1, 2}, ""},
		"past --max-wait":       {"GET", []reply{{429, "Retry-After: 2400", ""}}, []time.Duration{40}, stage.UsageLimit},
		"forbidden is no limit": {"GET", []reply{{403, "", "not for hush"}}, nil, stage.Usage},
		"a passing fault":       {"PUT", []reply{{502, "", ""}, ok}, []time.Duration{0}, ""},
		"a lasting fault":       {"GET", []reply{{500, "", "hush"}}, []time.Duration{0, 0, 0}, stage.Unavailable},
		"a POST is sent once":   {"POST", []reply{{502, "", ""}, ok}, nil, stage.Unavailable},
		"a POST stays a POST":   {"POST", []reply{{301, "Location: /moved", ""}, ok}, nil, stage.Usage},
		"a dead Jira token":     {"GET", []reply{{200, "X-Seraph-LoginReason: AUTHENTICATED_FAILED", "1"}}, nil, stage.Usage},
		"a web page":            {"GET", []reply{{200, "", "<html>"}}, nil, stage.Usage},
	} {
		t.Run(name, func(t *testing.T) {
			client, _, pauses := serve(t, c.replies...)
			var out int
			err := client.Call(t.Context(), c.method, "/", nil, &out)
			stop, _ := errors.AsType[*stage.Stop](err)
			if (c.reason == "" && (err != nil || out != 1)) || (c.reason != "" && (stop == nil || stop.Reason != c.reason || strings.Contains(stop.Message, "hush"))) {
				t.Errorf("got %d, %v; want the reason %q", out, err, c.reason)
			}
			if !slices.EqualFunc(*pauses, c.minutes, func(d, minutes time.Duration) bool { return d.Round(time.Minute) == minutes*time.Minute }) {
				t.Errorf("paused for %v, want minutes %d", *pauses, c.minutes)
			}
		})
	}
}

func TestTokenStaysWithItsHost(t *testing.T) {
	other, elsewhere, _ := serve(t, reply{200, "", "3"})
	client, seen, _ := serve(t, reply{200, `Link: <` + other.Base + `/x?page=9>; rel="last", <` + other.Base + `/x?page=2&a=b,c>; rel="next"`, "1"},
		reply{302, "Location: " + other.Base, ""})
	pages, err := Pages[int](t.Context(), client, "/list?page=1")
	if err != nil || !slices.Equal(pages, []int{1, 3}) || (*seen)[1].URL.String() != "/list?page=2&a=b,c" {
		t.Fatalf("got %v, %v", pages, err)
	}
	if len(*elsewhere) != 1 || (*elsewhere)[0].Header.Get("Authorization") != "" {
		t.Error("the token went to another port")
	}
}

func TestKeptRepliesAreAskedForByTheirTags(t *testing.T) {
	client, seen, _ := serve(t, reply{200, `ETag: "a"`, "1"}, reply{304, "", ""}, reply{200, `ETag: "b"`, "2"}, reply{304, "", ""})
	var got []string
	for i := range 4 {
		var out int
		_, err := client.Do(t.Context(), Request{Method: http.MethodGet, Path: "/", Out: &out, Keep: true})
		got = append(got, fmt.Sprint((*seen)[i].Header.Get("If-None-Match"), out, err))
	}
	if want := []string{`1 <nil>`, `"a"1 <nil>`, `"a"2 <nil>`, `"b"2 <nil>`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
