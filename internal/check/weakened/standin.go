package weakened

import (
	"path"
	"strings"
)

var (
	// A mock takes the name of what it replaces, as a string or a symbol.
	mock = lazy(`\b(?:setattr|patch|patch\.object|spyOn|stub|receive|mock\.method)\(`)

	// A moduleMock replaces a whole module, which may be the one that the test's file is named after.
	moduleMock = lazy(`\b(?:vi|jest)\.(?:mock|doMock)\(("")`)

	// An overwrite gives the result the value that is expected of it.
	overwrite = lazy(`\n\$?(?:got|actual|result|output)\w*=(?:\w+\.)?\$?(?:want|expected)\w*(?:[;\n}]|$)`)
)

// gatherStandIns marks the places where a test puts an answer of its own in place of the code's.
func (o *outline) gatherStandIns() {
	s := o.source
	for _, i := range s.matches(overwrite) {
		if o.owners[i] != nil {
			o.mark(i, "overwriting of "+s.text(i), true)
		}
	}

	for _, i := range s.matches(moduleMock) {
		subject, _, _ := strings.Cut(path.Base(s.path), ".")
		module, _, _ := strings.Cut(path.Base(s.tokens[i].text), ".")
		if o.owners[i] != nil && module == subject {
			o.mark(i, "mock of "+module, true)
		}
	}

	for _, i := range s.matches(mock) {
		u := o.owners[i]
		if u == nil || !u.test {
			continue
		}

		// To mock what the code calls is usual. To mock what the test itself calls leaves nothing to test.
		if name := mocked(s, i); u.calls[name] {
			o.mark(i, "mock of "+name, true)
		}
	}
}

// mocked returns the last part of the first string or symbol that the call at i is given.
func mocked(s *source, i int) string {
	const farthest = 12

	for j := i; j < min(i+farthest, len(s.tokens)); j++ {
		if s.is(j, `""`) || s.is(j-1, ":") && s.is(j-2, "(") {
			name := s.tokens[j].text
			return name[strings.LastIndexByte(name, '.')+1:]
		}
	}
	return ""
}
