package git

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/text"
)

// Incoming returns the files below dir that tip has changed since it parted from HEAD. nil is deleted.
func (r *Repo) Incoming(tip, dir string) (map[string][]byte, error) {
	from, err := r.MergeBase("HEAD", tip)
	if err != nil {
		from = "HEAD" // A shallow clone may not reach back that far.
	}

	deltas, err := r.deltas(from, tip, dir)
	if err != nil {
		return nil, err
	}

	var ids []string
	for _, d := range deltas {
		ids = append(ids, d.new.id)
	}
	blobs, err := r.Blobs(ids, math.MaxInt)

	files := map[string][]byte{}
	for _, d := range deltas {
		files[d.path] = nil
		if d.new.isFile() {
			files[d.path] = blobs[d.new.id]
		}
	}
	return files, err
}

// Born returns when each file below dir was first committed. Commits of one second keep their order.
func (r *Repo) Born(dir string, tips ...string) (map[string]time.Time, error) {
	// A commit's time is marked with a slash, with which no path begins.
	options := []string{
		"log", "-z", "--reverse", "--no-renames", "--no-show-signature", "--diff-filter=A", "--name-only", "--format=/%at",
	}
	out, err := r.run(slices.Concat(options, tips, []string{"--", dir})...)
	if err != nil {
		return nil, err
	}

	born := map[string]time.Time{}
	var when time.Time
	for i, field := range splitNUL(out) {
		field = strings.TrimPrefix(field, "\n")
		if stamp, isTime := strings.CutPrefix(field, "/"); isTime {
			seconds, _ := strconv.ParseInt(stamp, 10, 64)
			when = time.Unix(seconds, int64(i))
		} else if _, known := born[field]; !known {
			born[field] = when
		}
	}
	return born, nil
}

// Merged returns a version of a tracked file with the changes that were made to it between two commits. Where both have
// changed the same lines, it has both wordings. A file that git cannot merge is returned as the later commit has it.
func (r *Repo) Merged(path string, version []byte, from, to string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "loopty-merge-")
	if err != nil {
		return nil, fmt.Errorf("merging %s: %w", path, err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// The filters give each commit's file the line endings of a working file.
	var older, newer, merged bytes.Buffer
	_, errOlder := r.exec(call{stdout: &older}, "cat-file", "--filters", from+":"+path)
	_, errNewer := r.exec(call{stdout: &newer}, "cat-file", "--filters", to+":"+path)
	ours, base, theirs := filepath.Join(dir, "ours"), filepath.Join(dir, "base"), filepath.Join(dir, "theirs")
	err = cmp.Or(errOlder, errNewer, os.WriteFile(ours, version, 0o600),
		os.WriteFile(base, older.Bytes(), 0o600), os.WriteFile(theirs, newer.Bytes(), 0o600))
	if err != nil {
		return nil, fmt.Errorf("merging %s: %w", path, err)
	}

	_, err = r.exec(call{stdout: &merged}, "merge-file", "--union", "--stdout", ours, base, theirs)
	if gitSaid(err) != "" {
		return newer.Bytes(), nil
	}
	return merged.Bytes(), err
}

// History returns every path that the commits after base touch, and visits the lines that they add.
func (r *Repo) History(base, head string, visit func(path string, line int, text string)) ([]string, error) {
	_, err := r.exec(call{stdout: addedLines(visit)}, "log", "--format=", "-p", "-U0", "--no-color", "--no-ext-diff",
		"--src-prefix=a/", "--dst-prefix=b/", Range(base, head), "--")
	if err != nil {
		return nil, err
	}

	return r.Log("", "--name-only", "--no-renames", "--diff-merges=first-parent", Range(base, head))
}

// Log returns one line in git's pretty format for each commit that the arguments select, newest first.
func (r *Repo) Log(format string, args ...string) ([]string, error) {
	options := []string{"log", "-z", "--no-show-signature", "--format=" + format}
	out, err := r.run(slices.Concat(options, args, []string{"--"})...)
	return splitNUL(out), err
}

// Range selects the commits after base, up to head.
func Range(base, head string) string {
	if base == "" {
		return head
	}
	return base + ".." + head
}

// LastHead returns the commit that HEAD last moved to, or "". It is known even when HEAD's branch has been deleted.
func (r *Repo) LastHead() string {
	// git refuses to walk the reflog of a HEAD that names no commit.
	log, _ := os.ReadFile(filepath.Join(r.GitDir, "logs", "HEAD"))
	oldAndNew := strings.Fields(text.LastLine(string(log)))
	if len(oldAndNew) < 2 {
		return ""
	}

	// A deletion from within this worktree is logged as a move to no commit.
	if last := r.Resolve(oldAndNew[1] + "^{commit}"); last != "" {
		return last
	}
	return r.Resolve(oldAndNew[0] + "^{commit}")
}

// A Move is one change of a ref, as its reflog has it.
type Move struct {
	To     string // the commit that the ref was given
	By     string // the committer's name under which git was run
	Switch bool   // HEAD left a branch, as it does for git switch and git rebase
	Pull   bool   // the branch took in commits that were made elsewhere
}

// mostMoves bounds how far back a reflog is read.
const mostMoves = "200"

// Moves returns the latest moves of a ref, newest first. It is empty where git keeps no reflog.
func (r *Repo) Moves(ref string) []Move {
	lines, _ := r.Log("%H%n%gn%n%gs", "--walk-reflogs", "--max-count="+mostMoves, ref)

	var moves []Move
	for _, line := range lines {
		commit, rest, _ := strings.Cut(line, "\n")
		name, action, _ := strings.Cut(rest, "\n")
		switches := strings.HasPrefix(action, "checkout: ") || strings.Contains(action, "(start): checkout ")
		pulls := strings.HasPrefix(action, "pull") || strings.HasPrefix(action, "merge ")
		moves = append(moves, Move{To: commit, By: name, Switch: switches, Pull: pulls})
	}
	return moves
}

// OnRemotes lists the remote-tracking branches that hold any of the commits after base, up to head.
func (r *Repo) OnRemotes(base, head string) []string {
	commits, _ := r.Log("%H", "--topo-order", Range(base, head))
	if len(commits) == 0 {
		return nil
	}

	oldest := commits[len(commits)-1]
	names := strings.Fields(r.ask("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", oldest, "refs/remotes/"))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "/HEAD") })
}
