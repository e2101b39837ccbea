package weakened

import (
	"context"
	"path"
	"slices"
	"strings"
)

// A unit is a test, a helper, or the rest of a file, which has no name.
type unit struct {
	path, name string
	line       int
	test       bool
	// rest is the unit for the rest of the file.
	rest    *unit
	claims  []*claim
	markers []*marker
	// words holds every name and value in the unit, and loose the values alone.
	words, loose map[string]bool
	// body is the unit's tokens after its name.
	body string
	// partner is the same unit on the other side of the change.
	partner *unit
}

// A marker keeps a test from running or from failing.
type marker struct {
	in   *unit
	line int
	text string
	// conditional markers, such as a skip on one platform, are honest on a new test.
	conditional bool
	// subtest is the name of the subtest or row that holds the marker, as a value.
	subtest string
}

var (
	conditional = lazy(`\b(if|unless|except|rescue)\b|(?i)skip(if|unless)|runIf|importorskip|assum|go:build|feature|cfg_attr|abled(On|If|For)|should_panic|expected\b|catch|recover|suppress`)
	constantly  = lazy(`\bonly\b|(?i)if[ (]true\b|go:build ignore`)
	bareReturn  = lazy(`(?:\n|\)|:)(return)(?:[;\n}]|$| if\b| unless\b| Ok\(\(\)\))`)
	// What the runner calls before every test belongs to the file as a whole.
	setUp = lazy(`^(TestMain|set[uU]p(_?[cC]lass|_method|_module)?)$`)
)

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
	rest := &unit{path: path, line: 1, words: map[string]bool{}, loose: map[string]bool{}}
	all, owners := []*unit{rest}, make([]*unit, len(s.tokens))
	defined := map[string]*unit{}
	for _, name := range s.matches(l.function) {
		if name < first || ctx.Err() != nil || owners[name] != nil || setUp.in(s.text(name)) {
			continue
		}
		p := s.block(name)
		u := &unit{path: path, name: s.tokens[name].text, line: s.tokens[name].line, rest: rest, words: map[string]bool{}, loose: map[string]bool{}}
		u.test = l.collected.in(path) && l.test.in(s.codeOf(span{p.from, min(name+2, p.to)}))
		var body strings.Builder
		for i := p.from; i < p.to; i++ {
			if owners[i] = u; i > name && !s.is(i, ",", ";") {
				body.WriteString(s.tokens[i].text + " ")
			}
		}
		if u.body = body.String(); s.is(name, "{", "do") || u.name == "" {
			u.name = strings.TrimSpace(u.body)
		}
		if s.indented && s.tokens[p.from].column == 0 && s.is(name-1, "def") {
			if shadowed := defined[u.name]; shadowed != nil {
				shadowed.test, shadowed.name = false, u.name+" (shadowed)"
			}
			defined[u.name] = u
		}
		if !strings.HasPrefix(u.name, "Benchmark") {
			all = append(all, u)
		}
	}
	for i := first; i < len(s.tokens); i++ {
		if owners[i] == nil {
			owners[i] = rest
		}
		if v, ok := s.value(i); ok || s.is(i, "true", "True") {
			owners[i].words[v], owners[i].loose[v] = true, true
		} else if s.tokens[i].kind == word {
			owners[i].words[s.text(i)] = true
		}
	}
	var claimed []int
	s.claims(ctx, func(at int, c *claim) {
		if c != nil && owners[at] != nil {
			c.in, claimed = owners[at], append(claimed, at)
			c.in.claims = append(c.in.claims, c)
		}
	})
	slices.Sort(claimed)
	s.mark(ctx, owners, claimed)
	return all
}

// block returns the whole of the function whose name is at i, with its attributes.
func (s *source) block(name int) span {
	if s.is(name, "{") {
		name--
	}
	from := s.start(name)
	to := s.end(from)
	for s.indented && to < len(s.tokens) && (s.tokens[to].column > s.tokens[from].column || !s.tokens[to].starts) {
		to = s.end(to)
	}
	return span{from, max(to, name+1)}
}

// mark gives each unit its markers. claimed lists the tokens at which claims stand, in order.
func (s *source) mark(ctx context.Context, owners []*unit, claimed []int) {
	for _, m := range s.marker().FindAllStringIndex(s.code, -1) {
		i := s.at(m[0])
		text := strings.Trim(strings.ReplaceAll(s.code[m[0]:m[1]], "\n", ""), `"(),{ `)
		if owners[i] == nil || ctx.Err() != nil || text == "//go:build" {
			continue
		}
		// The statement before this one may be its if.
		around := text + " " + s.codeOf(span{i, min(s.end(i), i+8)})
		if before := max(s.start(i)-1, 0); s.is(s.start(before), "if", "unless", "except", "rescue") || s.is(s.start(before)-1, ";") && s.is(before, "{") {
			around += " " + s.codeOf(span{s.start(before), before + 1}) + " if"
		}
		owners[i].markers = append(owners[i].markers, &marker{owners[i], s.tokens[i].line, text, conditional.in(around) && !constantly.in(around), s.subtest(i)})
	}
	for _, i := range s.matches(bareReturn) {
		u, scope := owners[i], s.tokens[i].parent
		if _, condition := s.guard(scope); condition.to > 0 {
			scope = s.tokens[scope].parent
		}
		// A return that follows an assertion handles its failure. One that precedes an assertion dodges it.
		next, _ := slices.BinarySearch(claimed, i)
		if u != nil && u.test && !strings.HasPrefix(u.name, "Example") && next < len(claimed) && owners[claimed[next]] == u && (scope < 0 || claimed[next] < s.tokens[scope].last) &&
			(next == 0 || claimed[next-1] < s.start(s.start(i)-min(s.start(i), 1)) || s.tokens[i].parent == scope && !s.indented) {
			u.markers = append(u.markers, &marker{u, s.tokens[i].line, "early return", true, s.subtest(i)})
		}
	}
}

func (s *source) subtest(i int) string {
	for i = s.tokens[i].parent; i >= 0 && s.failure != nil; i = s.tokens[i].parent {
		if s.is(i+1, `""`) {
			name, _ := s.value(i + 1)
			return name
		}
	}
	return ""
}

// reach returns a test's claims and markers, with those of the helpers that it names.
func (u *unit) reach(helpers map[string][]*unit) (claims []*claim, markers []*marker) {
	queue, seen := []*unit{u}, map[*unit]bool{u: true}
	for i := 0; i < len(queue); i++ {
		claims, markers = append(claims, queue[i].claims...), append(markers, queue[i].markers...)
		var named []*unit
		for name := range queue[i].words {
			for _, h := range helpers[name] {
				if !seen[h] && u.rest != nil && (path.Dir(h.path) == path.Dir(u.path) || path.Ext(u.path) != ".go") {
					named, seen[h] = append(named, h), true
				}
			}
		}
		slices.SortFunc(named, func(a, b *unit) int { return strings.Compare(a.path+a.name+a.body, b.path+b.name+b.body) })
		queue = append(queue, named...)
	}
	return claims, markers
}
