package stage

import (
	"cmp"
	"slices"
)

// A Status says how an iteration's journal came to be written.
type Status string

// Fallback means that the wrap-up gave nothing usable.
const (
	Completed   Status = "completed"
	Interrupted Status = "interrupted"
	Fallback    Status = "fallback"
)

// An Outcome says what became of an iteration's work.
type Outcome string

// The outcomes.
const (
	Kept      Outcome = "kept"
	Unchanged Outcome = "unchanged"
	Carried   Outcome = "carried"
	Reverted  Outcome = "reverted"
	Undone    Outcome = "undone"
	Errored   Outcome = "error"
)

// An Entry is one journal file. A nil number is unknown.
type Entry struct {
	Format       int     `yaml:"format"`
	Iteration    int     `yaml:"iteration"`
	Timestamp    string  `yaml:"timestamp"`
	Status       Status  `yaml:"status"`
	Exit         *int    `yaml:"work_agent_exit"`
	Seconds      *int    `yaml:"duration_seconds"`
	FilesChanged *int    `yaml:"files_changed"`
	Insertions   *int    `yaml:"insertions"`
	Deletions    *int    `yaml:"deletions"`
	Outcome      Outcome `yaml:"outcome,omitempty"`

	Subject  string   `yaml:"subject,omitempty"`
	Commit   string   `yaml:"commit,omitempty"`
	Ref      string   `yaml:"ref,omitempty"`
	Cost     *float64 `yaml:"cost_usd,omitempty"`
	Tokens   int      `yaml:"tokens,omitempty"`
	Metric   *float64 `yaml:"metric,omitempty"`
	Baseline *float64 `yaml:"baseline,omitempty"`
	Warnings []string `yaml:"warnings,omitempty"`
	Steering []string `yaml:"steering,omitempty"`
	Question string   `yaml:"question,omitempty"`
	// SteeredAt says when each note of Steering was given.
	SteeredAt []string `yaml:"steered_at,omitempty,flow"`
	// SwitchedTo is the branch to which the agent went, where it left the run's.
	SwitchedTo string `yaml:"switched_to,omitempty"`
	// UndoneBecause is the reason given to `loopty undo`.
	UndoneBecause string `yaml:"undone_because,omitempty"`

	// GoalTitle is the first line of the plain loop's goal. PreviousGoal is that of the earlier entries which
	// name none, where it is another.
	GoalTitle    string `yaml:"goal_title,omitempty"`
	PreviousGoal string `yaml:"previous_goal,omitempty"`
	// GoalNumber tells apart the goals that have one title. It is 0 for the first of them.
	GoalNumber int `yaml:"goal_number,omitempty"`
	// Task is the task that the prompt named, and PassedOver is set if the run then gave up on it.
	Task       string `yaml:"task,omitempty"`
	PassedOver bool   `yaml:"passed_over,omitempty"`
	// Ticked lists the tasks that the agent's ticks finished. TicksStay says whether they count.
	Ticked []string `yaml:"ticked,omitempty"`
	// TickedBoxes lists every box that it ticked, where those are not just the tasks. Plan is the file that has them.
	TickedBoxes []string `yaml:"ticked_boxes,omitempty"`
	Plan        string   `yaml:"plan,omitempty"`
	// Tasks is how the plan stood afterwards.
	Tasks *TaskCount `yaml:"tasks,omitempty,flow"`
	// NearClaim is the line with which the agent seemed to say that the goal is met, though not in the way that counts.
	NearClaim string `yaml:"near_claim,omitempty"`
	// DroppedChecks says of each inferred command that could not judge the try why it could not.
	DroppedChecks []string `yaml:"dropped_checks,omitempty"`
	// CheckSeconds is how long the checks took.
	CheckSeconds *int `yaml:"check_seconds,omitempty"`

	// The rest is what resuming needs.
	Stage string `yaml:"stage,omitempty"`
	Role  Role   `yaml:"role,omitempty"`
	// Result is Pass or Fail on the entry that ended its stage.
	Result Result `yaml:"result,omitempty"`
	// Uncounted marks a try that a signal or an outage cut short, which counts toward no limit.
	Uncounted bool   `yaml:"void,omitempty"`
	Agent     string `yaml:"agent,omitempty"`
	Session   string `yaml:"session,omitempty"`
	// StandIn is the value of --fallback or --role-agent that did the work, if the main agent did not.
	StandIn string `yaml:"stand_in,omitempty"`
	// Spawns has the model of each fresh agent started.
	Spawns []string `yaml:"spawns,omitempty,flow"`
	// Goal is a hash of the goal. Base is the commit that the try began on, Tree what it made.
	Goal string `yaml:"goal,omitempty"`
	Base string `yaml:"base,omitempty"`
	Tree string `yaml:"tree,omitempty"`
	// Work identifies Tree less .loopty/, where journals are tracked and so change Tree.
	Work string `yaml:"work,omitempty"`
	// Start identifies the files that the try began with, where no earlier entry does.
	Start string `yaml:"start,omitempty"`
	// CarriedIn marks a try that began on work carried from earlier ones. If it is kept, its size includes theirs.
	CarriedIn bool `yaml:"carried_in,omitempty"`
	// Accepted is the last tree that passed, where work is carried under --no-commit.
	Accepted string `yaml:"accepted,omitempty"`
	// Measure is a hash of the command that gave Baseline, and Unit what followed its number.
	Measure string `yaml:"measure,omitempty"`
	Unit    string `yaml:"unit,omitempty"`
	// Stalls counts the iterations in a row, up to this one, that made no progress.
	Stalls   int       `yaml:"stalls,omitempty"`
	Verdicts []Verdict `yaml:"verdicts,omitempty"`

	// File is the journal's name in its folder, and Body its text below the header.
	File string `yaml:"-"`
	Body string `yaml:"-"`
}

// Landed reports whether the work is on the branch. loopty.sh recorded no outcome, and committed every change.
func (e Entry) Landed() bool {
	return e.Outcome == Kept || e.Outcome == "" && e.FilesChanged != nil && *e.FilesChanged > 0
}

// Failed returns the verdict that did not pass, or the zero Verdict.
func (e Entry) Failed() Verdict { return FirstFailed(e.Verdicts) }

// FirstFailed returns the first verdict that is no pass, or the zero Verdict.
func FirstFailed(verdicts []Verdict) Verdict {
	for _, v := range verdicts {
		if v.Result != Pass {
			return v
		}
	}
	return Verdict{}
}

// SetVerdicts gives the entry its verdicts, and the score or the question that one of them holds.
func (e *Entry) SetVerdicts(verdicts []Verdict) {
	e.Verdicts = verdicts
	for _, v := range verdicts {
		e.Metric = cmp.Or(v.Metric, e.Metric)
		e.Baseline = cmp.Or(v.Baseline, e.Baseline)
		if v.Result == Ask {
			e.Question = v.Summary
		}
	}
}

// IsCalledDone reports whether a check says that the goal is met.
func (e Entry) IsCalledDone() bool {
	return slices.ContainsFunc(e.Verdicts, func(v Verdict) bool { return v.Done })
}
