// Package forgetest has a fake GitHub over real bare repositories, and a fake Jira, for tests and the benchmark.
// Their timing and changes of state are a reading of the vendors' documents, not recordings.
package forgetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The fake's one repository, and the token that it accepts.
const (
	Repo  = "acme/app"
	Token = "made-up-forge-token"
)

// Users: Self owns Token. Self and Writer have write access, and nobody else.
const (
	Self     = "worker"
	Writer   = "maintainer"
	Stranger = "stranger"
)

type object = map[string]any

// An Issue may be a pull request, as on GitHub.
type Issue struct {
	Number      int
	Title, Body string
	Closed      bool
	Labels      []string
	BlockedBy   []int
	Comments    []Comment

	IsPull                           bool
	Owner, Branch, Base, Head        string
	Draft, Merged, Queued, AutoMerge bool
	Threads                          []*Thread
	Reviews                          []Review
	// Reviewers has the users and the teams that were asked for a review.
	Reviewers []string
	// Looks counts the polls since the last push or since ready.
	Looks int

	// removal is why it last left the merge queue.
	removal     string
	tried, tree string
	behind      bool
}

// A Comment's ID is given by Say.
type Comment struct {
	ID           int
	Author, Body string
}

// A Thread is on the first line of a file.
type Thread struct {
	Path     string
	Resolved bool
	Comments []Comment
}

// A Review's State is GraphQL's.
type Review struct {
	Comment
	State, Commit string
}

// A Job is a check run with a Conclusion, empty while it runs, or else a commit status with a State.
type Job struct {
	Name       string
	Conclusion string
	State      string
	// Log is a check run's log, or a status's description.
	Log string
	// Annotation says why a job of Actions was canceled.
	Annotation string
	// Run counts the earlier runs of the workflow on this commit.
	Run int
	// App is set for a check run that is not one of Actions.
	App string
}

func (j Job) passed() bool {
	return slices.Contains([]string{"SUCCESS", "SKIPPED"}, j.Conclusion+j.State)
}

func (j Job) isAction() bool { return j.State == "" && j.App == "" }

// GitHub is the fake. Its fields and methods are for hooks, for Do, and for before the first request.
type GitHub struct {
	URL    string
	Issues []*Issue
	// Effects lists every change made through the API or by a push.
	Effects []string

	// CI gives the jobs of a pull request at each poll. It may change anything else too.
	CI func(*Issue) []Job
	// Report may alter what a poll is about to say.
	Report func(pull *Issue, reply map[string]any)
	// Before may answer a request itself. After is called once an effect has happened; true loses the reply.
	Before func(w http.ResponseWriter, call string) bool
	After  func(effect string) bool

	// Strict wants branches up to date, and Protected blocks merges.
	Strict, Protected, Queue, NoAutoMerge, NoDrafts, NoCheckRuns bool
	// Forbidden has the starts of the calls that the token may not make, such as "GET /actions".
	Forbidden []string
	// Reruns counts how often failed jobs have been started again.
	Reruns int
	// ForkDelay is how many requests a new fork's git data is missing for.
	ForkDelay int

	t    Test
	dir  string
	mu   sync.Mutex
	ids  int
	jobs []Job
	// queueJobs ran on the merge queue's own commit.
	queueJobs []Job
}

// A Test owns a fake, and hears of what the real service would not have allowed. A *testing.T is one.
type Test interface {
	TempDir() string
	Cleanup(func())
	Error(args ...any)
	Errorf(format string, args ...any)
}

// NewGitHub serves an empty repository on loopback, laid out as Enterprise Server is.
func NewGitHub(t Test) *GitHub {
	g := &GitHub{t: t, dir: t.TempDir()}
	g.CI = func(*Issue) []Job { return []Job{{Name: "test", Conclusion: "SUCCESS"}} }
	g.Git("init", "--quiet", "--bare", "--initial-branch=main")

	api := g.routes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Do(func() { g.serve(api, w, r) })
	}))
	t.Cleanup(server.Close)
	g.URL = server.URL
	return g
}

// Do runs f between requests.
func (g *GitHub) Do(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// Dir is the bare repository.
func (g *GitHub) Dir() string { return filepath.Join(g.dir, Repo+".git") }

// Git runs git there, and returns "" if it fails.
func (g *GitHub) Git(args ...string) string { return g.git("", args...) }

func (g *GitHub) git(stdin string, args ...string) string {
	identity := []string{"-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"}
	cmd := exec.Command("git", append(identity, args...)...)
	cmd.Dir = g.Dir()
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	_ = os.MkdirAll(cmd.Dir, 0o777)

	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// Commit is a person's push of one file.
func (g *GitHub) Commit(branch, path, content string) {
	g.Git("read-tree", branch)
	g.Git("update-index", "--add", "--cacheinfo", "100644,"+g.git(content, "hash-object", "-w", "--stdin")+","+path)

	commit := g.Git("commit-tree", "-m", "Change "+path, "-p", branch, g.Git("write-tree"))
	g.Git("update-ref", "refs/heads/"+branch, commit)
}

// RefuseWorkflows turns down each push that has a workflow in it, as for a token without that permission.
func (g *GitHub) RefuseWorkflows() {
	const hook = `#!/bin/sh
git log --format= --name-only "$3" 2>/dev/null | grep -q '^.github/workflows/' || exit 0
echo 'refusing to allow a Personal Access Token to create or update workflow without workflow scope'
exit 1
`
	path := filepath.Join(g.Dir(), "hooks", "update")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(hook), 0o777)); err != nil {
		g.t.Error(err)
	}
}

// Dequeue takes a pull request out of the merge queue, in which these jobs ran. Its own jobs stay as they are.
func (g *GitHub) Dequeue(p *Issue, reason string, jobs ...Job) {
	p.Queued = false
	p.removal = reason
	g.queueJobs = jobs
}

