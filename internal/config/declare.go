package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/text"
)

// A Setting is one struct field, declared by these tags:
//
//	flag     the name, and after a comma the letter
//	help     one line; arg names the value, group the heading, and basic puts it in the short help
//	default  as a user would type it. A duration with a default above zero must stay so, unless min is 0
//	oneof    the values allowed, as a|b
//	min      the lowest number allowed; else 0
//	bare     the lowest duration allowed without a unit
//	adds     a list that adds up across the layers, instead of the highest layer winning
//	rival    a setting that cancels this one from a higher layer
//	file     "no" for a setting that cannot be in a file, "only" for a yaml.Node that config.yaml alone sets
type Setting struct {
	// Name is the long flag without its dashes, and the key in a file.
	Name string
	// Short is the flag's letter, if it has one.
	Short string
	// Arg names the value in the help, such as CMD. A switch has none.
	Arg string
	// Help says in one line what the setting does.
	Help string
	// Default is the value as a user would type it.
	Default string
	// Group is the heading under which the help lists the setting.
	Group string
	// Basic is "yes" for a flag that most people need, and "loop" for one that they need only in the plain loop.
	Basic string
	// Origin tells the user where the value came from.
	Origin string
	// Passed holds the values that came from a flag or a variable, and so from no file.
	Passed []string
	// Ignored holds the file and line of each value that was left out, since it would have loosened the sandbox.
	Ignored []string

	// choices is what each layer gave, the lowest first.
	choices []choice
	// tag has the rules that the value must keep.
	tag reflect.StructTag
	// value is the struct field itself.
	value reflect.Value
}

// A Set is the settings of one command.
type Set []*Setting

// Declare returns the settings in some pointers to structs. Of two with one name, the first counts.
func Declare(structs ...any) Set {
	var set Set
	for _, pointer := range structs {
		set = set.withFields(reflect.ValueOf(pointer).Elem(), "")
	}
	return set
}

// withFields adds a struct's settings. A field with no group of its own is in the struct's.
func (set Set) withFields(settings reflect.Value, outerGroup string) Set {
	for field, value := range settings.Fields() {
		group := cmp.Or(field.Tag.Get("group"), outerGroup)

		if field.Anonymous && value.Kind() == reflect.Struct {
			set = set.withFields(value, group)
		}

		setting := newSetting(field.Tag, value, group)
		if setting.Name != "" && set.Find(setting.Name) == nil {
			set = append(set, setting)
		}
	}
	return set
}

func newSetting(tag reflect.StructTag, value reflect.Value, group string) *Setting {
	name, short, _ := strings.Cut(tag.Get("flag"), ",")
	s := &Setting{
		Name:    name,
		Short:   short,
		Arg:     tag.Get("arg"),
		Help:    tag.Get("help"),
		Default: tag.Get("default"),
		Group:   group,
		Basic:   tag.Get("basic"),
		Origin:  defaultOrigin,
		tag:     tag,
		value:   value,
	}

	switch {
	case s.Arg != "" || s.IsSwitch():
	case tag.Get("oneof") != "":
		s.Arg = tag.Get("oneof")
	case value.Type() == reflect.TypeFor[time.Duration]():
		s.Arg = "TIME"
	default:
		s.Arg = "N"
	}
	return s
}

// Find returns the setting with that name or letter, or nil.
func (set Set) Find(name string) *Setting {
	for _, s := range set {
		if s.Name == name || (s.Short != "" && s.Short == name) {
			return s
		}
	}
	return nil
}

// named returns the setting with that name, or nil. A file cannot name a setting by its letter.
func (set Set) named(name string) *Setting {
	s := set.Find(name)
	if s == nil || s.Name != name {
		return nil
	}
	return s
}

// Names lists the settings' names.
func (set Set) Names() []string {
	names := make([]string, len(set))
	for i, s := range set {
		names[i] = s.Name
	}
	return names
}

// IsSwitch reports whether the flag takes no value.
func (s *Setting) IsSwitch() bool { return s.value.Kind() == reflect.Bool }

// IsList reports whether the flag may be repeated.
func (s *Setting) IsList() bool { return s.value.Kind() == reflect.Slice }

// IsFlag reports whether the setting has a flag and a variable.
func (s *Setting) IsFlag() bool { return s.tag.Get("file") != "only" }

// isKey reports whether a file may hold the setting.
func (s *Setting) isKey() bool { return s.tag.Get("file") != "no" }

// Variable is the setting's name in the environment.
func (s *Setting) Variable() string { return "LOOPTY_" + variableCase(s.Name) }

func variableCase(name string) string {
	return strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Values returns the value as a user would type it, one string for each item of a list.
func (s *Setting) Values() []string {
	switch v := s.value.Interface().(type) {
	case []string:
		return v
	case time.Duration:
		return []string{text.Duration(v)}
	case yaml.Node:
		return nil
	default:
		return []string{fmt.Sprint(v)}
	}
}
