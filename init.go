package main

import (
	"context"
	_ "embed"
	"strings"

	"loopty/internal/setup"
	"loopty/internal/text"
)

//go:embed prompt.md.example
var examplePrompt string

func initCommand() command {
	return command{name: "init", group: groupSetup, summary: "write an example goal and propose a verify command",
		run: func(_ context.Context, in *invocation) error {
			return in.initProject()
		}}
}

func (in *invocation) initProject() error {
	result := struct {
		Created []string `json:"created"`
		Kept    []string `json:"kept"`
		Verify  []string `json:"verify"`
	}{[]string{}, []string{}, append([]string{}, setup.Propose(in.project.dir)...)}
	files := [][2]string{{in.project.file("prompt.md"), examplePrompt}, {in.project.file("config.yaml"), setup.Config(result.Verify)}}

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
	for _, line := range result.Verify {
		lines = append(lines, "proposed verify: "+line)
	}
	if len(result.Verify) == 0 {
		lines = append(lines, "found no test command: without one under `verify` in config.yaml, all work is kept")
	}
	in.ui.Result(strings.Join(lines, "\n"))
	in.ui.Say("\nWrite your goal in %s, then:\n  loopty doctor\n  loopty -n 5", text.Relative(files[0][0]))
	return nil
}
