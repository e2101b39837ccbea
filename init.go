package main

import (
	"context"
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/flow/ship"
	"loopty/internal/setup"
	"loopty/internal/text"
)

//go:embed prompt.md.example
var examplePrompt string

func initCommand() command {
	var settings struct {
		Backlog bool `flag:"backlog" file:"no" help:"also write an example backlog item, and the settings that find it"`
	}
	return command{name: "init", group: groupSetup, summary: "write an example goal and propose a verify command", settings: []any{&settings},
		run: func(_ context.Context, in *invocation) error { return in.initProject(settings.Backlog) }}
}

func (in *invocation) initProject(backlog bool) error {
	result := struct {
		Created []string `json:"created"`
		Kept    []string `json:"kept"`
		Verify  []string `json:"verify"`
	}{[]string{}, []string{}, append([]string{}, setup.Propose(in.project.dir)...)}
	goal, config := in.project.file("prompt.md"), in.project.file("config.yaml")
	files := [][2]string{{goal, examplePrompt}, {config, setup.Config(result.Verify)}}
	next := "Write your goal in " + text.Relative(goal) + ", then:\n  loopty doctor\n  loopty -n 5"
	if backlog {
		item := filepath.Join(in.project.dir, ship.ExamplePath)
		files[1][1] += "\n" + ship.ExampleSettings
		files = append(files, [2]string{item, ship.ExampleItem})
		next = "Write your items beside " + text.Relative(item) + " and commit them, then:\n  loopty doctor\n  loopty list\n  loopty ship"
	}

	var lines []string
	for _, file := range files {
		created, err := setup.Create(file[0], file[1])
		if name := text.Relative(file[0]); err != nil {
			return err
		} else if created {
			result.Created, lines = append(result.Created, name), append(lines, "created  "+name)
		} else {
			result.Kept, lines = append(result.Kept, name), append(lines, "kept     "+name)
		}
	}
	if in.wantsJSON() {
		return in.ui.JSON(result)
	}
	kept := slices.Contains(result.Kept, text.Relative(config))
	for _, line := range result.Verify {
		if lines = append(lines, "proposed verify: "+line); kept {
			lines[len(lines)-1] += " (not written, since config.yaml is yours)"
		}
	}
	if len(result.Verify) == 0 && !kept {
		lines = append(lines, "found no test command: without one under `verify` in config.yaml, all work is kept")
	}
	if backlog && kept {
		lines = append(lines, "proposed for config.yaml, which was left as it is:\n\n"+ship.ExampleSettings)
	}
	in.ui.Result(strings.Join(lines, "\n"))
	in.ui.Say("\n%s", next)
	return nil
}
