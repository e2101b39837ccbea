package weakened

import (
	"path"
	"slices"
)

// A language says how to read its tests. The patterns for code are matched against source.code.
type language struct {
	extensions []string
	comment    string   // what starts a comment that ends with its line
	readers    []reader // for what the common readers do not know

	semicolons  bool // a statement does not end with its line
	indented    bool // a block is known by its indentation
	offside     bool // braces are never blocks
	lifetimes   bool // ' opens a literal only around a single character
	longStrings bool // any string may span lines
	templates   bool // a string in backticks has escapes

	collected pattern // the paths in which the usual runners look for tests
	inline    pattern // where the tests begin, in a file that they share with the code
	function  pattern // captures the name of a function or a test
	test      pattern // the head of a function that a runner calls
	assertion pattern // the start of an assertion
	failure   pattern // a call that fails the test, and so asserts the if around it
	and       string  // joins conditions that are each an assertion
	table     pattern // what precedes a list of cases
	marker    pattern // what keeps a test from running or from failing
}

const (
	namedTable = `(?i:\b(?:\w*(?:cases|tests|table|examples|scenarios)|tt|tcs))(?::[^=\n]*)?:?=`
	helperCall = `\n(?:self\.|await )?_?(check|verify|assert|expect)(?:[A-Z_]\w*)?!?\(`
	deadBranch = `\b(?:if|while)[ (](?:false|False|0)\b`
	emptyCatch = `\bcatch(?:\([^)]*\))?\{\}`
)

var languages = []*language{golang, python, javascript, rust, java, ruby}

var golang = &language{
	extensions: []string{".go"},
	comment:    "//",
	readers:    []reader{buildConstraint, exampleOutput, blockComment},

	collected: lazy(`^([^_.][^/]*/)*[^_./][^/]*_test\.go$`),
	function:  lazy(`\nfunc(?:\([^)]*\)| )(\w+)[(\[]`),
	test:      lazy(`^func(\([^)]*\)| )(Test|Fuzz|Example)([^a-z(]\w*)?\(`),
	assertion: lazy(
		`\b(?:assert|require|is|qt)\.[A-Z]\w*\(`,
		`\b(?:Assert|Expect|assertOutput)\(`,
		`\nc\.(Check)\(`,
		`\n(?:s|suite)\.(?:Require|Assert|(?:Not)?(?:Equal|Nil|Contains)|NoError|True|False|Len)\(`,
		helperCall),
	failure: lazy(`\n(?:t|tb|b|f|c|tt|ts)\.(?:Errorf?|Fatalf?|Fail|FailNow)\(`),
	and:     "||",
	table:   lazy(namedTable, `\]struct\{`),
	marker: lazy(
		`\b(?:t|tb|f|c|T\(\))\.Skip(?:f|Now)?\(`,
		`//go:build[^\n]*`,
		`\n[FXP](?:It|Describe|Context)\(`,
		`\nrecover\(\)`,
		`\bm\.Run\(\);?\nos\.Exit\(0\)`,
		`\)\{\nos\.Exit\(0\)`,
		deadBranch),
}

var python = &language{
	extensions: []string{".py"},
	comment:    "#",
	readers:    []reader{prefixedString},
	indented:   true,
	offside:    true,

	collected: lazy(`(^|/)(test[^/]*|[^/]*_tests?)\.py$`),
	function:  lazy(`\bdef (\w+)\(`),
	test:      lazy(`\bdef test`),
	assertion: lazy(`\b(?:assert\w*|raises|warns)\b`, helperCall),
	and:       "and",
	table:     lazy(namedTable, `\b(?:parametrize|expand)\(`),
	marker: lazy(
		`\b(?:mark|pytest)\.(?:skip|skipif|xfail|importorskip)\b`,
		`(?:@|unittest\.)(?:skip\w*|expectedFailure)`,
		`\b[sS]kipTest\b`,
		`\b__test__=False`,
		`\bexcept(?: AssertionError| Exception)?(?: as \w+)?:\n?pass`,
		`\bsuppress\((?:AssertionError|Exception)\)`,
		deadBranch),
}

