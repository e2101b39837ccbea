package stage

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"
)

// Exit codes. The last three follow sysexits.h and the shell.
const (
	ExitOK          = 0
	ExitNeedsPerson = 1
	ExitShort       = 2
	ExitInternal    = 70
	ExitTryLater    = 75
	ExitInterrupted = 130
)

// A Reason is why a run ended, as scripts see it.
type Reason string

// The reasons.
const (
	Done        Reason = "done"
	MaxIters    Reason = "max-iters"
	MaxCost     Reason = "max-cost"
	MaxTokens   Reason = "max-tokens"
	MaxTime     Reason = "max-time"
	Stopped     Reason = "stopped"
	Usage       Reason = "usage"
	AgentError  Reason = "agent-error"
	Git         Reason = "git"
	Blocked     Reason = "blocked"
	Stalled     Reason = "stalled"
	Partial     Reason = "partial"
	Internal    Reason = "internal"
	Locked      Reason = "locked"
	UsageLimit  Reason = "usage-limit"
	Unavailable Reason = "unavailable"
	Signalled   Reason = "interrupted"
)

// Code is the reason's usual exit code. A cap gives ExitShort instead when work is still failing.
func (r Reason) Code() int {
	switch r {
	case Done, MaxIters, MaxCost, MaxTokens, MaxTime, Stopped:
		return ExitOK
	case Usage, AgentError, Git, Blocked:
		return ExitNeedsPerson
	case Stalled, Partial:
		return ExitShort
	case Locked, UsageLimit, Unavailable:
		return ExitTryLater
	case Signalled:
		return ExitInterrupted
	}
	return ExitInternal
}

// A Stop ends a command on purpose. Any other error that reaches main is a fault, exit 70.
type Stop struct {
	Reason Reason
	// Code is the exit code.
	Code int
	// Message says what happened.
	Message string
	// Hint says what to do about it.
	Hint string
	// Resume, if set, is the command that goes on afterwards.
	Resume string
}

func (s *Stop) Error() string { return s.Message }

// Stopf returns a Stop with the reason's usual exit code.
func Stopf(reason Reason, format string, args ...any) *Stop {
	return &Stop{Reason: reason, Code: reason.Code(), Message: fmt.Sprintf(format, args...)}
}

// Hintf sets the hint.
func (s *Stop) Hintf(format string, args ...any) *Stop {
	s.Hint = fmt.Sprintf(format, args...)
	return s
}

// Again says that the same command goes on, once the hint has been followed.
func (s *Stop) Again() *Stop {
	s.Resume = "the same command again"
	return s
}

// Advice is the hint and the way to go on, as a user reads them.
func (s *Stop) Advice() string {
	switch {
	case s.Resume == "":
		return s.Hint
	case s.Hint == "":
		return "to go on, run " + s.Resume
	}
	return s.Hint + "; to go on, run " + s.Resume
}

// FellShort is how a cap or a request to stop becomes exit 2, when the job is not finished.
// It returns a copy whose message gives the reason, if there is one. Any other ending stays as it is.
func (s *Stop) FellShort(why string) *Stop {
	if s.Code != ExitOK {
		return s
	}

	short := *s
	short.Code = ExitShort
	if why != "" {
		short.Message += ", but " + why
		short.Hint = ""
		return short.Again()
	}
	return &short
}

// AsStop gives every ending a reason and an exit code.
func AsStop(err error) *Stop {
	if stop, ok := errors.AsType[*Stop](err); ok {
		return stop
	}

	diskIsFull := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
	switch {
	case err == nil:
		return Stopf(Done, "")
	case errors.Is(err, context.Canceled):
		return Stopf(Signalled, "interrupted")
	case errors.Is(err, ErrSetup):
		return Stopf(Usage, "%v", err).Hintf("fix --setup, which runs in each new checkout")
	case diskIsFull:
		return Stopf(Internal, "%v", err).
			Hintf("free some disk space and run the same command again; the work is in the tree")
	}
	return Stopf(Internal, "%v", err).Hintf("fix that and run the same command again")
}

// Contain turns a panic into an error, so that the run is closed and the exit code is 70.
func Contain(f func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = Stopf(Internal, "panic: %v\n%s", fault, debug.Stack()).
				Hintf("this is a bug in loopty; your work is in the tree")
		}
	}()
	return f()
}
