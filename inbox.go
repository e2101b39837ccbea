package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"loopty/internal/text"
	"loopty/internal/ui"
)

// The files in a run's inbox are steering notes, named *.md, and these two.
const (
	stopFile    = "stop"
	stopNowFile = "stop-now"
)

// control is a run's end of its inbox, the folder through which other shells reach it.
type control struct {
	dir string
	// stopping is closed when the run has been told to stop.
	stopping chan struct{}

	mu sync.Mutex
	// listener is the agent at work, and told the notes that it has had.
	listener chan string
	told     []note
}

// A note is one use of `loopty steer`. It stays in the inbox until a journal holds it.
type note struct{ file, text string }

func (r run) inbox() string { return r.private("inbox") }

func (r run) newControl() *control { return &control{dir: r.inbox(), stopping: make(chan struct{})} }

// start drops orders that were meant for an earlier invocation, and acts on new ones until ctx ends.
func (c *control) start(ctx context.Context, cancel context.CancelCauseFunc) {
	_ = os.MkdirAll(c.dir, 0o700)
	_ = os.Remove(filepath.Join(c.dir, stopFile))
	_ = os.Remove(filepath.Join(c.dir, stopNowFile))
	stop := sync.OnceFunc(func() { close(c.stopping) })
	go func() {
		for range changes(ctx, c.dir) {
			if c.has(stopNowFile) {
				cancel(stoppedByUser())
			}
			if c.stopRequested() {
				stop()
			}
			c.forward()
		}
	}()
}

func (c *control) has(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

func (c *control) stopRequested() bool { return c.has(stopFile) || c.has(stopNowFile) }

// notes returns the notes that no journal holds yet, oldest first.
func (c *control) notes() []note {
	var notes []note
	for _, path := range filesIn(c.dir) {
		if s, err := text.ReadFile(path, text.MaxFile); err == nil {
			notes = append(notes, note{path, strings.TrimSpace(ui.Safe(s))})
		}
	}
	return notes
}

func noteTexts(notes []note) []string {
	var texts []string
	for _, n := range notes {
		texts = append(texts, n.text)
	}
	return texts
}

func (c *control) forget(notes []note) {
	for _, n := range notes {
		_ = os.Remove(n.file)
	}
}

// listen returns messages for an agent that is about to start: notes that its prompt came too early
// for, and shortly before its budget ends a word to land softly.
func (c *control) listen(budget time.Duration) (messages <-chan string, hangUp func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listener := make(chan string, 16)
	c.listener, c.told = listener, c.notes()
	left := min(budget/5, 2*time.Minute)
	landing := time.AfterFunc(budget-left, func() {
		offer(listener, fmt.Sprintf("loopty: about %s of your time is left. Start nothing new. Leave the files in working order, and end with your summary.", text.Duration(left)))
	})
	return listener, func() {
		landing.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.listener = nil
	}
}

func (c *control) forward() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.notes() {
		if c.listener != nil && !slices.Contains(c.told, n) {
			c.told = append(c.told, n)
			offer(c.listener, "A note from the user, which outranks your earlier instructions: "+n.text)
		}
	}
}

// offer does not wait for an agent that takes no messages.
func offer(to chan<- string, message string) {
	select {
	case to <- message:
	default:
	}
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
