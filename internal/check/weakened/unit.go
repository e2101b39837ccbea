package weakened

import (
	"context"
	"slices"
	"strings"
)

// A unit is a test, a helper, or the rest of a file, which has no name.
type unit struct {
	path    string
	name    string
	line    int
	group   string          // the classes or describe blocks around it
	off     bool            // a marker keeps it from ever running
	test    bool            // a runner calls it
	rest    *unit           // the rest of its file; nil for that unit itself
	body    string          // its tokens after its name
	words   map[string]bool // every name and value in it
	loose   map[string]bool // the values alone
	counts  map[string]int  // of a Go test's names, with "err=" for each assignment to err
	calls   map[string]bool // the names that it calls
	inputs  []token         // the literals of the statements in a test that assert nothing
	steps   string          // those statements, less the literals
	tests   []*unit         // for the rest of a file, the tests in that file
	claims  []*claim
	markers []*marker
	partner *unit // the same unit on the other side of the change
}

func newUnit(path string, line int, rest *unit) *unit {
	return &unit{
		path:   path,
		line:   line,
		rest:   rest,
		words:  map[string]bool{},
		loose:  map[string]bool{},
		counts: map[string]int{},
		calls:  map[string]bool{},
	}
}

func (u *unit) isRest() bool { return u.rest == nil }

// providesCases reports whether a helper holds a table, for which a runner may call it.
func (u *unit) providesCases() bool { return len(u.claims) > 0 && u.claims[0].form == row }

// holds reports whether the values stand somewhere in the unit or outside the functions of its file.
func (u *unit) holds(values []string) bool {
	for _, value := range values {
		if !u.loose[value] && (u.isRest() || !u.rest.loose[value]) {
			return false
		}
	}
	return true
}

// An outline is a file that is being divided into units.
type outline struct {
	source *source
	rest   *unit
	units  []*unit
	owners []*unit         // by token; nil for the code before a file's inline tests
	under  map[int][]*unit // the tests in a class or group, by its first token
}

// units reads the tests and helpers of a file.
func units(ctx context.Context, path string, content []byte) []*unit {
	l := languageOf(path)
	if l == nil || ctx.Err() != nil {
		return nil
	}

	s := read(l, path, string(content))
	first := 0
	if !IsTestPath(path) {
		inline := s.matches(l.inline)
		if len(inline) == 0 {
			return nil
		}
		first = inline[0]
	}

	rest := newUnit(path, 1, nil)
	o := &outline{source: s, rest: rest, units: []*unit{rest}, under: map[int][]*unit{}}
	o.owners = make([]*unit, len(s.tokens))

	o.findFunctions(ctx, first)
	o.gatherWords(first)
	claimed := o.gatherClaims(ctx)
	o.turnOffIdleExamples()
	o.gatherMarkers()
	o.gatherEarlyExits(claimed)
	o.gatherStandIns()
	o.gatherInputs(claimed)
	return o.units
}

// turnOffIdleExamples notes the Go examples that state no output, which are compiled and never run.
func (o *outline) turnOffIdleExamples() {
	for _, u := range o.rest.tests {
		u.off = o.source.language == golang && strings.HasPrefix(u.name, "Example") && len(u.claims) == 0
	}
}

// What the runner calls before every test belongs to the file as a whole.
var setUp = lazy(`^(TestMain|set[uU]p(_?[cC]lass|_method|_module|_file|BeforeClass)?)$`)

func (o *outline) findFunctions(ctx context.Context, first int) {
	s := o.source
	defined := map[scopedName]*unit{}

	for _, name := range s.matches(s.language.function) {
		if name < first || ctx.Err() != nil || o.owners[name] != nil || setUp.in(s.text(name)) {
			continue
		}

		whole := s.block(name)
		u := o.function(name, whole)
		if !strings.HasPrefix(u.name, "Benchmark") {
			o.units = append(o.units, u)
		}

		// In Python and Ruby, a later definition silently replaces an earlier one.
		if s.is(name-1, "def") {
			place := scopedName{s.tokens[name].header, u.name}
			if shadowed := defined[place]; shadowed != nil {
				shadowed.test = false
				shadowed.name += " (shadowed)"
			}
			defined[place] = u
		}
	}
}

