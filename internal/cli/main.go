package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/check/secret"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

// Main runs the command that the process's arguments name, and returns the exit code.
// The first command is the one that runs when none is named.
func Main(version string, commands []Command) int {
	secret.LearnEnvironment()

	out := ui.New()
	ctx := signalContext(out)
	in := &Invocation{Version: version, UI: out, Events: progress.NewEvents(ctx, out), commands: commands}

	err := stage.Contain(func() error { return dispatch(ctx, in, os.Args[1:]) })
	if err == nil {
		err = out.Lost()
	}

	stop := stage.AsStop(err)
	finish(in, stop)
	recordRefusal(in, stop)
	return stop.Code
}

// dispatch puts the arguments in order, and hands them to the command-line library.
func dispatch(ctx context.Context, in *Invocation, args []string) error {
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
	return newApp(in).RunContext(ctx, append([]string{"loopty"}, args...))
}

// run runs the command that the library has picked.
func (in *Invocation) run(c Command, parsed *urfave.Context) error {
	in.Command = c
	in.Operands = parsed.Args().Slice()
	in.parsed = parsed
	if err := in.line.checkOperands(in.commands); err != nil {
		return err
	}

	if !c.onlyPrints {
		if err := in.prepare(c); err != nil {
			return err
		}
	}
	return c.Action(parsed.Context, in)
}

// prepare goes to the project, and fills in a command's settings.
func (in *Invocation) prepare(c Command) error {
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
	in.findNotify()
	if err != nil {
		return err
	}

	for _, name := range c.Unused {
		// The switches among them ask for what the flow does anyway.
		if in.Layers.Flags[name] != nil && !in.Settings.Find(name).IsSwitch() {
			in.UI.Warn("--%s has no effect on %s", name, c.Name)
		}
	}
	return nil
}

// finish says why the command ended, and what to type next.
func finish(in *Invocation, stop *stage.Stop) {
	switch {
	case stop.Message == "":
	case stop.Code == stage.ExitOK:
		in.UI.Say("loopty: %s", stop.Message)
	default:
		in.UI.Error(stop.Message, stop.Advice())
	}

	for _, line := range in.Closing {
		in.UI.Say("%s", line)
	}
	in.Events.End(stop)
}
