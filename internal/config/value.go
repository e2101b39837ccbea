package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopty/internal/text"
)

// set applies one layer's values, which win over those applied before.
func (s *Setting) set(c choice) error {
	origin, values := c.origin, c.values
	list, isList := s.value.Addr().Interface().(*[]string)

	switch {
	case isList && s.tag.Get("adds") != "":
		if len(*list) > 0 {
			origin = s.Origin + ", " + origin
		}
		*list = withNew(*list, values)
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

// withNew adds the values that are not blank and not in the list yet.
func withNew(list, values []string) []string {
	for _, value := range values {
		if strings.TrimSpace(value) != "" && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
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
		*field, err = s.wholeNumber(word)
	case *float64:
		*field, err = number(word)
	case *Margin:
		*field, err = parseMargin(word)
	default:
		typed, err = s.oneOf(typed)
		s.value.SetString(typed)
	}
	return err
}

// bound returns the number in a tag such as min, or 0.
func (s *Setting) bound(tag string) int {
	n, _ := strconv.Atoi(s.tag.Get(tag))
	return n
}

func (s *Setting) wholeNumber(word string) (int, error) {
	n, err := strconv.Atoi(word)
	if err != nil || n < s.bound("min") {
		return 0, fmt.Errorf("%q is not a whole number of %d or more", word, s.bound("min"))
	}
	return n, nil
}

func number(word string) (float64, error) {
	digits := strings.TrimSuffix(strings.TrimPrefix(word, "$"), "%")

	x, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) || x < 0 {
		return 0, fmt.Errorf("%q is not a number of 0 or more, such as 2.5", word)
	}
	return x, nil
}

// oneOf returns free text as it is, and otherwise one of the values that the setting allows.
func (s *Setting) oneOf(typed string) (string, error) {
	if s.tag.Get("oneof") == "" {
		return typed, nil
	}

	allowed := strings.Split(s.tag.Get("oneof"), "|")
	word := strings.TrimSpace(typed)
	if !slices.Contains(allowed, strings.ToLower(word)) {
		return "", fmt.Errorf("%q is not one of %s", word, strings.Join(allowed, ", "))
	}
	return strings.ToLower(word), nil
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