// Add numbers an issue and files it.
func (g *GitHub) Add(issue Issue) *Issue {
	issue.Number = len(g.Issues) + 1
	g.Issues = append(g.Issues, &issue)
	return &issue
}

// Say makes a comment.
func (g *GitHub) Say(author, body string) Comment {
	g.ids++
	return Comment{g.ids, author, body}
}

// Pulls returns the pull requests.
func (g *GitHub) Pulls() (pulls []*Issue) {
	for _, issue := range g.Issues {
		if issue.IsPull {
			pulls = append(pulls, issue)
		}
	}
	return pulls
}

func (g *GitHub) effect(format string, args ...any) {
	g.Effects = append(g.Effects, fmt.Sprintf(format, args...))
}

func (g *GitHub) serve(api http.Handler, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	call := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v3/repos/"+Repo)
	if r.URL.Path == "/api/graphql" {
		call = operation(body).name()
	}
	if g.Before != nil && g.Before(w, call) {
		return
	}
	if g.forbids(call) {
		send(w, http.StatusForbidden, object{"message": "Resource not accessible by personal access token"})
		return
	}

	reply, done := httptest.NewRecorder(), len(g.Effects)
	switch _, password, _ := r.BasicAuth(); {
	case strings.HasPrefix(r.URL.Path, "/storage/"):
		if r.Header.Get("Authorization") != "" {
			g.t.Error("the token followed a redirect to another host")
		}
		_, _ = io.WriteString(reply, runnersLog(r.URL.Query().Get("log")))
	case strings.Contains(r.URL.Path, ".git/") && password == Token:
		g.serveGit(reply, r)
	case r.Header.Get("Authorization") != "Bearer "+Token:
		reply.Header().Set("WWW-Authenticate", `Basic realm="fake"`)
		send(reply, http.StatusUnauthorized, object{"message": "Bad credentials"})
	default:
		if r.Header.Get("X-GitHub-Api-Version") == "" {
			g.t.Errorf("%s names no API version", call)
		}
		api.ServeHTTP(reply, r)
		if err := conform(r, body, reply); err != nil {
			g.t.Errorf("%s breaks GitHub's schema: %.1500v", call, err)
		}
	}
	for _, effect := range g.Effects[done:] {
		if g.After != nil && g.After(effect) {
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
			return
		}
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}

func (g *GitHub) forbids(call string) bool {
	if g.NoCheckRuns && strings.Contains(call, "/check-runs") {
		return true
	}
	return slices.ContainsFunc(g.Forbidden, func(start string) bool { return strings.HasPrefix(call, start) })
}

// serveGit records a push as an effect for each ref that it moved.
func (g *GitHub) serveGit(w http.ResponseWriter, r *http.Request) {
	repo, _, _ := strings.Cut(r.URL.Path, ".git/")
	if repo != "/"+Repo && g.ForkDelay > 0 {
		g.ForkDelay--
		http.NotFound(w, r)
		return
	}
	refs := func() map[string]string {
		tips := map[string]string{}
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			for line := range strings.Lines(g.Git("--git-dir", g.dir+repo+".git", "show-ref")) {
				tips[strings.Fields(line)[1]] = strings.Fields(line)[0]
			}
		}
		return tips
	}
	before := refs()
	program, _ := exec.LookPath("git")
	env := []string{"GIT_PROJECT_ROOT=" + g.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + Self, "GIT_CONFIG_NOSYSTEM=1"}
	backend := cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: io.Discard, Env: env}
	backend.ServeHTTP(w, r)

	for ref, tip := range refs() {
		if before[ref] != tip {
			g.effect("push %s %s", ref, tip)
		}
		delete(before, ref)
	}
	for ref := range before {
		g.effect("delete %s", ref)
	}
}

func send(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// track brings a pull request's head up to date with its branch.
func (g *GitHub) track(p *Issue) {
	if p.Closed {
		return
	}
	ref := "refs/heads/" + p.Branch
	if !strings.HasPrefix(Repo, p.Owner+"/") {
		g.Git("fetch", "--quiet", g.forkDir(), "+"+ref+":refs/pull/head")
		ref = "refs/pull/head"
	}
	if head := g.Git("rev-parse", "--verify", ref); head != p.Head {
		p.Head, p.Looks = head, 0
	}
}

func (g *GitHub) forkDir() string { return filepath.Join(g.dir, Self, filepath.Base(g.Dir())) }

// mergedTree is "" for a conflict, which here is any file that both sides changed.
func (g *GitHub) mergedTree(p *Issue) (tree string, behind bool) {
	if base := g.Git("rev-parse", p.Base); p.tried != base+p.Head {
		parted := g.Git("merge-base", base, p.Head)
		g.Git("read-tree", "--empty")
		g.Git("read-tree", "-i", "-m", "--aggressive", parted, base, p.Head)
		p.tried, p.tree, p.behind = base+p.Head, g.Git("write-tree"), parted != base
	}
	return p.tree, p.behind
}

// Merge squashes a pull request, and closes the issue that it names if it went to the default branch.
func (g *GitHub) Merge(p *Issue) {
	tree, _ := g.mergedTree(p)
	g.Git("update-ref", "refs/heads/"+p.Base, g.Git("commit-tree", "-m", p.Title, "-p", p.Base, tree))
	p.Merged, p.Closed, p.Queued, p.AutoMerge = true, true, false, false
	for _, issue := range g.Issues {
		if p.Base == "main" && strings.Contains(p.Body, fmt.Sprintf("Closes #%d\n", issue.Number)) {
			issue.Closed = true
		}
	}
}
