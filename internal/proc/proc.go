// Package proc starts every child process, and owns their signals and their descendants.
package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

// hurry is closed by the second interrupt.
var hurry = make(chan struct{})

// Hurry has every child that is asked to end killed without grace. It is called once, at the second interrupt.
func Hurry() { close(hurry) }

// UntilHurried returns a context for work that a first interrupt should not cut short. It outlives ctx, and ends
// two seconds after Hurry is called, which lets a git that does not hang pin or commit the work.
func UntilHurried(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-hurry:
			time.AfterFunc(2*time.Second, cancel)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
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
		defer family.sweep()
	} else {
		cmd.Env = append(cmd.Env, spareMark(os.Getpid()))
	}

	// The lifeline is the child's descriptor 3. It reaches end-of-file when this call ends or loopty dies.
	if supervised && c.Sweep {
		lifeline, held, err := os.Pipe()
		if err != nil {
			return Result{}, err
		}
		defer func() { _ = held.Close() }()
		cmd.ExtraFiles = []*os.File{lifeline}
		streams.childEnds = append(streams.childEnds, lifeline)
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
		end(cmd.Process.Pid, supervised, c.Grace, exited)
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

// end signals a child's process group ever harder. SIGINT comes first because agents answer it with a last report of
// what they spent.
//
// A supervised child is a sandbox's wrapper. It gets only SIGKILL, since its death would look like the end of a command
// that is still tidying up.
func end(child int, supervised bool, grace time.Duration, exited <-chan struct{}) {
	ask := func(signal syscall.Signal, patience time.Duration) (hasExited bool) {
		if !supervised {
			_ = syscall.Kill(-child, signal)
		} else {
			for _, p := range processes() {
				if p.group == child && p.pid != child {
					_ = syscall.Kill(p.pid, signal)
				}
			}
		}

		select {
		case <-exited:
			return true
		case <-hurry:
		case <-time.After(patience):
		}
		return false
	}

	if !ask(syscall.SIGINT, max(grace, interruptGrace)) && !ask(syscall.SIGTERM, terminateGrace) {
		_ = syscall.Kill(-child, syscall.SIGKILL)
		<-exited
	}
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

// plumbing holds a child's pipes. os/exec's own would wait for end-of-file, which never comes
// while a stray descendant holds the other end.
type plumbing struct {
	childEnds []*os.File     // the ends that the child inherits
	input     *os.File       // loopty's end of the child's stdin
	outputs   []*os.File     // loopty's ends of its stdout and stderr
	copying   sync.WaitGroup // counts the goroutines that read the outputs
	printed   atomic.Bool    // set by any output, and cleared by whoever watches for silence
}

func (p *plumbing) connect(cmd *exec.Cmd, c Cmd) error {
	if c.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		cmd.Stdin, p.input = r, w
		p.childEnds = append(p.childEnds, r)

		go func() {
			_, _ = io.Copy(w, c.Stdin) // A child need not read it all.
			_ = w.Close()
		}()
	}

	stdout, err := p.output(c.Stdout)
	if err != nil {
		return err
	}
	cmd.Stdout = stdout

	if c.Stderr == c.Stdout {
		cmd.Stderr = stdout
		return nil
	}
	cmd.Stderr, err = p.output(c.Stderr)
	return err
}

// output returns the child's end of a pipe that is emptied into a writer.
func (p *plumbing) output(to io.Writer) (io.Writer, error) {
	if to == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, w)
	p.outputs = append(p.outputs, r)

	p.copying.Go(func() { p.copy(to, r) })
	return w, nil
}

// copy reads until end-of-file or until finish sets a deadline. It ignores the writer's errors,
// so that a full log never blocks the child.
func (p *plumbing) copy(to io.Writer, from *os.File) {
	defer func() { _ = from.Close() }()

	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if n > 0 {
			p.printed.Store(true)
			_, _ = to.Write(buf[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			drain(to, from, buf)
		}
		if err != nil {
			return
		}
	}
}

// drain takes what is already in a pipe, which holds 1 MiB at most, without waiting for more.
func drain(to io.Writer, from *os.File, buf []byte) {
	raw, err := from.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := 1 << 20; left > 0; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			_, _ = to.Write(buf[:n])
			left -= n
		}
	})
}

func (p *plumbing) closeChildEnds() {
	for _, f := range p.childEnds {
		_ = f.Close()
	}
	p.childEnds = nil
}

// finish closes the pipes, and returns once all that the child printed has been passed on.
func (p *plumbing) finish() {
	p.closeChildEnds()
	if p.input != nil {
		_ = p.input.Close()
	}
	for _, f := range p.outputs {
		_ = f.SetReadDeadline(time.Now())
	}
	p.copying.Wait()
}
