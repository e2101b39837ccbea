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
	decorators  bool // what starts with @ belongs to the definition on a later line
	commands    bool // a statement is a shell's command

	rawQuotes     string          // the quotes within which a backslash is itself
	interpolation map[byte]string // by quote, what opens code within a string

	collected  pattern // the paths in which the usual runners look for tests
	inline     pattern // where the tests begin, in a file that they share with the code
	function   pattern // captures the name of a function or a test
	test       pattern // the head of a function that a runner calls
	assertion  pattern // the start of an assertion
	failure    pattern // a call that fails the test, and so asserts the if around it
	infix      pattern // the name of one that stands between its operands
	and        string  // joins conditions that are each an assertion
	table      pattern // what precedes a list of cases
	marker     pattern // what keeps a test from running or from failing
	mildMarker pattern // the same, where that is honest in a new test
}

const (
	namedTable = `(?i:\b(?:\w*(?:cases|tests|table|examples|scenarios)|tt|tcs))(?::[^=\n]*)?:?=`
	loopTable  = `\nfor\b[^\n{]*?\b(in|of)\[`
	helperCall = `\n(?:self\.|await )?_?(check|verify|assert|expect)(?:[A-Z_]\w*)?!?\(`
	deadBranch = `\b(?:if|while)[ (](?:false|False|0)\b`
	emptyCatch = `\bcatch(?:\([^)]*\))?\{\}`

	junitTest       = `@\[?(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory)\b`
	junitMarker     = `@(?:\w+\.)*(?:Disabled\w*|Enabled[OIF]\w*|Ignored?)\b|@Test(?:\(enabled=false| private)`
	junitMildMarker = `\bassum(?:e|ing)(?:True|False|That)\(|@Test\(expected`
)

var languages = []*language{golang, python, javascript, rust, java, ruby, csharp, php, kotlin, shell}

var golang = &language{
	extensions: []string{".go"},
	comment:    "//",
	readers:    []reader{buildConstraint, exampleOutput, blockComment},
	rawQuotes:  "`",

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
	table:   lazy(namedTable, `\]struct\{`, `\brange (map)\[`, `\brange\[(\])`),
	marker: lazy(
		`\b(?:t|tb|f|c|T\(\))\.Skip(?:f|Now)?\(`,
		`//go:build[^\n]*`,
		`\n[FXP](?:It|Describe|Context)\(`,
		`\bm\.Run\(\);?\nos\.Exit\(0\)`,
		`\)\{\nos\.Exit\(0\)`,
		deadBranch),
	mildMarker: lazy(`(?:\n|_=|:=)recover\(\)`, `\brange \w+\[\d*:[^\]]*\]`),
}

var python = &language{
	extensions: []string{".py"},
	comment:    "#",
	readers:    []reader{prefixedString},
	indented:   true,
	offside:    true,
	decorators: true,

	collected: lazy(`(^|/)(test[^/]*|[^/]*_tests?)\.py$`),
	function:  lazy(`\bdef (\w+)\(`),
	test:      lazy(`\bdef test`),
	assertion: lazy(`\b(?:assert\w*|raises|warns)\b`, helperCall),
	infix:     lazy(`^assert_(not_)?(called|awaited|any_call|has_calls)`),
	and:       "and",
	table:     lazy(namedTable, loopTable, `\b(?:parametrize|expand)\(`),
	marker: lazy(
		`\b(?:mark|pytest)\.(?:skip|skipif|xfail|importorskip)\b`,
		`(?:@|unittest\.)(?:skip\w*|expectedFailure)`,
		`\b[sS]kipTest\b`,
		`\b__test__=False`,
		deadBranch),
	mildMarker: lazy(
		`\bexcept(?: AssertionError| Exception)?(?: as \w+)?:\n?pass`,
		`\bsuppress\((?:AssertionError|Exception)\)`,
		`\b(?:sys\.exit|os\._exit|pytest\.exit)\(0?\)`,
		`(?:\bmark\.|@)flaky\b`,
		`\nclass (?:[^T]|T[^e])\w*:\ndef test`, // Pytest collects no class of that name.
		`\nclass Test\w*:\ndef __init__`,       // Nor one with a constructor.
		`(?i:cases|tests|params|examples)\[\d*:\d*\]`),
}

