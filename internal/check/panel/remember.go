package panel

// This file keeps a goal's checks from one invocation to the next.
//
// A flag lasts for one command line. Without this, the morning's plain `loopty` would commit the work that the night's
// --verify rejected. So a goal keeps each check that it was given until the same setting is given again. Only flags and
// variables are kept: a file speaks for itself, and a check that was taken out of one stays out.

import (
	"maps"
	"slices"

	"loopty/internal/config"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// kept names the settings that can reject work or hold a run open, and then those that say how they are applied.
// --on-fail and --allow-secret are left out: they can let through what a check has refused, which is for one command.
var kept = []string{
	"verify", "review", "protect", "strict-tests", "critic", "until", "minimize", "maximize",
	"min-gain", "samples", "known-failures", "retries", "clean-check", "check-timeout", "setup",
}

// given holds the values of settings, by name.
type given map[string][]string

// A Remembered is the checks that a run's goals were given.
type Remembered struct {
	// Goal names the latest goal, and Passed holds its checks.
	Goal   string `yaml:"goal"`
	Passed given  `yaml:"passed,omitempty"`
	// Others holds the checks of the run's other goals.
	Others map[string]given `yaml:"others,omitempty"`
	// Lapsed holds more checks of the latest goal, in a record that 0.3 wrote.
	Lapsed given `yaml:"lapsed,omitempty"`

	// previous is the record that Apply made this one from.
	previous *Remembered
}

// LoadRemembered reads a record. A run that has none gives the zero Record.
func LoadRemembered(file string) (Remembered, error) {
	record, err := run.Load[Remembered](file)
	if err != nil {
		return Remembered{}, stage.Stopf(stage.Usage, "the goal's checks cannot be read: %v", err).
			Hintf("delete that file, and give the checks again")
	}
	return record, nil
}

// RememberVerify makes a record for a run that 0.2 left, which noted only its verify commands. Those that the settings
// do not hold now are taken to have been flags.
func RememberVerify(goal string, verify []string, settings config.Set) Remembered {
	isCurrent := func(command string) bool { return slices.Contains(settings.Find("verify").Values(), command) }
	return Remembered{Goal: goal, Passed: given{"verify": slices.DeleteFunc(slices.Clone(verify), isCurrent)}}
}

// Save replaces the record in a file.
func (r Remembered) Save(file string) error { return run.Save(file, r) }

// Revert puts back the record that this one was made from.
func (r Remembered) Revert(file string) error { return r.previous.Save(file) }

// Apply gives the settings the checks that a goal had, where they bring none of their own. It returns the record
// to save once the run has started, and what came back as the user would type it.
func (r Remembered) Apply(goal string, settings config.Set) (next Remembered, restored []string, err error) {
	latest := given{}
	maps.Copy(latest, r.Lapsed)
	maps.Copy(latest, r.Passed)

	byGoal := map[string]given{r.Goal: latest}
	maps.Copy(byGoal, r.Others)

	next = Remembered{Goal: goal, Passed: given{}, Others: byGoal, previous: &r}
	for _, name := range kept {
		values := byGoal[goal][name]
		cameBack, err := settings.Restore(name, "remembered", values)
		if err != nil {
			return Remembered{}, nil, err
		}

		setting := settings.Find(name)
		if cameBack {
			restored = append(restored, flags(setting, values)...)
		}
		if len(setting.Passed) > 0 {
			next.Passed[name] = setting.Passed
		}
	}

	maps.DeleteFunc(next.Others, func(other string, checks given) bool { return other == goal || len(checks) == 0 })
	return next, restored, nil
}

// flags writes a setting as the user would type it. An empty value only took another away, and needs no mention.
func flags(setting *config.Setting, values []string) []string {
	var typed []string
	for _, value := range values {
		switch {
		case setting.IsSwitch() && value == "true":
			typed = append(typed, "--"+setting.Name)
		case setting.IsSwitch():
			typed = append(typed, "--"+setting.Name+"="+value)
		case value != "" || (setting.Name == "verify" && len(values) == 1):
			typed = append(typed, "--"+setting.Name+" "+text.Quote(text.Line(value, 200)))
		}
	}
	return typed
}
