package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Load reads a file of private state. It returns the zero value if the file is missing, and also with any error.
func Load[T any](file string) (T, error) {
	var value, zero T
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return zero, nil
	}
	if err != nil {
		return zero, err
	}

	_, decode := formatOf(file)
	if err := decode(data, &value); err != nil {
		return zero, fmt.Errorf("reading %s: %w", file, err)
	}
	return value, nil
}

// Save replaces a file of private state. It waits for the disk, since a power cut could otherwise leave the file empty.
func Save(file string, value any) error {
	encode, _ := formatOf(file)
	data, err := encode(value)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", file, err)
	}
	return text.WritePrivate(file, data)
}

// formatOf chooses by a file's name, so that each file keeps the format in which earlier releases stored it.
func formatOf(file string) (encode func(any) ([]byte, error), decode func([]byte, any) error) {
	if filepath.Ext(file) == ".yaml" {
		return yaml.Marshal, yaml.Unmarshal
	}
	return json.Marshal, json.Unmarshal
}

// Live is the state of a run's latest invocation: for other shells while it runs,
// and for the next invocation if it is killed.
type Live struct {
	Process   proc.ID   `yaml:"process"`
	Phase     string    `yaml:"phase"`
	Iteration int       `yaml:"iteration,omitempty"`
	Deadline  time.Time `yaml:"deadline,omitempty"`
	// Dir is where the agent works.
	Dir    string `yaml:"dir"`
	Branch string `yaml:"branch"`
	// Goal is the first line of the goal, and GoalNumber tells it from others with that line.
	Goal       string `yaml:"goal,omitempty"`
	GoalNumber int    `yaml:"goal_number,omitempty"`
	// GoalFile is set where the user named a prompt file.
	GoalFile string `yaml:"goal_file,omitempty"`
	// TasksFile is the plan that was given apart from the goal.
	TasksFile string `yaml:"tasks_file,omitempty"`
	// Verify is the commands that the run's commits passed, for `loopty undo`.
	Verify []string `yaml:"verify,omitempty"`
	// Until is the command that says when the goal is met. Its answers are in no entry of the journal.
	Until string `yaml:"until,omitempty"`
	// Sandbox and Writable say how those commands were confined.
	Sandbox  bool     `yaml:"sandbox,omitempty"`
	Writable []string `yaml:"writable,omitempty"`
	// Tasks is how the plan stands, and Task the one that is being worked on or comes next.
	Tasks *stage.TaskCount `yaml:"tasks,omitempty,flow"`
	Task  string           `yaml:"task,omitempty"`
	// Pending is the iteration under way.
	Pending *Pending `yaml:"pending,omitempty"`
	// Reason and Code are set when the invocation has ended.
	Reason stage.Reason `yaml:"reason,omitempty"`
	Code   int          `yaml:"exit_code,omitempty"`
	// Message says why it ended, or why it waits.
	Message string `yaml:"message,omitempty"`
}

// A Pending iteration is on disk before its agent starts, and until its journal is.
type Pending struct {
	Entry stage.Entry `yaml:"entry"`
	// File and Body are the parts of the entry that its header leaves out.
	File  string    `yaml:"file"`
	Body  string    `yaml:"body,omitempty"`
	Began time.Time `yaml:"began"`
	// Before is the tree that the agent was given.
	Before string `yaml:"before"`
	// Given is the tree that the user was left with, while the checkout is theirs.
	Given string `yaml:"given,omitempty"`
	// Unbilled is the session of a call that has not yet said what it cost.
	Unbilled string `yaml:"unbilled,omitempty"`
	// Gated is whether the agent's own commits are to be folded.
	Gated bool `yaml:"gated,omitempty"`
}

// unfinished reports whether an invocation started and has not said how it ended.
func (s Live) unfinished() bool { return s.Process.PID != 0 && s.Reason == "" }

// Running reports whether the invocation is at work.
func (s Live) Running() bool { return s.unfinished() && s.Process.Alive() }

// Killed reports whether the invocation is gone without having said why.
func (s Live) Killed() bool { return s.unfinished() && !s.Process.Alive() }

// ReadLive returns the zero state for a run that has never been started here.
func (r Run) ReadLive() Live {
	s, _ := Load[Live](r.liveFile()) // LostLive tells a file that cannot be read from one that is missing.
	return s
}

// LostLive reports whether the run has been started here and its state cannot be read, as after a power cut.
func (r Run) LostLive() bool { return text.Exists(r.liveFile()) && r.ReadLive().Process.PID == 0 }

// SaveLive replaces the run's state on the disk. Only the lock's holder may call it.
func (r Run) SaveLive(s *Live) error {
	if s.Pending != nil {
		s.Pending.Body = s.Pending.Entry.Body
	}

	if err := Save(r.liveFile(), s); err != nil {
		return fmt.Errorf("saving the run's state: %w", err)
	}
	return nil
}

// LastAlive is within a pulse of when a killed invocation died, or its agent if that lived longer.
func (r Run) LastAlive() time.Time {
	for _, path := range []string{r.OldGuardCopy(), r.HeartbeatFile()} {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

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
	return Save(r.refusalFile(), refusal)
}

// ReadRefusal returns the run's latest start if that was refused, and otherwise nil.
func (r Run) ReadRefusal() *Refusal {
	refusal, _ := Load[*Refusal](r.refusalFile())
	return refusal
}

// ForgetRefusal is for a start that succeeded.
func (r Run) ForgetRefusal() { _ = os.Remove(r.refusalFile()) }
