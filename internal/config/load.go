package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Layers is where settings come from.
type Layers struct {
	// Flags holds the values given on the command line, by name.
	Flags map[string][]string
	// Unprefixed names the settings whose variable also works without LOOPTY_.
	Unprefixed []string
	// Prompt is the prompt file, whose header is a layer.
	Prompt Prompt
	// Config is the path of config.yaml, which may be missing.
	Config string
	// Known is the settings of all commands, since the files serve them all.
	Known Set
	// Tracks reports whether git tracks one of those files. Without it, git tracks neither.
	Tracks func(path string) bool
}

const defaultOrigin = "default"

// Defaults gives every setting its default.
func (set Set) Defaults() error {
	for _, s := range set {
		s.reset()
		s.Passed = nil
		s.Ignored = nil

		if s.Default == "" {
			continue
		}
		if err := s.set(choice{origin: defaultOrigin, values: []string{s.Default}}); err != nil {
			return fmt.Errorf("the default of --%s: %w", s.Name, err)
		}
	}
	return nil
}

// Load sets every setting from its default and the layers.
func (set Set) Load(layers Layers) error {
	defer set.holdSandbox(layers)

	if err := set.Defaults(); err != nil {
		return err
	}
	source, err := text.ReadFile(layers.Config, text.MaxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stage.Stopf(stage.Usage, "%v", err).Hintf("settings are a short YAML file of `key: value` lines")
	}
	if err := set.loadFile(layers, ConfigFile, layers.Config, source); err != nil {
		return err
	}
	if err := set.loadFile(layers, Header, layers.Prompt.Path, layers.Prompt.settings); err != nil {
		return err
	}

	for _, s := range set {
		if err := s.loadVariableAndFlag(layers); err != nil {
			return err
		}
	}

	set.cancelRivals()
	return nil
}

// cancelRivals clears each setting whose opposite was given in a higher layer.
func (set Set) cancelRivals() {
	for _, s := range set {
		rival := set.Find(s.tag.Get("rival"))
		if rival != nil && set.Given(s.Name) && set.Source(rival.Name) > set.Source(s.Name) {
			s.value.SetZero()
			s.Origin = rival.Origin
		}
	}
}

func (s *Setting) loadVariableAndFlag(layers Layers) error {
	variable := s.Variable()
	if slices.Contains(layers.Unprefixed, s.Name) && os.Getenv(variable) == "" {
		variable = strings.TrimPrefix(variable, "LOOPTY_")
	}
	value := os.Getenv(variable)
	flag, flagged := layers.Flags[s.Name]

	// A variable that the flag replaces is not read, so a wrong one does no harm.
	replaced := flagged && !s.IsList()
	if value != "" && s.IsFlag() && !replaced {
		if err := s.setOrRefuse(Variable, variable, value); err != nil {
			return err
		}
	}

	if !flagged {
		return nil
	}
	return s.setOrRefuse(Flag, "--"+s.Name, flag...)
}

func (s *Setting) setOrRefuse(from Source, origin string, values ...string) error {
	if err := s.set(choice{source: from, origin: origin, values: values}); err != nil {
		return stage.Stopf(stage.Usage, "%s: %v", origin, err).Hintf("--%s %s: %s", s.Name, s.Arg, s.Help)
	}

	s.Passed = append(s.Passed, values...)
	return nil
}

// Restore gives a setting the values that an earlier invocation passed, unless this one passes it or its opposite.
// It reports whether it did.
func (set Set) Restore(name, origin string, values []string) (bool, error) {
	s := set.named(name)
	if s == nil || len(values) == 0 || len(s.Passed) > 0 {
		return false, nil
	}
	if rival := set.Find(s.tag.Get("rival")); rival != nil && len(rival.Passed) > 0 {
		return false, nil
	}

	if err := s.setOrRefuse(Flag, origin, values...); err != nil {
		return false, err
	}

	set.cancelRivals()
	return true, nil
}

