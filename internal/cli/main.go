package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/progress"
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

func dispatch(ctx context.Context, in *Invocation, args []string) error {
	line, err := sortArgs(args, in.commands)

	// A script that asked for JSON hears how a run ended, even if its command line is wrong.
	in.Events.JSON = strings.EqualFold(cmp.Or(line.format, os.Getenv("LOOPTY_FORMAT")), "json")
	if !line.help && !line.version {
		in.Events.Begin(line.command.RunName)
	}

	in.line = line

	switch {
	case err != nil:
		return err
	case line.version:
		in.UI.Result("loopty " + in.Version)
		return nil
	case line.help:
		in.UI.Result(help(line, in.commands))
		return nil
	}

	for _, dir := range line.dirs {
		if err := os.Chdir(dir); err != nil {
			return stage.Stopf(stage.Usage, "-C: %v", err).Hintf("name a folder that exists")
		}
	}
	return newApp(in, line.command).RunContext(ctx, append([]string{"loopty"}, line.sorted()...))
}

// newApp describes the command that was named to the command-line library, which reads its flags.
func newApp(in *Invocation, c Command) *urfave.App {
	settings := c.declare(&in.Output)
	command := &urfave.Command{
		Name:     c.Name,
		Flags:    flagsOf(settings),
		HideHelp: true,
		Before:   func(parsed *urfave.Context) error { return prepare(in, c, settings, parsed) },
		Action:   func(parsed *urfave.Context) error { return c.Action(parsed.Context, in) },
		OnUsageError: func(_ *urfave.Context, err error, _ bool) error {
			return stage.Stopf(stage.Usage, "%v", err).Hintf("see loopty help %s", c.Name)
		},
	}

	return &urfave.App{
		Name:                      "loopty",
		Commands:                  []*urfave.Command{command},
		HideHelp:                  true,
		HideVersion:               true,
		Writer:                    io.Discard,
		DisableSliceFlagSeparator: true,
		// Left to itself, the library would end the process.
		ExitErrHandler: func(*urfave.Context, error) {},
	}
}

// flagsOf takes numbers and times as text, since the library would read -n 010 as octal.
func flagsOf(settings config.Set) []urfave.Flag {
	var flags []urfave.Flag
	for _, s := range settings {
		switch {
		case !s.IsFlag():
		case s.IsSwitch():
			flags = append(flags, &urfave.BoolFlag{Name: s.Name})
		case s.IsList():
			flags = append(flags, &urfave.StringSliceFlag{Name: s.Name, KeepSpace: true})
		default:
			flags = append(flags, &urfave.StringFlag{Name: s.Name})
		}
	}
	return flags
}

// prepare fills in the invocation for the command that was picked.
func prepare(in *Invocation, c Command, settings config.Set, parsed *urfave.Context) error {
	in.Command = c
	in.Settings = settings
	in.Operands = parsed.Args().Slice()
	in.Layers.Flags = givenFlags(parsed, settings)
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
		if in.Layers.Flags[name] != nil && !settings.Find(name).IsSwitch() {
			in.UI.Warn("--%s has no effect on %s", name, c.Name)
		}
	}
	return nil
}

func givenFlags(parsed *urfave.Context, settings config.Set) map[string][]string {
	given := map[string][]string{}
	for _, s := range settings {
		switch {
		case !s.IsFlag() || !parsed.IsSet(s.Name):
		case s.IsList():
			given[s.Name] = parsed.StringSlice(s.Name)
		default:
			given[s.Name] = []string{parsed.String(s.Name)}
		}
	}
	return given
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
