package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/ui"
)

// A command is one verb.
type command struct {
	name, summary string
	// operands is shown in the help, and says how many there may be: [OPTIONAL], REQUIRED, MANY...
	operands string
	// group heads the command in the help. A command with none is hidden.
	group string
	// settings are pointers to tagged structs, filled in before run is called.
	settings []any
	// files has config.yaml and the prompt file's header read too. Looking at a run never needs them.
	files bool
	// unprefixed names the settings whose variables also work without LOOPTY_.
	unprefixed []string
	// unused names the loop's settings that this flow has no use for. They are taken, so that one set of
	// flags serves every flow, but left out of the help.
	unused []string
	run    func(context.Context, *invocation) error
}

// The groups of commands.
const (
	groupLoop    = "The loop"
	groupControl = "See and control a run"
	groupSetup   = "Set up and check"
	groupFlows   = "Longer flows"
)

// An invocation is one use of the program.
type invocation struct {
	config.Output
	ui *ui.Printer
	// signalled ends at the first signal.
	signalled context.Context
	// args is the command line as typed, and dir the folder that it was typed in.
	args []string
	dir  string

	command  command
	operands []string
	layers   config.Layers
	settings config.Set
	project  project

	// runName is set once the command has become a run, which owes its listeners an end event.
	runName string
	notify  string
	// closing is the last screen, which follows the reason for the end.
	closing []string
}

func (c command) declare(output *config.Output) config.Set {
	return config.Declare(append(slices.Clone(c.settings), output)...)
}

// shown returns the settings for the help, the manual and completions.
func (c command) shown(settings config.Set) config.Set {
	return slices.DeleteFunc(settings, func(s *config.Setting) bool { return !s.IsFlag() || slices.Contains(c.unused, s.Name) })
}

// knownSettings returns the settings of every command.
func knownSettings() config.Set {
	var structs []any
	for _, c := range commands() {
		structs = append(structs, c.settings...)
	}
	return config.Declare(append(structs, new(config.Output))...)
}

func (in *invocation) dispatch(ctx context.Context) error {
	in.dir, _ = os.Getwd()
	line, err := parseArgs(in.args, commands())
	// A script that asked for JSON hears how a run ended, even if its settings could not be read.
	defer func() { in.Format = cmp.Or(line.format, os.Getenv("LOOPTY_FORMAT"), in.Format) }()
	if line.command.name == "run" && !line.help && !line.version {
		in.runName = defaultRun
	}
	if err != nil {
		return err
	}
	if line.version {
		in.ui.Result("loopty " + version)
		return nil
	}
	if line.help {
		in.ui.Result(help(line))
		return nil
	}
	for _, dir := range line.dirs {
		if err := os.Chdir(dir); err != nil {
			return stage.Stopf(stage.Usage, "-C: %v", err).Hintf("name a folder that exists")
		}
	}
	in.command, in.settings = line.command, line.command.declare(&in.Output)
	return newApp(in.command, in.settings, func(c *cli.Context) error {
		in.operands, in.layers.Flags = c.Args().Slice(), givenFlags(c, in.settings)
		if in.command.name == "run" && len(in.operands) > 0 {
			in.layers.Flags["prompt"] = in.operands
		}
		err := in.load()
		in.findNotify()
		if err != nil {
			return err
		}
		for _, name := range in.command.unused {
			// The switches among them ask for what the flow does anyway.
			if in.layers.Flags[name] != nil && !in.settings.Find(name).IsSwitch() {
				in.ui.Warn("--%s has no effect on %s", name, in.command.name)
			}
		}
		return in.command.run(ctx, in)
	}).Run(line.ordered())
}

