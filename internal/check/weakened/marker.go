package weakened

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A marker keeps a test from running or from failing.
type marker struct {
	in          *unit
	line        int
	text        string
	conditional bool    // such as a skip on one platform, which is honest on a new test
	subtest     string  // the name of the Go subtest or row that holds it, as a value
	covers      []*unit // the tests in the class or group that it heads
}

var (
	conditional = lazy(
		`\b(if|unless|except|rescue)\b`,
		`(?i:skip(if|unless)|runIf|importorskip|go:build|feature|cfg_attr|abled(On|If|For)|should_panic|expected\b)`)
	constantly = lazy(`\bonly\b`, `(?i:if[ (]true\b|go:build ignore)`)

	// turnsOff matches the markers under which a test does not run, or cannot fail.
	turnsOff = lazy(`(?i)skip|ignore|disabled|pending|todo|omit|fixme|xfail|incomplete|explicit|^x|\.x`)

	// fileWide matches the statements that mark every test in their file.
	fileWide = lazy(`^(//go:build|pytestmark|#!)`)

	catchesAll = lazy(`Throwable|Assert|\bError\b|^catch(\(\w+\)|\{\})$`)

	earlyExit = lazy(`(?:\n|\)|:)(return|continue|next)(?:[;\n}]|$| if\b| unless\b| 0\b| Ok\(\(\)\))`)
)

// gatherMarkers gives each unit its markers, and notes which tests are off.
func (o *outline) gatherMarkers() {
	s := o.source
	for _, p := range []pattern{s.language.marker, s.language.mildMarker} {
		for _, match := range p.regexp().FindAllStringIndex(s.code, -1) {
			i := s.at(match[0])
			text := strings.Trim(strings.ReplaceAll(s.code[match[0]:match[1]], "\n", ""), `"(),{:=[> `)
			if o.owners[i] == nil || text == "//go:build" || o.isSpare(i) {
				continue
			}

			mild := p.source == s.language.mildMarker.source
			m := o.mark(i, text, mild || o.isConditional(i, text))
			o.turnOff(i, m)
		}
	}
}

// isSpare reports whether the marker at i marks no test, as when it is only given a name for later use.
func (o *outline) isSpare(i int) bool {
	s := o.source
	start := s.start(i)
	if s.is(start, "var", "let", "const") {
		start++
	}

	if s.is(i, "#") && s.is(s.after(i+1), "use") { // It is about an import.
		return true
	}

	if s.is(i, "#") && s.is(i+2, "should_panic") && o.owners[i] == o.rest { // It is in a macro that writes tests.
		return true
	}
	if s.is(i, "catch") {
		return o.hidesNothing(i)
	}

	isAssigned := s.is(start+1, "=") && start < i && !s.is(start, "pytestmark")
	return isAssigned && o.owners[i] == o.rest && o.isConditional(i, s.text(i))
}

// hidesNothing reports whether the empty catch at i expects its error, or only guards a clean-up.
func (o *outline) hidesNothing(i int) bool {
	s := o.source
	if !s.is(i-1, "}") {
		return false
	}

	// A catch of everything would swallow the failure too.
	try := span{s.tokens[i-1].opener, i + 1}
	if failsUnlessThrown.in(s.codeOf(try)) {
		return !catchesAll.in(s.codeOf(span{i, min(s.after(i+1), len(s.tokens))}))
	}

	isFinally := func(header int) bool { return s.is(s.tokens[header].parent-1, "finally") }
	return slices.ContainsFunc(append(s.headers(i), i), isFinally)
}

func (o *outline) mark(i int, text string, conditional bool) *marker {
	s := o.source
	m := &marker{in: o.owners[i], line: s.tokens[i].line, text: text, conditional: conditional, subtest: s.subtest(i)}
	if m.in == o.rest {
		m.covers = o.under[s.start(i)]
	}

	m.in.markers = append(m.in.markers, m)
	return m
}

