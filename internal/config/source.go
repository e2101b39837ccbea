package config

import "slices"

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
