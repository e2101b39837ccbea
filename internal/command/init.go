package command

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/config/infer"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

type initSettings struct {
	Backlog bool `flag:"backlog" file:"no" help:"also write an example backlog item, and the settings that find it"`
}

// Init writes a project's first files, among them the example goal.
func Init(exampleGoal string) cli.Command {
	s := new(initSettings)
	return cli.Command{
		Name:     "init",
		Summary:  "write an example goal and propose a verify command",
		Group:    cli.GroupSetup,
		Settings: []any{s},
		Action: func(_ context.Context, in *cli.Invocation) error {
			return initProject(in, exampleGoal, s.Backlog)
		},
	}
}

// What `init --backlog` writes.
const (
	examplePath = "backlog/example.md"
	exampleItem = `---
title: Say in the README how to run the tests
status: open
depends_on: []
---
Add a short section to README.md with the command that runs this project's tests.

Done when that command works in a fresh clone.
`
	exampleSettings = `# Where ` + "`loopty list` and `loopty ship`" + ` find work, first source first.
sources:
  - type: markdown
    path: backlog/*.md
  # - type: github
  #   label: loopty

# Who merges: manual (you do), when-green, when-green-and-approved or auto.
merge: manual
`
)

type initResult struct {
	Created []string `json:"created"`
	Kept    []string `json:"kept"`
	Verify  []string `json:"verify"`
	Setup   string   `json:"setup,omitempty"`
}

func initProject(in *cli.Invocation, exampleGoal string, backlog bool) error {
	p := in.Project
	usual := infer.Propose(p.Dir)
	result := initResult{Verify: usual.Lines(), Setup: usual.Setup}

	type file struct{ path, content string }
	files := []file{{p.GoalFile(), exampleGoal}, {p.ConfigFile(), firstConfig(p.Dir, usual)}}
	next := "Write your goal in " + text.Relative(p.GoalFile()) + ", then:\n  loopty doctor\n  loopty -n 5"
	if backlog {
		item := filepath.Join(p.Dir, examplePath)
		files[1].content += "\n" + exampleSettings
		files = append(files, file{item, exampleItem})
		next = "Write your items beside " + text.Relative(item) + " and commit them, then:\n" +
			"  loopty doctor\n  loopty list\n  loopty ship"
	}

	var lines []string
	for _, file := range files {
		created, err := createFile(file.path, file.content)
		if err != nil {
			return err
		}

		name := text.Relative(file.path)
		if created {
			result.Created = append(result.Created, name)
			lines = append(lines, "created  "+name)
		} else {
			result.Kept = append(result.Kept, name)
			lines = append(lines, "kept     "+name)
		}
	}
	if in.WantsJSON() {
		return in.UI.JSON(result)
	}

	keptConfig := slices.Contains(result.Kept, text.Relative(p.ConfigFile()))
	lines = append(lines, proposals(result, keptConfig, backlog)...)
	in.UI.Result(strings.Join(lines, "\n"))
	in.UI.Say("\n%s", next)
	return nil
}

// proposals says which settings init has chosen, and whether they were written.
func proposals(result initResult, keptConfig, backlog bool) []string {
	notWritten := ""
	if keptConfig {
		notWritten = " (not written, since config.yaml is yours)"
	}

	var lines []string
	for _, line := range result.Verify {
		lines = append(lines, "proposed verify: "+line+notWritten)
	}
	if result.Setup != "" {
		lines = append(lines, "proposed setup: "+result.Setup+notWritten)
	}
	if len(result.Verify) == 0 && !keptConfig {
		lines = append(lines, "found no test command: without one under `verify` in config.yaml, all work is kept")
	}
	if backlog && keptConfig {
		lines = append(lines, "proposed for config.yaml, which was left as it is:\n\n"+exampleSettings)
	}
	return lines
}

// firstConfig returns a first config.yaml for the project in dir.
func firstConfig(dir string, usual infer.Commands) string {
	settings := "# Any long flag of `loopty help run` can be a key here.\n\n" +
		"# Work reaches the branch only when these commands exit 0.\n"
	if verify := usual.Lines(); len(verify) > 0 {
		settings += "verify:\n  - " + strings.Join(verify, "\n  - ") + "\n"
	} else {
		settings += "# verify:\n#   - ./run-the-tests\n"
	}

	if usual.Setup != "" {
		settings += "\n# This installs the dependencies in each worktree and fresh clone.\nsetup: " + usual.Setup + "\n"
	}

	// A Node project's test runners, unlike others, look into folders whose names start with a dot.
	if text.Exists(filepath.Join(dir, "package.json")) {
		settings += "\n# Worktrees go outside the project, where no test runner finds their tests.\n" +
			"worktree-dir: " + run.DefaultUsersWorktrees + "\n"
	}
	return settings
}

// createFile writes a file unless something has that name already, and reports whether it did.
func createFile(path, content string) (bool, error) {
	if _, err := os.Lstat(path); err == nil {
		return false, nil
	}
	if err := text.WriteFile(path, []byte(content)); err != nil {
		return false, stage.Stopf(stage.Usage, "cannot create %s: %v", text.Relative(path), err).
			Hintf("its folder must be a folder that you may write to")
	}
	return true, nil
}
