package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "loopty-git-test-")
	if err != nil {
		panic(err)
	}

	config := "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n" +
		"[protocol \"file\"]\nallow = always\n"
	err = errors.Join(os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o666),
		os.Setenv("HOME", home), os.Setenv("XDG_CONFIG_HOME", home), os.Setenv("GIT_CONFIG_NOSYSTEM", "1"))
	if err != nil {
		panic(err)
	}

	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

// A fixture is a repository whose first commit holds a, b and whatever its script made.
type fixture struct {
	t    *testing.T
	repo *Repo
	base string // the tree of HEAD when index was last called
}

func newFixture(t *testing.T, script string) *fixture {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "repo")
	f := &fixture{t: t, repo: at(filepath.Dir(dir))}
	f.sh("git init -q repo; cd repo; echo a >a; echo b >b\n" + script + "\ngit add -A; git commit -qm Start")
	f.repo = get(Open(dir))
	return f
}

// get is for the calls that only set a test up.
func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.repo.Root

	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// shows runs a script, whose output must be want apart from its spacing.
func (f *fixture) shows(script, want string) {
	f.t.Helper()
	if got := f.sh(script); got != want {
		f.t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

func (f *fixture) index() *Index {
	x, _, err := f.repo.NewIndex(filepath.Join(f.repo.GitDir, "test-index"))
	f.ok(err)
	f.base = get(f.repo.TreeOf("HEAD"))
	return x
}

func (f *fixture) changes(tree, want string) {
	f.t.Helper()
	f.shows("git diff-tree -r --name-status "+f.base+" "+tree, want)
}

const withSubmodule = `git init -q ../lib; (cd ../lib; echo 1 >l; git add l; git commit -qm One)
git submodule add -q ../lib lib`

// Each change must be found, outlive a WriteGitIndex and a new start while it is uncommitted, and be undone by Reset.
func TestChangesThatOnlyAnIndexShows(t *testing.T) {
	const sparse = "git sparse-checkout set in"
	const folders = "mkdir in out; echo 1 >in/i; echo 1 >out/o"

	for name, c := range map[string]struct{ files, user, agent, want string }{
		"added by force": {files: "echo '*.log' >.gitignore", agent: "echo x >:x.log; git add -f ./:x.log", want: "A :x.log"},
		"un-added":       {agent: "echo b >.gitignore; git rm -q --cached b", want: "A .gitignore D b"},
		"renamed in case": {
			user: "git config core.ignoreCase true", agent: "git mv b B; ln B b", want: "A B D b",
		},
		"mode on a disk without modes": {
			user: "git config core.fileMode false", agent: "git update-index --chmod=+x a", want: "M a",
		},
		"hidden by the agent's mark": {
			agent: "git update-index --skip-worktree a; git update-index --assume-unchanged b; echo 2 | tee a >b",
			want:  "M a M b",
		},
		"under the user's mark": {
			user: "git update-index --skip-worktree a; echo mine >a", agent: "git read-tree HEAD; echo 2 >b", want: "M b",
		},
		"outside a sparse checkout": {
			files: folders, user: sparse, want: "A out/n",
			agent: "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a),out/n",
		},
		"outside a sparse index": {
			files: folders, user: "git sparse-checkout set --cone --sparse-index in", agent: "echo 2 >in/i", want: "M in/i",
		},
		"sparse marks lost": {files: folders, user: sparse, agent: "git read-tree HEAD; rm in/i", want: "D in/i"},
		"index deleted":     {files: folders, user: sparse, agent: "rm .git/index a", want: "D a"},
		"index emptied":     {agent: "rm .git/index; : >.git/index; echo 2 >a", want: "M a"},
		"submodule moved":   {files: withSubmodule, agent: "git -C lib commit -qm Two --allow-empty", want: "M lib"},
		"file to folder":    {agent: "rm a; mkdir a; echo x >a/x", want: "D a A a/x"},
		"folder to link":    {files: folders, agent: "rm -r in; ln -s out in", want: "A in D in/i"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.files)
			f.sh(c.user)
			x := f.index()
			f.sh(c.agent)

			tree := get(x.Scan(f.base))
			f.changes(tree, c.want)

			f.ok(x.WriteGitIndex(f.base))
			x = f.index()
			f.changes(get(x.Scan(f.base)), c.want)

			f.ok(x.Reset(tree, f.base))
			f.changes(get(x.Scan(f.base)), "")
			f.ok(x.WriteGitIndex(f.base))
			f.shows("git status --porcelain", "")

			if len(x.MovedAside) > 0 {
				t.Errorf("moved aside: %v", x.MovedAside)
			}
		})
	}
}

// The scan after a check takes a short way if nothing has changed, and must still see each kind of change.
func TestSecondScanSeesWhatACheckDid(t *testing.T) {
	for check, want := range map[string]string{
		"true":                               "M a A new",
		"echo 3 >b":                          "M a M b A new",
		"echo a >a":                          "A new",
		"rm new":                             "M a",
		"echo x >x":                          "M a A new A x",
		"echo x >x.log":                      "M a A new",
		"echo x >x.log; git add -f x.log":    "M a A new A x.log",
		"git update-index --chmod=+x b":      "M a M b A new",
		"echo new >>.git/info/exclude":       "M a A new",
		"git add -A; git commit -qm Checked": "M a A new",
	} {
		t.Run(check, func(t *testing.T) {
			f := newFixture(t, "echo '*.log' >.gitignore; git config core.fileMode false")
			x := f.index()
			f.sh("echo 2 >a; echo 1 >new")
			judged := get(x.Scan(f.base))

			f.sh(check)

			f.changes(get(x.Scan(judged)), want)
		})
	}
}

