// Package stage holds the words that the loop, the checks and the flows share.
package stage

import (
	"context"
	"errors"
	"io"
	"time"
)

// A Role says what an agent is asked to do. Agents see it as LOOPTY_ROLE.
type Role string

// The roles of the agent protocol.
const (
	Work      Role = "work"
	Red       Role = "red"
	Green     Role = "green"
	Fix       Role = "fix"
	Docs      Role = "docs"
	Interview Role = "interview"
	Wrapup    Role = "wrapup"
	Review    Role = "review"
	Plan      Role = "plan"
)

// Roles lists every role.
var Roles = []Role{Work, Red, Green, Fix, Docs, Interview, Wrapup, Review, Plan}

// Writes reports whether the role may change files.
func (r Role) Writes() bool { return r != Wrapup && r != Review && r != Plan }

// A Policy says what becomes of work that fails its checks.
type Policy string

// The values of --on-fail.
const (
	Carry  Policy = "carry"
	Revert Policy = "revert"
	Commit Policy = "commit"
)

// A Stage is one job for the loop, which repeats it until it passes or a stop rule fires.
type Stage struct {
	// Key names the stage in the journal. A stage that has ended is not run again, unless it is Open.
	Key  string
	Open bool

	// Next describes the next try. An error, such as a *Stop, ends the stage before that try.
	Next func(Attempt) (Try, error)

	// Checks judge each try before it lands, in order, up to the first that does not pass.
	Checks []Check
	OnFail Policy
	// Hold leaves passing work in the tree for a later stage to commit, unless a verdict calls it Done.
	Hold bool

	// Until says when the stage has passed. It judges the branch's head before the first try and
	// after each one that leaves no failing work. Without it, the first try that passes is enough.
	Until []Check
	// Confirm, if set, has the last word when an Open stage has passed. If it returns a verdict, the stage goes on.
	Confirm func(context.Context) (Verdict, error)
	// NeedsClaim makes a stage without Until wait for the agent's done line as well.
	NeedsClaim bool
	// Checklist is the stage's plan, or nil. The last tick is as good as the done line.
	Checklist Checklist

	// The plain loop sets the next five. A flow's stage has a fixed job and a limit of its own, and sets none.

	// PromptIsWhole says that Next itself puts the user's notes and the old failures in the prompt.
	PromptIsWhole bool
	// UntilReadsOnlyFiles spares Until from being asked twice about one tree.
	UntilReadsOnlyFiles bool
	// MayKeepOwnCommits lets the agent's commits stay as they are, where no check is to judge them.
	MayKeepOwnCommits bool
	// AskingIsATry has a try that ends in a question judged and counted like any other.
	AskingIsATry bool
	// CanStall ends the run when its tries make no progress.
	CanStall bool

	// Tries ends the stage as failed after so many, over all invocations; 0 is no limit.
	Tries int
	// Wrapup has a second agent write the journal and the commit subject.
	Wrapup bool
	// Guarded files, by absolute path, are put back if the agent changes them.
	Guarded []string

	// OnBegin, if set, adds to a try's entry before its agent starts. OnEnd sees the entry once it is written.
	OnBegin func(*Entry)
	OnEnd   func(Entry)
}

// HasUsedUp reports whether the stage allows no further try.
func (s Stage) HasUsedUp(a Attempt) bool { return s.Tries > 0 && a.Tries >= s.Tries }

// Objection returns the verdict that keeps the stage from ending on an entry: the entry's own, or else Confirm's.
// The zero Verdict lets it end.
func (s Stage) Objection(ctx context.Context, e Entry) (Verdict, error) {
	if e.Result == "" {
		return e.Failed(), nil
	}
	if s.Confirm == nil {
		return Verdict{}, nil
	}
	return s.Confirm(ctx)
}

// An Attempt is what is known before a try.
type Attempt struct {
	Iteration int
	// Tries counts the stage's earlier tries, less those cut short by a signal or an outage.
	Tries int
	// Last is the stage's latest try; its Iteration is 0 before the first.
	Last Entry
	// Failed is the verdict to answer: of the check that failed last, or else of Until.
	Failed Verdict
	// Unmet is Until's verdict, where it was asked.
	Unmet Verdict
}

