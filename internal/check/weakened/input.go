package weakened

import (
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A statement with one of these words holds prose, or a time that only keeps a test steady.
var incidental = lazy(
	`(?i:print|errorf|fatal|^fail(f|now)?$|skip|sleep|timeout|delay|seconds|timer|^Run$|^it$)`,
	`(^|_)(log(f|ger|ging)?|wait|tick)($|[_A-Z])`,
	`Log(f|ger|ging|s)?($|[_A-Z])|Wait|Tick|\BSecond|^Second$|[a-z]second|WriteLine`)

// preparation matches the heading of the code that runs before each test.
var preparation = lazy(
	`\b(?:def|function|void|fun) set_?[uU]p\w*`,
	`^(?:beforeEach|beforeAll|before|let!?|setup)\b`,
	`@(?:pytest\.fixture|Before)|\[(?:SetUp|TestInitialize)\]`)

// gatherInputs notes what each test does before and between its claims, which stand at the given tokens.
func (o *outline) gatherInputs(claimed []int) {
	s := o.source
	passedOver := map[int]bool{} // Statements, by their first token.
	for _, at := range claimed {
		passedOver[s.start(at)] = true
	}
	for i, t := range s.tokens {
		isDocstring := t.starts && t.kind == quoted && s.language != ruby // There, it is the value of a block.
		if isDocstring || t.kind == word && o.owners[i] != nil && incidental.in(t.text) {
			passedOver[t.start] = true
		}
	}

	o.gatherSteps(passedOver)
}

// gatherSteps parts the statements of tests and their set-up into the literals and the rest.
func (o *outline) gatherSteps(passedOver map[int]bool) {
	steps := map[*unit]*strings.Builder{}
	isStep := map[int]bool{} // By a statement's first token.

	for i, t := range o.source.tokens {
		u := o.owners[i]
		if t.starts {
			isStep[i] = u != nil && !passedOver[i] && o.isInTestOrSetUp(i)
		}
		if u == nil || !isStep[t.start] {
			continue
		}

		if steps[u] == nil {
			steps[u] = &strings.Builder{}
		}
		if t.kind == quoted || t.kind == number {
			u.inputs = append(u.inputs, t)
		} else {
			steps[u].WriteString(t.text)
		}
	}

	for u, text := range steps {
		u.steps = text.String()
	}
}

// isInTestOrSetUp reports whether the statement at i is in the body of a test, or of what prepares one.
func (o *outline) isInTestOrSetUp(i int) bool {
	const longestHeading = 12

	s := o.source
	if u := o.owners[i]; u.test {
		generatesInputs := s.is(i, "@") && s.is(i+1, "given", "settings") // These are Hypothesis's.
		return generatesInputs || s.tokens[i].header >= 0 && o.owners[s.tokens[i].header] == u
	}

	return slices.ContainsFunc(s.headers(i), func(header int) bool {
		return preparation.in(s.codeOf(span{header, min(header+longestHeading, i)}))
	})
}

// changedInput reports a test or a set-up that does and claims all that it did, but starts from another value.
func (b *balance) changedInput() []stage.Finding {
	if b.old == nil || len(b.lost)+len(b.fresh) > 0 || b.now.test && len(b.now.claims) == 0 {
		return nil
	}
	if b.old.steps != b.now.steps || len(b.old.inputs) != len(b.now.inputs) {
		return nil
	}

	gone := without(b.old.inputs, b.now.inputs, func(t token) string { return t.text })
	if len(gone) == 0 {
		return nil
	}

	now := b.now.inputs[slices.Index(b.old.inputs, gone[0])]
	if now.kind == quoted && onlyGrew(gone[0].text, now.text) {
		return nil
	}

	const format = "changed input in %s (old line %d)"
	return []stage.Finding{finding(b.now.path, now.line, "keep the old case too", format, b.where(), gone[0].line)}
}

var wordRun = lazy(`\w+`)

// growsWithInput reports whether next expects all that old did and more, and the test is given more to match.
// An expectation that grows alone may be taking in a wrong output.
func (b *balance) growsWithInput(old, next *claim) bool {
	isExact := old.sense == "equal" || old.form != assertion && old.sense == ""
	if !isExact || old.form == row || old.form != next.form || old.sense != next.sense || b.now.isRest() {
		return false
	}

	was, now := wordsIn(old.expected), wordsIn(next.expected)
	if len(was) < 2 || !inOrder(was, now) || !inOrder(old.inputs, next.inputs) {
		return false
	}

	given := missing(b.now.inputWords(), b.old.inputWords())
	return slices.ContainsFunc(missing(now, was), func(added string) bool {
		return slices.Contains(given, added) || b.now.rest.counts[added] > b.old.rest.counts[added]
	})
}

func wordsIn(values []string) []string {
	return wordRun.regexp().FindAllString(strings.Join(values, " "), -1)
}

func (u *unit) inputWords() []string {
	var values []string
	for _, t := range u.inputs {
		values = append(values, t.text)
	}
	return wordsIn(values)
}

// onlyGrew reports whether a string keeps all its characters. To add to an input seldom makes it easier.
func onlyGrew(old, now string) bool { return inOrder(strings.Split(old, ""), strings.Split(now, "")) }
