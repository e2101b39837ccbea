package forge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestOnlyALaterRunOfTheSameJobSupersedesIt(t *testing.T) {
	failed := Job{Name: "test", ID: 1, Run: 1, origin: "ci push"}.settle("failure")

	for what, c := range map[string]struct {
		other Job
		state string
		stays bool
	}{
		"a later run":                {Job{Name: "test", ID: 2, Run: 2, origin: "ci push"}, "success", false},
		"a later run, still going":   {Job{Name: "test", ID: 2, Run: 2, origin: "ci push"}, "", false},
		"a later run that skips it":  {Job{Name: "test", ID: 2, Run: 2, origin: "ci push"}, "skipped", true},
		"a namesake in the same run": {Job{Name: "test", ID: 2, Run: 1, origin: "ci push"}, "success", true},
		"another event":              {Job{Name: "test", ID: 2, Run: 2, origin: "ci pull_request"}, "success", true},
	} {
		left := dropSuperseded([]Job{failed, c.other.settle(c.state)})
		if slices.Contains(left, failed) != c.stays {
			t.Errorf("%s leaves %v", what, left)
		}
	}
}

func TestPendingStatusIsHeldOnlyForAPerson(t *testing.T) {
	for summary, want := range map[string]Outcome{
		"0/1 rules approved":           Held,
		"Waiting on code owner review": Held,
		"Review in progress":           Pending,
		"Building the preview":         Pending,
	} {
		if got := (Job{Summary: summary}).settle("pending").Outcome; got != want {
			t.Errorf("%q is %s, want %s", summary, got, want)
		}
	}
}

// stub serves these replies, by method and path within the repository, and 404 for all else.
func stub(t *testing.T, kind string, replies map[string]string) (host *Host, posted *[]string) {
	t.Helper()

	posted = new([]string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v1/repos/o/r")
		reply, known := replies[call]
		if !known {
			http.NotFound(w, r)
			return
		}

		if r.Method == http.MethodPost {
			*posted = append(*posted, call)
		}
		if page := r.FormValue("page"); page != "" && page != "1" {
			reply = "{}"
		}
		_, _ = fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)

	site, _ := Site(server.URL)
	login := Login{Tokens: map[string]string{"GITEA_TOKEN": "made-up", "GH_TOKEN": "made-up"}}
	login.Named = []string{"127.0.0.1"}
	host, err := login.Host(t.Context(), kind, site, "o/r")
	if err != nil {
		t.Fatal(err)
	}
	return host, posted
}

func TestGiteaRerunsAndResolvesWhereItHasTheCalls(t *testing.T) {
	const (
		page    = `"/o/r/actions/runs/3/jobs/0"`
		rerun   = "POST /actions/runs/7/rerun-failed-jobs"
		resolve = "POST /pulls/comments/12/resolve"
	)
	host, posted := stub(t, "gitea", map[string]string{
		"GET /commits/abc/status":  `{"statuses": [{"id": 1, "status": "failure", "target_url": ` + page + `}]}`,
		"GET /actions/runs":        `{"workflow_runs": [{"id": 7, "conclusion": "failure"}]}`,
		"GET /actions/runs/7/jobs": `{"jobs": [{"id": 9, "conclusion": "failure", "html_url": ` + page + `}]}`,
		rerun:                      "",
		resolve:                    "",
	})

	failed, err := host.statuses(t.Context(), "abc")
	if err != nil {
		t.Fatal(err)
	}
	if started, err := host.Rerun(t.Context(), "abc", failed); !started || err != nil {
		t.Errorf("started: %t, %v", started, err)
	}
	if err := host.Forge().Resolve(t.Context(), Thread{Comments: []Comment{{ID: "c12"}}}); err != nil {
		t.Error(err)
	}

	if !slices.Equal(*posted, []string{rerun, resolve}) {
		t.Errorf("posted %q", *posted)
	}
}

func TestCheckRunsCountForATokenThatMayNotSeeTheirWorkflows(t *testing.T) {
	const job = `{"databaseId": %d, "name": "test", "conclusion": %q, "checkSuite": {"app": {"slug": "github-actions"}}}`
	jobs := fmt.Sprintf(job+","+job, 1, "FAILURE", 2, "SUCCESS")

	host, _ := stub(t, "github", map[string]string{"POST /api/graphql": `{
		"data": {"repository": {"pullRequest": {"commits": {"nodes": [
			{"commit": {"statusCheckRollup": {"contexts": {"nodes": [` + jobs + `]}}}}]}}}},
		"errors": [{"type": "FORBIDDEN", "path": ["statusCheckRollup", "checkSuite", "workflowRun"]}]}`})

	pull, err := host.Forge().Poll(t.Context(), Branch{}, 1)
	if err != nil || pull.Partial || len(pull.Jobs) != 2 {
		t.Errorf("got %+v, %v; want both jobs", pull, err)
	}
}

func TestALogIsCutAfterItsLastFailedStep(t *testing.T) {
	for log, want := range map[string]string{
		"no error\nPost job cleanup.\n":                     "no error\nPost job cleanup.\n",
		"a\n##[error]one\nb\n##[error]two\nuploading\n":     "a\n##[error]one\nb\n##[error]two",
		"a\n##[error]one\nPost job cleanup.\n##[error]late": "a\n##[error]one",
		"a\nPost job cleanup.\n##[error]only\nmore":         "a\nPost job cleanup.\n##[error]only",
	} {
		if got := throughFailure(log); got != want {
			t.Errorf("%q is cut to %q, want %q", log, got, want)
		}
	}
}