// A scopedName is a name within a class or a file.
type scopedName struct {
	header int
	name   string
}

// enrol notes the groups that a test is in.
func (o *outline) enrol(u *unit, first int) {
	const longestHeading = 12

	s := o.source
	o.rest.tests = append(o.rest.tests, u)
	for _, header := range s.headers(first) {
		o.under[header] = append(o.under[header], u)

		for i := header; i < min(header+longestHeading, first) && s.start(i) == header; i++ {
			u.group += s.tokens[i].text + " "
		}
	}
}

// function makes the unit for the function with a name at that token, and gives it its tokens.
func (o *outline) function(name int, whole span) *unit {
	s := o.source
	u := newUnit(s.path, s.tokens[name].line, o.rest)

	head := s.codeOf(span{whole.from, min(name+2, whole.to)})
	u.test = s.language.collected.in(s.path) && s.language.test.in(head) && !s.isPassedOver(name)
	if u.test {
		o.enrol(u, whole.from)
	}

	var body strings.Builder
	for i := whole.from; i < whole.to; i++ {
		o.owners[i] = u

		// The cases in an attribute are part of the body, though they precede the name.
		isCase := i < name && (s.tokens[i].kind == quoted || s.tokens[i].kind == number)
		if isCase || i > name && !s.is(i, ",", ";") {
			body.WriteString(s.tokens[i].text + " ")
		}
	}
	u.body = body.String()

	u.name = s.tokens[name].text
	if nameless := s.is(name, "{", "do") || u.name == ""; nameless {
		u.name = strings.TrimSpace(u.body)
	}
	return u
}

// MSTest runs only a marked class. The mark may be on another part of it, or on a class that extends it.
var msTestClass = lazy(`TestClass\b|\b(partial|abstract)\b`)

// isPassedOver reports whether a runner leaves out the test with a name at that token, though it looks like one.
func (s *source) isPassedOver(name int) bool {
	if s.language == kotlin {
		return strings.HasPrefix(s.tokens[name].text, "!")
	}

	classes := s.headers(name)
	if s.language == csharp && len(classes) > 0 && s.tokens[name].parent >= classes[0] {
		heading := s.codeOf(span{classes[0], s.tokens[name].parent + 1})
		return strings.Contains(s.codeOf(span{s.start(name), name + 1}), "TestMethod") && !msTestClass.in(heading)
	}

	// JUnit runs an inner class only if it is marked.
	if s.language != java || len(classes) < 2 {
		return false
	}
	heading := s.codeOf(span{classes[0], s.tokens[name].parent + 1})
	return strings.HasPrefix(heading, "class ")
}

