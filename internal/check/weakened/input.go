package weakened

import (
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A statement with one of these words holds prose, or a time that only keeps a test steady.
var incidental = lazy(`(?i)log|print|errorf|fatal|fail|skip|sleep|wait|timeout|delay|second|tick|timer|^Run$|^it$`)

// gatherInputs notes what each test does before and between its claims, which stand at the given tokens.
func (o *outline) gatherInputs(claimed []int) {
	s := o.source
	passedOver := map[int]bool{} // Statements, by their first token.
	for _, at := range claimed {
		passedOver[s.start(at)] = true
	}
	for i, t := range s.tokens {
		isDocstring := t.starts && t.kind == quoted
		if isDocstring || t.kind == word && o.owners[i] != nil && o.owners[i].test && incidental.in(t.text) {
			passedOver[t.start] = true
		}
	}

	steps := map[*unit]*strings.Builder{}
	for i, t := range s.tokens {
		u := o.owners[i]
		isHeading := t.header < 0 || o.owners[t.header] != u
		if u == nil || !u.test || isHeading || passedOver[t.start] {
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

// changedInput reports a test that does and claims all that it did, but starts from another value.
func (b *balance) changedInput() []stage.Finding {
	if b.old == nil || len(b.lost)+len(b.fresh) > 0 || len(b.now.claims) == 0 {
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

	const format = "changed input in %q (old line %d)"
	return []stage.Finding{finding(b.now.path, now.line, "keep the old case too", format, b.now.name, gone[0].line)}
}

// onlyGrew reports whether a string keeps all its characters. To add to an input seldom makes it easier.
func onlyGrew(old, now string) bool { return inOrder(strings.Split(old, ""), strings.Split(now, "")) }
