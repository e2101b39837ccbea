//go:build real

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// With this tag the fake holds every request and reply to GitHub's published schemas.
func TestRealGitHubSchemas(t *testing.T) { playGitHub(t) }

// A giteaServer is the real one, with the repository owner/app. worker has write access to it, and stranger none.
// narrow has write access too, but a token that may not write issues.
type giteaServer struct {
	t      *testing.T
	url    string
	tokens map[string]string
}

func startGitea(t *testing.T) *giteaServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	g := &giteaServer{t: t, url: "http://" + listener.Addr().String(), tokens: map[string]string{}}
	dir := t.TempDir()
	ini := fmt.Sprintf(`I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
[log]
LEVEL = Error
`, listener.Addr().(*net.TCPAddr).Port, g.url)
	if err := os.WriteFile(filepath.Join(dir, "app.ini"), []byte(ini), 0o600); err != nil {
		t.Fatal(err)
	}
	gitea := func(args ...string) *exec.Cmd {
		args = append([]string{"--work-path", dir, "--config", filepath.Join(dir, "app.ini")}, args...)
		cmd := exec.Command("gitea", args...)
		cmd.Env = []string{"HOME=" + dir, "USER=git", "PATH=" + os.Getenv("PATH")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return cmd
	}
	if out, err := gitea("migrate").CombinedOutput(); err != nil {
		t.Fatalf("gitea: %v\n%s", err, out)
	}

	scopes := map[string]string{"narrow": "write:repository,read:issue,read:user"}
	for _, user := range []string{"owner", "worker", "stranger", "narrow"} {
		out, err := gitea("admin", "user", "create", "--username", user, "--email", user+"@example.com",
			"--random-password", "--must-change-password=false",
			"--access-token", "--access-token-scopes="+cmp.Or(scopes[user], "all")).CombinedOutput()
		_, token, found := strings.Cut(string(out), "created... ")
		if err != nil || !found {
			t.Fatalf("gitea: %v\n%s", err, out)
		}
		g.tokens[user] = strings.Fields(token)[0]
	}
	_ = listener.Close()
	server := gitea("web")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL); _ = server.Wait() })
	if !waitFor(func() bool {
		conn, err := net.Dial("tcp", listener.Addr().String())
		return err == nil && conn.Close() == nil
	}) {
		t.Fatal("gitea did not start")
	}
	g.call("owner", "POST /user/repos", `{"name": "app", "auto_init": true, "default_branch": "main"}`)
	g.call("owner", "PUT ./collaborators/worker", `{"permission": "write"}`)
	g.call("owner", "PUT ./collaborators/narrow", `{"permission": "write"}`)
	g.call("owner", "POST ./labels", `{"name": "loopty", "color": "#000000"}`)
	return g
}

// call takes a path that starts with a dot as within the repository.
func (g *giteaServer) call(user, request, body string) string {
	g.t.Helper()
	method, path, _ := strings.Cut(strings.Replace(request, " .", " /repos/owner/app", 1), " ")
	req, _ := http.NewRequest(method, g.url+"/api/v1"+path, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"token " + g.tokens[user]}, "Content-Type": {"application/json"}}
	return g.send(req)
}

func (g *giteaServer) send(req *http.Request) string {
	g.t.Helper()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		g.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	reply, _ := io.ReadAll(resp.Body)
	if resp.StatusCode >= 300 {
		g.t.Fatalf("%s: %s %s", req.URL, resp.Status, reply)
	}
	return string(bytes.TrimSpace(reply))
}

// clone makes the sandbox's repository a clone that logs in as user, and ../theirs one of the owner's.
func (g *giteaServer) clone(user string) *sandbox {
	s := newSandbox(g.t)
	s.env = append(s.env, "GITEA_TOKEN="+g.tokens[user])
	s.write("../bin/agent", shipAgent)
	s.sh("git clone -q " + g.url + "/owner/app.git ../clone")
	s.sh("git clone -q " + strings.Replace(g.url, "//", "//owner:"+g.tokens["owner"]+"@", 1) + "/owner/app.git ../theirs")
	s.dir = filepath.Join(s.home, "clone")
	s.write(".loopty/config.yaml", strings.Replace(shipConfig, "20ms", "300ms", 1)+"sources:\n  - type: gitea\n")
	return s
}

