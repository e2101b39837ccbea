package config

import (
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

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

// UnmarshalHeader implements text.Header.
func (h *promptHeader) UnmarshalHeader(source string) error {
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
