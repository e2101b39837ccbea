package cli

import (
	"cmp"
	"fmt"
	"strings"

	"loopty/internal/text"
)

type told struct {
	Run     string `json:"run"`
	Message string `json:"message"`
}

// Tell prints a command's result about a run, as a line or as JSON.
func (in *Invocation) Tell(run, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if in.WantsJSON() {
		return in.UI.JSON(told{Run: run, Message: message})
	}
	in.UI.Result(message)
	return nil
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

	result := dryRun{Prompt: prompt, Tasks: tasks}
	for _, s := range in.Settings {
		values := append([]string{}, s.Values()...)
		result.Settings = append(result.Settings, shownSetting{Name: s.Name, Values: values, Origin: s.Origin})
	}
	if in.WantsJSON() {
		return in.UI.JSON(result)
	}

	var b strings.Builder
	if len(tasks) > 0 {
		b.WriteString("--- the tasks ---\n" + strings.Join(tasks, "\n") + "\n\n")
	}
	if prompt != "" {
		b.WriteString("--- the first prompt ---\n" + strings.TrimRight(prompt, "\n") + "\n\n--- the settings ---\n")
	}
	for _, s := range result.Settings {
		value := cmp.Or(text.Line(strings.Join(s.Values, " | "), 400), "-")
		fmt.Fprintf(&b, "%-16s %-24s (%s)\n", s.Name, value, s.Origin)
	}
	in.UI.Result(b.String())
	return nil
}
