package critic

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	texttemplate "text/template"

	"loopty/internal/git"
	"loopty/internal/stage"
)

// script plays the loop: it answers each call with the next reply.
type script struct {
	stage.Tools
	t       *testing.T
	repo    *git.Repo
	replies []string
	calls   []stage.Call
}

func (s *script) Ask(_ context.Context, c stage.Call) (string, error) {
	s.calls = append(s.calls, c)
	return strings.ReplaceAll(s.replies[min(len(s.calls), len(s.replies))-1], "$DIR", c.Dir), nil
}

func (s *script) Checkout(_ context.Context, commit string) (string, func(), error) {
	dir := filepath.Join(s.t.TempDir(), "clone")
	return dir, func() {}, s.repo.Clone(dir, commit)
}

func (s *script) Template(name, builtin string, data any) (string, error) {
	var b strings.Builder
	err := texttemplate.Must(texttemplate.New(name).Parse(builtin)).Execute(&b, data)
	return b.String(), err
}

func (s *script) Scratch(name string) string { return filepath.Join(s.t.TempDir(), name) }

// changed returns a repository whose second commit deletes old.txt, adds two lines in a.txt and runs more.
func changed(t *testing.T, more string) (*git.Repo, stage.Change) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	cmd := exec.Command("sh", "-ec", `git init -q; git config user.name T; git config user.email t@example.com
		echo old >old.txt; git add .; git commit -qm one
		rm old.txt; mkdir d; printf 'one\ntwo\n' >a.txt; echo x >d/b; `+more+`
		git add .; git commit -qm two`)
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	repo, err := git.Open(cmd.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return repo, stage.Change{Base: repo.Resolve("HEAD~"), Tree: repo.Resolve("HEAD")}
}

func judge(t *testing.T, o Options, change stage.Change, replies ...string) (stage.Verdict, []stage.Call, error) {
	s := &script{t: t, repo: o.Repo, replies: replies}
	o.Tools, o.Brief = s, func(stage.Change) (string, error) { return "THE BRIEF", nil }
	v, err := New(o).Judge(t.Context(), change)
	return v, s.calls, err
}

const accept = `{"verdict":"accept"}`

func withFinding(verdict, fields string) string {
	return `{"verdict":"` + verdict + `","findings":[{` + fields + `}]}`
}

const major = `"severity":"major","evidence":"e",`

func TestUsableReplies(t *testing.T) {
	repo, change := changed(t, "")
	const untested = `{"verdict":"accept","criteria":[{"verdict":"untested"},{"verdict":"untested"}]}`
	rejection := withFinding("reject", major+`"file":"a.txt","line":1`)

	for _, c := range []struct {
		want    stage.Result
		reply   string
		options Options
	}{
		{want: stage.Pass, reply: accept},
		{want: stage.Pass, reply: "\ufeff {\"verdict\":\" Accept \",\"findings\":null}\r\n"},
		{want: stage.Pass, reply: "Draft:\n```\n{}\n```\nFinal:\n  ```json\r\n" + accept + "\n  ```\nThanks."},
		{want: stage.Pass, reply: "```x``` is inline.\n~~~~\n" + accept + "\n~~~~"},
		{want: stage.Pass, reply: withFinding("accept", `"severity":"minor","evidence":"has `+"```"+` in it"`)},
		{want: stage.Pass, reply: withFinding("accept", major+`"file":"a.txt","line":2`)},
		{want: stage.Pass, reply: "All is well.\n\n" + accept + "\nThanks."},
		{want: stage.Pass, reply: "{\n\"verdict\":\"accept\",\"criteria\":[\n" +
			`{"criterion":1,"verdict":"pass","test":["A","B"]}` + "\n]}"},
		{want: stage.Pass, reply: withFinding("accept", `"severity":"minor","evidence":"e","file":null,"line":"n/a"`)},

		{want: stage.Fail, reply: withFinding("accept", `"severity":"Blocker","evidence":"e","file":"a.txt","line":1`)},
		{stage.Fail, `{"verdict":"accept","criteria":[{"verdict":"FAIL"}]}`, Options{Criteria: 2}},
		{want: stage.Fail, reply: withFinding("reject", major+`"file":"./a.txt","line":2`)},
		{want: stage.Fail, reply: withFinding("reject", major+`"file":"old.txt","line":1`)},
		{stage.Fail, withFinding("reject", major+`"file":"$DIR/d/b","line":1`), Options{Throwaway: true}},
		{stage.Fail, withFinding("reject", major+`"fix":"f"`), Options{NoCode: true}},
		{want: stage.Fail, reply: "Draft:\n```json\n" + accept + "\n```\nNo:\n" + rejection},
		{want: stage.Fail, reply: withFinding("reject", major+`"file":"a.txt","line":"2-9"`)},

		{stage.Fail, untested, Options{Throwaway: true}},
		{stage.Pass, untested, Options{Throwaway: true, NoCode: true}},
		{want: stage.Pass, reply: untested},

		{stage.Ask, `{"verdict":"unclear","questions":["Which?"]}`, Options{Criteria: 2}},
		{want: stage.Ask, reply: `{"verdict":"unclear","questions":"Which?"}`},
	} {
		c.options.Repo = repo
		v, calls, err := judge(t, c.options, change, c.reply)

		saysWhatToFix := v.Output != ""
		if err != nil || v.Result != c.want || len(calls) != 1 || saysWhatToFix != (v.Result == stage.Fail) {
			t.Errorf("%q: got %+v, %v after %d calls; want %s", c.reply, v, err, len(calls), c.want)
		}
	}
}

