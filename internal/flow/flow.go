// Package flow holds the commands that `loopty -n 5` does not need: spec, the test-first flows, and ship with its
// backlog. Each opens a run through a command.Host, and hands it to one of the packages below this one.
//
// Only loopty.go imports this package, and all of loopty's network code is below it.
package flow

import (
	"cmp"
	"os"
	"slices"

	"loopty/internal/agent"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// goalFlowOnly names the loop's settings that mean nothing to a flow with a critic of its own and no wrap-up.
var goalFlowOnly = []string{"max-turns", "wrapup-timeout", "no-wrapup", "no-spin-check", "critic"}

// useOuterWorktree gives a flow a worktree that is outside the user's checkout, unless they have chosen a place.
func useOuterWorktree(s *config.Loop) {
	s.Worktree = true
	s.WorktreeDir = cmp.Or(s.WorktreeDir, run.UsersWorktrees())
}

// printFirstPrompt is a flow's --dry-run.
func printFirstPrompt(in *cli.Invocation, s *config.Loop, first func(stage.Render) (string, error)) error {
	in.Events.Mute()
	if err := s.Validate(); err != nil {
		return err
	}

	words, err := first(prompt.Of(in.Project).Render)
	if err != nil {
		return err
	}
	return in.PrintDryRun(words)
}

// onlyPlanned is the ending of a flow under --plan-only. It is no "done", which would say that the work is built.
func onlyPlanned(what, file string) error {
	return stage.Stopf(stage.Stopped, "the %s is written, in %s", what, text.Relative(file)).
		Hintf("the same command without --plan-only builds it")
}

// printResult prints what a flow has made, unless stdout is for events.
func printResult(in *cli.Invocation, result string) {
	if !in.WantsJSON() {
		in.UI.Result(result)
	}
}

// hideGHLogin gives agents an empty configuration, which keeps `gh auth token` from answering them.
func hideGHLogin(r run.Run) []string { return []string{"GH_CONFIG_DIR=" + r.EmptyGHConfig()} }

// dropForgeTokens takes the tokens out of this process, so that they reach no agent, commit hook or --notify.
// One that an agent logs in with has to stay, and is withheld from each of the other commands.
func dropForgeTokens(in *cli.Invocation, s *config.Loop) {
	agents := agent.NewRoster(s).All()
	for _, name := range in.WithheldTokens() {
		if !slices.ContainsFunc(agents, func(m *agent.Member) bool { return m.CLI.ForgeToken() == name }) {
			_ = os.Unsetenv(name)
		}
	}
}
