package main

import (
	"context"
	"os"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// live is the state of a run's latest invocation: for other shells while it runs,
// and for the next invocation if it is killed.
type live struct {
	Process   proc.ID   `yaml:"process"`
	Phase     string    `yaml:"phase"`
	Iteration int       `yaml:"iteration,omitempty"`
	Deadline  time.Time `yaml:"deadline,omitempty"`
	// Dir is where the agent works, and Goal the first line of what it works on.
	Dir    string `yaml:"dir"`
	Branch string `yaml:"branch"`
	Goal   string `yaml:"goal,omitempty"`
	// GoalFile is set where the user named a prompt file.
	GoalFile string `yaml:"goal_file,omitempty"`
	// Verify is the commands that the run's commits passed, for `loopty undo`.
	Verify []string `yaml:"verify,omitempty"`
	// Pending is the iteration under way.
	Pending *pending `yaml:"pending,omitempty"`
	// Reason and Code are set when the invocation has ended. Message says why it ended, or why it waits.
	Reason  stage.Reason `yaml:"reason,omitempty"`
	Code    int          `yaml:"exit_code,omitempty"`
	Message string       `yaml:"message,omitempty"`
}

// A pending iteration is on disk before its agent starts, and until its journal is.
type pending struct {
	Entry stage.Entry `yaml:"entry"`
	File  string      `yaml:"file"`
	Body  string      `yaml:"body,omitempty"`
	Began time.Time   `yaml:"began"`
	// Before is the tree that the agent was given.
	Before string `yaml:"before"`
	// Unbilled is the session of a call that has not yet said what it cost.
	Unbilled string `yaml:"unbilled,omitempty"`
	// Gated is whether the agent's own commits are to be folded.
	Gated bool `yaml:"gated,omitempty"`
}

func (s live) running() bool { return s.Reason == "" && s.Process.Alive() }

// killed reports whether the invocation is gone without having said why.
func (s live) killed() bool { return s.Process.PID != 0 && s.Reason == "" && !s.Process.Alive() }

// readLive returns the zero state for a run that has never been started here.
func (r run) readLive() live {
	var s live
	data, _ := os.ReadFile(r.private("live.yaml"))
	if yaml.Unmarshal(data, &s) != nil {
		return live{}
	}
	return s
}

func (r run) writeLive(s live) error {
	data, err := yaml.Marshal(s)
	if err != nil {
		return err
	}
	return replacePrivate(r.private("live.yaml"), data)
}

const pulse = 200 * time.Millisecond

// beat marks the time until ctx ends, so that after a kill it is known what came before and what since.
func (r run) beat(ctx context.Context) {
	for ctx.Err() == nil {
		_ = os.Chtimes(r.guardCopy(), time.Time{}, time.Now())
		time.Sleep(pulse)
	}
}

// lastAlive is within a pulse of when a killed invocation died.
func (r run) lastAlive() time.Time {
	info, err := os.Stat(r.guardCopy())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
