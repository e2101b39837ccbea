package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"loopty/internal/flow/ship/forge/rest"
)

func TestTheNextPageIsAskedOfTheSameHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a link took the token to another port")
	}))
	defer other.Close()

	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.URL.String())
		if len(asked) == 1 {
			w.Header().Set("Link", fmt.Sprintf(`<%s/x?page=9>; rel="last", <%[1]s/x?page=2&a=b,c>; rel="next"`, other.URL))
		}
		_, _ = fmt.Fprintf(w, "[%d]", len(asked))
	}))
	defer server.Close()

	host := &Host{Repo: "o/r", API: &rest.Client{Base: server.URL, Header: http.Header{}, Secret: "made-up"}}
	got, err := All[int](t.Context(), host, "/list", nil)
	if err != nil || !slices.Equal(got, []int{1, 2}) || asked[1] != "/repos/o/r/list?page=2&a=b,c" {
		t.Errorf("got %v and %v, from %q", got, err, asked)
	}
}
