package config

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"loopty/internal/plan"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// MaxGoal is the size limit of a goal.
const MaxGoal = 512 << 10

// A Prompt is a prompt file: an optional header of settings, then the goal.
type Prompt struct {
	// Path is where the file is, or would be.
	Path string
	// Goal is what the agent is given: the body, then the header's keys that are not loopty's.
	Goal string
	// Missing is set if there is no such file.
	Missing bool

	// settings is the header's keys that are loopty's, each on the line that it has in the file.
	settings string
}

var standardStream = regexp.MustCompile(`^/(dev/(std|fd/)|proc/[^/]+/fd/)`)

// ReadPrompt reads a prompt file, which may be missing.
func ReadPrompt(path string, known Set) (Prompt, error) {
	prompt := Prompt{Path: path}

	if isStream(path) {
		return prompt, stage.Stopf(stage.Usage, "%s is not an ordinary file, so it cannot be guarded", text.Relative(path)).
			Hintf("pipe a goal to -g -")
	}

	source, err := text.ReadFile(path, text.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		prompt.Missing = true
		return prompt, nil
	}
	if err != nil {
		return prompt, stage.Stopf(stage.Usage, "%v", err).
			Hintf("a goal is a text file of at most %d KiB; have it name other files for the agent to read", MaxGoal>>10)
	}

	header := &promptHeader{known: known}
	body, err := text.DecodeHeader(source, header)
	if err != nil && opensWithSettings(source, known) {
		return prompt, stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).
			Hintf("end the settings with a line of three dashes")
	}
	if err != nil || header.isProse(body) {
		prompt.Goal = source
		return prompt, nil
	}

	settings, others := header.sorted()
	prompt.settings = settings
	prompt.Goal = withOtherKeys(body, others)
	return prompt, nil
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	return !info.Mode().IsRegular() || standardStream.MatchString(path)
}

// opensWithSettings reports whether a file's first paragraph has a setting, as a header that was never closed does.
func opensWithSettings(source string, known Set) bool {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(source), "\n\n")
	return known.HeadsText(paragraph + "\n---\n")
}

// withOtherKeys puts the keys after the body, so that the goal's first line stays its own.
func withOtherKeys(body, keys string) string {
	if keys == "" {
		return body
	}
	if strings.TrimSpace(body) == "" {
		return keys
	}
	return strings.TrimRight(body, "\n") + "\n\nThe header of the goal's file also says:\n\n" + text.Fence(keys) + "\n"
}

// HeadsText reports whether a text starts with a header that holds any of the settings.
func (set Set) HeadsText(source string) bool {
	header := &promptHeader{known: set}
	_, err := text.DecodeHeader(source, header)
	return err == nil && header.hasSettings()
}

// Check refuses a goal that is missing, empty or too large.
func (p Prompt) Check() error {
	file := text.Relative(p.Path)

	switch {
	case p.Missing:
		return stage.Stopf(stage.Usage, "there is no goal: %s does not exist", file).
			Hintf(`write one there, pass -g "your goal", or run loopty init`)
	case strings.TrimSpace(p.Goal) == "":
		return stage.Stopf(stage.Usage, "the goal is empty (%s)", file).
			Hintf(`say there what the agent should achieve, or pass -g "your goal"`)
	case len(p.Goal) > MaxGoal:
		return stage.Stopf(stage.Usage, "%s: the goal is larger than the limit of %d KiB", file, MaxGoal>>10).
			Hintf("have the goal name other files for the agent to read")
	}
	return nil
}

// Title is the goal's first line, by which the goal is known. A tick does not change it, and neither a
// rule nor the bracket that opens a JSON document counts as a line.
func (p Prompt) Title() string {
	for line := range strings.Lines(plan.Unticked(p.Goal)) {
		if strings.Trim(line, "-{[ \t\n") != "" {
			return strings.TrimSpace(line)
		}
	}
	return text.FirstLine(p.Goal)
}

// String is the prompt as a file: loopty's settings, then the goal.
func (p Prompt) String() string {
	settings := strings.Trim(p.settings, "\n")
	if settings == "" {
		return p.Goal
	}
	return "---\n" + settings + "\n---\n" + p.Goal
}
