package agent

import (
	"fmt"
	"io"
)

// A cli is all that differs from one agent to the next.
type cli struct {
	name       string
	programs   []string // the names it goes by on PATH
	install    string   // the cure for a missing program
	login      string   // the cure for a missing login
	loginCheck []string // arguments that exit 0 when there is a login, without calling a model
	keys       []string // variables that win over a subscription's login
	resume     []string // the arguments that reopen a session on a terminal, less its id

	// launch says how to start a call.
	launch func(p *process) launch
	// event reads a line of its stdout.
	event func(p *process, line []byte)
	// complaint, if set, reads a line of its stderr.
	complaint func(p *process, line []byte)
	// diagnose, if set, explains an exit status better than the words alone, or returns nil.
	diagnose func(exit int, words string) *Failure
}

var clis = []cli{claude, codex, gemini, opencode, cursor}

// Names lists the agents known by name.
func Names() []string {
	var names []string
	for _, c := range clis {
		names = append(names, c.name)
	}
	return names
}

// A launch is a CLI's own part of a command.
type launch struct {
	args      []string  // the first arguments
	optional  []string  // left out for a release that does not know them
	last      []string  // these follow the user's arguments
	env       []string  // as in proc.Cmd
	stdin     io.Reader // the prompt when nil
	temporary string    // a folder to remove after the call
	err       error     // why that folder could not be filled
}

// flag returns a flag with its value, or nothing if the value is unset.
func flag[T comparable](name string, value T) []string {
	var unset T
	if value == unset {
		return nil
	}
	return []string{name, fmt.Sprint(value)}
}
