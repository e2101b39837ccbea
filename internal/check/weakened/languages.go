package weakened

import (
	"path"
	"slices"
)

// A language says how to read its tests. The patterns for code are matched against source.code.
type language struct {
	extensions []string
	comment    string
	// A statement ends with its line unless the language has semicolons. An indented one's blocks have no braces.
	semicolons, indented bool
	// regexps and chars say that / may open a literal, and that ' opens only a single character.
	regexps, chars bool
	// inline tests share a file with the code, and begin at this pattern.
	inline pattern
	// collected matches the paths in which the usual runners look for tests.
	collected pattern
	// function captures the name of a function or a test. test matches the head of one that a runner calls.
	function, test pattern
	// assertion matches the start of one. failure matches a call that fails the test, and so asserts the if around it.
	assertion, failure pattern
	// and joins conditions that are each an assertion.
	and string
	// table matches what precedes a list of cases.
	table pattern
	// marker matches what keeps a test from running or from failing.
	marker pattern
}

const (
	namedTable = `(?i:\b(?:\w*(?:cases|tests|table|examples|scenarios)|tt|tcs))(?::[^=\n]*)?:?=`
	helperCall = `\n(?:self\.|await )?_?(?P<at>check|verify|assert|expect)(?:[A-Z_]\w*)?!?\(`
	deadBranch = `\b(?:if|while)[ (](?:false|False|0)\b`
	emptyCatch = `\bcatch(?:\([^)]*\))?\{\}`
)

var languages = []*language{{
	extensions: []string{".go"}, comment: "//", and: "||",
	collected: lazy(`^([^_.][^/]*/)*[^_./][^/]*_test\.go$`),
	function:  lazy(`\nfunc(?:\([^)]*\)| )(\w+)[(\[]`),
	test:      lazy(`^func(\([^)]*\)| )(Test|Fuzz|Example)([^a-z(]\w*)?\(`),
	assertion: lazy(`\b(?:assert|require|is|qt)\.[A-Z]\w*\(|\b(?:Assert|Expect|assertOutput)\(|\nc\.(Check)\(|\n(?:s|suite)\.(?:Require|Assert|(?:Not)?(?:Equal|Nil|Contains)|NoError|True|False|Len)\(|` + helperCall),
	failure:   lazy(`\n(?:t|tb|b|f|c|tt|ts)\.(?:Errorf?|Fatalf?|Fail|FailNow)\(`),
	table:     lazy(namedTable + `|\]struct\{`),
	marker:    lazy(`\b(?:t|tb|f|c|T\(\))\.Skip(?:f|Now)?\(|//go:build[^\n]*|\n[FXP](?:It|Describe|Context)\(|\nrecover\(\)|\bm\.Run\(\);?\nos\.Exit\(0\)|\)\{\nos\.Exit\(0\)|` + deadBranch),
}, {
	extensions: []string{".py"}, comment: "#", indented: true, and: "and",
	collected: lazy(`(^|/)(test[^/]*|[^/]*_tests?)\.py$`),
	function:  lazy(`\bdef (\w+)\(`),
	test:      lazy(`\bdef test`),
	assertion: lazy(`\b(?:assert\w*|raises|warns)\b|` + helperCall),
	table:     lazy(namedTable + `|\b(?:parametrize|expand)\(`),
	marker: lazy(`\b(?:mark|pytest)\.(?:skip|skipif|xfail|importorskip)\b|(?:@|unittest\.)(?:skip\w*|expectedFailure)|\b[sS]kipTest\b|\b__test__=False` +
		`|\b(?:except(?: AssertionError| Exception)?(?: as \w+)?:\n?pass|suppress\((?:AssertionError|Exception)\))|` + deadBranch),
}, {
	extensions: []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}, comment: "//", regexps: true,
	collected: lazy(`(^|/)(tests?|__tests__|spec)/|([._-](test|spec)|\.cy|(^|/)test)\.\w+$`),
	function:  lazy(`\n(?:await )?(?:Deno\.|t\.)?[xf]?(?:it|test|specify)(?:\.\w+)*(?:\([^\n]*?\)|"")?\(("")|\bfunction (\w+)\(|\nconst (\w+)=(?:async)?\([^()]*\)=>`),
	test:      lazy(`^(await )?(Deno\.|t\.)?[xf]?(it|test|specify)\b`),
	assertion: lazy(`\b(?:expect(?:\.soft)?|assert\w*(?:\.\w+)*)\(|\bshould[.(]|\nt\.(?:is|not|ok|true|false|truthy|falsy|(?:deep|strict|not)?[eE]qual|throws\w*)\(|` + helperCall),
	table:     lazy(namedTable + `|\.each\(`),
	marker: lazy(`\b(?:it|test|describe|context|suite|t|this)(?:\.\w+)?\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b|\n(?:x(?:it|test|describe|context)|f(?:it|describe)|pending)[(.]` +
		`|"",\{\n(?:skip|only|todo):(?:true|"")|` + emptyCatch + `|` + deadBranch),
}, {
	extensions: []string{".rs"}, comment: "//", semicolons: true, chars: true,
	inline:    lazy(`(?:#\[[^\n]*\])?(?:pub )?mod \w*tests?\b|#\[cfg\(test\)\]|#\[(?:\w+::)?test\b`),
	collected: lazy(``),
	function:  lazy(`\bfn (\w+)[(<]`),
	test:      lazy(`#\[(\w+::)?(test|rstest|test_case|quickcheck)\b`),
	assertion: lazy(`\b(?:prop_)?assert\w*![(\[{]|#\[(?P<at>case|test_case)\(|#\[(?P<at>should_panic)\(|` + helperCall),
	table:     lazy(namedTable),
	marker:    lazy(`#\[(?:ignore|should_panic)\b|#\[cfg_attr\([^\n]*?\bignore\b|#!?\[cfg\((?:any\(\)|FALSE|false|all\(test,[^\]]*|feature="")\)\]|` + deadBranch),
}, {
	extensions: []string{".java"}, comment: "//", semicolons: true,
	collected: lazy(`(^|/)Test[^/]*$|(Tests?|TestCase|IT|Spec)\.java$`),
	function:  lazy(`(?:\b(?:void|boolean|int|[A-Z]\w*) |[>\]])(\w+)\([^\n]*\)(?:throws [\w.,]+)?\{`),
	test:      lazy(`@(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory)\b`),
	assertion: lazy(`\b(?:assert\w*|verify)\(|\bassert |\bArguments\.of\(|\barguments\(|` + helperCall),
	table:     lazy(`@(?:Csv|Value)Source\(`),
	marker:    lazy(`@(?:\w+\.)*(?:Disabled\w*|Enabled[OIF]\w*|Ignore)\b|\bassum(?:e|ing)(?:True|False|That)\(|@Test\((?:enabled=false|expected)|` + emptyCatch + `|` + deadBranch),
}, {
	extensions: []string{".rb"}, comment: "#", indented: true, regexps: true,
	collected: lazy(`(^|/)test_[^/]*$|_(test|spec)\.rb$`),
	function:  lazy(`\n[xf]?(?:it|test|specify|scenario|example)[ (]?(""|\{|do\b)|\ndef (\w+)`),
	test:      lazy(`^([xf]?(it|test|specify|scenario|example)\b|def test_)`),
	assertion: lazy(`\b(?:expect[({]|is_expected\b|(?:assert|refute|must_|wont_|should)\w*)|` + helperCall),
	table:     lazy(namedTable),
	marker: lazy(`\n(?:skip|pending|omit|(?:RSpec\.)?[xf](?:it|describe|context|specify|scenario))\b|"",(?:(?:skip|pending|focus):|:(?:skip|pending|focus)\b)` +
		`|\brescue (?:Exception|Minitest::Assertion|RSpec::Expectations)|` + deadBranch),
}}

