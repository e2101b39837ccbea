package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A ledger knows who wrote what in a sequence, and holds the repository to it. It asks loopty for none of this:
// the agent, the check and the user write their own parts to files in HOME.
type ledger struct {
	t       *testing.T
	repo    *sandbox
	traits  []string
	private map[string]string // the marks in the user's untracked and ignored files, and each file's name
	edits   []string          // the marks of the user's edits to tracked files
	start   string            // the commit from which the sequence began
	audited []string          // the commits that have been checked
}

var privateMark = regexp.MustCompile(`private\d{4}`)

func newLedger(repo *sandbox, traits []string) *ledger {
	for _, name := range []string{"touched", "wrote", "commits", "pushed", "passed"} {
		repo.write("../"+name, "")
	}

	l := &ledger{t: repo.t, repo: repo, traits: traits, private: map[string]string{}}
	l.start = repo.sh("git rev-parse HEAD")
	if l.has(withSkipped) {
		l.private[skippedMark] = "tuned.cfg"
	}

	return l
}

func (l *ledger) has(trait string) bool {
	return slices.Contains(l.traits, trait)
}

// lines reads one of the ledgers in HOME.
func (l *ledger) lines(name string) []string {
	return strings.FieldsFunc(l.repo.read("../"+name), func(r rune) bool { return r == '\n' })
}

// branch names the branch on which work lands.
func (l *ledger) branch() string {
	if l.has(inWorktree) {
		return "side"
	}

	return "HEAD"
}

// files reads every working file, in the checkout and in loopty's worktree.
func (l *ledger) files() map[string]string {
	files := map[string]string{}

	err := fs.WalkDir(os.DirFS(l.repo.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		isRecord := filepath.Base(filepath.Dir(path)) == ".loopty" && entry.Name() != "worktrees"
		hidden := entry.Name() == ".git" || isRecord
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() {
			files[path] = l.repo.read(path)
		}

		return nil
	})
	if err != nil {
		l.t.Fatal(err)
	}

	return files
}

// workingText is the content of all working files.
func (l *ledger) workingText() string {
	return strings.Join(slices.Collect(maps.Values(l.files())), "\n")
}

// fingerprint describes all that the user would notice a change in: files, the index and the branch.
func (l *ledger) fingerprint() string {
	var text strings.Builder

	files := l.files()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "%s: %q\n", path, files[path])
	}

	return text.String() + l.repo.sh("git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage -v")
}

// mustBeUnchanged holds a command that refused to its word.
func (l *ledger) mustBeUnchanged(before string) {
	if after := l.fingerprint(); after != before {
		l.t.Fatalf("rule 1: a command that refused changed something, from\n%s\nto\n%s", before, after)
	}
}

// checkRun checks every rule after a run. Out includes what the broken runs before it printed.
func (l *ledger) checkRun(out string) {
	l.checkUsersFiles(out, l.repo.exists("../destroyed"))
	l.checkHistory()
	l.checkKeptWorkIsWhole()
	l.checkPushes(out)

	l.repo.sh("rm -f ../destroyed; : >../pushed")
}

// checkUndo checks every rule after an undo, which may have to put a file where the user now has one.
func (l *ledger) checkUndo(out string) {
	l.checkUsersFiles(out, true)
	l.checkHistory()
}

// checkHistory checks the rules that are about commits.
func (l *ledger) checkHistory() {
	l.checkNothingIsLost()
	l.checkPeoplesCommits()
	l.checkNewCommits()
}

// checkUsersFiles checks rule 2: each of the user's files is in the tree, or loopty has said how to bring it back.
func (l *ledger) checkUsersFiles(out string, mayBeGone bool) {
	working := l.workingText()

	for _, mark := range slices.Sorted(maps.Keys(l.private)) {
		if strings.Contains(working, mark) {
			continue
		}

		if !mayBeGone {
			l.t.Fatalf("rule 1: loopty removed the user's %s (%s)", l.private[mark], mark)
		}
		if !l.bringsBack(out, mark) {
			l.t.Fatalf("rule 2: no command in the output brings back the user's %s (%s)", l.private[mark], mark)
		}
		delete(l.private, mark)
	}
}

// bringsBack reports whether there is a copy.
func (l *ledger) bringsBack(out, mark string) bool {
	return strings.Contains(out, "warning") && l.repo.sh("grep -rl "+mark+" .git || true") != ""
}

