package weakened

import (
	"maps"
	"slices"
	"strings"
)

// gains holds the fresh claims that took the place of no old one. A lost claim may live on in them:
// moved to another test, or parted into a general assertion and data for it.
type gains struct {
	keys  map[string]bool             // of every one of them
	all   *index[*claim]              // by their values
	own   map[*balance]*index[*claim] // the same, for each unit
	tests *index[*balance]            // the units that gained any, by the values that they hold
}

func newGains(balances []*balance) *gains {
	g := &gains{
		keys:  map[string]bool{},
		all:   newIndex[*claim](),
		own:   map[*balance]*index[*claim]{},
		tests: newIndex[*balance](),
	}

	for _, b := range balances {
		if len(b.fresh) == 0 {
			continue
		}

		g.own[b] = newIndex[*claim]()
		g.tests.add(b, slices.Collect(maps.Keys(b.now.loose)))
		for _, c := range b.fresh {
			g.keys[c.key()] = true
			g.all.add(c, c.values())
			g.own[b].add(c, c.keys())
		}
	}
	return g
}

// restate reports whether a claim that a unit lost is still made in some form.
func (g *gains) restate(c *claim, b *balance) bool {
	if g.keys[c.key()] {
		return true
	}

	if c.form == variable && b.now != nil && !b.hasFresh(variable) && b.now.holds(c.values()) {
		return true
	}
	if own := g.own[b]; own != nil && slices.ContainsFunc(own.near(c.keys()), b.generalises(c)) {
		return true
	}

	if b.expectsSameError(c) || b.namesItsError(c) || b.comparesWhole(c) {
		return true
	}

	elsewhere := func(next *claim) bool { return next.in != b.now && movedTo(c, next) }
	if slices.ContainsFunc(g.all.near(c.values()), elsewhere) {
		return true
	}

	for _, other := range g.tests.near(c.values()) {
		if other != b && slices.ContainsFunc(g.own[other].near(c.keys()), other.generalises(c)) {
			return true
		}
	}
	return false
}

// A caughtFlag is set in a catch, and asserted after it.
var caughtFlag = lazy(`(?i)caught|threw|thrown|raised`)

// expectsSameError reports whether an expected error and its message were joined in one assertion, or parted.
func (b *balance) expectsSameError(c *claim) bool {
	raises := func(c *claim) bool { return strings.Contains(c.sense, "raises") && !strings.HasSuffix(c.sense, "not") }

	fresh := b.fresh[:min(len(b.fresh), mostNear)]
	if !slices.ContainsFunc(fresh, raises) || strings.HasSuffix(c.sense, "not") {
		return false
	}
	if len(c.expected) == 0 {
		return c.endsTry || len(c.names) == 1 && caughtFlag.in(c.names[0])
	}

	var values []string
	for _, next := range fresh {
		if !next.optional && !strings.HasSuffix(next.sense, "not") && (raises(c) || raises(next)) {
			values = append(values, next.values()...)
		}
	}
	return containsEach(c.values(), values) && !acceptsMoreErrors(c.expected, values)
}

// namesItsError reports whether "shouldThrow { … }.message shouldBe x" became two statements, with a
// variable for the error.
func (b *balance) namesItsError(c *claim) bool {
	thrown, rest, isChained := strings.Cut(c.text, "} . ")
	if !isChained || b.now == nil || !strings.Contains(c.sense, "raises") {
		return false
	}

	hasEnding := func(claims []*claim, ending string) bool {
		return slices.ContainsFunc(claims[:min(len(claims), mostNear)], func(next *claim) bool {
			return !next.optional && strings.HasSuffix(next.text, ending)
		})
	}
	return hasEnding(b.now.claims, thrown+"} ") && hasEnding(b.fresh, " . "+rest)
}

// spellsOut reports whether a test's table is gone, and this case of it is written as statements.
func (b *balance) spellsOut(c *claim) bool {
	if c.form != row || c.in != b.old || b.now == nil || !b.now.test {
		return false
	}

	isRow := func(next *claim) bool { return next.form == row }
	lacks := func(value string) bool { return !b.now.loose[value] }
	claims := b.now.claims[:min(len(b.now.claims), mostNear)]
	return b.hasFresh(assertion) && !slices.ContainsFunc(c.values(), lacks) && !slices.ContainsFunc(claims, isRow)
}

// tupleField matches Rust's pair.0 in a claim's text.
var tupleField = lazy(`\w \. ?\d`)

// comparesWhole reports whether the unit now compares a whole list or object, of which c compared one part.
func (b *balance) comparesWhole(c *claim) bool {
	if c.sense != "equal" || len(c.expected) == 0 {
		return false
	}

	return slices.ContainsFunc(b.fresh[:min(len(b.fresh), mostNear)], func(next *claim) bool {
		hasFields := within(c.names, next.names) && next.nestsDeeper(c)
		lostSubscript := len(c.inputs) > len(next.inputs) && strings.Contains(c.shape, "[ ]") && c.sharesName(next)
		lostSubscript = lostSubscript || tupleField.in(c.text) && within(c.names, next.names)
		isWider := next.sense == "equal" && !next.optional && len(next.expected) > len(c.expected)
		return isWider && (hasFields || lostSubscript) && within(c.expected, next.expected)
	})
}

func (c *claim) nestsDeeper(other *claim) bool {
	return strings.Count(c.shape, "{") > strings.Count(other.shape, "{")
}

// absorb reports whether a deleted test lives on as new cases of another, which has its values and its comparisons.
func (g *gains) absorb(b *balance) bool {
	values := slices.Collect(maps.Keys(b.old.loose))

	return slices.ContainsFunc(g.tests.near(values), func(other *balance) bool {
		unmade := func(c *claim) bool {
			alike := func(next *claim) bool { return next.form == c.form && next.sense == c.sense && !next.optional }
			return c.form != row && !slices.ContainsFunc(other.now.claims[:min(len(other.now.claims), mostNear)], alike)
		}
		return other.hasFresh(row) && other.now.holds(values) && !slices.ContainsFunc(b.lost, unmade)
	})
}

func (b *balance) hasFresh(f form) bool {
	return slices.ContainsFunc(b.fresh[:min(len(b.fresh), mostNear)], func(c *claim) bool { return c.form == f })
}

// generalises returns a test for an assertion of this unit that says what c said, with variables
// for some of its values, which the unit holds elsewhere.
func (b *balance) generalises(c *claim) func(next *claim) bool {
	return func(next *claim) bool {
		values := c.values()
		if c.form == row || c.form == variable || next.form == variable || next.optional && next.text == c.text {
			return false
		}

		// A call to a helper that is not part of the change says only which values it is given.
		if next.form == call && c.form == assertion {
			return len(values) > 0 && within(values, next.values())
		}

		zeroIsData := c.sense == "empty" && next.sense == "equal" && len(c.nothing) > 0 && b.now.holds(c.nothing)
		isRestyled := c.form == call && (next.form != call || next.sense == c.sense)
		sameComparison := isRestyled || zeroIsData || next.sense == c.sense && next.shape != c.shape
		if next.form == row || !sameComparison || !within(next.expected, c.expected) {
			return false
		}

		inHelper := next.in != b.now && c.in == b.old
		return (len(values) > 0 || inHelper) && b.now.holds(missing(values, next.values()))
	}
}

// movedTo reports whether a claim of another unit has all that c had. A single value proves nothing.
func movedTo(c, next *claim) bool {
	switch {
	case len(c.values()) < 2:
		return false
	case c.form == assertion && next.form != assertion:
		return within(c.values(), next.values())
	}
	return equivalent(c, next)
}
