package config

import (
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
	Name, Short, Arg, Help, Default, Group string
	Basic                                  bool
	// Origin says where the value came from.
	Origin string

	// layer counts up from the default, 0, to the flag.
	layer int
	tag   reflect.StructTag
	value reflect.Value
}

// A Set is the settings of one command.
type Set []*Setting

// Declare returns the settings in some pointers to structs. Of two with one name, the first counts.
func Declare(structs ...any) Set {
	var set Set
	for _, s := range structs {
		set.declare(reflect.ValueOf(s).Elem(), "")
	}
	return set
}

func (set *Set) declare(v reflect.Value, group string) {
	for field, value := range v.Fields() {
		name, short, _ := strings.Cut(field.Tag.Get("flag"), ",")
		own := group
		if g := field.Tag.Get("group"); g != "" {
			own = g
		}
		if field.Anonymous && value.Kind() == reflect.Struct {
			set.declare(value, own)
		}
		if name == "" || set.Find(name) != nil {
			continue
		}
		s := &Setting{Name: name, Short: short, Arg: field.Tag.Get("arg"), Help: field.Tag.Get("help"), Group: own,
			Default: field.Tag.Get("default"), Basic: field.Tag.Get("basic") != "", Origin: "default", tag: field.Tag, value: value}
		switch {
		case s.Arg != "" || s.IsSwitch():
		case field.Tag.Get("oneof") != "":
			s.Arg = field.Tag.Get("oneof")
		case field.Type == reflect.TypeFor[time.Duration]():
			s.Arg = "TIME"
		default:
			s.Arg = "N"
		}
		*set = append(*set, s)
	}
}

// Find returns the setting with that name or letter, or nil.
func (set Set) Find(name string) *Setting {
	i := slices.IndexFunc(set, func(s *Setting) bool { return s.Name == name || (s.Short != "" && s.Short == name) })
	if i < 0 {
		return nil
	}
	return set[i]
}

// Given reports whether the user set a value, in any layer.
func (set Set) Given(name string) bool {
	s := set.Find(name)
	return s != nil && s.Origin != "default"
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

// Variable is the setting's name in the environment.
func (s *Setting) Variable() string { return "LOOPTY_" + shout(s.Name) }

func shout(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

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

// set applies one layer, which wins over those applied before it.
func (s *Setting) set(layer int, origin string, values ...string) error {
	if list, ok := s.value.Addr().Interface().(*[]string); ok {
		if s.tag.Get("adds") == "" {
			*list = nil
		} else if len(*list) > 0 {
			origin = s.Origin + ", " + origin
		}
		for _, v := range values {
			if s.tag.Get("adds") == "" || (strings.TrimSpace(v) != "" && !slices.Contains(*list, v)) {
				*list = append(*list, v)
			}
		}
	} else if len(values) > 1 {
		return errors.New("takes one value, not a list")
	} else if len(values) == 0 {
		return nil
	} else if err := s.parse(values[0]); err != nil {
		return err
	}
	s.Origin, s.layer = origin, layer
	return nil
}

func (s *Setting) parse(raw string) error {
	word := strings.TrimSpace(raw)
	lowest, _ := strconv.Atoi(s.tag.Get("min"))
	switch v := s.value.Addr().Interface().(type) {
	case *bool:
		on, err := text.Bool(word)
		*v = on
		return err
	case *time.Duration:
		d, err := s.duration(word)
		*v = d
		return err
	case *int:
		n, err := strconv.Atoi(word)
		if *v = n; err != nil || n < lowest {
			return fmt.Errorf("%q is not a whole number of %d or more", word, lowest)
		}
	case *float64:
		x, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimPrefix(word, "$"), "%"), 64)
		if *v = x; err != nil || math.IsNaN(x) || math.IsInf(x, 0) || x < 0 || (s.Name == "min-gain" && strings.HasSuffix(word, "%")) {
			return fmt.Errorf("%q is not a number of 0 or more, such as 2.5", word)
		}
	default:
		if allowed := s.tag.Get("oneof"); allowed != "" {
			if raw = strings.ToLower(word); !slices.Contains(strings.Split(allowed, "|"), raw) {
				return fmt.Errorf("%q is not one of %s", word, strings.ReplaceAll(allowed, "|", ", "))
			}
		}
		s.value.SetString(raw)
	}
	return nil
}

func (s *Setting) duration(word string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(word, " ", ""))
	if spelled == "off" || spelled == "none" {
		spelled = "0"
	}
	if seconds, err := strconv.Atoi(spelled); err == nil {
		if lowest, _ := strconv.Atoi(s.tag.Get("bare")); seconds > 0 && seconds < lowest {
			return 0, fmt.Errorf("%d needs a unit: %ds or %dm?", seconds, seconds, seconds) //nolint:staticcheck // It is a question.
		}
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a time such as 90s, 10m or 1h30m", word)
	}
	if d == 0 && s.Default != "" && s.Default != "0s" && s.tag.Get("min") != "0" {
		return 0, errors.New("must be more than 0")
	}
	return d, nil
}
