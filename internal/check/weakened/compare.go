package weakened

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"loopty/internal/stage"
)

const fixExpectation = "make the code meet the old expectation"

// A balance is what one unit no longer claims in the same words, and what it newly claims.
type balance struct {
	old   *unit // nil for a new test
	now   *unit // nil for a deleted one
	lost  []*claim
	fresh []*claim
}

// compare reports the tests that are gone, that gained a marker, or that claim less than they did.
func compare(ctx context.Context, before, after []*unit, names renaming) []stage.Finding {
	oldHelpers, newHelpers := helpersOf(before), helpersOf(after)

	var found []stage.Finding
	var balances []*balance
	for _, u := range after {
		// A new helper counts only where a test calls it, and a test that was off could catch nothing.
		isNewHelper := u.partner == nil && !u.test && !u.isRest() && !u.providesCases()
		wasOff := u.partner != nil && u.partner.off
		if isNewHelper || wasOff || ctx.Err() != nil {
			continue
		}

		claimed, had := oldHelpers.reach(u.partner)
		claims, has := newHelpers.reach(u)
		found = append(found, newMarkers(u, had, has)...)
		b := &balance{
			old:   u.partner,
			now:   u,
			lost:  without(claimed, claims, (*claim).key),
			fresh: without(claims, claimed, (*claim).key),
		}
		found = append(found, b.changedInput()...)
		balances = append(balances, b)
	}

	for _, u := range deletedTests(before) {
		claimed, _ := oldHelpers.reach(u)
		balances = append(balances, &balance{old: u, lost: claimed})
	}
	return append(found, settle(balances, names)...)
}

// deletedTests leaves out those that were off, and those of which a copy remains.
func deletedTests(before []*unit) []*unit {
	// A copy in another group or file may run with another set-up, so only its name can vouch for it.
	marksOf := func(u *unit) []sign {
		return []sign{{path: u.path, group: u.group, body: u.body}, {group: u.group, name: u.name, body: u.body}}
	}

	remains := map[sign]bool{}
	kept := newIndex[*unit]()
	for _, u := range before {
		if u.test && u.partner != nil && !u.off {
			kept.add(u.partner, slices.Collect(maps.Keys(u.partner.loose)))
			for _, mark := range marksOf(u) {
				remains[mark] = true
			}
		}
	}

	var deleted []*unit
	for _, u := range before {
		if !u.test || u.partner != nil || u.off {
			continue
		}

		hasCopy := slices.ContainsFunc(marksOf(u), func(mark sign) bool { return remains[mark] })
		if !hasCopy && !slices.ContainsFunc(kept.near(slices.Collect(maps.Keys(u.loose))), u.isPartOf) {
			deleted = append(deleted, u)
		}
	}
	return deleted
}

// isPartOf reports whether another test of the same group has all that this one does, in the same order,
// before it goes on to more.
func (u *unit) isPartOf(other *unit) bool {
	steps := strings.TrimRight(u.body, " )};")
	if len(u.claims) == 0 || u.path != other.path || u.group != other.group || !strings.HasPrefix(other.body, steps+" ") {
		return false
	}
	return len(without(u.claims, other.claims, (*claim).key)) == 0
}

// settle strikes out each lost claim that a fresh one makes up for, and reports the rest.
func settle(balances []*balance, names renaming) []stage.Finding {
	for _, b := range balances {
		b.lost = slices.DeleteFunc(b.lost, b.needless)
		b.lost = slices.DeleteFunc(b.lost, b.spellsOut)
		b.fresh = slices.DeleteFunc(b.fresh, b.looseTwins())
		b.fresh = slices.DeleteFunc(b.fresh, b.blurs)
		b.replace(names)
	}
	gained := newGains(balances)

	var found []stage.Finding
	deleted := map[string][]*unit{}
	told := map[*claim]bool{} // A helper's claim is lost by every test that calls it.

	for _, b := range balances {
		claimedNothing := len(b.lost) == 0
		b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool { return gained.restate(c, b) })

		if b.now == nil {
			if claimedNothing || len(b.lost) > 0 && !gained.absorb(b) {
				deleted[b.old.path] = append(deleted[b.old.path], b.old)
			}
			continue
		}

		b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool { return told[c] })
		for _, c := range b.lost {
			told[c] = true
		}
		if len(b.lost) > 0 {
			found = append(found, b.finding())
		}
	}

	for _, file := range slices.Sorted(maps.Keys(deleted)) {
		found = append(found, deletions(file, deleted[file])...)
	}
	return found
}

