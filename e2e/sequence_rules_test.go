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
	givenUp []string          // the agent's marks that the user has overwritten, by restoring a file
	start   string            // the commit from which the sequence began
	audited []string          // the commits that have been checked
}

var (
	privateMark    = regexp.MustCompile(`private\d{4}`)
	restoreCommand = regexp.MustCompile(`\bcp -.*`)
	typedSubject   = regexp.MustCompile(`^[a-z]*: `)
)

func newLedger(repo *sandbox, traits []string) *ledger {
	for _, name := range []string{"touched", "wrote", "commits", "pushed", "passed", "edited", "made"} {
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

// noteUsersActs takes in what the user has written beside a run.
func (l *ledger) noteUsersActs() {
	l.edits = append(l.edits, l.lines("edited")...)
	for _, mark := range l.lines("made") {
		l.private[mark] = "diary"
	}

	l.repo.write("../edited", "")
	l.repo.write("../made", "")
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

	l.readFolder(files, ".")
	if l.repo.exists("../trees") {
		l.readFolder(files, "../trees")
	}

	return files
}

// readFolder adds the files in a folder, less git's and loopty's own.
func (l *ledger) readFolder(files map[string]string, folder string) {
	inside := os.DirFS(filepath.Join(l.repo.dir, folder))

	err := fs.WalkDir(inside, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path = filepath.Join(folder, path)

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

// mustBeUnchanged holds a command that changes nothing to its word.
func (l *ledger) mustBeUnchanged(before string) {
	if after := l.fingerprint(); after != before {
		l.t.Fatalf("rule 1: a command that refused, or that only reads, changed something, from\n%s\nto\n%s", before, after)
	}
}

// checkRun checks every rule after a run. Out includes what the broken runs before it printed.
func (l *ledger) checkRun(out string) {
	l.checkHistory()
	l.checkKeptWorkIsWhole()
	l.checkPushes()
	l.checkCopiesArePrivate()
	l.checkUsersFiles(out, l.repo.exists("../destroyed"))

	l.repo.remove("../destroyed")
	l.repo.write("../pushed", "")
}

// checkUndo checks every rule after an undo, which may have to put a file where the user now has one.
func (l *ledger) checkUndo(out string) {
	l.checkHistory()
	l.checkUsersFiles(out, true)
}

// checkHistory checks the rules that are about commits.
func (l *ledger) checkHistory() {
	l.checkNothingIsLost()
	l.checkPeoplesCommits()
	l.checkNewCommits()
	l.checkOutputIsKept()
}

// checkOutputIsKept checks rule 1 for what a filter keeps out of git. Only the agent's or user's reset may drop it.
func (l *ledger) checkOutputIsKept() {
	if !l.has(withStripper) || l.repo.exists("../reset") {
		return
	}

	if l.repo.sh("grep -rl '"+strippedLine+"' ~ || true") == "" {
		l.t.Fatal("rule 1: the output in the user's notebook is lost")
	}
}

// checkMergeIsWhole checks rule 4 for the user's open merge: it is still open, and still has the colleague's file.
func (l *ledger) checkMergeIsWhole() {
	want := strings.TrimSpace(l.repo.read("../merging"))
	_, file, _ := strings.Cut(want, " ")

	if got := l.repo.sh("echo $(git rev-parse -q --verify MERGE_HEAD) $(git ls-files " + file + ")"); got != want {
		l.t.Fatalf("rule 4: the user's merge had %q, and now has %q", want, got)
	}
}

// checkUsersFiles checks rule 2: each of the user's files is in the tree, or loopty has said how to bring it back.
func (l *ledger) checkUsersFiles(out string, mayBeGone bool) {
	gone := l.absent(slices.Sorted(maps.Keys(l.private)))
	if len(gone) == 0 {
		return
	}
	if !mayBeGone {
		l.t.Fatalf("rule 1: loopty removed the user's %s (%s)", l.private[gone[0]], gone[0])
	}

	written := l.lines("wrote")
	alreadyAbsent := l.absent(slices.Clone(written))

	// The newest loss is undone first, so that the oldest version of a file is the one that stays.
	for _, command := range slices.Backward(restoreCommand.FindAllString(out, -1)) {
		l.repo.sh(command)
	}

	// To bring a file back is to give up what the agent wrote in it, and that is the user's own choice.
	for _, mark := range l.absent(written) {
		if !slices.Contains(alreadyAbsent, mark) {
			l.givenUp = append(l.givenUp, mark)
		}
	}

	if gone = l.absent(gone); len(gone) > 0 {
		l.t.Fatalf("rule 2: no command in the output brings back the user's %s (%s)", l.private[gone[0]], gone[0])
	}
}

// absent returns the marks that no working file has.
func (l *ledger) absent(marks []string) []string {
	working := l.workingText()

	return slices.DeleteFunc(marks, func(mark string) bool { return strings.Contains(working, mark) })
}

// checkCopiesArePrivate checks the part of rule 2 that no other user can read a copy of the user's files.
func (l *ledger) checkCopiesArePrivate() {
	const othersMayRead = 0o044

	state := os.DirFS(filepath.Join(l.repo.dir, ".git"))
	err := fs.WalkDir(state, "loopty", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}

		isOpen := info.Mode()&othersMayRead != 0
		if entry.IsDir() && !isOpen {
			return fs.SkipDir
		}
		if isOpen && info.Mode().IsRegular() && privateMark.MatchString(l.repo.read(".git/"+path)) {
			return fmt.Errorf("anyone can read the user's file in .git/%s", path)
		}

		return nil
	})
	if err != nil {
		l.t.Fatalf("rule 2: %v", err)
	}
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
		// A worktree's copy of the submodule has its git folder inside it.
		const gitFolders = `find .. -type d \( -path '*/modules/lib' -o -path '*/lib/.git' \)`
		saved += l.repo.sh(gitFolders + " -exec git --git-dir {} --work-tree . " + history + ` \;`)

		// No pin holds an uncommitted file there, so one that stands in the way of a revert is moved aside.
		saved += l.repo.sh(`find .. -type f -path '*/lib/*loopty/moved-aside/*' -exec cat {} +`)
	}

	for _, mark := range slices.Concat(l.lines("wrote"), l.edits) {
		if !strings.Contains(saved, mark) && !slices.Contains(l.givenUp, mark) {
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

// checkPushes checks the rest of rule 4: no push of the agent's reaches the remote.
func (l *ledger) checkPushes() {
	if pushed := l.lines("pushed"); len(pushed) > 0 {
		l.t.Fatalf("rule 4: the agent pushed %v", pushed)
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
		l.checkSubject(commit)
		l.audited = append(l.audited, commit)
	}
}

// checkPaths checks rule 3: a commit changes no path that the agent did not.
func (l *ledger) checkPaths(commit string) {
	touched := l.lines("touched")

	for path := range strings.Lines(l.repo.sh("git diff-tree -r --name-only --no-commit-id " + commit)) {
		path = strings.TrimSpace(path)
		isJournal := l.has(withJournal) && strings.HasPrefix(path, ".loopty/")

		if !isJournal && !slices.Contains(touched, path) {
			l.t.Fatalf("rule 3: %s changes %s, which the agent did not touch", commit, path)
		}
	}
}

// checkJudged checks rule 5: the check has passed a commit's very content, and the hooks have had their say.
func (l *ledger) checkJudged(commit string) {
	content := l.repo.sh(fmt.Sprintf("git show %[1]s:state.txt %[1]s:src/main.txt", commit))
	words := strings.Fields(content)
	state := words[0]

	// A commit of the journal alone may come before any check.
	judged := append(l.lines("passed"), strings.Join(strings.Fields("fine "+startingFiles["src/main.txt"]), " "))
	if l.has(withCheck) && !slices.Contains(judged, strings.Join(words, " ")) {
		l.t.Fatalf("rule 5: the check never passed what is in %s, whose state is %s", commit, state)
	}

	if state == "BAD" || state == "UGLY" {
		l.t.Fatalf("rule 5: %s did not go through the hook, for its state is %s", commit, state)
	}
}

// checkSubject checks the rest of rule 5: a commit has been through the commit-msg hook.
func (l *ledger) checkSubject(commit string) {
	if !l.has(withTypes) {
		return
	}

	if subject := l.repo.sh("git log -1 --format=%s " + commit); !typedSubject.MatchString(subject) {
		l.t.Fatalf("rule 5: %s did not go through the hook, for its subject is %q", commit, subject)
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