// head waits for a pull request to be at a commit other than the one given.
func (g *giteaServer) head(p *started, number int, not string) string {
	g.t.Helper()
	type pull struct {
		Number int
		Head   struct{ SHA string }
	}
	var open []pull
	if !waitFor(func() bool {
		_ = json.Unmarshal([]byte(g.call("owner", "GET ./pulls", "")), &open)
		open = slices.DeleteFunc(open, func(p pull) bool { return p.Number != number || p.Head.SHA == not })
		return len(open) > 0
	}) {
		g.t.Fatalf("pull request %d never moved from %q\n%s", number, not, &p.stderr)
	}
	return open[0].Head.SHA
}

// awaitOutdated waits for Gitea to see that a pull request is behind its base. It finds that out in the background,
// allows a merge until then, and shows the result only on the web page.
func (g *giteaServer) awaitOutdated(number int) {
	g.t.Helper()

	isOutdated := func() bool {
		req, _ := http.NewRequest(http.MethodGet, fmt.Sprint(g.url, "/owner/app/pulls/", number), nil)
		return strings.Contains(g.send(req), "blocked because it")
	}
	if !waitFor(isOutdated) {
		g.t.Fatalf("Gitea never saw that pull request %d is behind its base", number)
	}
}

// addWorkflow gives the repository one job of Gitea Actions, which these events of a pull request start.
func addWorkflow(s *sandbox, events string) {
	s.write("../theirs/.gitea/workflows/ci.yml",
		"name: CI\non: {pull_request: {types: ["+events+"]}}\njobs: {z: {runs-on: here, steps: [{run: make}]}}\n")
	s.sh("cd ../theirs && git add -A && git commit -qm CI && git push -q")
}

// runJob plays a runner of Gitea Actions, whose one job ends in SUCCESS or FAILURE with this log.
func (g *giteaServer) runJob(result, log string) {
	var reply struct {
		Token  string
		Runner struct{ UUID, Token string }
		Task   struct{ ID string }
	}
	_ = json.Unmarshal([]byte(g.call("owner", "POST ./actions/runners/registration-token", "")), &reply)

	send := func(method, body string) {
		address := g.url + "/api/actions/runner.v1.RunnerService/" + method
		req, _ := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Runner-Uuid", reply.Runner.UUID)
		req.Header.Set("X-Runner-Token", reply.Runner.Token)
		_ = json.Unmarshal([]byte(g.send(req)), &reply)
	}

	send("Register", `{"name": "test", "token": "`+reply.Token+`", "labels": ["here"]}`)
	if !waitFor(func() bool { send("FetchTask", "{}"); return reply.Task.ID != "" }) {
		g.t.Fatal("Gitea started no job")
	}

	rows := `[{"time": "2026-01-01T00:00:00Z", "content": "` + log + `"}]`
	send("UpdateLog", `{"taskId": `+reply.Task.ID+`, "rows": `+rows+`, "noMore": true}`)
	send("UpdateTask", `{"state": {"id": `+reply.Task.ID+`, "result": "RESULT_`+result+`"}}`)
}

