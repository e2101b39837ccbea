package weakened

import (
	"context"
	"slices"
	"strings"
)

// A marker keeps a test from running or from failing.
type marker struct {
	in          *unit
	line        int
	text        string
	conditional bool   // such as a skip on one platform, which is honest on a new test
	subtest     string // the name of the Go subtest or row that holds it, as a value
}

var (
	conditional = lazy(
		`\b(if|unless|except|rescue)\b`,
		`(?i:skip(if|unless)|runIf|importorskip|assum|go:build|feature|cfg_attr|abled(On|If|For))`,
		`(?i:should_panic|expected\b|catch|recover|suppress)`)
	constantly = lazy(`\bonly\b`, `(?i:if[ (]true\b|go:build ignore)`)
	bareReturn = lazy(`(?:\n|\)|:)(return)(?:[;\n}]|$| if\b| unless\b| Ok\(\(\)\))`)
)

func (o *outline) gatherMarkers(ctx context.Context) {
	s := o.source
	for _, match := range s.language.marker().FindAllStringIndex(s.code, -1) {
		i := s.at(match[0])
		text := strings.Trim(strings.ReplaceAll(s.code[match[0]:match[1]], "\n", ""), `"(),{ `)
		if o.owners[i] != nil && ctx.Err() == nil && text != "//go:build" {
			o.mark(i, text, s.isConditional(i, text))
		}
	}
}

func (o *outline) mark(i int, text string, conditional bool) {
	owner := o.owners[i]
	owner.markers = append(owner.markers, &marker{
		in:          owner,
		line:        o.source.tokens[i].line,
		text:        text,
		conditional: conditional,
		subtest:     o.source.subtest(i),
	})
}

// isConditional reports whether the marker at i lets its test run in some cases.
func (s *source) isConditional(i int, text string) bool {
	around := text + " " + s.codeOf(span{i, min(s.end(i), i+8)})

	// The statement before this one may be its if.
	before := max(s.start(i)-1, 0)
	previous := s.start(before)
	afterSetUp := s.is(previous-1, ";") && s.is(before, "{")
	if s.is(previous, "if", "unless", "except", "rescue") || afterSetUp {
		around += " " + s.codeOf(span{previous, before + 1}) + " if"
	}
	return conditional.in(around) && !constantly.in(around)
}

// gatherEarlyReturns takes the tokens at which claims stand, in order.
func (o *outline) gatherEarlyReturns(claimed []int) {
	for _, i := range o.source.matches(bareReturn) {
		u := o.owners[i]
		if u != nil && u.test && !strings.HasPrefix(u.name, "Example") && o.dodgesClaim(i, claimed) {
			o.mark(i, "early return", true)
		}
	}
}

// dodgesClaim reports whether the return at i precedes an assertion. One that follows an assertion
// in its if only handles that failure.
func (o *outline) dodgesClaim(i int, claimed []int) bool {
	s := o.source
	scope := s.tokens[i].parent
	if _, condition := s.ifAround(scope); !condition.empty() {
		scope = s.tokens[scope].parent
	}

	next, _ := slices.BinarySearch(claimed, i)
	if next == len(claimed) || o.owners[claimed[next]] != o.owners[i] {
		return false
	}
	if scope >= 0 && claimed[next] >= s.tokens[scope].last {
		return false
	}

	previous := s.start(max(s.start(i)-1, 0))
	followsClaim := next > 0 && claimed[next-1] >= previous
	unconditional := s.tokens[i].parent == scope && !s.language.indented
	return !followsClaim || unconditional
}

func (s *source) subtest(i int) string {
	if s.language.failure == nil {
		return ""
	}

	for open := s.tokens[i].parent; open >= 0; open = s.tokens[open].parent {
		if s.is(open+1, `""`) {
			name, _ := s.value(open + 1)
			return name
		}
	}
	return ""
}