// With adds Until's verdict, which is the one to answer if no check has failed.
func (a Attempt) With(unmet Verdict) Attempt {
	a.Unmet = unmet
	if a.Failed.Result == "" {
		a.Failed = unmet
	}
	return a
}

// A Try is one agent call, and how to commit what it does.
type Try struct {
	Call
	// Subject heads the commit. Empty takes the first line of the wrap-up or of the reply.
	Subject string
	// Explains is set where the agent is asked to reply with the commit's message. Subject then serves only if
	// the reply does not start with one.
	Explains bool
	// Merge is the second parent of the commit, for a try that finishes a merge begun in Next.
	Merge string
	// OnFail, if set, takes the place of the stage's policy.
	OnFail Policy
}

// A Call is one request to an agent.
type Call struct {
	Role   Role
	Prompt string
	// Model is the flow's preference among Claude's models. The user's settings win over it.
	Model string
	// Resume names a session to continue, where the agent can. The prompt must stand alone all the same.
	Resume string
	// Dir is a throwaway checkout in which a reviewer may run commands. Empty is the run's own folder.
	Dir string
}

// A Command is one of the user's shell commands.
type Command struct {
	Line string
	// Dir is the run's own folder when empty.
	Dir string
	// Env holds more variables, as NAME=value.
	Env   []string
	Stdin io.Reader
	// Stream, if set, also gets all that the command prints.
	Stream io.Writer
	// Baseline says that no agent has touched the tree, so that a failure is none of theirs.
	Baseline bool
}

// Output is how a Command ended.
type Output struct {
	Exit     int
	TimedOut bool
	// Text is the head and tail of both streams, and Stdout the same of that stream alone.
	Text, Stdout string
	Took         time.Duration
	// Log is the file that holds all of the output, if one was kept.
	Log string
}

// CannotRun reports whether an exit status is the shell's, for a program that is missing or not executable.
func CannotRun(exit int) bool { return exit == 126 || exit == 127 }

// ErrSetup is wrapped by the error of a Checkout whose --setup command failed.
var ErrSetup = errors.New("the setup command failed")

// Render fills in the user's .loopty/prompts/NAME.md if there is one, and otherwise builtin.
type Render func(name, builtin string, data any) (string, error)

// A Commander is all that a check needs if it only runs commands.
type Commander interface {
	// Shell runs a command under --check-timeout. One that cannot be started is an error.
	Shell(context.Context, Command) (Output, error)
}

// Tools is what a check may ask of the loop.
type Tools interface {
	Commander
	// Ask calls an agent that may not change the run's tree, and returns its reply.
	Ask(context.Context, Call) (string, error)
	// Checkout lends the run's clean checkout, with the files of a tree or commit and prepared by --setup.
	Checkout(ctx context.Context, tree string) (dir string, remove func(), err error)
	// Template renders the user's .loopty/prompts/NAME.md if there is one, else builtin.
	Template(name, builtin string, data any) (string, error)
	// Scratch names a private file outside the tree, kept with the run's logs.
	Scratch(name string) string
}

// A Runner is the one loop, as a flow sees it.
type Runner interface {
	Tools
	// Run repeats a stage until it ends, and returns the entry that ended it. A stage that used up
	// its Tries is no error: Entry.Result says so. Every other ending is a *Stop.
	Run(context.Context, Stage) (Entry, error)
	// Checks returns the model-free checks that the user's settings ask for, and their --review commands.
	Checks() []Check
	// Checked says which commands those checks run.
	Checked() Checked
	// CleanCheck holds a tree to those commands in a clean checkout. It runs nothing twice on one tree.
	CleanCheck() Check
	// Entries returns the entries of the flow's stages, oldest first. Only the latest have their bodies.
	Entries() []Entry
	// SetSetup supplies --setup where the user gave none.
	SetSetup(line string)
	// Say and Warn write a line of progress.
	Say(format string, args ...any)
	Warn(format string, args ...any)
}
