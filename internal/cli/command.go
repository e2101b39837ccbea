// Package cli turns a command line into a call of one command, with its settings filled in, and ends the process
// with that command's reason and exit code. It also writes the help and the manual.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
	"golang.org/x/term"

	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/proc/sandbox"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
	"loopty/internal/workspace/keep"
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

// settings returns the settings of all the commands.
func (t table) settings() config.Set {
	var structs []any
	for _, c := range t {
		structs = append(structs, c.Settings...)
	}
	return config.Declare(append(structs, new(config.Output))...)
}

// An Invocation is one use of the program: what was asked for, and where the answer goes.
type Invocation struct {
	Version  string
	Command  Command
	Operands []string
	Project  run.Project
	// Subproject is the folder that a flow was started for, from the project's, if it is not the project's own.
	Subproject string

	// Settings holds the command's settings, and Layers is where they came from.
	Settings config.Set
	Layers   config.Layers
	Output   config.Output

	UI     *ui.Printer
	Events *progress.Events
	// Closing is the last screen, which follows the reason for the end.
	Closing []string

	commands table
	line     commandLine
	parsed   *urfave.Context
}

// load finds the project and fills in the command's settings.
func (in *Invocation) load() error {
	in.Layers.Unprefixed = in.Command.Unprefixed
	if err := in.Settings.Load(in.Layers); err != nil {
		return err
	}
	in.UI.Quiet = in.Output.Quiet

	found, err := run.Find()
	if err != nil {
		return err
	}
	in.Project = found
	if in.Command.InSubproject {
		in.findSubproject()
	}

	if !in.Command.ReadsFiles {
		return nil
	}
	if err := keep.RestoreAfterKills(in.Project, in.UI.Warn); err != nil {
		return err
	}
	return in.LoadFiles(in.PromptPath())
}

// findSubproject makes a monorepo's subfolder the project. A project above it that has settings
// stays the project, since its --protect and its checks must not be lost.
func (in *Invocation) findSubproject() {
	here, _ := filepath.Abs(".") // The project was found from there.
	here, _ = filepath.EvalSymlinks(here)

	switch folder := infer.Subproject(here, in.Project.Dir); {
	case folder == "":
	case text.Exists(in.Project.ConfigFile()) || text.Exists(in.Project.PromptsDir()):
		in.Subproject, _ = filepath.Rel(in.Project.Dir, folder)
	default:
		in.Project.Dir = folder
	}
}

// LoadFiles reads the settings again, with config.yaml and a prompt file's header among them.
func (in *Invocation) LoadFiles(promptPath string) error {
	in.Layers.Config = in.Project.ConfigFile()
	in.Layers.Known = in.KnownSettings()
	if repo := in.Project.Repo; repo != nil {
		in.Layers.Tracks = repo.Tracks
	}

	prompt, err := config.ReadPrompt(promptPath, in.Layers.Known)
	in.Layers.Prompt = prompt
	if err != nil {
		return err
	}

	err = in.Settings.Load(in.Layers)
	in.UI.Quiet = in.Output.Quiet
	return err
}

// KnownSettings returns the settings of every command, since the files serve them all.
func (in *Invocation) KnownSettings() config.Set { return in.commands.settings() }

// Elsewhere returns the invocation as it would be in another folder, with that project's settings filled in.
func (in *Invocation) Elsewhere(dir string, settings []any) (*Invocation, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	if err := os.Chdir(dir); err != nil {
		return nil, stage.Stopf(stage.Usage, "%v", err).Hintf("name the folder of each project")
	}

	there := *in
	there.Settings = config.Declare(append(settings, &there.Output)...)
	if err := there.load(); err != nil {
		return nil, err
	}
	return &there, os.Chdir(here)
}

// PromptPath is the prompt file that the user named, or else the project's.
func (in *Invocation) PromptPath() string {
	named := os.Getenv("LOOPTY_PROMPT")
	if given := in.Layers.Flags["prompt"]; len(given) > 0 {
		named = given[0]
	}

	if path, err := filepath.Abs(named); named != "" && err == nil {
		return path
	}
	return in.Project.GoalFile()
}

// PathOf makes a setting's path absolute. One that a file gave starts from the project's folder.
func (in *Invocation) PathOf(setting, path string) string {
	if in.Settings.Source(setting).IsFile() && !filepath.IsAbs(path) {
		return filepath.Join(in.Project.Dir, path)
	}

	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	return absolute
}

