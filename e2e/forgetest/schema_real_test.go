//go:build real

package forgetest

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRealSchemasRefuseWhatIsWrong(t *testing.T) {
	const repo, self = "/api/v3/repos/o/r", `{"query": "query Self { viewer { login } }"}`
	for _, c := range []struct{ method, path, body, reply, want string }{
		{"GET", repo + "/issues/1", "", `{"number": 1}`, ""},
		{"GET", repo + "/issues/1", "", `{"number": "one"}`, "integer"},
		{"GET", repo + "/issues/1", "", `{"invented": 1}`, "unknown key invented"},
		{"GET", repo + "/issues?limit=1", "", `[]`, "unknown parameter limit"},
		{"PATCH", repo + "/pulls/1", `{"draft": false}`, `{}`, "unknown key draft"},
		{"PUT", repo + "/pulls/1/merge", `{"merge_method": "fast"}`, `{}`, "allowed values"},
		{"POST", "/api/graphql", self, `{"data": {"viewer": {"login": "a"}}}`, ""},
		{"POST", "/api/graphql", self, `{"data": {"viewer": {"login": null}}}`, "is not a String!"},
		{"POST", "/api/graphql", `{"query": "{ viewer { nickname } }"}`, `{}`, "nickname"},
		{"POST", "/api/graphql", `{"query": "{ viewer { issues { totalCount } } }"}`,
			`{"data": {"viewer": {"issues": {}}}}`, "needs first or last"},
	} {
		request := httptest.NewRequest(c.method, "http://127.0.0.1"+c.path, strings.NewReader(c.body))
		reply := httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/json")
		reply.Body.WriteString(c.reply)

		err := conform(request, []byte(c.body), reply)
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s %s %s: got %.300v, want %q", c.path, c.body, c.reply, err, c.want)
		}
	}
}
