package run

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// PostStop asks a run to stop after its iteration.
func PostStop(r Run) error { return post(r, stopFile, "") }

// PostStopNow asks a run to end its agent and stop.
func PostStopNow(r Run) error { return post(r, stopNowFile, "") }

// PostNote leaves a note for the run's agents.
func PostNote(r Run, note string) error {
	return post(r, fmt.Sprintf("%d.md", time.Now().UnixNano()), note)
}

// post puts a file in a run's inbox, whole or not at all.
func post(r Run, name, content string) error {
	if r.StateDir == "" {
		return stage.Stopf(stage.Usage, "there is no run here: this is not a git repository").
			Hintf("start one with loopty -n 5")
	}

	if err := os.MkdirAll(r.InboxDir(), 0o700); err != nil {
		return fmt.Errorf("making the run's inbox: %w", err)
	}
	return text.WriteFile(filepath.Join(r.InboxDir(), name), []byte(content))
}
