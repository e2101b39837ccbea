package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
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
		tag := field.Tag
		group := cmp.Or(tag.Get("group"), outerGroup)
		if field.Anonymous && value.Kind() == reflect.Struct {
			set = set.withFields(value, group)
		}

		name, short, _ := strings.Cut(tag.Get("flag"), ",")
		if name == "" || set.Find(name) != nil {
			continue
		}

		usualArg := "N"
		switch value.Interface().(type) {
		case bool:
			usualArg = ""
		case time.Duration:
			usualArg = "TIME"
		}
		set = append(set, &Setting{
			Name:    name,
			Short:   short,
			Arg:     cmp.Or(tag.Get("arg"), tag.Get("oneof"), usualArg),
			Help:    tag.Get("help"),
			Default: tag.Get("default"),
			Group:   group,
			Basic:   tag.Get("basic"),
			Origin:  defaultOrigin,
			tag:     tag,
			value:   value,
		})
	}
	return set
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
func (s *Setting) Variable() string {
	return "LOOPTY_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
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

// set applies one layer's values, which win over those applied before.
func (s *Setting) set(c choice) error {
	origin, values := c.origin, c.values
	list, isList := s.value.Addr().Interface().(*[]string)

	switch {
	case isList && s.tag.Get("adds") != "":
		if len(*list) > 0 {
			origin = s.Origin + ", " + origin
		}
		for _, value := range values {
			if strings.TrimSpace(value) != "" && !slices.Contains(*list, value) {
				*list = append(*list, value)
			}
		}
	case isList:
		*list = append([]string(nil), values...)
	case len(values) == 0:
		return nil
	case len(values) > 1:
		return errors.New("takes one value, not a list")
	default:
		if err := s.parse(values[0]); err != nil {
			return err
		}
	}

	s.Origin = origin
	s.choices = append(s.choices, c)
	return nil
}

// parse sets the field from a value as the user typed it.
func (s *Setting) parse(typed string) error {
	word := strings.TrimSpace(typed)

	var err error
	switch field := s.value.Addr().Interface().(type) {
	case *bool:
		*field, err = text.Bool(word)
	case *time.Duration:
		*field, err = s.duration(word)
	case *int:
		if *field, err = strconv.Atoi(word); err != nil || *field < s.bound("min") {
			return fmt.Errorf("%q is not a whole number of %d or more", word, s.bound("min"))
		}
	case *float64:
		*field, err = number(word)
	case *Margin:
		*field, err = parseMargin(word)
	default:
		// Free text stays as it was typed, and a choice may be typed in any case.
		if oneOf := s.tag.Get("oneof"); oneOf != "" {
			allowed := strings.Split(oneOf, "|")
			if typed = strings.ToLower(word); !slices.Contains(allowed, typed) {
				return fmt.Errorf("%q is not one of %s", word, strings.Join(allowed, ", "))
			}
		}
		s.value.SetString(typed)
	}
	return err
}

// bound returns the number in a tag such as min, or 0.
func (s *Setting) bound(tag string) int {
	n, _ := strconv.Atoi(s.tag.Get(tag))
	return n
}

func number(word string) (float64, error) {
	digits := strings.TrimSuffix(strings.TrimPrefix(word, "$"), "%")

	x, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) || x < 0 {
		return 0, fmt.Errorf("%q is not a number of 0 or more, such as 2.5", word)
	}
	return x, nil
}

func (s *Setting) duration(word string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(word, " ", ""))
	if spelled == "off" || spelled == "none" {
		spelled = "0"
	}

	// A bare number is seconds, unless it is so small that it may have meant minutes.
	if seconds, err := strconv.Atoi(spelled); err == nil {
		if seconds > 0 && seconds < s.bound("bare") {
			return 0, fmt.Errorf("%[1]d needs a unit: %[1]ds or %[1]dm?", seconds) //nolint:staticcheck // It is a question.
		}
		spelled += "s"
	}

	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a time such as 90s, 10m or 1h30m", word)
	}

	mayBeZero := s.Default == "" || s.Default == "0s" || s.tag.Get("min") == "0"
	if d == 0 && !mayBeZero {
		return 0, errors.New("must be more than 0")
	}
	return d, nil
}

// A Margin is a difference between two scores: in the metric's own unit, or as a share of the score to beat.
type Margin struct {
	// Amount is the number that the user gave.
	Amount float64
	// Percent is set if a percent sign followed it.
	Percent bool
}

// Of returns the margin in the metric's own unit.
func (m Margin) Of(score float64) float64 {
	if m.Percent {
		return math.Abs(score) * m.Amount / 100
	}
	return m.Amount
}

func (m Margin) String() string {
	if m.Percent {
		return text.Number(m.Amount) + "%"
	}
	return text.Number(m.Amount)
}

func parseMargin(word string) (Margin, error) {
	digits, percent := strings.CutSuffix(word, "%")

	amount, err := number(strings.TrimSpace(digits))
	if err != nil || strings.Contains(digits, "%") {
		return Margin{}, fmt.Errorf("%q is not a number of 0 or more, or a percentage, such as 2.5 or 5%%", word)
	}
	return Margin{Amount: amount, Percent: percent}, nil
}
