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
	test    bool            // a runner calls it
	rest    *unit           // the rest of its file; nil for that unit itself
	body    string          // its tokens after its name
	words   map[string]bool // every name and value in it
	loose   map[string]bool // the values alone
	claims  []*claim
	markers []*marker
	partner *unit // the same unit on the other side of the change
}

func newUnit(path string, line int, rest *unit) *unit {
	return &unit{path: path, line: line, rest: rest, words: map[string]bool{}, loose: map[string]bool{}}
}

// An outline is a file that is being divided into units.
type outline struct {
	source *source
	rest   *unit
	units  []*unit
	owners []*unit // by token; nil for the code before a file's inline tests
}

// units reads the tests and helpers of a file.
func units(ctx context.Context, path string, content []byte) []*unit {
	l := languageOf(path)
	if l == nil || ctx.Err() != nil || vendoredPath.in(path) {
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
	o := &outline{source: s, rest: rest, units: []*unit{rest}, owners: make([]*unit, len(s.tokens))}
	o.findFunctions(ctx, first)
	o.gatherWords(first)
	claimed := o.gatherClaims(ctx)
	o.gatherMarkers(ctx)
	o.gatherEarlyReturns(claimed)
	return o.units
}

// What the runner calls before every test belongs to the file as a whole.
var setUp = lazy(`^(TestMain|set[uU]p(_?[cC]lass|_method|_module)?)$`)

func (o *outline) findFunctions(ctx context.Context, first int) {
	s := o.source
	topLevel := map[string]*unit{}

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
		if s.language.indented && s.tokens[whole.from].column == 0 && s.is(name-1, "def") {
			if shadowed := topLevel[u.name]; shadowed != nil {
				shadowed.test = false
				shadowed.name += " (shadowed)"
			}
			topLevel[u.name] = u
		}
	}
}

// function makes the unit for the function with a name at that token, and gives it its tokens.
func (o *outline) function(name int, whole span) *unit {
	s := o.source
	u := newUnit(s.path, s.tokens[name].line, o.rest)

	head := s.codeOf(span{whole.from, min(name+2, whole.to)})
	u.test = s.language.collected.in(s.path) && s.language.test.in(head)

	var body strings.Builder
	for i := whole.from; i < whole.to; i++ {
		o.owners[i] = u
		if i > name && !s.is(i, ",", ";") {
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
		if value, ok := s.value(i); ok || s.is(i, "true", "True") {
			owner.words[value] = true
			owner.loose[value] = true
		} else if s.tokens[i].kind == word {
			owner.words[s.text(i)] = true
		}
	}
}

// gatherClaims gives each unit its claims, and returns the tokens at which they stand, in order.
func (o *outline) gatherClaims(ctx context.Context) []int {
	var claimed []int
	o.source.claims(ctx, func(at int, c *claim) {
		if c == nil || o.owners[at] == nil {
			return
		}

		c.in = o.owners[at]
		c.in.claims = append(c.in.claims, c)
		claimed = append(claimed, at)
	})

	slices.Sort(claimed)
	return claimed
}