var javascript = &language{
	extensions: []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"},
	comment:    "//",
	readers:    []reader{lineComment, blockComment, regexpLiteral},
	templates:  true,

	collected: lazy(`(^|/)(tests?|__tests__|spec)/`, `([._-](test|spec)|\.cy|(^|/)test)\.\w+$`),
	function: lazy(
		`\n(?:await )?(?:Deno\.|t\.)?[xf]?(?:it|test|specify)(?:\.\w+)*(?:\([^\n]*?\)|"")?\(("")`,
		`\bfunction (\w+)\(`,
		`\nconst (\w+)=(?:async)?\([^()]*\)=>`),
	test: lazy(`^(await )?(Deno\.|t\.)?[xf]?(it|test|specify)\b`),
	assertion: lazy(
		`\b(?:expect(?:\.soft)?|assert\w*(?:\.\w+)*)\(`,
		`\bshould[.(]`,
		`\nt\.(?:is|not|ok|true|false|truthy|falsy|(?:deep|strict|not)?[eE]qual|throws\w*)\(`,
		helperCall),
	table: lazy(namedTable, `\.each\(`),
	marker: lazy(
		`\b(?:it|test|describe|context|suite|t|this)(?:\.\w+)?\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b`,
		`\n(?:x(?:it|test|describe|context)|f(?:it|describe)|pending)[(.]`,
		`"",\{\n(?:skip|only|todo):(?:true|"")`,
		emptyCatch,
		deadBranch),
}

var rust = &language{
	extensions:  []string{".rs"},
	comment:     "//",
	readers:     []reader{blockComment, rustRawString},
	semicolons:  true,
	lifetimes:   true,
	longStrings: true,

	collected: lazy(``),
	inline:    lazy(`(?:#\[[^\n]*\])?(?:pub )?mod \w*tests?\b`, `#\[cfg\(test\)\]`, `#\[(?:\w+::)?test\b`),
	function:  lazy(`\bfn (\w+)[(<]`),
	test:      lazy(`#\[(\w+::)?(test|rstest|test_case|quickcheck)\b`),
	assertion: lazy(`\b(?:prop_)?assert\w*![(\[{]`, `#\[(case|test_case|should_panic)\(`, helperCall),
	table:     lazy(namedTable),
	marker: lazy(
		`#\[(?:ignore|should_panic)\b`,
		`#\[cfg_attr\([^\n]*?\bignore\b`,
		`#!?\[cfg\((?:any\(\)|FALSE|false|all\(test,[^\]]*|feature="")\)\]`,
		deadBranch),
}

var java = &language{
	extensions: []string{".java"},
	comment:    "//",
	readers:    []reader{blockComment},
	semicolons: true,

	collected: lazy(`(^|/)Test[^/]*$`, `(Tests?|TestCase|IT|Spec)\.java$`),
	function:  lazy(`(?:\b(?:void|boolean|int|[A-Z]\w*) |[>\]])(\w+)\([^\n]*\)(?:throws [\w.,]+)?\{`),
	test:      lazy(`@(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory)\b`),
	assertion: lazy(`\b(?:assert\w*|verify|Arguments\.of|arguments)\(`, `\bassert `, helperCall),
	table:     lazy(`@(?:Csv|Value)Source\(`),
	marker: lazy(
		`@(?:\w+\.)*(?:Disabled\w*|Enabled[OIF]\w*|Ignore)\b`,
		`\bassum(?:e|ing)(?:True|False|That)\(`,
		`@Test\((?:enabled=false|expected)`,
		emptyCatch,
		deadBranch),
}

var ruby = &language{
	extensions: []string{".rb"},
	comment:    "#",
	readers:    []reader{rubyBlockComment, heredoc, regexpLiteral},
	indented:   true,
	templates:  true,

	collected: lazy(`(^|/)test_[^/]*$`, `_(test|spec)\.rb$`),
	function:  lazy(`\n[xf]?(?:it|test|specify|scenario|example)[ (]?(""|\{|do\b)`, `\ndef (\w+)`),
	test:      lazy(`^[xf]?(it|test|specify|scenario|example)\b`, `^def test_`),
	assertion: lazy(`\b(?:expect[({]|is_expected\b|(?:assert|refute|must_|wont_|should)\w*)`, helperCall),
	table:     lazy(namedTable),
	marker: lazy(
		`\n(?:skip|pending|omit|(?:RSpec\.)?[xf](?:it|describe|context|specify|scenario))\b`,
		`"",(?:(?:skip|pending|focus):|:(?:skip|pending|focus)\b)`,
		`\brescue (?:Exception|Minitest::Assertion|RSpec::Expectations)`,
		deadBranch),
}

// languageOf returns nil for a path that cannot hold tests.
func languageOf(file string) *language {
	i := slices.IndexFunc(languages, func(l *language) bool { return slices.Contains(l.extensions, path.Ext(file)) })
	if i < 0 || fixturePath.in(file) {
		return nil
	}

	if languages[i].inline == nil && !IsTestPath(file) {
		return nil
	}
	return languages[i]
}
