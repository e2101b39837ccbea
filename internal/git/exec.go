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
	"slices"
	"strings"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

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

// hurry is closed at the second interrupt.
var hurry <-chan struct{}

// hurryGrace is how long a git may still take after a second interrupt. It lets the work be pinned.
const hurryGrace = 2 * time.Second

// networkBudget limits a command that talks to a remote.
const networkBudget = 30 * time.Minute

// EndWhen has every git that hangs ended once a channel is closed. It is called before any git runs.
func EndWhen(closed <-chan struct{}) { hurry = closed }

func untilHurried() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case <-hurry:
			time.AfterFunc(hurryGrace, cancel)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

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

// ok reports whether a command that answers by its exit status said yes.
func (r *Repo) ok(args ...string) bool {
	_, err := r.run(args...)
	return err == nil
}

// ask returns the output of a command that fails when it has no answer, and then "".
func (r *Repo) ask(args ...string) string {
	out, _ := r.run(args...)
	return out
}

// exec returns stdout less its last newline. A refusal holds a *stage.Stop in git's own words.
// A command that meets a lock is run once more, when its holder has finished or it has proved stale.
func (r *Repo) exec(c call, args ...string) (string, error) {
	out, err := r.execOnce(c, args)
	if r.awaitLockIn(err) {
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
		ctx, cancel = untilHurried()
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
