package git

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// lockSettles is how long a lock must stay before it can be stale. Editors that link git as a library hold
	// locks without a git process, but only for a moment.
	lockSettles = time.Second
	// lockPatience is how long loopty waits for a lock that a running git may hold.
	lockPatience = 5 * time.Second
)

// ClearLocks removes the lock files that killed git commands have left.
func (r *Repo) ClearLocks(branch string) {
	locks := []string{
		filepath.Join(r.GitDir, "index.lock"),
		filepath.Join(r.GitDir, "HEAD.lock"),
		filepath.Join(r.GitDir, "ORIG_HEAD.lock"),
		filepath.Join(r.CommonDir, "config.lock"),
		filepath.Join(r.CommonDir, "packed-refs.lock"),
		filepath.Join(r.CommonDir, "refs", "stash.lock"),
		filepath.Join(r.CommonDir, "refs", "heads", branch+".lock"),
	}
	for _, lock := range append(locks, r.reftableLocks()...) {
		r.awaitLock(lock)
	}
}

// reftableLocks are the files that lock all refs at once, where those are kept in git's reftable format.
func (r *Repo) reftableLocks() []string {
	const lock = "reftable/tables.list.lock"
	return []string{filepath.Join(r.CommonDir, lock), filepath.Join(r.GitDir, lock)}
}

// awaitLockIn reports whether a command failed at a lock that has since gone.
func (r *Repo) awaitLockIn(failure error) bool {
	lock := r.lockIn(gitSaid(failure))
	return lock != "" && r.awaitLock(lock)
}

// lockIn returns the lock file of this repository that made git fail with some words, or "".
func (r *Repo) lockIn(words string) string {
	if r.CommonDir == "" || words == "" {
		return ""
	}

	// git names every lock but those of a reftable.
	if !strings.Contains(words, ".lock") {
		locks := r.reftableLocks()
		if i := slices.IndexFunc(locks, exists); i >= 0 {
			return locks[i]
		}
		return ""
	}

	pattern, err := regexp.Compile(regexp.QuoteMeta(r.CommonDir) + `/[^\n]*?\.lock\b`)
	if err != nil {
		return "" // The folder's name is not UTF-8.
	}
	return pattern.FindString(words)
}

// awaitLock reports whether a lock has gone. It waits for its holder, and removes a lock that has none.
func (r *Repo) awaitLock(lock string) bool {
	for began := time.Now(); time.Since(began) < lockPatience; time.Sleep(20 * time.Millisecond) {
		seen, err := os.Lstat(lock)
		if err != nil {
			return true
		}

		// A lock may be a link to an old index, so its own time says nothing of its age.
		settled := time.Since(began) > lockSettles
		if settled && !r.gitIsRunning() && isStill(lock, seen) {
			return os.Remove(lock) == nil
		}
	}
	return false
}

func isStill(path string, seen os.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && os.SameFile(now, seen) && now.ModTime().Equal(seen.ModTime())
}

// lockFree are the git commands that may be kept open for long, as by an editor or a pager, and take no lock.
var lockFree = []string{
	"cat-file", "log", "show", "diff", "diff-tree", "blame", "fsmonitor--daemon", "credential-cache--daemon",
}

// gitIsRunning reports whether some git process may hold a lock here, as `git commit` does while its editor is open.
func (r *Repo) gitIsRunning() bool {
	places := []string{r.Root, r.CommonDir, filepath.Dir(r.CommonDir)}
	for _, process := range gitProcesses() {
		takesLocks := !slices.ContainsFunc(process.args, func(arg string) bool { return slices.Contains(lockFree, arg) })
		isHere := slices.ContainsFunc(places, func(dir string) bool { return strings.HasPrefix(process.dir+"/", dir+"/") })
		if takesLocks && (isHere || process.dir == "") {
			return true
		}
	}
	return false
}

// A gitProcess is a git that is running on this machine.
type gitProcess struct {
	args []string
	dir  string // its working folder, or "" if the system does not say
}
