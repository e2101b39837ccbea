package config

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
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

	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && (!info.Mode().IsRegular() || standardStream.MatchString(path)) {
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

	// A setting in the first paragraph shows that a header was meant, and never closed.
	firstParagraph, _, _ := strings.Cut(strings.TrimSpace(source), "\n\n")
	header := &promptHeader{known: known}
	body, err := text.DecodeHeader(source, header.decode)
	if err != nil && known.HeadsText(firstParagraph+"\n---\n") {
		return prompt, stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).
			Hintf("end the settings with a line of three dashes")
	}
	if err != nil || header.isProse(body) {
		prompt.Goal = source
		return prompt, nil
	}

	settings, others := header.sorted()
	prompt.settings = settings
	switch {
	case others == "":
		prompt.Goal = body
	case strings.TrimSpace(body) == "":
		prompt.Goal = others
	default:
		// The other keys go after the body, so that the goal's first line stays its own.
		prompt.Goal = strings.TrimRight(body, "\n") + "\n\nThe header of the goal's file also says:\n\n" +
			text.Fence(others) + "\n"
	}
	return prompt, nil
}

// HeadsText reports whether a text starts with a header that holds any of the settings.
func (set Set) HeadsText(source string) bool {
	header := &promptHeader{known: set}
	_, err := text.DecodeHeader(source, header.decode)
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

// A goal file is often written for another tool, whose header need not even be valid YAML. So the header
// is sorted key by key. A key that is a setting, or a slip for one, is loopty's and must be right. Any
// other is part of the goal.

// A promptHeader is the header of a prompt file.
type promptHeader struct {
	// known is the settings of all commands.
	known Set
	// source is the whole header, as written.
	source string
	// keys has each top-level key with its value. The first may be the comments before any key.
	keys []headerKey
}

// A headerKey is one key of a header.
type headerKey struct {
	// name is the key as a setting would be spelled, or "" for what stands before the first key.
	name string
	// lines is the key's line and all that follows it up to the next key.
	lines string
	// ours is set for a key that the settings are read from.
	ours bool
}

var (
	keyStart = regexp.MustCompile(`^(\s*)["']?([A-Za-z_][\w .-]*?)["']?\s*:`)

	// ordinaryWords are keys of other tools that are a setting's name, or one slip away from it.
	ordinaryWords = strings.Fields(`agents branches format goal goals labels mode models name prompt prompts
		reviewer reviews run tags task tests title tools`)
	// agentModes are what the editors' prompt files give as their agent.
	agentModes = strings.Fields("agent ask build edit explore general general-purpose plan")
)

// decode cuts a header into its keys, and decides whose each one is.
func (h *promptHeader) decode(source string) error {
	h.source = source
	h.keys = []headerKey{{ours: true}}
	indent := -1

	for line := range strings.Lines(source) {
		match := keyStart.FindStringSubmatch(line)
		if match != nil && (indent < 0 || len(match[1]) <= indent) {
			indent = len(match[1])
			h.keys = append(h.keys, headerKey{name: SettingName(match[2])})
		}
		h.keys[len(h.keys)-1].lines += line
	}

	for i, key := range h.keys[1:] {
		h.keys[i+1].ours = h.isOurs(key)
	}
	return nil
}

func (h *promptHeader) isOurs(key headerKey) bool {
	setting := h.known.named(key.name)
	isSetting := setting != nil && setting.isKey()

	if !isSetting && slices.Contains(ordinaryWords, key.name) {
		return false
	}
	if !isSetting {
		return text.Nearest(key.name, h.known.Names()) != ""
	}

	// These three names are common, and other tools give them values that mean nothing to loopty.
	switch value, isWord := key.word(); key.name {
	case "agent":
		isMode := slices.Contains(agentModes, value) && (h.has("description") || h.has("tools"))
		return isWord && !isMode
	case "model":
		return isWord && value != "inherit"
	case "tasks":
		return isWord
	}
	return true
}

// word returns the key's value in lower case, unless it is a list or a mapping. A value that cannot be
// read counts as a word, so that its error is reported.
func (k headerKey) word() (value string, isWord bool) {
	root, err := text.Mapping(k.lines)
	if err != nil || len(root.Content) < 2 {
		return "", true
	}

	node := root.Content[1]
	return strings.ToLower(node.Value), len(node.Content) == 0
}

func (h *promptHeader) has(name string) bool {
	return slices.ContainsFunc(h.keys, func(key headerKey) bool { return key.name == name })
}

// hasSettings reports whether any key is a setting that a file may hold, or a slip for one.
func (h *promptHeader) hasSettings() bool {
	return slices.ContainsFunc(h.keys, func(key headerKey) bool {
		near := h.known.named(text.Nearest(key.name, h.known.Names()))
		return key.ours && near != nil && near.isKey()
	})
}

// sorted returns loopty's keys, each on the line that it had, and the other keys.
func (h *promptHeader) sorted() (settings, others string) {
	for _, key := range h.keys {
		if key.ours {
			settings += key.lines
			continue
		}
		settings += strings.Repeat("\n", strings.Count(key.lines, "\n"))
		others += key.lines
	}
	return settings, others
}

// isProse tells text between two rules, such as "Note: ...", from another tool's header.
func (h *promptHeader) isProse(body string) bool {
	first := text.FirstLine(h.source)
	if h.hasSettings() || first == "" || first[0] == '#' {
		return false
	}

	startsLikeASentence := first[0] < 'a'
	return startsLikeASentence || strings.HasPrefix(first, "goal:") || strings.TrimSpace(body) == ""
}
