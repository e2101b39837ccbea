// Package cli turns a command line into a call of one command, with its settings filled in, and ends the process
// with that command's reason and exit code. It also writes the help and the manual.
package cli

import (
	"context"
	"slices"

	"loopty/internal/config"
)

// A Command is one verb.
type Command struct {
	Name    string
	Summary string
	// Operands is shown in the help, and says how many there may be: [OPTIONAL], REQUIRED, MANY...
	Operands string
	// Group heads the command in the help. A command with none is hidden.
	Group string

	// Settings are pointers to tagged structs, which are filled in before Action is called.
	Settings []any
	// ReadsFiles has config.yaml and the prompt file's header read too. Looking at a run never needs them.
	ReadsFiles bool
	// InSubproject is for a flow that, started in a subfolder with a manifest of its own, works on that folder.
	InSubproject bool
	// OperandSets names the setting that an operand stands for.
	OperandSets string
	// Unprefixed names the settings whose variables also work without LOOPTY_.
	Unprefixed []string
	// Unused names the loop's settings that this flow has no use for. They are taken, so that one set of
	// flags serves every flow, but left out of the help.
	Unused []string

	// RunName is set for a command that starts a run, which owes its listeners an end event even if it is refused.
	// It names the run in events until the real name is known.
	RunName string
	Action  func(context.Context, *Invocation) error

	// onlyPrints is set for a command that needs neither settings nor a project, and so works without git.
	onlyPrints bool
}

// The groups of commands.
const (
	GroupLoop    = "The loop"
	GroupControl = "See and control a run"
	GroupSetup   = "Set up and check"
	GroupFlows   = "Longer flows"
)

// declare returns the command's settings, and those that every command has.
func (c Command) declare(output *config.Output) config.Set {
	return config.Declare(append(slices.Clone(c.Settings), output)...)
}

// flags returns the settings for the help, the manual and completions.
func (c Command) flags() config.Set {
	return slices.DeleteFunc(c.declare(new(config.Output)), func(s *config.Setting) bool {
		return !s.IsFlag() || slices.Contains(c.Unused, s.Name)
	})
}

// A table is every command. The first is the one that needs no name.
type table []Command

func (t table) find(name string) (Command, bool) {
	i := slices.IndexFunc(t, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return Command{}, false
	}
	return t[i], true
}

// inGroups returns the commands in the order of the help.
func (t table) inGroups() table {
	groups := []string{GroupLoop, GroupControl, GroupSetup, GroupFlows}
	return slices.SortedStableFunc(slices.Values(t), func(a, b Command) int {
		return slices.Index(groups, a.Group) - slices.Index(groups, b.Group)
	})
}

// settings returns the settings of all the commands.
func (t table) settings() config.Set {
	var structs []any
	for _, c := range t {
		structs = append(structs, c.Settings...)
	}
	return config.Declare(append(structs, new(config.Output))...)
}