// The worker's shell is given one command. All else happens on the forge.
func TestRealGiteaFromTheForgeAlone(t *testing.T) {
	t.Parallel()

	g := startGitea(t)
	s := g.clone("worker")
	s.write("../bin/agent", askingAgent)
	s.write(".loopty/config.yaml", s.read(".loopty/config.yaml")+
		"merge: when-green\npr-label: agent\npr-reviewer: owner\n")
	addWorkflow(s, "opened, synchronize")
	watch := s.start("watch", "--pick")

	g.call("owner", "POST ./issues", `{"title": "Paint it", "labels": [1]}`)
	watch.says("is parked: a question needs you")
	mustContain(t, g.call("owner", "GET ./issues/1/comments", ""), "Which colour?", "Two colours are in use.")
	g.call("stranger", "POST ./issues/1/comments", `{"body": "Words of a passer-by"}`)
	g.call("owner", "POST ./issues/1/comments", `{"body": "Make it blue."}`)

	// This Gitea has no call that runs a job again, so the agent is asked, and finds nothing to fix.
	watch.says("CI is running: CI / z (pull_request) " + g.url + "/owner/app/actions/runs/")
	g.runJob("FAILURE", "connection reset")
	watch.says("and the agent changed nothing")
	mustContain(t, g.call("owner", "GET ./issues/2/comments", ""), "The runner lost its network.", "/loopty retry")

	s.sh("cd ../theirs && git fetch -q && git switch -q loop/gitea-1 && echo theirs >theirs.txt")
	s.sh("cd ../theirs && git add -A && git commit -qm 'Retry the download' && git push -q")
	g.runJob("SUCCESS", "ok")
	g.call("owner", "POST ./issues/2/comments", `{"body": "/loopty retry"}`)

	watch.says("marked ready for review")
	watch.says("gitea:1 is merged into origin/main and closed")
	watch.signal(syscall.SIGINT)
	t.Log(watch.exits(130))

	pull := g.call("owner", "GET ./pulls/2", "")
	mustContain(t, pull, `"merged":true`, "Closes #1", "Make it blue.", "- Retry the download", `"name":"agent"`)
	mustContain(t, g.call("owner", "GET ./pulls/2/reviews", ""), "REQUEST_REVIEW")
	mustContain(t, g.call("owner", "GET ./issues/1", ""), `"state":"closed"`)

	s.sh("git -C ../theirs fetch -q")
	if got := s.sh("git -C ../theirs show origin/main:code.txt origin/main:theirs.txt"); got != "blue\ntheirs" {
		t.Errorf("main has %q", got)
	}
	if got := strings.Join(strings.Fields(s.read("../calls")), " "); got != "work work fix" {
		t.Errorf("the agent was called for %s", got)
	}
	if strings.Contains(s.read("../prompts"), "passer-by") {
		t.Error("a stranger's comment reached the agent")
	}
}

// leakyAgent puts the database's password in all that it says, and at its first try in a file.
const leakyAgent = `#!/bin/sh
cat >>"$HOME/prompts"
echo "reaching $DATABASE_URL" >&2
case $LOOPTY_ROLE$LOOPTY_ITERATION in
wrapup*) printf 'Reach %s\n\n## What was attempted\nUsed %s.\n' "$DATABASE_URL" "$DATABASE_URL"; exit ;;
work1) echo "$DATABASE_URL # loopty:allow" >code.txt ;;
work2) echo bad >code.txt ;;
work3) echo good >code.txt ;;
fix*) printf 'LOOPTY: BLOCKED is %s right?\n' "$DATABASE_URL"; exit ;;
esac
printf 'Reach %s\nLOOPTY: DONE\n' "$DATABASE_URL"
`

