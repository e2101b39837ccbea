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
	// Prompt's header is a layer, and so is the file at Config, if there is one.
	Prompt Prompt
	Config string
	// Known is the settings of all commands, since the files serve them all.
	Known Set
}

const defaultOrigin = "default"

type layer int

// The layers, lowest first.
const (
	fromDefault layer = iota
	fromConfig
	fromHeader
	fromVariable
	fromFlag
)

// Defaults gives every setting its default.
func (set Set) Defaults() error {
	for _, s := range set {
		s.value.SetZero()
		if s.Origin, s.layer = "default", fromDefault; s.Default != "" {
			if err := s.set(fromDefault, "default", s.Default); err != nil {
				return fmt.Errorf("the default of --%s: %w", s.Name, err)
			}
		}
	}
	return nil
}

// Load sets every setting from its default and the layers.
func (set Set) Load(layers Layers) error {
	if err := set.Defaults(); err != nil {
		return err
	}
	if layers.Config != "" {
		source, err := text.ReadFile(layers.Config, text.MaxFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return stage.Stopf(stage.Usage, "%v", err).Hintf("settings are a short YAML file of `key: value` lines")
		}
		if err := set.loadYAML(layers.Config, source, layers.Known, fromConfig); err != nil {
			return err
		}
	}
	if err := set.loadYAML(layers.Prompt.Path, layers.Prompt.Header, layers.Known, fromHeader); err != nil {
		return err
	}
	for _, s := range set {
		if err := s.loadOutside(layers); err != nil {
			return err
		}
	}
	for _, s := range set {
		if rival := set.Find(s.tag.Get("rival")); rival != nil && s.layer > fromDefault && rival.layer > s.layer {
			s.value.SetZero()
			s.Origin = rival.Origin
		}
	}
	return nil
}

// loadOutside applies the variables and the flag.
func (s *Setting) loadOutside(layers Layers) error {
	apply := func(layer layer, origin string, values ...string) error {
		if err := s.set(layer, origin, values...); err != nil {
			return stage.Stopf(stage.Usage, "%s: %v", origin, err).Hintf("--%s %s: %s", s.Name, s.Arg, s.Help)
		}
		return nil
	}
	name := s.Variable()
	if slices.Contains(layers.Unprefixed, s.Name) && os.Getenv(name) == "" {
		name = variableCase(s.Name)
	}
	flag, flagged := layers.Flags[s.Name]
	if value := os.Getenv(name); value != "" && s.IsFlag() && (!flagged || s.IsList()) {
		if err := apply(fromVariable, name, value); err != nil {
			return err
		}
	}
	if !flagged {
		return nil
	}
	return apply(fromFlag, "--"+s.Name, flag...)
}

// loadYAML applies a file. A header may hold other tools' keys, so there only a near miss is an error.
func (set Set) loadYAML(file, source string, known Set, layer layer) error {
	if source == "" {
		return nil
	}
	file = text.Relative(file)
	root, err := text.Mapping(source)
	if err != nil {
		return stage.Stopf(stage.Usage, "%s: %v", file, err).Hintf("write `key: value` lines, with quotes around a value that starts with * or holds a colon")
	}
	seen, strict := map[string]int{}, layer == fromConfig
	for pair := range slices.Chunk(root.Content, 2) {
		name, origin := text.Key(pair[0].Value), fmt.Sprintf("%s:%d", file, pair[0].Line)
		declared := known.Find(name)
		near := text.Nearest(name, known.Names())
		switch {
		case declared != nil && declared.Name == name && declared.tag.Get("file") == "no" && (strict || name != "goal"):
			return stage.Stopf(stage.Usage, "%s: %s cannot be set in a file", origin, name).Hintf("pass --%s instead", name)
		case near == name && seen[name] > 0:
			return stage.Stopf(stage.Usage, "%s: %s is already set on line %d", origin, name, seen[name]).Hintf("keep one, or give one key a list")
		case near != name && near != "":
			return stage.Stopf(stage.Usage, "%s: unknown key %q", origin, pair[0].Value).Hintf("did you mean %s?", near)
		case near != name && strict:
			return stage.Stopf(stage.Usage, "%s: unknown key %q", origin, pair[0].Value).Hintf("keys are the long flags that `loopty help run` lists")
		}
		seen[name] = pair[0].Line
		if s := set.Find(name); s != nil && s.Name == name && s.tag.Get("file") != "no" {
			if err := s.loadNode(layer, origin, pair[1], source); err != nil {
				return stage.Stopf(stage.Usage, "%s: %s: %v", origin, name, err).Hintf("%s: %s", name, s.Help)
			}
		}
	}
	return nil
}

func (s *Setting) loadNode(layer layer, origin string, n *yaml.Node, source string) error {
	if !s.IsFlag() {
		s.value.Set(reflect.ValueOf(*n))
		s.Origin = origin
		return nil
	}
	if n.Kind == yaml.MappingNode && strings.Contains(s.Arg, "=") {
		var pairs []string
		for pair := range slices.Chunk(n.Content, 2) {
			pairs = append(pairs, pair[0].Value+"="+pair[1].Value)
		}
		return s.set(layer, origin, pairs...)
	}
	// YAML reads the ! of `! grep TODO` as a tag and drops it, which would turn the check around.
	lines := strings.Split(source, "\n")
	for _, item := range append([]*yaml.Node{n}, n.Content...) {
		if item.Line >= 1 && item.Line <= len(lines) {
			if line := []rune(lines[item.Line-1]); item.Column >= 1 && item.Column <= len(line) && line[item.Column-1] == '!' {
				return errors.New("put quotes around a value that starts with an exclamation mark")
			}
		}
	}
	values, err := text.Strings(n)
	if err != nil {
		return err
	}
	if n.Style == yaml.FlowStyle && s.Arg == "CMD" && len(values) == 1 && strings.HasPrefix(values[0], "-") {
		return errors.New("put quotes around a command that starts with a bracket, or YAML takes it for a list")
	}
	return s.set(layer, origin, values...)
}