// subtest returns the name of the Go subtest or row around token i, as a value.
func (s *source) subtest(i int) string {
	if !s.language.failure.defined() {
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

// block returns the whole of the function with a name at that token, with its attributes.
func (s *source) block(name int) span {
	if s.is(name, "{") {
		name--
	}

	from := s.start(name)
	to := s.end(from)
	for s.language.indented && to < len(s.tokens) {
		if s.tokens[to].starts && s.tokens[to].column <= s.tokens[from].column {
			break
		}
		to = s.end(to)
	}
	return span{from, max(to, name+1)}
}

func (o *outline) gatherWords(first int) {
	s := o.source
	for i := first; i < len(s.tokens); i++ {
		if o.owners[i] == nil {
			o.owners[i] = o.rest
		}

		owner := o.owners[i]
		if s.is(i, "true", "True") {
			owner.words["true"] = true
			owner.loose["true"] = true
		} else if value, ok := s.value(i); ok {
			owner.words[value] = true
			owner.loose[value] = true
		} else if s.tokens[i].kind == word {
			owner.words[s.text(i)] = true
			owner.counts[s.text(i)]++
		}

		if s.tokens[i].kind == word && (s.is(i+1, "(") || s.language == ruby && s.is(i-1, ".")) {
			owner.calls[s.text(i)] = true
		}
		if s.is(i, "err") && s.is(i+1, "=", ":=") {
			owner.counts["err="]++
		}
	}
}

// gatherClaims gives each unit its claims, and returns the tokens at which they stand, in order.
func (o *outline) gatherClaims(ctx context.Context) []int {
	var claimed []int
	seen := map[repetition]bool{}

	o.source.claims(ctx, func(at int, c *claim) {
		if c == nil || o.owners[at] == nil {
			return
		}
		claimed = append(claimed, at)

		// A claim that repeats the one before it, or a row of its own table, adds nothing.
		before, this := o.source.repetitions(at, c)
		repeats := seen[before]
		seen[this] = true
		if repeats {
			return
		}

		c.in = o.owners[at]
		c.optional = c.form != row && c.form != variable && !c.endsTry && o.isOptional(at)
		c.in.claims = append(c.in.claims, c)
	})

	slices.Sort(claimed)
	return claimed
}

// A repetition is a claim's text at a place: the list that holds a row, or else a statement.
type repetition struct {
	place int
	text  string
}

// repetitions returns where a claim would stand if this one repeated it, and where this one stands.
func (s *source) repetitions(at int, c *claim) (before, this repetition) {
	if c.form == row && !s.asserts[at] {
		this = repetition{s.tokens[at].parent, c.text + strings.Join(c.names, " ")}
		return this, this
	}

	previous := -2
	if start := s.start(at); start > 0 {
		previous = s.start(start - 1)
	}
	return repetition{previous, c.text}, repetition{s.start(at), c.text}
}

var awaitsPromise = lazy(`\.(rejects|resolves)\b`)

// isOptional reports whether a test can pass though the assertion at a token does not hold.
func (o *outline) isOptional(at int) bool {
	s := o.source
	whole := span{at, s.endOfItem(at)}
	if s.trailingCondition(whole) < whole.to {
		return true
	}
	if s.start(at) == at && s.language == javascript && awaitsPromise.in(s.codeOf(whole)) {
		return true
	}

	// In Go, the if around a failure is the assertion itself.
	headers := s.headers(at)
	if s.language.failure.defined() && !s.asserts[at] && len(headers) > 0 {
		headers = headers[1:]
	} else if s.start(at) != at && s.tokens[at].parent == s.tokens[s.start(at)].parent && s.is(at-1, ")") {
		headers = append(headers, s.start(at))
	}

	return slices.ContainsFunc(headers, func(header int) bool {
		return o.owners[header] == o.owners[at] && s.mayPassOver(header)
	})
}

// mayPassOver reports whether a statement is an if with no else, or a try that catches.
func (s *source) mayPassOver(header int) bool {
	if !s.is(header, "if", "unless", "try", "begin") {
		return false
	}

	// "if assert.NoError(…)" fails by itself.
	if s.asserts[header+1] {
		return false
	}

	next := s.text(s.afterBlock(header))
	if s.is(header, "if", "unless") {
		return !slices.Contains([]string{"else", "elif", "elsif"}, next)
	}
	return slices.Contains([]string{"catch", "except", "rescue"}, next)
}

// afterBlock returns the token after the first block of a statement.
func (s *source) afterBlock(header int) int {
	after, known := s.blockEnds[header]
	if known {
		return after
	}

	if s.language.indented {
		after = s.block(header).to
	} else {
		after = header
		for after < len(s.tokens)-1 && !s.is(after, "{", "}") {
			after = s.after(after)
		}
		after = s.after(min(after, len(s.tokens)-1))
	}

	s.blockEnds[header] = after
	return after
}
