package run

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Refusal is a start that ended before its run began. Under cron, nobody has seen its message.
type Refusal struct {
	Time    time.Time    `json:"time"`
	Reason  stage.Reason `json:"reason"`
	Code    int          `json:"exit_code"`
	Message string       `json:"message"`
	Hint    string       `json:"hint"`
}

func (r Run) refusalFile() string { return r.StateFile("refused.json") }

// RecordRefusal leaves a refusal for `status` and `logs`. If there is no run of that name, it goes to the
// run that they show by default. Outside a repository there is nowhere to leave it.
func (p Project) RecordRefusal(name string, refusal Refusal) error {
	if p.Repo == nil {
		return nil
	}
	r, runs := p.Run(name), p.Runs()
	if !slices.Contains(runs, r) {
		r = Likeliest(runs)
	}
	if err := os.MkdirAll(r.StateDir, 0o700); err != nil {
		return err
	}

	log, err := os.OpenFile(r.ProgressLog(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	if _, err := fmt.Fprintf(log, "%s refused  %s\n", refusal.Time.Format(time.DateTime), refusal.Message); err != nil {
		return err
	}

	// A start that finds the run at work has nothing wrong with it, and the status shows that run.
	if r.ReadLive().Running() {
		return nil
	}
	data, err := json.Marshal(refusal)
	if err != nil {
		return err
	}
	return text.WritePrivate(r.refusalFile(), data)
}

// ReadRefusal returns the run's latest start if that was refused, and otherwise nil.
func (r Run) ReadRefusal() *Refusal {
	var refusal Refusal
	data, _ := os.ReadFile(r.refusalFile())
	if json.Unmarshal(data, &refusal) != nil {
		return nil
	}
	return &refusal
}

// ForgetRefusal is for a start that succeeded.
func (r Run) ForgetRefusal() { _ = os.Remove(r.refusalFile()) }