func TestAnUnusableReplyIsSentBackOnce(t *testing.T) {
	repo, change := changed(t, "")

	for _, c := range []struct {
		why   string
		reply string
	}{
		{"cannot be read", accept + "\nNo, wait:\n{\"verdict\":\"rej"},
		{"cannot be read", accept + `,"findings":[]}`},
		{"cannot be read", accept + accept},
		{"cannot be read", "```\n" + accept + "\n```\nNo, wait:\n```json\n{\"verdict\":\"rej"},
		{"JSON object", ""},
		{"JSON object", "I accept. " + accept},
		{"not one of accept", `{}`},
		{"criterion 1", `{"verdict":"accept","criteria":[{"verdict":"failed"}]}`},
		{"severity of finding 1", withFinding("accept", `"severity":"critical"`)},
		{"each of the 2", `{"verdict":"accept","criteria":[{"verdict":"pass"}]}`},
		{"needs a criterion", `{"verdict":"reject"}`},
		{"at least one question", `{"verdict":"unclear","questions":[" "]}`},
		{"without evidence", withFinding("reject", `"severity":"blocker","evidence":null,"file":"a.txt","line":1`)},
		{"without evidence", withFinding("reject", `"severity":"blocker","file":"a.txt","line":1`)},
		{"without a file and a line", withFinding("reject", major+`"file":"a.txt"`)},
		{"has 2 lines", withFinding("reject", major+`"file":"a.txt","line":3`)},
		{"no such file", withFinding("reject", major+`"file":"ghost.txt","line":1`)},
		{"no such file", withFinding("reject", major+`"file":"d","line":1`)},
		{"no such file", withFinding("reject", major+`"file":"../a.txt","line":1`)},
	} {
		v, calls, err := judge(t, Options{Repo: repo, Criteria: 2}, change, c.reply)
		stop, _ := errors.AsType[*stage.Stop](err)
		if stop == nil || stop.Reason != stage.AgentError || v.Result != "" || len(calls) != 2 {
			t.Errorf("%q: got %+v, %v after %d calls", c.reply, v, err, len(calls))
			continue
		}

		added := strings.TrimPrefix(calls[1].Prompt, calls[0].Prompt)
		if !strings.Contains(stop.Message, c.why) || !strings.Contains(added, c.why) {
			t.Errorf("%q: got %v, want it sent back for %q", c.reply, err, c.why)
		}
	}
}

func TestAReviewInPlainText(t *testing.T) {
	v, err := read(`{"verdict":"accept",
		"criteria":[{"criterion":"1. a|b","verdict":"pass","test":"TestA"},{"criterion":"2. Mails","verdict":"untested"}],
		"findings":[{"severity":"major","file":"a.go","line":3,"evidence":"Loses *data*","fix":"Sync"},
			{"severity":"minor","evidence":"Wordy"}]}`, 2)
	if err != nil {
		t.Fatal(err)
	}

	const want = `Verdict: accepted: 1 of 2 criteria pass, 1 untested, 2 findings

Criteria
  pass      1. a|b
            Test: TestA
  untested  2. Mails

Findings
  major     a.go:3: Loses *data*
            Fix: Sync
  minor     Wordy
`
	if got := Text(v); got != want {
		t.Errorf("got\n%s", got)
	}

	open := strings.Join(Reservations(v), "; ")
	if open != "major: a.go:3: Loses *data*; nobody tested criterion 2. Mails" {
		t.Errorf("it leaves open %q", open)
	}
}

func TestSecondReplyCounts(t *testing.T) {
	repo, change := changed(t, "")
	v, calls, err := judge(t, Options{Repo: repo}, change, "Looks fine.", accept)
	if err != nil || v.Result != stage.Pass || len(calls) != 2 {
		t.Fatalf("got %+v, %v after %d calls", v, err, len(calls))
	}
	for _, want := range []string{"THE BRIEF", "+two", "-old", "Looks fine."} {
		if !strings.Contains(calls[1].Prompt, want) {
			t.Errorf("the second prompt lacks %q", want)
		}
	}
}

func TestLargeDiffIsAFileAndJournalsAreHidden(t *testing.T) {
	repo, change := changed(t, "seq 60000 >big; mkdir -p .loopty/journal; echo REASONING >.loopty/journal/1.md")
	_, calls, err := judge(t, Options{Repo: repo, Throwaway: true}, change, accept)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(calls[0].Dir, ".git", "review.diff")
	if p := calls[0].Prompt; len(p) > 8<<10 || !strings.Contains(p, file) {
		t.Errorf("a prompt of %d bytes should be short and name %s", len(p), file)
	}
	diff, _ := os.ReadFile(file)
	if s := string(diff); strings.Count(s, "\n+") < 60000 || strings.Contains(s, "REASONING") {
		t.Error("the file should hold the whole diff, less .loopty/")
	}
	if _, err := os.Stat(filepath.Join(calls[0].Dir, ".loopty", "journal")); err == nil {
		t.Error("the critic's checkout holds the journals")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(accept)
	f.Add("```json\n" + withFinding("accept", `"severity":"blocker","evidence":"e\n| x |","fix":"\u001b[2J"`) + "\n```")
	f.Add(`{"verdict":"accept","criteria":[{"criterion":"a|b\nc","verdict":"fail"}],"questions":["?"]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		v, err := read(reply, 0)
		if err != nil {
			return
		}
		blocked := Failing(v) > 0
		for _, f := range v.Findings {
			blocked = blocked || f.Severity == stage.Blocker
		}
		if v.Result == "" || (blocked && v.Result == stage.Pass) {
			t.Errorf("got %+v", v)
		}
		page := Markdown(v)
		rows := strings.Count(page, "\n|")
		if strings.Contains(page, "\x1b") || (rows > 0 && rows != len(v.Criteria)+2) {
			t.Errorf("the critic's words broke out of the page:\n%s", page)
		}
	})
}
