package weakened

import (
	"regexp"
	"strings"
	"sync"
)

// A pattern is a regular expression that is compiled on first use, which keeps the program's start quick.
// The zero pattern matches nothing.
type pattern struct {
	source string
	regexp func() *regexp.Regexp
}

// lazy makes a pattern that matches any of the alternatives.
func lazy(alternatives ...string) pattern {
	source := strings.Join(alternatives, "|")
	return pattern{source, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })}
}

func (p pattern) defined() bool { return p.regexp != nil }

func (p pattern) in(s string) bool { return p.defined() && p.regexp().MatchString(s) }
