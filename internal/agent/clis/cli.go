package clis

import (
	"fmt"
	"io"

	"loopty/internal/proc/sandbox"
)

// A cli is all that differs from one agent to the next.
type cli struct {
	name     string
	programs []string // the names it goes by on PATH
	install  string   // the cure for a missing or an old program
	resume   []string // the arguments that reopen a session on a terminal, less its id
	priced   bool     // it reports what a call costs

	login      string   // the cure for a missing login
	loginCheck []string // arguments that exit 0 when there is a login, without calling a model
	// loginIsOptional is set where loginCheck fails for some set-ups that work, such as another provider's.
	loginIsOptional bool
	keys            []string // variables that win over a subscription's login
	// tokens are the forge's variables that it logs in with. It gets the first that is set, which no other child does.
	tokens []string
	// stores are where its login may be kept, beyond its own folder, if no key or token is set.
	stores []sandbox.Login

	// state lists where it writes, and settings the files that may name a cloud. A folder ends in a slash.
	state    []string
	settings []string

	// savedCost is set for a CLI that reports its cost only at the end, and so loses it when cut off.
	// It looks for that cost in the CLI's own files, and returns nil if it is not there.
	savedCost func(session string) *float64

	// launch says how to start a call.
	launch func(p *process) launch
	// event, if set, reads a line of its stdout.
	event func(p *process, line []byte)
	// complaint, if set, reads a line of its stderr.
	complaint func(p *process, line []byte)
	// diagnose, if set, explains an exit status better than the words alone, or returns nil.
	diagnose func(exit int, words string) *Failure
}

var clis = []cli{claude, codex, gemini, opencode, pi, copilot, cursor}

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
	optional  []option  // left out for a release that does not know them
	last      []string  // these follow the user's arguments
	env       []string  // as in proc.Cmd
	stdin     io.Reader // the prompt when nil
	readOnly  bool      // as in proc.Cmd
	temporary string    // a folder to remove after the call
	err       error     // why that folder could not be filled
}

// An option is a flag that older releases lack, and that a call can do without.
type option struct {
	args []string // the flag and its values
	loss string   // what happens without it, if the user should know
}

// flag returns a flag with its value, or nothing if the value is unset.
func flag[T comparable](name string, value T) []string {
	var unset T
	if value == unset {
		return nil
	}
	return []string{name, fmt.Sprint(value)}
}