func deletions(file string, tests []*unit) []stage.Finding {
	if len(tests) > 3 {
		const format = "%d tests were deleted or no longer run, from %q on"
		return []stage.Finding{finding(file, 0, "restore the tests", format, len(tests), tests[0].name)}
	}

	var found []stage.Finding
	for _, u := range tests {
		found = append(found, finding(file, u.line, "restore the test", "test %q was deleted or no longer runs", u.name))
	}
	return found
}

// replace strikes out each lost claim together with a fresh one of the same unit that says as much.
func (b *balance) replace(names renaming) {
	if len(b.lost) == 0 || len(b.fresh) == 0 {
		return
	}

	fresh := newIndex[*claim]()
	for _, c := range b.fresh {
		fresh.add(c, c.keys())
	}

	// Equals go first, so that a weak claim does not use up the one that a strong claim needs.
	var used []*claim
	for _, replaces := range []func(old, next *claim) bool{equivalent, names.explains, stricter, b.growsWithInput} {
		b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool {
			for _, next := range fresh.near(c.keys()) {
				if (c.optional || !next.optional) && replaces(c, next) {
					fresh.take(next)
					used = append(used, next)
					return true
				}
			}
			return false
		})
	}
	b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool { return isPinned(c, used) })
	b.fresh = slices.DeleteFunc(b.fresh, func(c *claim) bool { return fresh.taken[c] })
}

// loosen gives a strict comparison the name of its lenient twin, which the vocabulary takes for the same.
var loosen = strings.NewReplacer("assertSame", "assertEquals", "toStrictEqual", "toEqual",
	"deepStrictEqual", "deepEqual", "strictEqual", "equal")

// looseTwins returns a test for the fresh claims that are a lost one made lenient. They make up for nothing.
func (b *balance) looseTwins() func(next *claim) bool {
	twins := map[string]bool{}
	for _, c := range b.lost {
		if text := loosen.Replace(c.text); text != c.text {
			twins[text] = true
		}
	}
	return func(next *claim) bool { return twins[next.text] }
}

// blurring matches the names that make a comparison overlook order, case, spaces, digits or fields.
var blurring = lazy(
	`^(sort|sorted|toSorted|Sorted|SortSlices|OrderBy|set|Set|toSet|to_set|uniq)$`,
	`^(lower|casefold|downcase|to_?[lL]ower\w*|ToLower\w*|lowercase|strtolower|EqualFold)$`,
	`^(strip|trim|Trim|TrimSpace|round|Round|toFixed|abs|Abs)$`,
	`^(ElementsMatch|assertCountEqual|match_array|contain_exactly|BeEquivalentTo|Excluding|EquateApprox)$`,
	`^Ignore[A-Z]|^ignor(e|ing)[A-Z_]|Ignor(e|ing)[A-Z]|InAnyOrder|Canonicalizing`)

// blurs reports whether a fresh claim compares what a lost one did, through a name that the unit newly uses.
// It makes up for nothing.
func (b *balance) blurs(next *claim) bool {
	if len(b.lost) == 0 || next.form != assertion {
		return false
	}

	isNew := func(name string) bool { return b.now.counts[name] > b.old.counts[name] && blurring.in(name) }
	if !slices.ContainsFunc(strings.Fields(next.shape), isNew) {
		return false
	}

	return slices.ContainsFunc(b.lost[:min(len(b.lost), mostNear)], func(c *claim) bool {
		isExact := c.sense == "equal" || c.sense == next.sense
		return isExact && c.sharesName(next) && !slices.ContainsFunc(strings.Fields(c.shape), isNew)
	})
}