// newApp describes a command to the command-line library.
func newApp(c command, settings config.Set, action cli.ActionFunc) *cli.App {
	verb := &cli.Command{Name: c.name, HideHelp: true, Action: action,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return stage.Stopf(stage.Usage, "%v", err).Hintf("see loopty help %s", c.name)
		}}
	for _, s := range settings {
		switch {
		case !s.IsFlag():
		case s.IsSwitch():
			verb.Flags = append(verb.Flags, &cli.BoolFlag{Name: s.Name})
		case s.IsList():
			verb.Flags = append(verb.Flags, &cli.StringSliceFlag{Name: s.Name, KeepSpace: true})
		default:
			verb.Flags = append(verb.Flags, &cli.StringFlag{Name: s.Name})
		}
	}
	return &cli.App{Name: "loopty", Commands: []*cli.Command{verb}, HideHelp: true, HideVersion: true,
		Writer: io.Discard, DisableSliceFlagSeparator: true, ExitErrHandler: func(*cli.Context, error) {}}
}

func givenFlags(c *cli.Context, settings config.Set) map[string][]string {
	given := map[string][]string{}
	for _, s := range settings {
		switch {
		case !s.IsFlag() || !c.IsSet(s.Name):
		case s.IsList():
			given[s.Name] = c.StringSlice(s.Name)
		default:
			given[s.Name] = []string{c.String(s.Name)}
		}
	}
	return given
}

// load finds the project and fills in the command's settings.
func (in *invocation) load() (err error) {
	in.layers.Unprefixed = in.command.unprefixed
	if err := in.settings.Load(in.layers); err != nil {
		return err
	}
	if in.project, err = findProject(); err != nil {
		return err
	}
	if in.ui.Quiet = in.Quiet; !in.command.files {
		return nil
	}
	if err := in.project.restoreAfterKills(in.ui); err != nil {
		return err
	}
	in.layers.Config, in.layers.Known = in.project.file("config.yaml"), knownSettings()
	return in.loadPrompt(in.promptPath())
}

// findNotify makes do with settings that were only partly read, so that a slip in them is not met with silence.
func (in *invocation) findNotify() {
	if s := in.settings.Find("notify"); s != nil && in.runName != "" && in.layers.Flags["dry-run"] == nil {
		in.notify = cmp.Or(slices.Concat(in.layers.Flags["notify"], []string{os.Getenv(s.Variable())}, s.Values())...)
	}
}

// loadPrompt reads a prompt file, and the settings again with its header among them.
func (in *invocation) loadPrompt(path string) (err error) {
	if in.layers.Prompt, err = config.ReadPrompt(path, in.layers.Known); err != nil {
		return err
	}
	err = in.settings.Load(in.layers)
	in.ui.Quiet = in.Quiet
	return err
}

// promptPath is the prompt file that the user named, or else the project's.
func (in *invocation) promptPath() string {
	named := slices.Concat(in.layers.Flags["prompt"], []string{os.Getenv("LOOPTY_PROMPT")})[0]
	if path, err := filepath.Abs(named); named != "" && err == nil {
		return path
	}
	return in.project.file("prompt.md")
}

// ownVariables names the variables that set this command up, and would mislead a loopty that an agent or a check
// starts. The choice of agent and model suits that one too.
func (in *invocation) ownVariables() []string {
	var names []string
	for _, s := range in.settings {
		if os.Getenv(s.Variable()) != "" && s.Group != "Agent" && s.Name != "model" {
			names = append(names, s.Variable())
		}
	}
	return names
}

func (in *invocation) wantsJSON() bool { return strings.EqualFold(in.Format, "json") }

// finish says why the command ended, and what to type next.
func (in *invocation) finish(stop *stage.Stop) {
	switch {
	case stop.Message == "":
	case stop.Code == stage.ExitOK:
		in.ui.Say("loopty: %s", stop.Message)
	default:
		in.ui.Error(stop.Message, stop.Hint)
	}
	for _, line := range in.closing {
		in.ui.Say("%s", line)
	}
	if in.runName != "" {
		in.emit(event{Event: "end", Reason: stop.Reason, ExitCode: &stop.Code, Message: stop.Message})
	}
}
