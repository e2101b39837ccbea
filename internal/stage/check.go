package stage

import (
	"context"
	"time"
)

// A Check judges a change. An error means that it could not, which is neither a pass nor a failure.
type Check struct {
	Name string
	// Command is the shell line that the check runs, if it runs one.
	Command string
	// Silent checks are not announced when they pass.
	Silent bool
	Judge  func(context.Context, Change) (Verdict, error)
}

// Checked says what judges a run's work.
type Checked struct {
	// Commands are the verify commands, given or inferred.
	Commands []string
	// Dropped says of each inferred command that is left out why it is.
	Dropped []string
	// Cleared is the last tree on which the commands passed in a clean checkout with no help, or "".
	Cleared string
}

// A Change is the difference between a commit and a tree.
type Change struct {
	Base, Tree string
	// Files leaves out .loopty/.
	Files []File
	// Added visits every added line, without holding them all in memory.
	Added func(visit func(path string, line int, text string)) error
	// Ignored lists the new files that came with the change and that git ignores. They are in no tree.
	Ignored []string
	// Reply is the agent's last reply, where an agent made the change.
	Reply string
	// Excused is set for a second run with the tests as they were. It is the tree of the first run,
	// and only the old failures that are left there may fail here too.
	Excused string
}

// Standing describes a tree that is judged as it stands, with no change to look at.
func Standing(base, tree, reply string) Change {
	noLines := func(func(string, int, string)) error { return nil }
	return Change{Base: base, Tree: tree, Reply: reply, Added: noLines}
}

// A File is one changed path, from the repository's root.
// OldPath and OldBlob are empty for a new file, Path and Blob for a deleted one.
type File struct {
	OldPath, Path         string
	OldBlob, Blob         string
	Insertions, Deletions int
}

// A Result is what a check decided.
type Result string

// Ask needs a person. Wait has the loop judge again later.
const (
	Pass Result = "pass"
	Fail Result = "fail"
	Ask  Result = "ask"
	Wait Result = "wait"
)

// HookCheck names the verdict of a commit that a hook refused.
const HookCheck = "commit hook"

// A Verdict is a check's answer about one tree.
type Verdict struct {
	// Check and Tree are filled in by the loop.
	Check  string `yaml:"check"`
	Result Result `yaml:"result"`
	Tree   string `yaml:"tree,omitempty"`
	// Summary is one line; for Ask it is the question.
	Summary string `yaml:"summary,omitempty"`
	// Output is the detail for the next agent.
	Output string `yaml:"output,omitempty"`
	// Opening is what the reviewer of done has to tell the user. It opens the report.
	Opening string `yaml:"opening,omitempty"`
	// Findings beside a Pass are warnings.
	Findings  []Finding   `yaml:"findings,omitempty"`
	Criteria  []Criterion `yaml:"criteria,omitempty"`
	Questions []string    `yaml:"questions,omitempty"`
	Metric    *float64    `yaml:"metric,omitempty"`
	// Baseline is the branch's score, where it was measured again beside Metric.
	Baseline *float64 `yaml:"baseline,omitempty"`
	// TooClose marks a failure that may be the noise's doing, so that the attempt is no dead end.
	TooClose bool `yaml:"too_close,omitempty"`
	// TestChanges names the changes to the tests or other checks that a reviewer found the goal to call for.
	TestChanges []string `yaml:"test_changes,omitempty"`
	// Proof is set where a test-first flow took a reviewer's word that a failure is the right one.
	Proof Proof `yaml:"proof,omitempty"`
	// Dropped lists the verify commands that were taken out of a plan, since they fail before any change.
	Dropped []string `yaml:"dropped,omitempty"`

	// Veto keeps the change off the branch whatever --on-fail says.
	Veto bool `yaml:"-"`
	// Undo lists paths for the loop to put back as they were in UndoTo, or else in the base.
	Undo   []string `yaml:"-"`
	UndoTo string   `yaml:"-"`
	// Done is a check's claim that nothing is left to do.
	Done bool `yaml:"-"`
	// Retry is how long to Wait.
	Retry time.Duration `yaml:"-"`
}

// A Proof is a way to show that work is needed, other than by a new test that is seen to fail on an assertion.
type Proof string

const (
	// ExitStatusProof is the weaker proof: the output could not be read, so only the exit status shows the failure.
	ExitStatusProof Proof = "exit-status"
	// OldFailureProof means that a test which was red before the run reproduces the bug.
	OldFailureProof Proof = "old-failure"
)

// TestChanges lists the changes to the tests or other checks that a reviewer accepted, in the work that landed.
func TestChanges(entries ...Entry) []string {
	var changes []string
	for _, e := range entries {
		if !e.Landed() {
			continue
		}
		for _, v := range e.Verdicts {
			changes = append(changes, v.TestChanges...)
		}
	}
	return changes
}

// The severities of a Finding.
const (
	Blocker = "blocker"
	Major   = "major"
	Minor   = "minor"
)

// A Finding is one thing wrong.
type Finding struct {
	Severity string `json:"severity,omitempty" yaml:"severity,omitempty"`
	File     string `json:"file,omitempty" yaml:"file,omitempty"`
	Line     int    `json:"line,omitempty" yaml:"line,omitempty"`
	Evidence string `json:"evidence" yaml:"evidence"`
	Fix      string `json:"fix,omitempty" yaml:"fix,omitempty"`
}

// A Criterion is a reviewer's verdict (pass, fail or untested) on one acceptance criterion.
type Criterion struct {
	Criterion string `json:"criterion" yaml:"criterion"`
	Verdict   string `json:"verdict" yaml:"verdict"`
	Evidence  string `json:"evidence" yaml:"evidence,omitempty"`
	Test      string `json:"test" yaml:"test,omitempty"`
}
