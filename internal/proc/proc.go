// Package proc starts every child process, and owns their signals and their descendants.
package proc

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ExitTimeout is the status of a child that ran out of time, as with timeout(1).
const ExitTimeout = 124

// A child is asked twice to end, and is gone within five seconds.
const (
	interruptGrace = 2500 * time.Millisecond
	terminateGrace = time.Second
	tick           = 100 * time.Millisecond
)

// A Cmd describes a child.
type Cmd struct {
	Args []string // the program and its arguments
	Dir  string   // the working folder
	// Env changes loopty's own environment: NAME=value sets, and a bare NAME removes.
	Env []string

	// A stream that is nil is /dev/null. One writer for both outputs keeps their order.
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer

	Budget time.Duration // how long the child may run; zero is no limit
	Idle   time.Duration // how long it may print nothing; zero is no limit
	Grace  time.Duration // how long it has after SIGINT, if that is longer than usual

	// Sweep ends every descendant after the call. Only one such call may run at a time.
	Sweep bool

	// Untrusted marks a child that can run the agent's code. It runs in the sandbox, if there is one.
	Untrusted bool
	// ReadOnly keeps this child from changing the run's tree there.
	ReadOnly bool
	// GitDirs are the folders of git's that this child, a hook, may change there, less their settings.
	GitDirs []string
}

// A Result is how a child ended.
type Result struct {
	Exit     int  // the exit status, or 128+N after signal N
	TimedOut bool // loopty ended it because its budget ran out
	Idle     bool // loopty ended it because it printed nothing for too long
	Canceled bool // loopty ended it because the context was done
}

type hurryKey struct{}

// WithHurry returns a context whose children are killed without grace once hurry is closed.
func WithHurry(ctx context.Context, hurry <-chan struct{}) context.Context {
	return context.WithValue(ctx, hurryKey{}, hurry)
}

// UntilHurried returns a context that outlives ctx until hurry is closed.
func UntilHurried(ctx context.Context) (context.Context, context.CancelFunc) {
	hurry := hurried(ctx)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-hurry:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func hurried(ctx context.Context) <-chan struct{} {
	hurry, _ := ctx.Value(hurryKey{}).(<-chan struct{})
	return hurry
}

// Run runs a child to its end, or ends it when ctx is done. An error means that it could not start.
func Run(ctx context.Context, c Cmd) (Result, error) {
	c, supervised := confine(c)
	cmd := command(c)
	// A session of its own has no terminal: reading /dev/tty fails at once, and Ctrl+C reaches loopty alone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	var streams plumbing
	defer streams.finish()
	if err := streams.connect(cmd, c); err != nil {
		return Result{}, err
	}

	var family *family
	if c.Sweep {
		family = adopt(cmd)
		defer family.sweep(ctx)
	} else {
		cmd.Env = append(cmd.Env, spareMark(os.Getpid()))
	}

	if supervised && c.Sweep {
		cut, err := streams.lifeline(cmd)
		if err != nil {
			return Result{}, err
		}
		defer cut()
	}

	exited, err := start(cmd)
	if err != nil {
		return Result{}, err
	}
	streams.closeChildEnds()
	if c.Sweep {
		defer tellWatcher(cmd.Process.Pid)()
	}

	result := watch(ctx, c, exited, &streams, family)
	if result.TimedOut || result.Idle || result.Canceled {
		end(ctx, group{leader: cmd.Process.Pid, supervised: supervised}, c.Grace, exited)
	}

	result.Exit = exitStatus(cmd.ProcessState)
	if result.TimedOut || result.Idle {
		result.Exit = ExitTimeout
	}
	return result, nil
}

// watch waits for the child to exit, or for a reason to end it.
func watch(ctx context.Context, c Cmd, exited <-chan struct{}, streams *plumbing, family *family) Result {
	var deadline <-chan time.Time
	if c.Budget > 0 {
		deadline = time.After(c.Budget)
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()

	lastOutput := time.Now()
	for {
		select {
		case <-exited:
			return Result{}
		case <-ctx.Done():
			return Result{Canceled: true}
		case <-deadline:
			return Result{TimedOut: true}
		case now := <-ticker.C:
			if family != nil {
				family.tend()
			}
			if streams.printed.Swap(false) {
				lastOutput = now
			}
			if c.Idle > 0 && now.Sub(lastOutput) > c.Idle {
				return Result{Idle: true}
			}
		}
	}
}

// end signals the child's process group ever harder. SIGINT comes first because agents answer it
// with a last report of what they spent.
func end(ctx context.Context, child group, grace time.Duration, exited <-chan struct{}) {
	steps := []struct {
		signal syscall.Signal
		grace  time.Duration
	}{
		{syscall.SIGINT, max(grace, interruptGrace)},
		{syscall.SIGTERM, terminateGrace},
	}
	for _, step := range steps {
		child.signal(step.signal)
		select {
		case <-exited:
			return
		case <-hurried(ctx):
		case <-time.After(step.grace):
		}
	}

	child.signal(syscall.SIGKILL)
	<-exited
}

func exitStatus(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func command(c Cmd) *exec.Cmd {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = cmd.Environ() // With PWD set to Dir, which some agents trust over the real folder.

	for _, change := range c.Env {
		name, _, set := strings.Cut(change, "=")
		cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
		if set {
			cmd.Env = append(cmd.Env, change)
		}
	}
	return cmd
}

// Attach runs a child on loopty's own terminal and returns its exit status.
func Attach(c Cmd) (int, error) {
	cmd := command(c)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	err := cmd.Run()
	if cmd.ProcessState == nil {
		return 0, err
	}
	return exitStatus(cmd.ProcessState), nil
}

// Detach starts a child that outlives loopty. The channel gives its exit status.
func Detach(c Cmd, stdin, stdout, stderr *os.File) (int, <-chan int, error) {
	cmd := command(c)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	if stdin != nil {
		cmd.Stdin = stdin
	}
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}

	exit := make(chan int, 1)
	go func() {
		_ = cmd.Wait()
		exit <- exitStatus(cmd.ProcessState)
	}()
	return cmd.Process.Pid, exit, nil
}