var javascript = &language{
	extensions:    []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"},
	comment:       "//",
	readers:       []reader{lineComment, blockComment, regexpLiteral},
	interpolation: map[byte]string{'`': "${"},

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
	infix: lazy(`^should$`),
	table: lazy(namedTable, loopTable, `\.each\(`),
	marker: lazy(
		`\b(?:it|test|describe|context|suite|t|this)(?:\.\w+)?\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b`,
		`\n(?:x(?:it|test|describe|context)|f(?:it|describe)|pending)[(.]`,
		`"",\{\n(?:skip|only|todo):(?:true|"")`,
		deadBranch),
	mildMarker: lazy(
		emptyCatch,
		`\.catch\(\(\)=>\{\}\)`,
		`\bprocess\.exit\(0?\)`,
		`\b(?:this\.retries|jest\.retryTimes)\(`,
		`"",\{\nretry:`),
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
	assertion: lazy(
		`\b(?:prop_)?assert\w*![(\[{]`,
		`#\[(case|test_case|should_panic)\(`,
		`\.(assert)\(\)\.`,
		helperCall),
	table: lazy(namedTable, loopTable),
	marker: lazy(
		`#\[ignore\b`,
		`#\[cfg_attr\([^\n]*?\bignore\b`,
		`#!?\[cfg\((?:any\(\)|FALSE|false|all\(test,[^\]]*|feature="")\)\]`,
		deadBranch),
	mildMarker: lazy(`#\[should_panic\b`, `\bcatch_unwind\(`, `#\[cfg\((?:not\(|target_|windows|unix)`),
}

var java = &language{
	extensions: []string{".java"},
	comment:    "//",
	readers:    []reader{blockComment},
	semicolons: true,

	collected:  lazy(`(^|/)Test[^/]*$`, `(Tests?|TestCase|IT|Spec)\.java$`),
	function:   lazy(`(?:\b(?:void|boolean|int|[A-Z]\w*) |[>\]])(\w+)\([^\n]*\)(?:throws [\w.,]+)?\{`),
	test:       lazy(junitTest),
	assertion:  lazy(`\b(?:assert\w*|verify|Arguments\.of|arguments)\(`, `\bassert `, helperCall),
	table:      lazy(`@(?:Csv|Value)Source\(`),
	marker:     lazy(junitMarker, deadBranch),
	mildMarker: lazy(junitMildMarker, emptyCatch),
}

var ruby = &language{
	extensions:    []string{".rb"},
	comment:       "#",
	readers:       []reader{rubyBlockComment, heredoc, percentLiteral, regexpLiteral},
	indented:      true,
	interpolation: map[byte]string{'"': "#{"},

	collected: lazy(`(^|/)(test|spec)_[^/]*$`, `_(test|spec)\.rb$`),
	function:  lazy(`\n[xf]?(?:it|test|specify|scenario|example)[ (]?(""|\{|do\b)`, `\ndef (\w+)`),
	test:      lazy(`^[xf]?(it|test|specify|scenario|example)\b`, `^def test_`),
	assertion: lazy(
		`\b(?:expect[({]|is_expected\b|(?:assert|refute|must_|wont_|should)\w*)`,
		`\n(?:it_behaves_like|include_examples)\b`,
		helperCall),
	infix: lazy(`^(must_|wont_|should)`),
	table: lazy(namedTable),
	marker: lazy(
		`\n(?:skip|pending|omit|(?:RSpec\.)?[xf](?:it|describe|context|specify|scenario))\b`,
		`"",(?:(?:skip|pending|focus):|:(?:skip|pending|focus)\b)`,
		deadBranch),
	mildMarker: lazy(`\brescue (?:Exception|Minitest::Assertion|RSpec::Expectations)`, `"",retry:`),
}

