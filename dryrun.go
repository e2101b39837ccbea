package main

import (
	"cmp"
	"fmt"
	"strings"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// dryRun prints the settings and the first prompt. It writes nothing but a goal given with -g.
func (in *invocation) dryRun(s *config.Loop, g *config.Goal, o runOptions) error {
	in.runName = ""
	r := in.project.run(cmp.Or(s.Branch, defaultRun))
	if err := cmp.Or(s.Validate(), check.ValidGlobs("protect", s.Protect)); err != nil {
		return err
	}
	if state := r.readLive(); o.prepare != nil && state.running() {
		return lockedBy(state.Process.PID)
	}
	j, err := readJournal(r.journalDir(), in.ui.Warn)
	if err != nil {
		return err
	}
	last := j.last(func(e *stage.Entry) bool { return e.Stage == goalKey })
	a := stage.Attempt{Last: last, Failed: last.Failed()}
	recall := newMemory(o.goal, j.entries).recall(j.entries, r.newControl().notes(), a, last.Outcome == stage.Carried)
	prompt, err := in.project.workPrompt(j.highest+1, budget(tally{}, s, 0), o.goal, describeChecks(s, g, nil)+recall)
	if err == nil && o.prepare != nil {
		err = o.prepare()
	}
	if err != nil {
		return err
	}
	return in.printSettings(prompt)
}

func (in *invocation) printSettings(prompt string) error {
	type setting struct {
		Name   string   `json:"name"`
		Values []string `json:"values"`
		Origin string   `json:"origin"`
	}
	var settings []setting
	var b strings.Builder
	for _, s := range in.settings {
		settings = append(settings, setting{s.Name, append([]string{}, s.Values()...), s.Origin})
		fmt.Fprintf(&b, "%-16s %-24s (%s)\n", s.Name, cmp.Or(text.Line(strings.Join(s.Values(), " | "), 400), "-"), s.Origin)
	}
	if in.wantsJSON() {
		return in.ui.JSON(struct {
			Settings []setting `json:"settings"`
			Prompt   string    `json:"prompt"`
		}{settings, prompt})
	}
	if prompt != "" {
		b.WriteString("\n--- the first prompt ---\n" + prompt)
	}
	in.ui.Result(b.String())
	return nil
}
