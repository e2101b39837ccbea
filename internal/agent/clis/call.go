package clis

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/proc"
	"loopty/internal/stage"
)

// A Call is one request. A limit of zero is no limit.
type Call struct {
	Role   stage.Role
	Prompt string
	Dir    string   // the working folder
	Env    []string // as in proc.Cmd
	Model  string   // empty for the CLI's own default
	Resume string   // a session to continue
	MayRun bool     // lets a reviewer in a throwaway checkout run commands

	MaxTurns int
	MaxCost  float64       // in dollars
	MaxUsage float64       // the share of a plan's window, from 0 to 1, that counts as its limit
	Budget   time.Duration // how long the call may take
	Idle     time.Duration // how long it may print nothing

	// Log gets both raw streams, from two goroutines.
	Log io.Writer
	// Notes are messages for the running agent. Only Claude Code can take them.
	Notes <-chan string
	// OnTool gets a line for each tool call.
	OnTool func(line string)
	// OnState gets the session and this call's cost as they change.
	OnState func(session string, cost *float64)
}

// A Reply is how a call went.
type Reply struct {
	Text       string // the final reply
	Transcript string // the readable end of all that happened
	Session    string // names the conversation, if the agent keeps one
	Resumed    bool   // the conversation was an earlier one

	// Exit is 124 when time ran out, and 0 for a CLI that gave its result and then had to be ended.
	Exit     int
	TimedOut bool // the budget ran out
	Idle     bool // the agent printed nothing for too long
	Canceled bool // the caller's context was done

	Cost   *float64 // of this call alone, and nil if the agent reports none
	Tokens int      // of this call alone
	Plan   Plan     // what the CLI said of the subscription

	Denied   []string // the tools whose calls were refused
	Refusals []string // some of those calls, a line each
	Warnings []string // what an older release could not do for this call

	// Failure is nil on success, on running out of time, turns or money, and on cancel.
	Failure *Failure
}

// LastWords returns what the agent said last, or how it failed, made safe to store.
func (r Reply) LastWords(safe func(string) string) string {
	words := r.Text
	if r.Failure != nil {
		words = r.Failure.Message
	}
	return cmp.Or(safe(words), safe(r.Transcript))
}

// A Plan is how far a subscription's allowance is used up.
type Plan struct {
	// Share is that of the fullest window, from 0 to 1, and nil if the CLI reported none.
	Share *float64
	// Extra is set if the allowance was gone, and the call was billed as paid extra usage.
	Extra bool
	// Reached is set if MaxUsage was reached. The call may have finished all the same.
	Reached *Failure
}

// mayRun reports whether the agent may run commands.
func (c Call) mayRun() bool { return c.Role.Writes() || c.MayRun }

// spawn runs cmd under the call's limits and copies its output to the log.
func (c Call) spawn(ctx context.Context, cmd proc.Cmd) (proc.Result, error) {
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(c.Env, cmd.Env)
	cmd.Budget = c.Budget
	cmd.Idle = c.Idle
	cmd.Sweep = true
	cmd.Untrusted = true
	// The log comes last, since a writer that fails keeps the bytes from those after it.
	cmd.Stdout = io.MultiWriter(cmd.Stdout, c.Log)
	cmd.Stderr = io.MultiWriter(cmd.Stderr, c.Log)

	result, err := secret.Run(ctx, cmd)
	if err != nil {
		cause := cmp.Or(errors.Unwrap(err), err)
		return result, stage.Stopf(stage.AgentError, "could not start the agent %s in %s: %v", cmd.Args[0], c.Dir, cause).
			Hintf("run `loopty doctor` to test the set-up")
	}
	return result, nil
}