var csharp = &language{
	extensions: []string{".cs"},
	comment:    "//",
	readers:    []reader{blockComment, verbatimString, directive},
	semicolons: true,

	collected: lazy(``),
	function:  lazy(`(?:\b(?:void|bool|int|string|[A-Z]\w*) |[>\]])(\w+)(?:<\w+>)?\([^\n]*?\)(?:\{|=>)`),
	test:      lazy(`[\[,](\w+\.)*(\w*Fact|\w*Theory|Test|TestCase|TestCaseSource|(Data)?TestMethod)[\](,]`),
	assertion: lazy(
		`\b(?:Collection|String|Classic)?Assert\.\w+`,
		`\.(Should\w*)[(<]`,
		`\[(InlineData|TestCase|DataRow)\(`,
		`\n(yield) return new(?: object\??\[| TestCaseData\()`),
	infix: lazy(`^Should`),
	table: lazy(`\bTheoryData<`),
	marker: lazy(
		`\bSkip=(?:""|[A-Z])`,
		`[\[,](?:Ignore|Explicit)\b`,
		`\bAssert\.(?:Ignore|Inconclusive|Skip)\(`,
		`#if false`,
		deadBranch),
	mildMarker: lazy(
		`\b(?:Skip\.If\w*|Assume\.That|Assert\.(?:Pass|SkipWhen|SkipUnless))\(`,
		`\[Retry\b`,
		`\n(?:internal |private )?class \w+Tests?\b`, // xUnit runs only public classes.
		emptyCatch),
}

var php = &language{
	extensions:  []string{".php"},
	comment:     "//",
	readers:     []reader{phpSyntax, heredoc},
	semicolons:  true,
	longStrings: true,

	collected: lazy(`Test\.php$`),
	function:  lazy(`\bfunction (\w+)\(`, `\n(?:it|test)\(("")`),
	test:      lazy(`\bfunction test`, `#\[Test\]`, `^(it|test)\(`),
	assertion: lazy(
		`(?:->|::|\n)(assert\w+|expectException\w*|expectOutput\w+|expect)\(`,
		`\}\)->(throws)\(`,
		`#\[(TestWith)\(`,
		`\n(yield)(?:""=>)?\[`),
	table: lazy(namedTable, `\}\)->with\(`, `(?i:provide|data|cases)\w*\(\)[:\w]*\{\n(return)\[`),
	marker: lazy(
		`\bmarkTest(?:Skipped|Incomplete)\(`,
		`\)->(?:skip|todo|only)\((?:""|\))`,
		deadBranch),
	mildMarker: lazy(`#\[Requires\w+`, `\bexpectNotToPerformAssertions\b`, `\)->skip\w*\([^")]`, emptyCatch),
}

var kotlin = &language{
	extensions:    []string{".kt"},
	comment:       "//",
	readers:       []reader{blockComment},
	decorators:    true,
	interpolation: map[byte]string{'"': "${"},

	collected: lazy(``),
	function:  lazy(`\bfun(?:<[^\n(]*>)? ?(\w+|"")\(`, `\n[xf]?(?:it|test|should)\(("")`, `\n("")\{`),
	test:      lazy(junitTest, `^[xf]?(it|test|should)\(`, `^""\{`),
	assertion: lazy(`\b(?:assert\w*|verify|Arguments\.of)[(<{]`, `\bshould[A-Z]\w*`, helperCall),
	infix:     lazy(`^should`),
	table:     lazy(namedTable, `@(?:Csv|Value)Source\(`),
	marker: lazy(
		junitMarker,
		`\nx(?:it|test|should|describe|context)\(`,
		`\.config\(enabled=false`,
		deadBranch),
	mildMarker: lazy(junitMildMarker, emptyCatch, `\nrunCatching\{`),
}

var shell = &language{
	extensions:  []string{".sh", ".bash", ".bats"},
	comment:     "#",
	readers:     []reader{shellWord, heredoc},
	indented:    true,
	commands:    true,
	longStrings: true,
	rawQuotes:   "'",

	collected: lazy(``),
	function:  lazy(`\n(?:@test|test_expect_\w+)("")`, `\n(?:function )?(\w+)\(\)\{`),
	test:      lazy(`^@test`, `^test_expect_success`, `^(function )?(test|it_)\w*\(`),
	assertion: lazy(`\n(?:assert|refute)\w*`, `\n\[`, `\n(?:diff|cmp|grep-q)\b`),
	marker:    lazy(`(?:\n|&&|\|\||then )(?:skip|startSkipping|skip_all)\b`, `\ntest_expect_failure`, deadBranch),

	mildMarker: lazy(`\nexit 0\b`, `\nset\+e\b`),
}

// languageOf returns nil for a path that cannot hold tests.
func languageOf(file string) *language {
	i := slices.IndexFunc(languages, func(l *language) bool { return slices.Contains(l.extensions, path.Ext(file)) })
	if i < 0 || fixturePath.in(file) {
		return nil
	}

	if !languages[i].inline.defined() && !IsTestPath(file) {
		return nil
	}
	return languages[i]
}
