// Package git makes every git call. It runs the git binary, so that hooks, signing, LFS and the
// user's configuration all apply.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Repo is one working tree.
type Repo struct {
	Root      string // the top folder of the working files
	GitDir    string // git's folder for this working tree alone
	CommonDir string // git's folder for what all the worktrees share

	// trees holds the tree of each object ID that was asked about. An ID names its content, so no answer goes stale.
	trees sync.Map
}

// Open finds the repository that holds dir.
func Open(dir string) (*Repo, error) {
	// This is the one command that looks for a repository in the folders above.
	search := call{env: []string{"LC_ALL=C", "GIT_CEILING_DIRECTORIES=" + os.Getenv("GIT_CEILING_DIRECTORIES")}}
	out, err := at(dir).exec(search,
		"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if strings.Contains(gitSaid(err), "not a git repository") {
		return nil, ErrNoRepo
	}
	if err != nil {
		return nil, err
	}

	// An old git prints the option that it does not know as one more line.
	paths := strings.Split(out, "\n")
	if len(paths) != 3 {
		return nil, stage.Stopf(stage.Git, "git is too old").Hintf("install git 2.31 or later")
	}
	return &Repo{Root: paths[0], GitDir: paths[1], CommonDir: paths[2]}, nil
}

// Init makes dir a repository.
func Init(dir string) (*Repo, error) {
	if err := at(dir).do("init", "--quiet"); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Resolve returns the object that rev names, or "".
func (r *Repo) Resolve(rev string) string {
	return r.ask("rev-parse", "--quiet", "--verify", "--end-of-options", rev)
}

// TreeOf returns a commit's tree. The commit "" of a new repository has the empty tree.
func (r *Repo) TreeOf(commit string) (string, error) {
	if commit == "" {
		return r.run("mktree")
	}
	if tree, isKnown := r.trees.Load(commit); isKnown {
		return tree.(string), nil
	}

	tree, err := r.run("rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
	if isID := len(commit) == len(tree) && strings.Trim(commit, "0123456789abcdef") == ""; isID && err == nil {
		r.trees.Store(commit, tree)
	}
	return tree, err
}

// Head returns the checked-out commit, "" before the first, and the branch, "" when detached.
func (r *Repo) Head() (commit, branch string) {
	// An iteration asks a dozen times, so one process answers where HEAD is a branch with a commit.
	out, err := r.run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	if both := strings.Split(out, "\n"); err == nil && len(both) > 1 && strings.HasPrefix(both[1], "refs/heads/") {
		return both[0], strings.TrimPrefix(both[1], "refs/heads/")
	}

	ref := r.ask("symbolic-ref", "--quiet", "HEAD")
	return r.Resolve("HEAD"), strings.TrimPrefix(ref, "refs/heads/")
}

// IsAncestor reports whether commit b is a or descends from it. Every commit descends from "".
func (r *Repo) IsAncestor(a, b string) bool {
	if a == "" || a == b {
		return true
	}
	return b != "" && r.ok("merge-base", "--is-ancestor", a, b)
}

// MergeBase returns the commit at which two histories parted.
func (r *Repo) MergeBase(a, b string) (string, error) { return r.run("merge-base", a, b) }

// CheckIdentity fails unless git can name an author and a committer.
func (r *Repo) CheckIdentity() error {
	if r.ok("var", "GIT_AUTHOR_IDENT") && r.ok("var", "GIT_COMMITTER_IDENT") {
		return nil
	}
	return stage.Stopf(stage.Git, "git cannot commit: user.name and user.email are not set").
		Hintf("run git config --global user.name NAME, and git config --global user.email ADDRESS")
}

// Tidy lets git pack its loose objects, as `git commit` would have.
func (r *Repo) Tidy() { _ = r.do("gc", "--auto", "--quiet") }

// Version returns what `git --version` prints.
func (r *Repo) Version() string { return r.ask("--version") }

// enabled reports whether one of git's yes-or-no settings is on.
func (r *Repo) enabled(setting string) bool { return r.ask("config", "--type=bool", setting) == "true" }

// ErrNoRepo is returned by Open for a folder outside any repository.
var ErrNoRepo = errors.New("not in a git repository")

// Unset names the variables with which a hook that starts loopty would point git at the wrong place.
var Unset = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"}

// A call is what a git command needs beyond its arguments.
type call struct {
	// ctx is for calls that a first interrupt should end. The rest run on until a second.
	ctx    context.Context
	env    []string      // variables to set
	stdin  string        // the input
	stdout io.Writer     // takes the output, which is then not returned
	budget time.Duration // limits the time; zero is no limit
}

// networkBudget limits a command that talks to a remote.
const networkBudget = 30 * time.Minute

// A failure is a git command that ran and did not succeed.
type failure struct {
	stop  *stage.Stop // how it ends the run, if nobody handles it
	words string      // what git printed
}

func (f *failure) Error() string { return f.stop.Error() }
func (f *failure) Unwrap() error { return f.stop }

// gitSaid returns the words with which git refused a command. It is "" for any other error, such as a full disk.
func gitSaid(err error) string {
	if refused, ok := errors.AsType[*failure](err); ok {
		return refused.words
	}
	return ""
}

// at is for running git in a folder of which nothing more is known.
func at(dir string) *Repo { return &Repo{Root: dir} }

func (r *Repo) run(args ...string) (string, error) { return r.exec(call{}, args...) }

// do runs a command whose output is of no use.
func (r *Repo) do(args ...string) error {
	_, err := r.run(args...)
	return err
}

// ok reports whether a command that answers by its exit status said yes.
func (r *Repo) ok(args ...string) bool { return r.do(args...) == nil }

// ask returns the output of a command that fails when it has no answer, and then "".
func (r *Repo) ask(args ...string) string {
	out, _ := r.run(args...)
	return out
}

// exec returns stdout less its last newline. A refusal holds a *stage.Stop in git's own words.
// A command that meets a lock is run once more, when its holder has finished or it has proved stale.
func (r *Repo) exec(c call, args ...string) (string, error) {
	out, err := r.execOnce(c, args)
	if lock := r.lockIn(gitSaid(err)); lock != "" && r.awaitLock(lock) {
		return r.execOnce(c, args)
	}
	return out, err
}

func (r *Repo) execOnce(c call, args []string) (string, error) {
	ceiling, err := r.keepToOwnRepository()
	if err != nil {
		return "", err
	}

	confined, done, err := r.confineHooks(args)
	if err != nil {
		return "", err
	}
	defer done()

	var out bytes.Buffer
	stderr := &text.Buffer{Limit: 16 << 10}
	cmd := proc.Cmd{
		Args:   append([]string{"git"}, confined...),
		Dir:    r.Root,
		Env:    slices.Concat([]string{"GIT_TERMINAL_PROMPT=0", "GIT_LITERAL_PATHSPECS"}, Unset, ceiling, c.env),
		Stdout: &out,
		Stderr: stderr,
		Budget: c.budget,
	}
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}

	ctx := c.ctx
	if ctx == nil {
		var cancel context.CancelFunc
		ctx, cancel = proc.UntilHurried(context.Background())
		defer cancel()
	}

	result, err := proc.Run(ctx, cmd)
	if errors.Is(err, exec.ErrNotFound) {
		return "", stage.Stopf(stage.Usage, "git is not on PATH (%s)", os.Getenv("PATH")).
			Hintf("install git, or add its folder to PATH")
	}
	if err != nil {
		return "", err
	}

	if result.Canceled {
		return "", stage.Stopf(stage.Signalled, "interrupted while git %s was running", commandIn(args)).
			Hintf("run the same command again; it goes on from here")
	}
	if result.Exit != 0 {
		return "", explain(commandIn(args), c.budget, result, strings.TrimSpace(stderr.String()), out.String())
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

// explain turns the end of a command that did not succeed into an error.
func explain(command string, budget time.Duration, result proc.Result, stderr, stdout string) error {
	if result.TimedOut {
		stop := stage.Stopf(stage.Git, "git %s did not finish in %s: %s", command, budget, stderr)
		return &failure{stop: stop, words: stop.Message}
	}

	// The kernel ends a process that writes past the limit on a file's size, before it can say why.
	if mentions(stderr, signsOfFullDisk) || result.Exit == 128+int(syscall.SIGXFSZ) {
		return stage.Stopf(stage.Internal, "git %s: %s", command, cmp.Or(stderr, "file too large")).
			Hintf("free some disk space and run the same command again")
	}

	words := stderr
	if words == "" {
		words = fmt.Sprintf("exit %d %s", result.Exit, text.Tail(stdout, 2000))
	}
	return &failure{stop: stage.Stopf(stage.Git, "git %s: %s", command, words), words: words}
}

var signsOfFullDisk = []string{
	"No space left", "Disk quota exceeded", "File too large", "Out of diskspace", "unable to write new",
}

// mentions reports whether git's words hold any of the signs.
func mentions(words string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(words, sign) })
}

func splitNUL(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == 0 }) }

func joinNUL(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }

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
		if time.Since(began) <= lockSettles || r.gitIsRunning() {
			continue
		}

		// A git that has ended meanwhile may have made way for another, whose lock this would be.
		now, err := os.Lstat(lock)
		if err == nil && os.SameFile(now, seen) && now.ModTime().Equal(seen.ModTime()) {
			return os.Remove(lock) == nil
		}
	}
	return false
}

// lockFree are the git commands that may be kept open for long, as by an editor or a pager, and take no lock.
var lockFree = []string{
	"cat-file", "log", "show", "diff", "diff-tree", "blame", "fsmonitor--daemon", "credential-cache--daemon",
}

// gitIsRunning reports whether some git process may hold a lock here, as `git commit` does while its editor is open.
func (r *Repo) gitIsRunning() bool {
	places := []string{r.Root, r.CommonDir, filepath.Dir(r.CommonDir)}
	for folder, args := range proc.Instances("git") {
		takesLocks := !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(lockFree, arg) })
		isHere := slices.ContainsFunc(places, func(dir string) bool { return strings.HasPrefix(folder+"/", dir+"/") })
		if takesLocks && (isHere || folder == "") {
			return true
		}
	}
	return false
}
