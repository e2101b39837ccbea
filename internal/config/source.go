package config

import "slices"

// A Source says who chose a value. A file that git tracks comes with every clone, so anybody may have written it.
// The other sources are the user's own.
type Source int

// The sources of a value.
const (
	Default Source = iota
	TrackedFile
	UntrackedFile
	Variable
	Flag
)

// A choice is what one layer gave a setting.
type choice struct {
	layer  layer
	origin string
	values []string
	// tracked says that the layer is a file that git tracks.
	tracked bool
}

// Source says where a setting has its value from. For a list that adds up, that is the highest layer with an item.
func (set Set) Source(name string) Source {
	s := set.Find(name)
	if s == nil || len(s.choices) == 0 {
		return Default
	}

	switch last := s.choices[len(s.choices)-1]; {
	case last.layer == fromFlag:
		return Flag
	case last.layer == fromVariable:
		return Variable
	case last.layer == fromDefault:
		return Default
	case last.tracked:
		return TrackedFile
	default:
		return UntrackedFile
	}
}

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
	s.layer = fromDefault
	s.choices = nil
}