// needless reports whether a Go test stopped checking an error that was a chore's, that the call no
// longer returns, or whose call gave way to another that is checked.
func (b *balance) needless(c *claim) bool {
	if c.guards == "" || c.chore || b.now == nil {
		return c.chore
	}

	gained := func(name string) int { return b.now.counts[name] - b.old.counts[name] }
	if gained(c.guards) < 0 && gained("err=") >= 0 && gained("_") <= 0 {
		return slices.ContainsFunc(b.fresh, func(next *claim) bool { return next.sense == "nil" })
	}

	stillCalled := gained(c.guards)+max(gained("TempDir"), 0) >= 0
	return gained("err=") < 0 && gained("_") <= 0 && stillCalled
}

// where names the unit for a finding.
func (b *balance) where() string {
	if b.now.isRest() {
		return "the file"
	}
	return fmt.Sprintf("%q", b.now.name)
}

func (b *balance) finding() stage.Finding {
	c := b.lost[0]
	where := b.where()

	if len(b.fresh) < len(b.lost) {
		what := "assertions"
		if c.form == row {
			what = "cases"
		}
		const format = "fewer %s in %s: old line %d is gone"
		return finding(b.now.path, b.now.line, "restore what was checked", format, what, where, c.line)
	}

	alike := slices.IndexFunc(b.fresh, func(next *claim) bool { return next.shape == c.shape && next.form == c.form })
	next := b.fresh[max(alike, 0)]
	if next.text == c.text {
		const format = "an assertion in %s may no longer run or fail (old line %d)"
		return finding(next.in.path, next.line, "let it run every time", format, where, c.line)
	}
	return finding(next.in.path, next.line, fixExpectation, "changed expectation in %s (old line %d)", where, c.line)
}

// helpers has the functions that are not tests, by their name and a place from which they can be called.
type helpers map[helperKey][]*unit

type helperKey struct {
	name  string
	place string // a file, a folder, or "" for anywhere
}

// placesOf lists where a helper's name is looked up, the nearest first.
func placesOf(file string) []string {
	if path.Ext(file) == ".go" {
		return []string{file, path.Dir(file)}
	}
	return []string{file, path.Dir(file), ""}
}

func helpersOf(units []*unit) helpers {
	const mostNamesakes = 8

	all := helpers{}
	for _, u := range units {
		if u.test || u.isRest() {
			continue
		}

		for _, place := range placesOf(u.path) {
			if key := (helperKey{u.name, place}); len(all[key]) < mostNamesakes {
				all[key] = append(all[key], u)
			}
		}
	}
	return all
}

// calledBy returns the helpers that a unit names, in an order that does not depend on a map's.
func (h helpers) calledBy(u *unit) []*unit {
	var called []*unit
	places := placesOf(u.path)
	for name := range u.words {
		for _, place := range places {
			if named := h[helperKey{name, place}]; len(named) > 0 {
				called = append(called, named...)
				break
			}
		}
	}

	slices.SortStableFunc(called, func(a, b *unit) int { return strings.Compare(a.name, b.name) })
	return called
}

// reach returns a unit's claims and markers, with those of the helpers that it names. A nil unit has none.
func (h helpers) reach(u *unit) (claims []*claim, markers []*marker) {
	if u == nil {
		return nil, nil
	}
	if u.isRest() {
		return u.claims, u.markers
	}

	seen := map[*unit]bool{}
	for queue := []*unit{u}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			claims = append(claims, next.claims...)
			markers = append(markers, next.markers...)
			queue = append(queue, h.calledBy(next)...)
		}
	}
	return claims, markers
}
