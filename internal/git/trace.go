package git

import (
	"bufio"
	"encoding/json"
	"iter"
	"os"
	"time"
)

// A traceEvent is a line of git's trace2 format.
type traceEvent struct {
	Event    string    `json:"event"`
	Session  string    `json:"sid"` // names the git process
	Time     time.Time `json:"time"`
	Name     string    `json:"name"` // of the command
	Worktree string    `json:"worktree"`
	Child    int       `json:"child_id"`
	Hook     string    `json:"hook_name"`
	Code     int       `json:"code"`
}

// readTrace passes over lines that a kill has cut short. A missing file has no events.
func readTrace(file string) iter.Seq[traceEvent] {
	return func(yield func(traceEvent) bool) {
		f, err := os.Open(file)
		if err != nil {
			return
		}
		defer func() { _ = f.Close() }()

		lines := bufio.NewScanner(f)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			var event traceEvent
			if json.Unmarshal(lines.Bytes(), &event) == nil && !yield(event) {
				return
			}
		}
	}
}
