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

func finding(verdict, fields string) string {
	return `{"verdict":"` + verdict + `","findings":[{` + fields + `}]}`
}

func TestReplies(t *testing.T) {
	repo, change := changed(t, "")
	const major = `"severity":"major","evidence":"e",`
	for _, c := range []struct {
		reply    string
		options  Options
		want     stage.Result
		unusable string
	}{
		{reply: accept, want: stage.Pass},
		{reply: "\ufeff {\"verdict\":\" Accept \",\"findings\":null}\r\n", want: stage.Pass},
		{reply: "Draft:\n```\n{}\n```\nFinal:\n  ```json\r\n" + accept + "\n  ```\nThanks.", want: stage.Pass},
		{reply: "```x``` is inline.\n~~~~\n" + accept + "\n~~~~", want: stage.Pass},
		{reply: finding("accept", `"severity":"minor","evidence":"has `+"```"+` in it"`), want: stage.Pass},
		{reply: finding("accept", major+`"file":"a.txt","line":2`), want: stage.Pass},
		{reply: finding("accept", `"severity":"Blocker","evidence":"e","file":"a.txt","line":1`), want: stage.Fail},
		{reply: `{"verdict":"accept","criteria":[{"verdict":"FAIL"}]}`, options: Options{Criteria: 2}, want: stage.Fail},
		{reply: finding("reject", major+`"file":"./a.txt","line":2`), want: stage.Fail},
		{reply: finding("reject", major+`"file":"old.txt","line":1`), want: stage.Fail},
		{reply: finding("reject", major+`"file":"$DIR/d/b","line":1`), options: Options{Throwaway: true}, want: stage.Fail},
		{reply: finding("reject", major+`"fix":"f"`), options: Options{NoCode: true}, want: stage.Fail},
		{reply: `{"verdict":"unclear","questions":["Which?"]}`, options: Options{Criteria: 2}, want: stage.Ask},
		{reply: "All is well.\n\n" + accept + "\nThanks.", want: stage.Pass},
		{reply: "Draft:\n```json\n" + accept + "\n```\nNo:\n" + finding("reject", major+`"file":"a.txt","line":1`), want: stage.Fail},
		{reply: "{\n\"verdict\":\"accept\",\"criteria\":[\n{\"criterion\":1,\"verdict\":\"pass\",\"test\":[\"A\",\"B\"]}\n]}", want: stage.Pass},
		{reply: finding("reject", major+`"file":"a.txt","line":"2-9"`), want: stage.Fail},
		{reply: finding("accept", `"severity":"minor","evidence":"e","file":null,"line":"n/a"`), want: stage.Pass},
		{reply: `{"verdict":"unclear","questions":"Which?"}`, want: stage.Ask},
		{reply: accept + "\nNo, wait:\n{\"verdict\":\"rej", unusable: "cannot be read"},
		{reply: accept + `,"findings":[]}`, unusable: "cannot be read"},
		{reply: finding("reject", `"severity":"blocker","evidence":null,"file":"a.txt","line":1`), unusable: "without evidence"},
		{reply: "", unusable: "JSON object"},
		{reply: "I accept. " + accept, unusable: "JSON object"},
		{reply: accept + accept, unusable: "cannot be read"},
		{reply: "```\n" + accept + "\n```\nNo, wait:\n```json\n{\"verdict\":\"rej", unusable: "cannot be read"},
		{reply: `{}`, unusable: "not one of accept"},
		{reply: `{"verdict":"accept","criteria":[{"verdict":"failed"}]}`, unusable: "criterion 1"},
		{reply: finding("accept", `"severity":"critical"`), unusable: "severity of finding 1"},
		{reply: `{"verdict":"accept","criteria":[{"verdict":"pass"}]}`, options: Options{Criteria: 2}, unusable: "each of the 2"},
		{reply: `{"verdict":"reject"}`, unusable: "needs a criterion"},
		{reply: `{"verdict":"unclear","questions":[" "]}`, unusable: "at least one question"},
		{reply: finding("reject", `"severity":"blocker","file":"a.txt","line":1`), unusable: "without evidence"},
		{reply: finding("reject", major+`"file":"a.txt"`), unusable: "without a file and a line"},
		{reply: finding("reject", major+`"file":"a.txt","line":3`), unusable: "has 2 lines"},
		{reply: finding("reject", major+`"file":"ghost.txt","line":1`), unusable: "no such file"},
		{reply: finding("reject", major+`"file":"d","line":1`), unusable: "no such file"},
		{reply: finding("reject", major+`"file":"../a.txt","line":1`), unusable: "no such file"},
	} {
		c.options.Repo = repo
		v, calls, err := judge(t, c.options, change, c.reply)
		if c.unusable == "" {
			if err != nil || v.Result != c.want || len(calls) != 1 || (v.Result == stage.Fail) != (v.Output != "") {
				t.Errorf("%q: got %+v, %v after %d calls; want %s", c.reply, v, err, len(calls), c.want)
			}
			continue
		}
		stop, _ := errors.AsType[*stage.Stop](err)
		if stop == nil || stop.Reason != stage.AgentError || v.Result != "" || len(calls) != 2 ||
			!strings.Contains(stop.Message, c.unusable) || !strings.Contains(strings.TrimPrefix(calls[1].Prompt, calls[0].Prompt), c.unusable) {
			t.Errorf("%q: got %+v, %v after %d calls; want it sent back once for %q", c.reply, v, err, len(calls), c.unusable)
		}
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
	f.Add("```json\n" + finding("accept", `"severity":"blocker","evidence":"e\n| x |","fix":"\u001b[2J"`) + "\n```")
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
		if rows := strings.Count(page, "\n|"); strings.Contains(page, "\x1b") || (rows > 0 && rows != len(v.Criteria)+2) {
			t.Errorf("the critic's words broke out of the page:\n%s", page)
		}
	})
}
