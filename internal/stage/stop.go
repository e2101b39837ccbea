package stage

import "fmt"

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
	case Done, MaxIters, MaxCost, MaxTime, Stopped:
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
	Code   int
	// Message says what happened, and Hint what to do about it.
	Message, Hint string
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