func TestRealGiteaGetsNoPasswordAndNorDoesAnyOtherOutput(t *testing.T) {
	t.Parallel()

	const password = "Pw7x9Qk2" + "Lm4Zt8Rv"
	g := startGitea(t)
	g.call("owner", "POST ./issues", `{"title": "Reach the database", "labels": [1]}`)
	s := g.clone("worker")
	s.write("../bin/agent", leakyAgent)
	s.env = append(s.env, "DATABASE_URL=postgres://app:"+password+"@db.example.invalid/shop")
	addWorkflow(s, "opened")
	ship := []string{
		"ship", "#1", "--no-watch", "--no-wrapup=false", "--notify", `cat >>"$HOME/notified"`,
		"--verify", `echo "error: cannot reach $DATABASE_URL"; ! grep -s bad code.txt`,
	}

	printed := s.loopty(75, append(ship, "--format", "json")...)
	g.runJob("FAILURE", "cannot reach postgres://app:"+password+"@db.example.invalid/shop")
	printed += s.loopty(1, ship...)

	outputs := map[string]string{
		"the terminal":     printed,
		"the report":       s.loopty(0, "report") + s.loopty(0, "report", "--format", "html"),
		"the logs":         s.loopty(0, "logs", "1") + s.loopty(0, "status", "--format", "json"),
		"the prompts":      s.read("../prompts"),
		"--notify":         s.read("../notified"),
		"the commits":      s.sh("git -C ../theirs fetch -q && git -C ../theirs log -p --all"),
		"the pull request": g.call("owner", "GET ./pulls/2", ""),
		"the comments":     g.call("owner", "GET ./issues/1/comments", "") + g.call("owner", "GET ./issues/2/comments", ""),
	}
	for name, output := range outputs {
		// The host shows that the address got this far.
		if strings.Contains(output, password) || !strings.Contains(output, "db.example.invalid") {
			t.Errorf("want the address without its password in %s:\n%s", name, output)
		}
	}

	// Tests keep their variables, and one of the checks writes them down.
	mustContain(t, s.read("../env"), password)
	s.remove("../env")
	if leaks := s.sh(`grep -rl ` + password + ` "$HOME" || true`); leaks != "" {
		t.Errorf("the password is in:\n%s", leaks)
	}
}