// turnOff notes the tests that the marker at i turns off for good.
func (o *outline) turnOff(i int, m *marker) {
	s := o.source
	marksOneCase := m.subtest != "" || s.language.offside && s.tokens[i].parent >= 0
	if m.conditional || marksOneCase || !turnsOff.in(m.text) {
		return
	}

	tests := m.covers
	switch {
	case m.in != o.rest:
		tests = []*unit{m.in}
	case fileWide.in(s.text(s.start(i))):
		tests = o.rest.tests
	}

	for _, u := range tests {
		u.off = u.test
	}
}

// isConditional reports whether the marker at i lets its test run in some cases.
func (o *outline) isConditional(i int, text string) bool {
	s := o.source
	around := text + " " + s.codeOf(span{i, min(s.endOfItem(i), i+8)})

	// Other ways to say "if": a ternary, and the shell's && and ||.
	if s.is(s.start(i), "if") || s.is(i-1, "?", "&&", "||") || s.is(i-1, ":") && s.is(i-3, "?") {
		around += " if " + s.codeOf(span{s.start(i), min(s.start(i)+4, i+1)})
	}

	for _, header := range s.headers(i) {
		if s.is(header, "if", "elif", "elsif", "else", "unless", "except", "rescue", "case", "switch", "try") {
			around += " if " + s.codeOf(span{header, min(header+4, i+1)})
		}
	}
	return conditional.in(around) && !constantly.in(around)
}

// gatherEarlyExits takes the tokens at which claims stand, in order.
func (o *outline) gatherEarlyExits(claimed []int) {
	for _, i := range o.source.matches(earlyExit) {
		u := o.owners[i]
		if o.source.is(i, "next") && o.source.language != ruby {
			continue
		}

		if u != nil && u.test && !strings.HasPrefix(u.name, "Example") && o.dodgesClaim(i, claimed) {
			o.mark(i, "early "+o.source.text(i), true)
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

	// The if is the statement itself or the one around it. With no if, nothing after the return runs.
	branch := s.start(i)
	if headers := s.headers(i); branch == i && len(headers) > 0 && s.is(headers[0], "if", "elif", "else", "unless") {
		branch = headers[0]
	}
	return next == 0 || claimed[next-1] < branch
}

// newMarkers reports the markers that a unit has gained.
func newMarkers(u *unit, had, has []*marker) []stage.Finding {
	existed := u.partner != nil

	// A marker outside any test may have come along with the tests that moved into the file.
	origins := map[*unit]bool{u.partner: true}
	for _, test := range u.tests {
		if test.partner != nil && !origins[test.partner.rest] {
			origins[test.partner.rest] = true
			had = slices.Concat(had, test.partner.rest.markers)
			existed = true
		}
	}

	// A skip on a condition may be written in another way.
	rewritten := len(slices.DeleteFunc(without(had, has, (*marker).key), func(m *marker) bool { return !m.conditional }))

	var found []stage.Finding
	for _, m := range without(has, had, (*marker).key) {
		if m.conditional && rewritten > 0 && !strings.HasPrefix(m.text, "//go:build") {
			rewritten--
		} else if m.weakens(u, existed) {
			found = append(found, m.finding())
		}
	}
	return found
}

// key is the same for t.Skip and t.Skipf.
func (m *marker) key() string { return strings.TrimSuffix(m.text, "f") }

// weakens judges a new marker that a unit reaches. Only a new test may have one, and only on a condition.
func (m *marker) weakens(u *unit, existed bool) bool {
	isOld := func(test *unit) bool { return test.partner != nil }
	wasOn := func(test *unit) bool { return test.partner == nil || !test.partner.off }

	if len(m.covers) > 0 {
		excused := m.conditional && !slices.ContainsFunc(m.covers, isOld)
		return !excused && slices.ContainsFunc(m.covers, wasOn)
	}

	newSubtest := m.subtest != "" && u.partner != nil && m.in == u && !u.partner.loose[m.subtest]
	if existed && !newSubtest {
		return true
	}
	return !m.conditional && (m.in.partner == nil || newSubtest)
}

func (m *marker) finding() stage.Finding {
	where := ""
	if !m.in.isRest() {
		where = fmt.Sprintf(" in %q", m.in.name)
	}

	what := strings.TrimPrefix(m.text, "#[")
	return finding(m.in.path, m.line, "let every test run, and fail if it must", "new %s%s", what, where)
}
