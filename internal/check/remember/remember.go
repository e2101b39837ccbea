// Package remember keeps a goal's checks from one invocation to the next.
//
// A flag lasts for one command line. Without this, the morning's `loopty --resume` would commit the work that the
// night's --verify rejected. Only flags and variables are brought back: a file speaks for itself, and a check that
// was taken out of one stays out.
package remember

import (
	"maps"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// checks names the settings that can reject work or hold a run open.
var checks = []string{"verify", "review", "protect", "strict-tests", "critic", "until", "minimize", "maximize"}

// options names the settings that say how those checks are applied.
var options = []string{
	"min-gain", "samples", "known-failures", "retries", "clean-check", "check-timeout", "allow-secret", "on-fail",
	"setup",
}

// A Record is the checks of a goal's latest invocation.
type Record struct {
	// Goal is the goal's first line.
	Goal string `yaml:"goal"`
	// Active holds the values of each check that was on, wherever they came from.
	Active map[string][]string `yaml:"active,omitempty"`
	// Passed holds the checks and options that were given as flags or variables.
	Passed map[string][]string `yaml:"passed,omitempty"`
	// Lapsed holds what an earlier invocation passed and later ones left out. Only --resume brings it back.
	Lapsed map[string][]string `yaml:"lapsed,omitempty"`
}

// Load reads a record. A run that has none gives the zero Record.
func Load(file string) (Record, error) {
	var record Record

	if err := check.LoadState(file, &record); err != nil {
		return Record{}, stage.Stopf(stage.Usage, "the goal's checks cannot be read: %v", err).
			Hintf("delete that file, and give the checks again")
	}

	return record, nil
}

// FromVerify makes a record for a run that 0.2 left, which noted only its verify commands. Those that the settings
// do not hold now are taken to have been flags.
func FromVerify(goal string, verify []string, settings config.Set) Record {
	record := Record{Goal: goal, Active: map[string][]string{"verify": verify}}

	current := recordOf(goal, settings).Active["verify"]
	isCurrent := func(command string) bool { return slices.Contains(current, command) }
	if passed := slices.DeleteFunc(slices.Clone(verify), isCurrent); len(passed) > 0 {
		record.Passed = map[string][]string{"verify": passed}
	}

	return record
}

// Save replaces the record in a file.
func (r Record) Save(file string) error { return check.SaveState(file, r) }

// An Invocation is what decides whether the checks come back.
type Invocation struct {
	// Goal is the goal's first line.
	Goal string
	// Settings are the invocation's own, which Apply changes.
	Settings config.Set
	// Resume is --resume.
	Resume bool
	// Carrying is set if work that has not passed its checks is in the tree.
	Carrying bool
}

// An Outcome is what Apply did.
type Outcome struct {
	// Record is the one to save once the run has started.
	Record Record
	// Notice says which checks came back, and Warning which were dropped. Either may be empty.
	Notice  string
	Warning string
}

// Apply brings the checks back under --resume, or for carried work if the invocation has no checks of its own.
func (r Record) Apply(in Invocation) (Outcome, error) {
	sameGoal := r.Goal == in.Goal
	hasOwn := r.isReplacedBy(in.Settings)

	var outcome Outcome

	if sameGoal && (in.Resume || (in.Carrying && !hasOwn)) {
		restored, err := restore(in.Settings, r.remembered(in.Resume))
		if err != nil {
			return outcome, err
		}

		if len(restored) > 0 {
			outcome.Notice = "the last run's checks still apply: " + strings.Join(restored, " ")
		}
	}

	outcome.Record = recordOf(in.Goal, in.Settings)

	// One plain invocation is more likely a slip than a decision, so it does not make the goal forget.
	if sameGoal && !hasOwn && !in.Resume {
		outcome.Record.Lapsed = r.remembered(true)
	}

	if dropped := r.missingFrom(outcome.Record); len(dropped) > 0 {
		outcome.Warning = "the last run's checks are dropped: " + strings.Join(dropped, " ")
		if hasCheck(outcome.Record.Lapsed) {
			outcome.Warning += "; --resume brings back those that were flags"
		}
	}

	return outcome, nil
}

// remembered returns the values that the last invocation passed, and if asked also those that had lapsed by then.
func (r Record) remembered(withLapsed bool) map[string][]string {
	values := map[string][]string{}
	if withLapsed {
		maps.Copy(values, r.Lapsed)
	}
	maps.Copy(values, r.Passed)

	return values
}

func hasCheck(values map[string][]string) bool {
	return slices.ContainsFunc(checks, func(name string) bool { return len(values[name]) > 0 })
}

// Announce tells the user which checks came back, and which were dropped.
func (o Outcome) Announce(progress check.Progress) {
	if o.Notice != "" {
		progress.Log("checks", o.Notice)
	}

	if o.Warning != "" {
		progress.Warn("%s", o.Warning)
	}
}

// isReplacedBy reports whether the settings pass a check, or have one in a file that the record has not.
func (r Record) isReplacedBy(settings config.Set) bool {
	now := recordOf("", settings)

	return hasCheck(now.Passed) || len(now.missingFrom(r)) > 0
}

// restore brings back the checks and their options, and returns them as flags.
func restore(settings config.Set, values map[string][]string) ([]string, error) {
	var restored []string

	for _, name := range slices.Concat(checks, options) {
		done, err := settings.Restore(name, "remembered", values[name])
		if err != nil {
			return nil, err
		}

		if done {
			restored = append(restored, flags(name, values[name])...)
		}
	}

	return restored, nil
}

func recordOf(goal string, settings config.Set) Record {
	record := Record{Goal: goal, Active: map[string][]string{}, Passed: map[string][]string{}}

	for _, setting := range settings {
		isCheck := slices.Contains(checks, setting.Name)

		if len(setting.Passed) > 0 && (isCheck || slices.Contains(options, setting.Name)) {
			record.Passed[setting.Name] = setting.Passed
		}

		isOff := func(value string) bool { return value == "" || (setting.IsSwitch() && value == "false") }
		if values := slices.DeleteFunc(slices.Clone(setting.Values()), isOff); isCheck && len(values) > 0 {
			record.Active[setting.Name] = values
		}
	}

	return record
}

// missingFrom lists, as flags, the checks that are on in this record and not in the other.
func (r Record) missingFrom(other Record) []string {
	var missing []string

	for _, name := range checks {
		isInOther := func(value string) bool { return slices.Contains(other.Active[name], value) }
		missing = append(missing, flags(name, slices.DeleteFunc(slices.Clone(r.Active[name]), isInOther))...)
	}

	return missing
}

// flags writes a setting as the user would type it.
func flags(name string, values []string) []string {
	var typed []string

	for _, value := range values {
		isSwitch := value == "true" && slices.Contains([]string{"strict-tests", "critic", "known-failures"}, name)
		if isSwitch {
			typed = append(typed, "--"+name)
		} else if value != "" {
			typed = append(typed, "--"+name+" "+text.Quote(text.Line(value, 200)))
		}
	}

	return typed
}
