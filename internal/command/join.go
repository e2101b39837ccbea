package command

import (
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"loopty/internal/agent/clis"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/journal"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type joinSettings struct {
	Path string `flag:"agent-path" arg:"FILE" help:"another binary for the agent"`
}

// Join reopens an iteration's conversation.
func Join() cli.Command {
	s := new(joinSettings)
	c := cli.Command{
		Name:     "join",
		Operands: "[N]",
		Summary:  "reopen an iteration's conversation in the agent's CLI",
		Settings: []any{s},
	}
	return onRun(c, func(_ context.Context, in *cli.Invocation, r run.Run) error { return join(in, r, s.Path) })
}

func join(in *cli.Invocation, r run.Run, agentPath string) error {
	state := r.ReadLive()
	e, err := entryToJoin(in, r, state)
	if err != nil {
		return err
	}

	// The binary that the settings name is the main agent's.
	if e.StandIn != "" && in.Settings.Source("agent-path") != config.Flag {
		agentPath = ""
	}

	args := clis.New(clis.Options{Name: e.Agent, Path: agentPath}).Join(e.Session)
	if e.Session == "" || args == nil {
		return stage.Stopf(stage.Usage, "there is no conversation to reopen").
			Hintf("only an agent CLI keeps one; loopty logs N shows the transcript")
	}
	dir := state.Dir
	if !text.Exists(dir) {
		dir = in.Project.Dir
	}

	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return in.Tell(r.Name, "%s", commandToType(dir, args))
	}
	if state.Running() {
		in.UI.Warn("the run is live: what you change in its tree counts as the agent's work")
	}

	code, err := proc.Attach(proc.Cmd{Args: args, Dir: dir, Env: clis.OuterVariables()})
	if err != nil {
		return stage.Stopf(stage.Usage, "%v", err).Hintf("install %s, or pass --agent-path", args[0])
	}
	return &stage.Stop{Reason: stage.Done, Code: min(code, stage.ExitNeedsPerson)}
}

// entryToJoin returns the iteration that the user named, or else the latest that has a conversation.
func entryToJoin(in *cli.Invocation, r run.Run, state run.Live) (stage.Entry, error) {
	log, err := journal.Read(r.JournalDir(), in.UI.Warn)
	if err != nil {
		return stage.Entry{}, err
	}
	if len(in.Operands) > 0 {
		return entryOf(log, state, in.Operands[0])
	}

	e := log.Last(func(e *stage.Entry) bool { return e.Session != "" })
	if e.Session == "" && state.Pending != nil {
		return state.Pending.Entry, nil
	}
	return e, nil
}

func commandToType(dir string, args []string) string {
	var words []string
	if here, _ := os.Getwd(); here != dir {
		words = []string{"cd", text.Quote(dir), "&&"}
	}
	for _, arg := range args {
		words = append(words, text.Quote(arg))
	}
	return strings.Join(words, " ")
}
