package config

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// MaxGoal is the size limit of a goal.
const MaxGoal = 512 << 10

// A Prompt is a prompt file: an optional header of settings, then the goal.
type Prompt struct {
	Path, Header, Goal string
	Missing            bool
}

var standardStream = regexp.MustCompile(`^/(dev/(std|fd/)|proc/[^/]+/fd/)`)

// ReadPrompt reads a prompt file, which may be missing.
func ReadPrompt(path string, known Set) (Prompt, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && (!info.Mode().IsRegular() || standardStream.MatchString(path)) {
		return Prompt{Path: path}, stage.Stopf(stage.Usage, "%s is not an ordinary file, so it cannot be guarded", text.Relative(path)).Hintf("pipe a goal to -g -")
	}
	source, err := text.ReadFile(path, text.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Prompt{Path: path, Missing: true}, nil
	}
	if err != nil {
		return Prompt{Path: path}, stage.Stopf(stage.Usage, "%v", err).Hintf("a goal is a text file of at most %d KiB; have it name other files for the agent to read", MaxGoal>>10)
	}
	p := Prompt{Path: path}
	p.Header, p.Goal, err = text.Split(source)
	if err != nil && hasKey(strings.SplitN(strings.TrimSpace(source), "\n\n", 2)[0], known) {
		return p, stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).Hintf("end the settings with a line of three dashes")
	}
	if err != nil || (!hasKey(p.Header, known) && isProse(p.Header, p.Goal)) {
		p.Header, p.Goal = "", source
	}
	return p, nil
}

// HeadsText reports whether a text starts with a header that holds any of the settings.
func (set Set) HeadsText(source string) bool {
	header, _, _ := text.Split(source)
	return hasKey(header, set)
}

// hasKey reports whether any line starts with a setting's name, or a slip for one.
func hasKey(header string, known Set) bool {
	for line := range strings.Lines(header) {
		if key, _, ok := strings.Cut(line, ":"); ok {
			if near := text.Nearest(text.Key(key), known.Names()); near != "" && known.Find(near).tag.Get("file") != "no" {
				return true
			}
		}
	}
	return false
}

// isProse tells text between two rules, such as "Note: ...", from another tool's header.
func isProse(header, body string) bool {
	first := text.FirstLine(header)
	if first == "" || first[0] == '#' {
		return false
	}
	_, err := text.Mapping(header)
	return err != nil || first[0] < 'a' || strings.HasPrefix(first, "goal:") || strings.TrimSpace(body) == ""
}

// Check refuses a goal that is missing, empty or too large.
func (p Prompt) Check() error {
	switch file := text.Relative(p.Path); {
	case p.Missing:
		return stage.Stopf(stage.Usage, "there is no goal: %s does not exist", file).Hintf(`write one there, pass -g "your goal", or run loopty init`)
	case strings.TrimSpace(p.Goal) == "":
		return stage.Stopf(stage.Usage, "the goal is empty (%s)", file).Hintf(`say there what the agent should achieve, or pass -g "your goal"`)
	case len(p.Goal) > MaxGoal:
		return stage.Stopf(stage.Usage, "%s: the goal is larger than the limit of %d KiB", file, MaxGoal>>10).Hintf("have the goal name other files for the agent to read")
	}
	return nil
}

// Title is the goal's first line.
func (p Prompt) Title() string {
	return text.FirstLine(strings.TrimPrefix(strings.TrimSpace(p.Goal), "---\n"))
}

// String is the prompt as a file.
func (p Prompt) String() string {
	if p.Header == "" {
		return p.Goal
	}
	return "---\n" + strings.TrimLeft(p.Header, "\n") + "---\n" + p.Goal
}
