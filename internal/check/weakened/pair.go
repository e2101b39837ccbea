package weakened

import (
	"maps"
	"slices"
)

// A sign is what two units have in common if they are the same one. An empty field does not count.
type sign struct {
	test  bool
	path  string
	group string
	name  string
	body  string
}

// signs go from the surest to the least sure. Each takes the path that the unit's file has after the change.
var signs = []func(u *unit, path string) sign{
	func(u *unit, path string) sign { return sign{path: path, group: u.group, name: u.name, body: u.body} },
	func(u *unit, path string) sign { return sign{path: path, name: u.name, body: u.body} },
	func(u *unit, _ string) sign { return sign{name: u.name, body: u.body} },
	func(u *unit, _ string) sign { return sign{body: u.body} },
	func(u *unit, path string) sign { return sign{path: path, group: u.group, name: u.name} },
	func(u *unit, path string) sign { return sign{path: path, name: u.name} },
	func(u *unit, _ string) sign { return sign{name: u.name} },
}

// pair gives each old unit its new self, by the surest sign that there is.
func pair(before, after []*unit, renamed map[string]string) {
	for _, signOf := range signs {
		pairBy(signOf, before, after, renamed)
	}
	pairByLikeness(before, after)
}

func pairBy(signOf func(*unit, string) sign, before, after []*unit, renamed map[string]string) {
	key := func(u *unit, path string) sign {
		if u.isRest() {
			return sign{path: path}
		}

		s := signOf(u, path)
		s.test = u.test
		return s
	}

	free := map[sign][]*unit{}
	for _, u := range after {
		if u.partner == nil {
			k := key(u, u.path)
			free[k] = append(free[k], u)
		}
	}

	for _, u := range before {
		if k := key(u, renamed[u.path]); u.partner == nil && len(free[k]) > 0 {
			join(u, free[k][0])
			free[k] = free[k][1:]
		}
	}
}

func join(old, now *unit) {
	old.partner = now
	now.partner = old
}

// pairByLikeness finds the tests that were renamed and edited at once.
func pairByLikeness(before, after []*unit) {
	const leastLikeness = 0.6

	added := newIndex[*unit]()
	for _, u := range after {
		if u.test && u.partner == nil {
			added.add(u, slices.Collect(maps.Keys(u.words)))
		}
	}

	for _, u := range before {
		if !u.test || u.partner != nil {
			continue
		}

		var best *unit
		bestScore := leastLikeness
		for _, candidate := range added.near(slices.Collect(maps.Keys(u.words))) {
			if score := likeness(u.words, candidate.words); score > bestScore {
				best, bestScore = candidate, score
			}
		}

		if best != nil {
			join(u, best)
			added.take(best)
		}
	}
}

// likeness is the share of their words that two units have in common.
func likeness(a, b map[string]bool) float64 {
	if len(a) > len(b) {
		a, b = b, a
	}

	shared := 0
	for word := range a {
		if b[word] {
			shared++
		}
	}
	return 2 * float64(shared) / float64(len(a)+len(b))
}
