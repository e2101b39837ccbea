package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Pulse is how often a heartbeat touches its file.
const Pulse = 200 * time.Millisecond

// watcherScript reads the process group of each agent or check as it starts, and an empty line when it has ended.
// If the input ends in between, loopty was killed. The system has then interrupted the child, or cannot. The watcher
// carries the heartbeat on while the group lives, and kills it after two and a half seconds.
const watcherScript = `while read -r line; do group=$line; done
for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
	[ -n "$group" ] && kill -s 0 -- "-$group" || exit 0
	echo
	sleep 0.2
done
kill -s KILL -- "-$group"
echo`

// watcher is the input of the live heartbeat's watcher, or nil.
var watcher atomic.Pointer[os.File]

// Heartbeat keeps a file's time up to date until stop is called.
//
// If loopty is killed, its agent may work on for a moment, and the file's time then says when that ended. The next run
// takes files that were written before then for the agent's work, and later ones for the user's.
func Heartbeat(path string) (stop func(), err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	// The watcher inherits the lock with the file, and so holds it for as long as it lives.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) // Without it, nothing waits for the watcher.

	cmd := exec.Command("/bin/sh", "-c", watcherScript)
	cmd.Dir, cmd.Stdout = "/", file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}

	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd.Stdin = output

	exited, err := start(cmd)
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	watcher.Store(input)

	go func() {
		for watcher.Load() == input {
			_ = os.Chtimes(path, time.Time{}, time.Now())
			time.Sleep(Pulse)
		}
	}()

	return func() {
		watcher.Store(nil)
		_ = input.Close()
		<-exited
	}, nil
}

// tellWatcher names the child that must not outlive a kill, until the returned function is called.
func tellWatcher(pid int) (ended func()) {
	input := watcher.Load()
	if input == nil {
		return func() {}
	}

	// A watcher that is gone is no reason to stop a run.
	_, _ = fmt.Fprintln(input, pid)
	return func() { _, _ = fmt.Fprintln(input) }
}

// AwaitLastBeat waits until the agent of a killed loopty has ended, and the heartbeat's file has its final time.
func AwaitLastBeat(path string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*interruptGrace)
	defer cancel()

	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, tick/10) // Whatever the answer, there is no more to wait for.
	_ = lock.Unlock()
}