// loadFile applies config.yaml, or the settings in a prompt file's header. Source is the YAML, whose line numbers are
// the file's. Each of its keys must be a setting of some command, and those of other commands are passed over.
func (set Set) loadFile(layers Layers, rank Source, path, source string) error {
	if source == "" {
		return nil
	}

	root, err := text.Mapping(source)
	if err != nil {
		return stage.Stopf(stage.Usage, "%s: %v", text.Relative(path), err).
			Hintf("write `key: value` lines, with quotes around a value that starts with * or holds a colon")
	}

	tracked := layers.Tracks != nil && layers.Tracks(path)
	lineOf := map[string]int{}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		name := SettingName(key.Value)
		origin := fmt.Sprintf("%s:%d", text.Relative(path), key.Line)

		switch known := layers.Known.named(name); {
		case known == nil:
			unknown := stage.Stopf(stage.Usage, "%s: unknown key %q", origin, key.Value)
			if near := text.Nearest(name, layers.Known.Names()); near != "" {
				return unknown.Hintf("did you mean %s?", near)
			}
			return unknown.Hintf("keys are the long flags that `loopty help run` lists")
		case !known.isKey():
			return stage.Stopf(stage.Usage, "%s: %s cannot be set in a file", origin, name).Hintf("pass --%s instead", name)
		case lineOf[name] > 0:
			return stage.Stopf(stage.Usage, "%s: %s is already set on line %d", origin, name, lineOf[name]).
				Hintf("keep one, or give one key a list")
		}
		lineOf[name] = key.Line

		s := set.named(name)
		if s == nil || !s.isKey() {
			continue
		}
		if err := s.setNode(choice{source: rank, origin: origin, tracked: tracked}, value, source); err != nil {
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

// setNode completes a file's choice with a value of its YAML source, and applies it.
func (s *Setting) setNode(c choice, value *yaml.Node, source string) (err error) {
	if !s.IsFlag() {
		s.value.Set(reflect.ValueOf(*value))
		s.Origin = c.origin
		s.choices = append(s.choices, c)
		return nil
	}

	if takesPairs := strings.Contains(s.Arg, "="); takesPairs && value.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(value.Content, 2) {
			c.values = append(c.values, pair[0].Value+"="+pair[1].Value)
		}
		return s.set(c)
	}

	// YAML reads the ! of `! grep TODO` as a tag and drops it, which would turn the check around.
	lines := strings.Split(source, "\n")
	startsWithMark := func(n *yaml.Node) bool {
		characters := []rune(lines[min(max(n.Line, 1), len(lines))-1])
		return n.Column >= 1 && n.Column <= len(characters) && characters[n.Column-1] == '!'
	}
	if startsWithMark(value) || slices.ContainsFunc(value.Content, startsWithMark) {
		return errors.New("put quotes around a value that starts with an exclamation mark")
	}

	if c.values, err = text.Strings(value); err != nil {
		return err
	}

	// YAML reads the shell's `[ -f x ]` as a list of one.
	isListOfOne := value.Style == yaml.FlowStyle && len(c.values) == 1
	if s.Arg == "CMD" && isListOfOne && strings.HasPrefix(c.values[0], "-") {
		return errors.New("put quotes around a command that starts with a bracket, or YAML takes it for a list")
	}
	return s.set(c)
}

// A Source is a place that gives settings. A higher one wins.
type Source int

// The sources of a value.
const (
	Default Source = iota
	ConfigFile
	Header
	Variable
	Flag
)

// IsFile reports whether the source is config.yaml or the prompt file's header.
func (s Source) IsFile() bool { return s == ConfigFile || s == Header }

// A choice is what one source gave a setting.
type choice struct {
	source Source
	origin string
	values []string
	// tracked says that the source is a file that git tracks. Such a file comes with every clone, so anybody may
	// have written it. The other sources are the user's own.
	tracked bool
}

// winner returns the choice that gave a setting its value. For a list that adds up, that is the highest one.
func (set Set) winner(name string) choice {
	s := set.Find(name)
	if s == nil || len(s.choices) == 0 {
		return choice{source: Default}
	}
	return s.choices[len(s.choices)-1]
}

// Source says where a setting has its value from.
func (set Set) Source(name string) Source { return set.winner(name).source }

// Given reports whether the user set a value, in any place.
func (set Set) Given(name string) bool { return set.Source(name) != Default }

// IsTracked reports whether a setting has its value from a file that git tracks.
func (set Set) IsTracked(name string) bool { return set.winner(name).tracked }

// IgnoreTracked gives a setting the value that it would have if no tracked file named it.
// It returns the file and line of each value that it left out, if that made a difference.
func (set Set) IgnoreTracked(name string) (origins []string) {
	s := set.Find(name)
	if s == nil || !s.IsFlag() {
		return nil
	}
	before := slices.Clone(s.Values())

	choices := s.choices
	s.reset()
	for _, c := range choices {
		if c.tracked {
			origins = append(origins, c.origin)
			continue
		}
		_ = s.set(c) // It was accepted when it was loaded.
	}
	set.cancelRivals()

	if slices.Equal(before, s.Values()) {
		return nil
	}
	return origins
}

// reset leaves the setting with no value, not even its default.
func (s *Setting) reset() {
	s.value.SetZero()
	s.Origin = defaultOrigin
	s.choices = nil
}

// beyondSandbox names the settings that open the sandbox further, or make loopty run or write something outside it.
var beyondSandbox = []string{"writable", "notify", "worktree-dir", "agent-path"}

// holdSandbox keeps the files that come with a clone from loosening a sandbox that a flag or a variable asks for.
//
// It reads the flag and the variable itself, since it is also called when a mistake in a file has cut loading short.
// --notify is told of that mistake.
func (set Set) holdSandbox(layers Layers) {
	sandbox := set.Find("sandbox")
	if sandbox == nil {
		return
	}

	word := os.Getenv(sandbox.Variable())
	for _, given := range layers.Flags[sandbox.Name] {
		word = given
	}
	if isAsked, _ := text.Bool(word); !isAsked {
		return
	}

	for _, name := range beyondSandbox {
		if s := set.Find(name); s != nil {
			s.Ignored = set.IgnoreTracked(name)
		}
	}
}

// OwnValues returns the values that the settings were given by anything but a tracked file.
func (set Set) OwnValues(names ...string) []string {
	var values []string
	for _, name := range names {
		if s := set.Find(name); s != nil {
			for _, c := range s.choices {
				if !c.tracked {
					values = append(values, c.values...)
				}
			}
		}
	}
	return values
}