// languageOf returns nil for a path that cannot hold tests.
func languageOf(file string) *language {
	for _, l := range languages {
		if slices.Contains(l.extensions, path.Ext(file)) && (l.inline != nil || IsTestPath(file)) && !fixturePath.in(file) {
			return l
		}
	}
	return nil
}

// meanings reduces the words of every assertion library to a few, so that a change of style changes nothing.
// The words in a name such as assertNotEqual are looked up one by one.
var meanings = map[string]string{
	"assert": "", "require": "", "expect": "", "must": "", "should": "", "to": "", "be": "", "is": "", "has": "", "have": "",
	"that": "", "true": "", "truthy": "", "ok": "", "deep": "", "strict": "", "self": "", "t": "", "pytest": "", "if": "",
	"==": "equal", "===": "equal", "equal": "equal", "equals": "equal", "eq": "equal", "eql": "equal", "same": "equal",
	"tobe": "equal", "!=": "not equal", "!==": "not equal", "ne": "not equal",
	"!": "not", "not": "not", "no": "not", "false": "not", "falsy": "not", "falsey": "not", "refute": "not", "wont": "not", "never": "not",
	"nil": "nil", "null": "nil", "none": "nil", "undefined": "nil", "defined": "not nil", "noerror": "nil", "error": "not nil",
	"<": "less", "less": "less", "<=": "most", ">": "greater", "greater": "greater", ">=": "least",
	"in": "contains", "contain": "contains", "contains": "contains", "include": "contains", "includes": "contains", "containing": "contains",
	"match": "matches", "matches": "matches", "regex": "matches", "any": "any", "anything": "any", "instance": "any", "empty": "empty",
	"approx": "near", "almost": "near", "close": "near", "delta": "near", "within": "near",
	"raises": "raises", "raise": "raises", "throw": "raises", "throws": "raises", "panics": "raises", "rejects": "raises",
	"or": "or", "||": "or", "&&": "and",
}
