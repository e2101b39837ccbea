package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
	"loopty/internal/workspace/keep"
)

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

// findNotify makes do with settings that were only partly read, so that a slip in them is not met with silence.
func (in *Invocation) findNotify() {
	in.Events.Dir = in.Project.Dir

	s := in.Settings.Find("notify")
	if s == nil || in.Layers.Flags["dry-run"] != nil {
		return
	}
	in.Events.Notify = cmp.Or(slices.Concat(in.Layers.Flags["notify"], []string{os.Getenv(s.Variable())}, s.Values())...)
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
