package testrun

import (
	"regexp"
	"strings"
)

// These patterns hold to the start of an error's first line, since an assertion may quote anything.
var (
	exception = regexp.MustCompile(`^[\w.]*(Error|Exception)\b`)

	assertion = startsWith(
		`[\w.]*(Assertion|Comparison|Expectation|TestingLibrary)\w*`,
		`assert\b`,
		`(TypeError: )?expect[(.]`,
		`(Error: )?[Ee]xpect(ed |\()`,
		`Error: (Snapshot|promise (resolved|rejected))`,
		`Failed: `,
	)

	broken = startsWith(
		`([\w.]*\.)?(Import|ModuleNotFound|Syntax|Indentation|Name|Reference)Error`,
		`([\w.]*\.)?(NoSuchMethod|NoSuchField|NoClassDefFound|NoMethod|Load)Error`,
		`([\w.]*\.)?(ClassNotFound|NoSuchMethod|MissingMethod)Exception`,
		`AttributeError: (module|type object|'\w+' object)`,
		`ArgumentError: wrong number`,
		`TypeError\b.*(is not a (function|constructor)|is not callable)`,
		`TypeError\b.*(positional argument|keyword(-only)? argument|takes no arguments|multiple values for argument)`,
		`(Error.*: )?(Cannot find (module|package)|Failed to (load|resolve|parse))`,
		`(Error.*: )?(Unresolved compilation|Call to undefined)`,
		`'?test failed'?$`,
		`collection failure`,
		`failed on setup`,
	)

	// node:test and pytest give these reasons for a whole file.
	wholeFile = startsWith(`'?test failed'?$`, `collection failure`)

	// These are as often the program's own faults: a nil value, or input that is not JSON.
	notBroken = startsWith(`AttributeError: 'NoneType'`, `SyntaxError\b.*JSON`)
)

func startsWith(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(alternatives, "|") + `)`)
}

// classify judges the first line of an exception, in any language that has them.
func classify(reason string) Kind {
	reason = strings.TrimSpace(reason)

	switch {
	case assertion.MatchString(reason):
		return Assertion
	case broken.MatchString(reason) && !notBroken.MatchString(reason):
		return Broken
	}
	return Crash
}
