package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A yamlFile is config.yaml, or the settings in a prompt file's header.
type yamlFile struct {
	// path names the file in errors.
	path string
	// source is the YAML, whose line numbers are the file's.
	source string
	// rank says which of the two it is.
	rank Source
	// tracked says that git tracks the file.
	tracked bool
}

func (f yamlFile) gives(origin string, values ...string) choice {
	return choice{source: f.rank, origin: origin, values: values, tracked: f.tracked}
}

// load applies the keys that are in set. Each key must be one of the known settings.
func (f yamlFile) load(set, known Set) error {
	if f.source == "" {
		return nil
	}

	root, err := text.Mapping(f.source)
	if err != nil {
		return stage.Stopf(stage.Usage, "%s: %v", text.Relative(f.path), err).
			Hintf("write `key: value` lines, with quotes around a value that starts with * or holds a colon")
	}

	lineOf := map[string]int{}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		name := SettingName(key.Value)
		origin := fmt.Sprintf("%s:%d", text.Relative(f.path), key.Line)

		if err := checkKey(key.Value, origin, known); err != nil {
			return err
		}
		if lineOf[name] > 0 {
			return stage.Stopf(stage.Usage, "%s: %s is already set on line %d", origin, name, lineOf[name]).
				Hintf("keep one, or give one key a list")
		}
		lineOf[name] = key.Line

		s := set.named(name)
		if s == nil || !s.isKey() {
			continue
		}
		if err := f.loadValue(s, origin, value); err != nil {
			return stage.Stopf(stage.Usage, "%s: %s: %v", origin, name, err).Hintf("%s: %s", name, s.Help)
		}
	}
	return nil
}

// SettingName gives the one spelling of a key. Other loop runners call the cap max_iterations.
func SettingName(key string) string {
	name := text.Key(key)
	if name == "max-iterations" {
		return "max-iters"
	}
	return name
}

// checkKey refuses a key that no file may hold.
func checkKey(key, origin string, known Set) error {
	name := SettingName(key)

	if s := known.named(name); s != nil {
		if !s.isKey() {
			return stage.Stopf(stage.Usage, "%s: %s cannot be set in a file", origin, name).Hintf("pass --%s instead", name)
		}
		return nil
	}

	unknown := stage.Stopf(stage.Usage, "%s: unknown key %q", origin, key)
	if near := text.Nearest(name, known.Names()); near != "" {
		return unknown.Hintf("did you mean %s?", near)
	}
	return unknown.Hintf("keys are the long flags that `loopty help run` lists")
}

func (f yamlFile) loadValue(s *Setting, origin string, value *yaml.Node) error {
	if !s.IsFlag() {
		s.value.Set(reflect.ValueOf(*value))
		s.Origin = origin
		s.choices = append(s.choices, f.gives(origin))
		return nil
	}

	takesPairs := strings.Contains(s.Arg, "=")
	if takesPairs && value.Kind == yaml.MappingNode {
		var pairs []string
		for pair := range slices.Chunk(value.Content, 2) {
			pairs = append(pairs, pair[0].Value+"="+pair[1].Value)
		}
		return s.set(f.gives(origin, pairs...))
	}

	// YAML reads the ! of `! grep TODO` as a tag and drops it, which would turn the check around.
	if f.startsWithMark(value) || slices.ContainsFunc(value.Content, f.startsWithMark) {
		return errors.New("put quotes around a value that starts with an exclamation mark")
	}

	values, err := text.Strings(value)
	if err != nil {
		return err
	}

	// YAML reads the shell's `[ -f x ]` as a list of one.
	isShellTest := s.Arg == "CMD" && value.Style == yaml.FlowStyle && len(values) == 1 && strings.HasPrefix(values[0], "-")
	if isShellTest {
		return errors.New("put quotes around a command that starts with a bracket, or YAML takes it for a list")
	}
	return s.set(f.gives(origin, values...))
}

// startsWithMark reports whether a value's first character in the file is an exclamation mark.
func (f yamlFile) startsWithMark(value *yaml.Node) bool {
	number := 0
	for line := range strings.Lines(f.source) {
		number++
		if number == value.Line {
			characters := []rune(line)
			return value.Column >= 1 && value.Column <= len(characters) && characters[value.Column-1] == '!'
		}
	}
	return false
}