// OwnVariables names the variables that set this command up, and would mislead a loopty that an agent or a check
// starts. The choice of agent and model suits that one too.
func (in *Invocation) OwnVariables() []string {
	var names []string
	for _, s := range in.Settings {
		choosesAgent := s.Group == "Agent" || s.Name == "model"
		if os.Getenv(s.Variable()) != "" && !choosesAgent {
			names = append(names, s.Variable())
		}
	}
	return names
}

// WantsJSON reports whether results are for a script.
func (in *Invocation) WantsJSON() bool { return strings.EqualFold(in.Output.Format, "json") }

// commandSettings are the settings that hold command lines, which reports and pull requests quote.
var commandSettings = []string{"verify", "review", "setup", "until", "minimize", "maximize", "agent", "agent-arg"}

// secretSettings shares its names with the loop's, so that every command follows them, whether or not it has the flags.
type secretSettings struct {
	AllowSecret []string `flag:"allow-secret" adds:"yes"`
	Writable    []string `flag:"writable" adds:"yes"`
}

// GuardSecrets learns the secrets of the user's checkout and settings, which nothing that loopty writes then repeats.
func (in *Invocation) GuardSecrets() {
	var s secretSettings
	_ = config.Declare(&s).Load(in.Layers) // A mistake in the settings is the command's to report.

	in.Project.Anchor(s.AllowSecret)
	secret.LearnCheckout(in.Project.Git(), s.AllowSecret)

	for _, setting := range in.Settings {
		if slices.Contains(commandSettings, setting.Name) {
			secret.NoteCommands(setting.Values())
		}
	}
}

// WithheldTokens names the tokens of forges and Jira, which no agent or check gets, in the sandbox or out of it.
// It leaves out those of a login that the user gave back with --writable. A tracked file cannot do that.
func (in *Invocation) WithheldTokens() []string {
	settings := config.Declare(new(secretSettings))
	_ = settings.Load(in.Layers) // A mistake in the settings is the command's to report.

	named, _ := sandbox.Named(settings.OwnValues("writable"), in.Project.Dir) // So is a path that is missing.
	givenBack := sandbox.GivenBack(named)
	return slices.DeleteFunc(slices.Clone(secret.ForgeTokens), func(name string) bool {
		return slices.Contains(givenBack, name)
	})
}

// ReadStdin reads a goal or a request, unless a signal comes first.
func (in *Invocation) ReadStdin(ctx context.Context) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		in.UI.Say("Type it, and end with Ctrl+D.")
	}

	var words string
	read := make(chan error, 1)
	go func() {
		var err error
		words, err = text.Read(os.Stdin, config.MaxGoal)
		read <- err
	}()

	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return "", stage.Stopf(stage.Usage, "the goal on stdin: %v", err).
				Hintf("have the goal name other files for the agent to read")
		}
		return words, nil
	}
}

// Print prints a command's result: the value if a script asked for JSON, and otherwise the words.
func (in *Invocation) Print(value any, words string) error {
	if in.WantsJSON() {
		return in.UI.JSON(value)
	}
	in.UI.Result(words)
	return nil
}

// Tell prints a result about a run that is only a message.
func (in *Invocation) Tell(run, format string, args ...any) error {
	told := struct {
		Run     string `json:"run"`
		Message string `json:"message"`
	}{run, fmt.Sprintf(format, args...)}
	return in.Print(told, told.Message)
}

type dryRun struct {
	Settings []shownSetting `json:"settings"`
	Prompt   string         `json:"prompt"`
	Tasks    []string       `json:"tasks"`
}

type shownSetting struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
	Origin string   `json:"origin"`
}

// PrintDryRun prints the lines that list a plan's tasks, the first prompt, and every setting with its origin.
func (in *Invocation) PrintDryRun(prompt string, tasks ...string) error {
	in.UI.Say("loopty: this is a dry run: no agent or check is started, but -g still writes the goal")

	var b strings.Builder
	if len(tasks) > 0 {
		b.WriteString("--- the tasks ---\n" + strings.Join(tasks, "\n") + "\n\n")
	}
	if prompt != "" {
		b.WriteString("--- the first prompt ---\n" + strings.TrimRight(prompt, "\n") + "\n\n--- the settings ---\n")
	}
	result := dryRun{Prompt: prompt, Tasks: tasks}
	for _, s := range in.Settings {
		result.Settings = append(result.Settings, shownSetting{Name: s.Name, Values: s.Values(), Origin: s.Origin})
		value := cmp.Or(text.Line(strings.Join(s.Values(), " | "), 400), "-")
		fmt.Fprintf(&b, "%-16s %-24s (%s)\n", s.Name, value, s.Origin)
	}
	return in.Print(result, b.String())
}