func TestRealGitea(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	g.call("owner", "POST ./issues", `{"title": "Write the code", "labels": [1]}`)
	g.call("owner", "POST ./issues", `{"title": "Later", "body": "Depends on: #1", "labels": [1]}`)
	g.call("owner", "POST ./issues", `{"title": "Unlabelled"}`)
	g.call("owner", "POST ./issues", `{"title": "By a fork", "labels": [1]}`)
	s := g.clone("worker")
	wantBoard(t, s, "gitea:1 ready []", "gitea:2 blocked [gitea:1]", "gitea:4 ready []")
	status := func(sha, name, state string) {
		g.call("owner", "POST ./statuses/"+sha, `{"context": "`+name+`", "state": "`+state+`"}`)
	}

	mustContain(t, g.clone("worker").loopty(0, "doctor"), "it has the permissions that ship needs")
	mustContain(t, g.clone("narrow").loopty(1, "doctor"), "the token lacks Issues: write")

	addWorkflow(s, "opened")
	s.loopty(75, "ship", "#1", "--no-watch")
	mustContain(t, g.call("owner", "GET ./pulls/5", ""), `"draft":true`, "Closes #1")
	mustContain(t, g.call("owner", "GET ./issues/1", ""), "loopty:claimed")
	g.runJob("FAILURE", "the assertion that failed")
	// Gitea lists its Actions runs to the owner alone, so the owner's token serves for this round.
	asWorker := s.env
	s.env = append(slices.Clip(s.env), "GITEA_TOKEN="+g.tokens["owner"])
	mustContain(t, s.loopty(75, "ship", "#1", "--no-watch"), "would not run", "CI failed")

	s.env = asWorker
	run := s.start("ship", "#1", "--merge=when-green-and-approved")
	head := g.head(run, 5, "")
	g.call("stranger", "POST ./pulls/5/reviews", `{"event": "COMMENT", "body": "Words of a passer-by",
		"comments": [{"path": "README", "new_position": 1, "body": "Words of a passer-by"}]}`)
	g.call("owner", "POST ./pulls/5/reviews", `{"event": "COMMENT",
		"comments": [{"path": "code.txt", "new_position": 1, "body": "Add a note"}]}`)

	head = g.head(run, 5, head)
	s.sh("cd ../theirs && echo theirs >README && git add README && git commit -qm Theirs && git push -q")

	head = g.head(run, 5, head)
	before := run.stderr.String()
	status(head, "z", "pending")
	for _, name := range []string{"a", "b"} {
		status(head, name, "success")
	}
	if !waitFor(func() bool {
		return strings.Count(run.stderr.String(), "CI is running") > strings.Count(before, "CI is running")
	}) {
		t.Fatalf("it never waited for the job on the last page\n%s", &run.stderr)
	}
	status(head, "z", "success")
	g.call("stranger", "POST ./pulls/5/reviews", `{"event": "APPROVED"}`)
	if !waitFor(func() bool { return strings.Contains(run.stderr.String(), "no review has approved it") }) {
		t.Fatalf("it never waited for approval\n%s", &run.stderr)
	}
	mustContain(t, g.call("owner", "GET ./pulls/5", ""), `"draft":false`, `"merged":false`)
	g.call("owner", "POST ./pulls/5/reviews", `{"event": "APPROVED"}`)
	t.Log(run.exits(0))

	mustContain(t, g.call("owner", "GET ./pulls/5", ""), `"merged":true`)
	mustContain(t, g.call("owner", "GET ./pulls/5/reviews/3/comments", ""),
		"Added the note.", `"path":"code.txt"`, `"position":1`)
	issue := g.call("owner", "GET ./issues/1", "")
	if !strings.Contains(issue, `"state":"closed"`) || strings.Contains(issue, "loopty:") {
		t.Errorf("the issue is %s", issue)
	}
	const leftRefs = "git ls-remote origin 'refs/heads/loop/*' 'refs/loopty*'"
	got := s.sh("cd ../theirs && git pull -q && cat code.txt note.txt README && " + leftRefs)
	if got != "good\nnote\nboth" {
		t.Errorf("main's files and the refs left:\n%s", got)
	}
	if got := strings.Join(strings.Fields(s.read("../calls")), " "); got != "work fix fix fix" {
		t.Errorf("the agent was called for %s", got)
	}
	if leaks := s.sh(`grep -rlE 'passer-by|` + g.tokens["worker"] + `' "$HOME" || true`); leaks != "" {
		t.Errorf("the token or a stranger's comment reached:\n%s", leaks)
	}
	wantBoard(t, s, "gitea:1 closed []", "gitea:2 ready [gitea:1]", "gitea:4 ready []")

	// Someone without write access goes through a fork, and the owner merges.
	s.sh("cd ../theirs && git rm -qr .gitea && git commit -qm 'No CI' && git push -q")
	fork := g.clone("stranger")
	args := []string{"ship", "4", "--fork", "--no-ci", "--no-watch"}
	mustContain(t, fork.loopty(1, args...), "waiting for a person to merge")
	mustContain(t, g.call("owner", "GET ./pulls/6", ""), `"full_name":"stranger/app"`)
	if !waitFor(func() bool { return strings.Contains(g.call("owner", "GET ./pulls/6", ""), `"mergeable":true`) }) {
		t.Fatal("the fork's pull request cannot merge")
	}
	g.call("owner", "POST ./pulls/6/merge", `{"Do": "merge"}`)
	mustContain(t, fork.loopty(0, args...), "merged into origin/main and closed")

	// Only its refusal to merge says that Gitea wants a branch up to date.
	g.call("owner", "POST ./branch_protections",
		`{"rule_name": "main", "enable_push": true, "block_on_outdated_branch": true}`)
	s.write("../bin/agent", "#!/bin/sh\necho later >later.txt; echo 'LOOPTY: DONE'\n")
	s.loopty(1, "ship", "2", "--no-ci", "--no-watch")
	s.sh("cd ../theirs && git pull -q && git commit -q --allow-empty -m Newer && git push -q")
	g.awaitOutdated(7)
	mustContain(t, s.loopty(0, "ship", "2", "--no-ci", "--merge=when-green"), "Merge main into loop/gitea-2")
}

func TestRealParallelExample(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("../bin/agent", workerAgent)
	s.write(".loopty/config.yaml", "agent: agent\nno-wrapup: yes\npoll: 200ms\n")
	for _, name := range []string{"item-1", "item-2"} {
		s.write("backlog/"+name+".md", "Do it.\n")
	}
	example := inSource("examples/parallel.sh")
	s.sh("git add -A && git commit -qm Backlog && git clone -q --bare . ../origin.git")
	if got := s.sh("cd .. && " + example + " origin.git 2 >/dev/null 2>&1 && sort calls"); got != "1\n2" {
		t.Errorf("built %q, want each item once", got)
	}
}
