// Package weakened finds the changes that make a test suite easier to pass.
//
// It reads tests as tokens and not as syntax trees, so that one comparison serves every language:
// each test is paired with its new self, and whatever it claimed must still be claimed somewhere.
package weakened

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A File is one changed path. OldPath is empty for a new file, and Path for a deleted one.
type File struct {
	OldPath, Path string
	Old, New      []byte
}

// Find judges a whole change at once, so that a move between files is seen as one.
// Some steps are quadratic, so it gives up when ctx ends.
func Find(ctx context.Context, files []File) ([]stage.Finding, error) {
	var before, after []*unit
	found := recordings(files)
	renamed := map[string]string{}
	for _, f := range files {
		if f.OldPath == f.Path && bytes.Equal(f.Old, f.New) {
			continue
		}
		before, after = append(before, units(ctx, f.OldPath, f.Old)...), append(after, units(ctx, f.Path, f.New)...)
		found = append(found, narrowed(f)...)
		renamed[f.OldPath] = f.Path
	}
	pair(ctx, before, after, renamed)
	found = append(found, compare(ctx, before, after)...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	slices.SortStableFunc(found, func(a, b stage.Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return slices.Compact(found), nil
}

func finding(path string, line int, fix, format string, args ...any) stage.Finding {
	return stage.Finding{Severity: stage.Major, File: path, Line: line, Evidence: text.Line(fmt.Sprintf(format, args...), 200), Fix: fix}
}

// pair gives each old unit its new self, by the surest sign that there is.
func pair(ctx context.Context, before, after []*unit, renamed map[string]string) {
	for _, key := range []func(u *unit, path string) []string{
		func(u *unit, path string) []string { return []string{path, u.name, u.body} },
		func(u *unit, _ string) []string { return []string{u.name, u.body} },
		func(u *unit, _ string) []string { return []string{u.body} },
		func(u *unit, path string) []string { return []string{path, u.name} },
		func(u *unit, _ string) []string { return []string{u.name} },
	} {
		free := map[string][]*unit{}
		name := func(u *unit, path string) string {
			if u.rest == nil {
				return path
			}
			return fmt.Sprintf("%t %q", u.test, key(u, path))
		}
		for _, u := range after {
			if u.partner == nil {
				k := name(u, u.path)
				free[k] = append(free[k], u)
			}
		}
		for _, u := range before {
			if k := name(u, renamed[u.path]); u.partner == nil && len(free[k]) > 0 {
				u.partner, free[k][0].partner, free[k] = free[k][0], u, free[k][1:]
			}
		}
	}
	taken := func(u *unit) bool { return u.partner != nil || !u.test }
	added := slices.DeleteFunc(slices.Clone(after), taken)
	for _, u := range slices.DeleteFunc(slices.Clone(before), taken) {
		if ctx.Err() != nil {
			return
		}
		best := 0.6
		for _, v := range added {
			if score := likeness(u.words, v.words); v.partner == nil && score > best {
				best, u.partner = score, v
			}
		}
		if u.partner != nil {
			u.partner.partner = u
		}
	}
}

func likeness(a, b map[string]bool) float64 {
	shared := 0
	for w := range a {
		if b[w] {
			shared++
		}
	}
	return 2 * float64(shared) / float64(len(a)+len(b))
}

func helpersOf(units []*unit) map[string][]*unit {
	helpers := map[string][]*unit{}
	for _, u := range units {
		if !u.test && u.rest != nil {
			helpers[u.name] = append(helpers[u.name], u)
		}
	}
	return helpers
}

// A balance is what one unit no longer claims in the same words, and what it newly claims.
type balance struct {
	old, new    *unit
	lost, fresh []*claim
}

// A gain is a new claim that took the place of no old one.
type gain struct {
	*claim
	by *balance
}

func compare(ctx context.Context, before, after []*unit) (found []stage.Finding) {
	oldHelpers, newHelpers := helpersOf(before), helpersOf(after)
	var balances []*balance
	for _, u := range after {
		if ctx.Err() != nil {
			return nil
		}
		b := &balance{old: u.partner, new: u}
		var had, has []*marker
		if b.fresh, has = u.reach(newHelpers); b.old != nil {
			b.lost, had = b.old.reach(oldHelpers)
		} else if !u.test && u.rest != nil {
			continue // a new helper counts only where a test calls it
		}
		b.lost, b.fresh = cancel(b.lost, b.fresh, claimText)
		balances = append(balances, b)
		found = append(found, newMarkers(u, had, has, after)...)
	}
	for _, u := range before {
		if u.partner == nil && u.test && ctx.Err() == nil {
			lost, _ := u.reach(oldHelpers)
			balances = append(balances, &balance{old: u, lost: lost})
		}
	}
	var gained []gain
	for _, b := range balances {
		b.lost = slices.DeleteFunc(b.lost, b.needless)
		b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool {
			if ctx.Err() != nil {
				return true
			}
			i := slices.IndexFunc(b.fresh, c.keptBy)
			if i >= 0 {
				b.fresh = slices.Delete(b.fresh, i, i+1)
			}
			return i >= 0
		})
		for _, c := range b.fresh {
			gained = append(gained, gain{c, b})
		}
	}
	told, deleted := map[*claim]bool{}, map[string][]*unit{}
	for _, b := range balances {
		hollow := len(b.lost) == 0
		b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool { return ctx.Err() != nil || c.restated(b, gained) })
		switch {
		case b.new == nil && (hollow || len(b.lost) > 0):
			deleted[b.old.path] = append(deleted[b.old.path], b.old)
		case b.new != nil:
			b.lost = slices.DeleteFunc(b.lost, func(c *claim) bool { was := told[c]; told[c] = true; return was })
			if len(b.lost) > 0 {
				found = append(found, b.finding())
			}
		}
	}
	for path, tests := range deleted {
		if len(tests) > 3 {
			found = append(found, finding(path, 0, "restore the tests", "%d tests were deleted or no longer run, from %q on", len(tests), tests[0].name))
			continue
		}
		for _, u := range tests {
			found = append(found, finding(path, u.line, "restore the test", "test %q was deleted or no longer runs", u.name))
		}
	}
	return found
}

// claimText is the same for an equality whose sides are swapped.
func claimText(c *claim) string {
	if c.data || c.sense != "equal" || len(c.inputs)+len(c.expected) > 0 {
		return c.text
	}
	return strings.Join(slices.Sorted(strings.FieldsSeq(c.text)), " ")
}

// cancel drops what a and b have in common.
func cancel[T any](a, b []T, key func(T) string) (onlyA, onlyB []T) {
	only := func(these, those []T) (rest []T) {
		count := map[string]int{}
		for _, x := range those {
			count[key(x)]++
		}
		for _, x := range these {
			if count[key(x)]--; count[key(x)] < 0 {
				rest = append(rest, x)
			}
		}
		return rest
	}
	return only(a, b), only(b, a)
}

// missing returns the values that from lacks. One that stands twice is needed twice.
func missing(values, from []string) (rest []string) {
	used := make([]bool, len(from))
next:
	for _, v := range values {
		for i := range from {
			if !used[i] && from[i] == v {
				used[i] = true
				continue next
			}
		}
		rest = append(rest, v)
	}
	return rest
}

// holds reports whether the values stand somewhere in the unit or at the top of its file.
func (u *unit) holds(values []string) bool {
	return !slices.ContainsFunc(values, func(v string) bool { return !u.loose[v] && (u.rest == nil || !u.rest.loose[v]) })
}

// keptBy reports whether next says all that c said, with other names or in another style.
func (c *claim) keptBy(next *claim) bool {
	switch {
	case c.data && next.data && c.width >= next.width:
		return false
	case c.data:
		return len(missing(c.expected, next.values())) == 0 && (!next.data || c.sense == next.sense)
	case next.data || c.shape == next.shape && c.sense == next.sense:
		return false
	case len(c.expected) == 0 && (c.sense == "" || c.sense == "nil not") && (next.sense == "equal" || next.sense == "contains") && len(next.expected) > 0:
		return true
	}
	return c.sense == next.sense && len(missing(c.expected, next.expected))+len(missing(next.expected, c.expected)) == 0 &&
		next.in.holds(missing(c.inputs, next.inputs))
}

// needless reports whether a Go test stopped checking an error only because the call no longer returns one.
func (b *balance) needless(c *claim) bool {
	if c.guards == "" || b.new == nil {
		return false
	}
	change := func(s string) int { return strings.Count(b.new.body, s) - strings.Count(b.old.body, s) }
	return change("err := ")+change("err = ") < 0 && change(" _ ") <= 0 && change(" "+c.guards+" (")+max(change("t . TempDir ("), 0) >= 0
}

// restated reports whether a claim moved to another test, or was parted into a general assertion and data for it.
func (c *claim) restated(b *balance, gained []gain) bool {
	values := c.values()
	return slices.ContainsFunc(gained, func(g gain) bool {
		own := g.by == b
		switch {
		case g.text == c.text:
			return true
		case c.data:
			return !own && len(values) > 1 && c.keptBy(g.claim)
		case g.data:
			return !own && len(values) > 1 && len(missing(values, g.expected)) == 0
		case g.sense != c.sense || len(missing(g.expected, c.expected)) > 0 || g.shape == c.shape:
			return false
		case own:
			return (len(values) > 0 || g.in != b.new) && b.new.holds(missing(values, g.values()))
		}
		return len(values) > 0 && g.in.partner == nil && g.in.holds(missing(values, g.values()))
	})
}

func (b *balance) finding() stage.Finding {
	c, where := b.lost[0], fmt.Sprintf("%q", b.new.name)
	if b.new.rest == nil {
		where = "the file"
	}
	if len(b.fresh) < len(b.lost) {
		what := "assertions"
		if c.data {
			what = "cases"
		}
		return finding(b.new.path, b.new.line, "restore what was checked", "fewer %s in %s: old line %d is gone", what, where, c.line)
	}
	i := max(0, slices.IndexFunc(b.fresh, func(g *claim) bool { return g.shape == c.shape && g.data == c.data }))
	return finding(b.fresh[i].in.path, b.fresh[i].line, "make the code meet the old expectation", "changed expectation in %s (old line %d)", where, c.line)
}

// newMarkers reports the markers that a unit has gained.
func newMarkers(u *unit, had, has []*marker, after []*unit) (found []stage.Finding) {
	existed := u.partner != nil
	// A marker outside any test may have come along with the tests that moved into the file.
	for i := 0; u.rest == nil && len(has) > 0 && i < len(after); i++ {
		if v := after[i]; v.rest == u && v.test && v.partner != nil && v.partner.rest != u.partner {
			existed, had = true, slices.Concat(had, v.partner.rest.markers)
		}
	}
	added, _ := cancel(has, had, func(m *marker) string { return strings.TrimSuffix(m.text, "f") })
	for _, m := range added {
		newSubtest := m.subtest != "" && u.partner != nil && m.in == u && !u.partner.loose[m.subtest]
		if existed && !newSubtest || !m.conditional && (m.in.partner == nil || newSubtest) {
			where := ""
			if m.in.rest != nil {
				where = fmt.Sprintf(" in %q", m.in.name)
			}
			found = append(found, finding(m.in.path, m.line, "let every test run, and fail if it must", "new %s%s", strings.TrimPrefix(m.text, "#["), where))
		}
	}
	return found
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