// checkNothingIsLost checks rule 1: every line that the agent wrote, and every edit of the user's, is in a working
// file or in a commit that a ref reaches. For rule 2, no such commit has a line from the user's own files.
func (l *ledger) checkNothingIsLost() {
	const history = "log --all -p -m --format=%H"

	committed := l.repo.sh("git " + history)
	if mark := privateMark.FindString(committed); mark != "" {
		where := l.repo.sh(fmt.Sprintf("git log --all --source --oneline --name-status -S%s", mark))
		l.t.Fatalf("rule 2: the user's %s was committed:\n%s", mark, where)
	}

	saved := committed + l.workingText()
	if l.has(withSubmodule) {
		saved += l.repo.sh("find .git -path '*/modules/lib' -exec git --git-dir {} --work-tree . " + history + ` \;`)
	}

	for _, mark := range slices.Concat(l.lines("wrote"), l.edits) {
		if !strings.Contains(saved, mark) {
			l.t.Fatalf("rule 1: %s is lost", mark)
		}
	}
}

// checkPeoplesCommits checks rule 4: what the user committed or pulled is on the branch that they have checked out.
func (l *ledger) checkPeoplesCommits() {
	commits := l.lines("commits")
	if len(commits) == 0 {
		return
	}

	if off := l.repo.sh("git log --oneline ^HEAD " + strings.Join(commits, " ")); off != "" {
		l.t.Fatalf("rule 4: a person's commit is not on the branch:\n%s", off)
	}
}

// checkPushes checks the rest of rule 4: a commit that the agent pushed is on the branch, or the push was mentioned.
func (l *ledger) checkPushes(out string) {
	for _, commit := range l.lines("pushed") {
		folded := l.repo.sh("git rev-list "+commit+" ^"+l.branch()) != ""
		if folded && !strings.Contains(out, "push") {
			l.t.Fatalf("rule 4: the pushed commit %s was folded in silence", commit)
		}
	}
}

// checkNewCommits checks each commit on the branch that no person made.
func (l *ledger) checkNewCommits() {
	known := slices.Concat(l.lines("commits"), l.audited)

	for _, commit := range strings.Fields(l.repo.sh("git rev-list " + l.start + ".." + l.branch())) {
		if slices.Contains(known, commit) {
			continue
		}

		l.checkPaths(commit)
		l.checkJudged(commit)
		l.audited = append(l.audited, commit)
	}
}

// checkPaths checks rule 3: a commit changes no path that the agent did not.
func (l *ledger) checkPaths(commit string) {
	touched := l.lines("touched")

	for path := range strings.Lines(l.repo.sh("git diff-tree -r --name-only --no-commit-id " + commit)) {
		if path = strings.TrimSpace(path); !slices.Contains(touched, path) {
			l.t.Fatalf("rule 3: %s changes %s, which the agent did not touch", commit, path)
		}
	}
}

// checkJudged checks rule 5: the check has passed a commit's very content, and the hooks have had their say.
func (l *ledger) checkJudged(commit string) {
	content := l.repo.sh(fmt.Sprintf("git show %[1]s:state.txt %[1]s:src/main.txt", commit))
	words := strings.Fields(content)

	if l.has(withCheck) && !slices.Contains(l.lines("passed"), strings.Join(words, " ")) {
		l.t.Fatalf("rule 5: the check never passed what is in %s, whose state is %s", commit, words[0])
	}

	// With no check the agent's own commits stay, so only the last of them need be fixed.
	mustBeFixed := words[0] == "UGLY" && commit == l.repo.sh("git rev-parse "+l.branch())
	if words[0] == "BAD" || mustBeFixed {
		l.t.Fatalf("rule 5: %s did not go through the hook, for its state is %s", commit, words[0])
	}
}

// checkKeptWorkIsWhole checks the rest of rule 3: if the last iteration was kept, all that it wrote is on the branch.
func (l *ledger) checkKeptWorkIsWhole() {
	if l.has(withoutCommit) || l.repo.status().Entries[0].Outcome != "kept" {
		return
	}

	lastPlan := l.repo.read(fmt.Sprint("../plan-", strings.Count(l.repo.read("../calls"), "\n")))
	landed := l.repo.sh("git grep -h . " + l.branch())

	for _, mark := range l.lines("wrote") {
		inSubmodule := strings.HasPrefix(mark, "in-")
		if !inSubmodule && strings.Contains(lastPlan, mark) && !strings.Contains(landed, mark) {
			l.t.Fatalf("rule 3: the iteration was kept, but its %s is not on the branch", mark)
		}
	}
}