func TestRestoresOverwriteNothingWithoutACopy(t *testing.T) {
	const ignore = "echo '*.db' >.gitignore; mkdir d; echo x >d/x"

	for name, c := range map[string]struct{ files, agent, after, want string }{
		"an ignored file":            {agent: "git rm -q a; echo a >.gitignore; echo MINE >a", want: "a"},
		"a file edited since":        {agent: "echo 2 >a", after: "echo MINE >a", want: "a"},
		"a new file edited since":    {agent: "echo 2 >n", after: "echo MINE >n", want: "n"},
		"a folder where a file goes": {files: ignore, agent: "rm a; mkdir a; echo MINE >a/my.db", want: "a"},
		"a file where a folder goes": {files: ignore, agent: "rm -r d; echo d >.git/info/exclude; echo MINE >d", want: "d"},
		"an edit in a submodule": {
			files: withSubmodule, agent: "cd lib; echo 2 >l; git commit -qam Two; echo MINE >l; git add l", want: "lib/l",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.files)
			x := f.index()
			f.sh(c.agent)
			tree := get(x.Scan(f.base))
			f.sh(c.after)

			err := x.RefuseObstacles(tree, f.base)
			if err == nil || !strings.Contains(err.Error(), "overwrite "+c.want+",") {
				t.Fatalf("RefuseObstacles returned %v", err)
			}
			f.shows("grep -rh --exclude-dir=.git MINE .", "MINE")

			f.ok(x.Reset(tree, f.base))
			f.changes(get(x.Scan(f.base)), "")
			if len(x.MovedAside) != 1 || x.MovedAside[0].Path != c.want {
				t.Fatalf("moved aside: %v", x.MovedAside)
			}
			f.shows("grep -rh MINE "+x.MovedAside[0].Copy, "MINE")
		})
	}
}

func TestResetThatCannotWriteEveryFileChangesNone(t *testing.T) {
	f := newFixture(t, "echo 'b filter=broken' >.gitattributes")
	x := f.index()
	f.sh("echo 2 | tee a >b")
	tree := get(x.Scan(f.base))
	f.sh("git config filter.broken.smudge false; git config filter.broken.required true")

	if x.Reset(tree, f.base) == nil {
		t.Error("it succeeded")
	}
	f.shows("cat a b; ls -A", "2 2 .git .gitattributes a b")
}

func TestFileThatGitRefusesLeavesTheRestIn(t *testing.T) {
	f := newFixture(t, "git config core.autocrlf input; git config core.safecrlf true")
	x := f.index()
	f.sh(`echo 2 | tee a c >z; printf 'x\r\n' | tee b >w.bat`)

	f.changes(get(x.Scan(f.base)), "M a A c A z")
	got := ""
	for _, file := range x.Unaddable {
		got += fmt.Sprintln(file.Path, file.Tracked)
	}
	if got != "b true\nw.bat false\n" {
		t.Errorf("unaddable: %v", x.Unaddable)
	}
}

func TestStaleLocksAreRemoved(t *testing.T) {
	f := newFixture(t, "")
	x := f.index()
	f.sh("mkdir .git/refs/loopty; touch .git/index.lock .git/refs/loopty/1.lock; echo 2 >a")

	tree := get(x.Scan(f.base))
	f.ok(x.WriteGitIndex(tree))
	f.shows("git show :a "+get(x.Pin("refs/loopty/1", tree, "Pinned"))+":a", "2 2")
}

func TestRunningGitMayHoldALock(t *testing.T) {
	f := newFixture(t, "")
	cmd := exec.Command("git", "update-index", "--stdin")
	cmd.Dir = f.repo.Root
	input := get(cmd.StdinPipe())
	f.ok(cmd.Start())

	lock := f.repo.gitIndex().path + ".lock"
	for !exists(lock) {
		time.Sleep(10 * time.Millisecond)
	}

	if f.repo.awaitLock(lock) || !exists(lock) {
		t.Error("the lock of a running git was taken away")
	}
	f.ok(errors.Join(input.Close(), cmd.Wait()))
}

func TestFailedCommitNamesItsCause(t *testing.T) {
	const hook = `hook() { printf '#!/bin/sh\ngit status >/dev/null; exit %s\n' $2 >.git/hooks/$1
chmod +x .git/hooks/$1; }; `

	for want, script := range map[string]string{
		"pre-commit":  "hook pre-commit 1; hook commit-msg 0",
		"commit-msg":  "hook pre-commit 0; hook commit-msg 1",
		"cannot sign": "hook pre-commit 0; git config commit.gpgSign true; git config gpg.program false",
		"HEAD moved":  "git commit -qm Theirs --allow-empty",
		"<nil>":       "hook post-commit 1",
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t, "")
			x := f.index()
			head, _ := x.Head()
			f.sh(hook + script + "; echo 2 >a")

			_, err := x.Commit(context.Background(), Commit{Tree: get(x.Scan(f.base)), Parent: head, Message: "Two\n"})
			got := fmt.Sprint(err)
			if refusal, refused := errors.AsType[*Refusal](err); refused {
				got = refusal.Hook
			}
			if !strings.Contains(got, want) {
				t.Errorf("got %s", got)
			}
		})
	}
}
