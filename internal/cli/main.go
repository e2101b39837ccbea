package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/check/secret"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// Main runs the command that the process's arguments name, and returns the exit code.
// The first command is the one that runs when none is named.
func Main(version string, commands []Command) int {
	secret.LearnEnvironment()

	out := ui.New()
	ctx := signalContext(out)
	in := &Invocation{Version: version, UI: out, Events: progress.NewEvents(ctx, out), commands: commands}

	err := stage.Contain(func() error { return in.dispatch(ctx, os.Args[1:]) })
	if err == nil {
		err = out.Lost()
	}

	stop := stage.AsStop(err)
	switch {
	case stop.Message == "":
	case stop.Code == stage.ExitOK:
		out.Say("loopty: %s", stop.Message)
	default:
		out.Error(stop.Message, stop.Advice())
	}
	for _, line := range in.Closing {
		out.Say("%s", line)
	}

	in.Events.End(stop)
	in.recordRefusal(stop)
	return stop.Code
}

// dispatch puts the arguments in order, and hands them to the command-line library.
func (in *Invocation) dispatch(ctx context.Context, args []string) error {
	line, err := sortArgs(args, in.commands)
	in.line = line

	// A script that asked for JSON hears how a run ended, even if its command line is wrong.
	in.Events.JSON = strings.EqualFold(cmp.Or(line.format, os.Getenv("LOOPTY_FORMAT")), "json")
	if !line.help && !line.version {
		in.Events.Begin(line.command.RunName)
	}

	// The library would take an operand after --help for the name of a topic.
	switch {
	case err != nil:
		return err
	case line.version:
		in.UI.Result("loopty " + in.Version)
		return nil
	case line.help && line.named:
		args = slices.Concat([]string{line.command.Name}, line.flags, []string{"--help"})
	case line.help:
		args = append(line.flags, "--help")
	default:
		args = line.sorted()
	}
	return in.newApp().RunContext(ctx, append([]string{"loopty"}, args...))
}

// run goes to the project, fills in the settings of the command that the library has picked, and calls it.
func (in *Invocation) run(c Command, parsed *urfave.Context) error {
	in.Command = c
	in.Operands = parsed.Args().Slice()
	in.parsed = parsed
	if err := in.line.checkOperands(in.commands); err != nil {
		return err
	}

	if c.onlyPrints {
		return c.Action(parsed.Context, in)
	}

	for _, dir := range in.line.dirs {
		if err := os.Chdir(dir); err != nil {
			return stage.Stopf(stage.Usage, "-C: %v", err).Hintf("name a folder that exists")
		}
	}

	in.Settings = c.declare(&in.Output)
	if c.OperandSets != "" && len(in.Operands) > 0 {
		in.Layers.Flags[c.OperandSets] = in.Operands
	}
	err := in.load()
	if c.ReadsFiles && in.Project.Dir != "" {
		in.GuardSecrets()
	}

	// --notify makes do with settings that were only partly read, so that a slip in them is not met with silence.
	in.Events.Dir = in.Project.Dir
	if s := in.Settings.Find("notify"); s != nil && in.Layers.Flags["dry-run"] == nil {
		in.Events.Notify = cmp.Or(slices.Concat(in.Layers.Flags["notify"], []string{os.Getenv(s.Variable())}, s.Values())...)
	}
	if err != nil {
		return err
	}

	for _, name := range c.Unused {
		// The switches among them ask for what the flow does anyway.
		if in.Layers.Flags[name] != nil && !in.Settings.Find(name).IsSwitch() {
			in.UI.Warn("--%s has no effect on %s", name, c.Name)
		}
	}
	return c.Action(parsed.Context, in)
}

// refusals are the reasons for which a run cannot begin.
var refusals = []stage.Reason{stage.Usage, stage.AgentError, stage.Git, stage.Locked, stage.Internal}

// recordRefusal leaves a trace of a run that never began, since under cron nobody reads what it printed.
func (in *Invocation) recordRefusal(stop *stage.Stop) {
	startsRuns := in.line.command.RunName != "" || in.line.command.ReadsFiles
	wasToRun := startsRuns && in.Events.Run() != "" && in.Layers.Flags["dry-run"] == nil
	wasRefused := slices.Contains(refusals, stop.Reason) && !in.Events.Started()
	if !wasToRun || !wasRefused {
		return
	}

	// A wrong command line is refused before the project is looked for. With -C, that may be any folder's.
	p := in.Project
	if p.Dir == "" && len(in.line.dirs) == 0 {
		p, _ = run.Find()
	}

	// The refusal has been printed, which is all that can be done if this fails too.
	_ = p.RecordRefusal(in.Events.Run(), run.Refusal{
		Time:    time.Now().Truncate(time.Second),
		Reason:  stop.Reason,
		Code:    stop.Code,
		Message: text.Clip(ui.Safe(stop.Message), 2000),
		Hint:    ui.Safe(stop.Advice()),
	})
}

// signalContext is cancelled by the first signal. A second has children killed without grace.
func signalContext(out *ui.Printer) context.Context {
	// With a handler in place, a write to a closed stdout fails instead of killing loopty.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if underNohup := signal.Ignored(syscall.SIGHUP); !underNohup {
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		cancel(stage.Stopf(stage.Signalled, "interrupted"))
		slow := time.AfterFunc(time.Second, func() {
			out.Say("loopty: stopping; interrupt again to end what is running at once")
		})

		<-signals
		slow.Stop()
		proc.Hurry()
	}()
	return ctx
}

// RefuseSuspension turns Ctrl+Z off. The agent has no terminal, so it would work on with nobody to hold it
// to its budget.
func RefuseSuspension(out *ui.Printer) {
	keys := make(chan os.Signal, 1)
	signal.Notify(keys, syscall.SIGTSTP)

	go func() {
		for range keys {
			_ = syscall.Kill(0, syscall.SIGCONT) // The key has stopped the rest of the pipeline.
			out.Warn("a run cannot be suspended; Ctrl+C stops it, " +
				"and the same command with --detach goes on in the background")
		}
	}()
}
