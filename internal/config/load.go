package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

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

// file returns the settings in one of the files as a layer.
func (l Layers) file(path, source string, rank Source) yamlFile {
	tracked := source != "" && l.Tracks != nil && l.Tracks(path)
	return yamlFile{path: path, source: source, rank: rank, tracked: tracked}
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
	if err := set.loadConfig(layers); err != nil {
		return err
	}

	header := layers.file(layers.Prompt.Path, layers.Prompt.settings, Header)
	if err := header.load(set, layers.Known); err != nil {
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

func (set Set) loadConfig(layers Layers) error {
	if layers.Config == "" {
		return nil
	}

	source, err := text.ReadFile(layers.Config, text.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return stage.Stopf(stage.Usage, "%v", err).Hintf("settings are a short YAML file of `key: value` lines")
	}

	return layers.file(layers.Config, source, ConfigFile).load(set, layers.Known)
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
		variable = variableCase(s.Name)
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
