package run

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"

	"loopty/internal/proc"
)

// Await waits until an invocation is over, and returns the state that it ended with, which is zero if it was killed.
// Each, if set, is called whenever the state may have changed, and says whether to go on.
func Await(ctx context.Context, r Run, process proc.ID, each func(Live) bool) (Live, error) {
	// After its end a run has a last screen to print, but `loopty watch` lives on for its next item.
	const linger = 5 * time.Second

	var ended Live
	var endedAt time.Time
	for range changes(ctx, r.StateDir) {
		alive := process.Alive()
		state := r.ReadLive()
		if state.Process == process && state.Reason != "" && endedAt.IsZero() {
			ended = state
			endedAt = time.Now()
		}

		wanted := each == nil || each(state)
		lingered := !endedAt.IsZero() && time.Since(endedAt) > linger
		if !wanted || !alive || lingered {
			return ended, nil
		}
	}
	return Live{}, context.Cause(ctx)
}

// changes yields at once, then whenever a folder may have changed, until ctx ends.
// A notification is only a wake-up; a slow timer stands behind it.
func changes(ctx context.Context, dir string) func(yield func() bool) {
	return func(yield func() bool) {
		var events <-chan fsnotify.Event
		var faults <-chan error
		watcher, err := fsnotify.NewWatcher()
		if err == nil {
			defer func() { _ = watcher.Close() }()
			events, faults = watcher.Events, watcher.Errors
		}

		for {
			if watcher != nil {
				_ = watcher.Add(dir) // Again each time, in case the folder was made anew.
			}
			if !yield() {
				return
			}

			select {
			case <-ctx.Done():
				return
			case <-events:
			case <-faults: //nolint:errcheck // A lost event is a wake-up like any other.
			case <-time.After(250 * time.Millisecond):
			}
		}
	}
}
