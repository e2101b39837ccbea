package main

import (
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"loopty/internal/agent"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func joinCommand() command {
	var s struct {
		Path string `flag:"agent-path" arg:"FILE" help:"another binary for the agent"`
	}
	return viewCommand("join", "[N]", "reopen an iteration's conversation in the agent's CLI", func(_ context.Context, in *invocation, r run) error {
		j, err := readJournal(r.journalDir(), in.ui.Warn)
		if err != nil {
			return err
		}
		state, e := r.readLive(), j.last(func(e *stage.Entry) bool { return e.Session != "" })
		if len(in.operands) > 0 {
			if e, err = entryOf(j, state, in.operands[0]); err != nil {
				return err
			}
		} else if p := state.Pending; p != nil && e.Session == "" {
			e = p.Entry
		}
		args := agent.New(agent.Options{Name: e.Agent, Path: s.Path}).Join(e.Session)
		if e.Session == "" || args == nil {
			return stage.Stopf(stage.Usage, "there is no conversation to reopen").Hintf("only an agent CLI keeps one; loopty logs N shows the transcript")
		}
		dir := state.Dir
		if _, err := os.Stat(dir); err != nil {
			dir = in.project.dir
		}
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			words := make([]string, len(args))
			for i, arg := range args {
				words[i] = text.Quote(arg)
			}
			if here, _ := os.Getwd(); here != dir {
				words = append([]string{"cd", text.Quote(dir), "&&"}, words...)
			}
			return in.tell(r, "%s", strings.Join(words, " "))
		}
		if state.running() {
			in.ui.Warn("the run is live: what you change in its tree counts as the agent's work")
		}
		code, err := proc.Attach(proc.Cmd{Args: args, Dir: dir, Env: agent.OuterVariables()})
		if err != nil {
			return stage.Stopf(stage.Usage, "%v", err).Hintf("install %s, or pass --agent-path", args[0])
		}
		return &stage.Stop{Reason: stage.Done, Code: min(code, stage.ExitNeedsPerson)}
	}, &s)
}
