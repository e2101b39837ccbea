package backlog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var digits = regexp.MustCompile(`\d+`)

// sortForWork sorts by priority, then oldest first, and then by name, with item-2 before item-10.
func sortForWork(items []*Item) {
	pad := func(n string) string { return strings.Repeat("0", max(12-len(n), 0)) + n }
	padded := map[*Item]string{}
	for _, item := range items {
		padded[item] = digits.ReplaceAllStringFunc(item.Name, pad)
	}

	slices.SortFunc(items, func(a, b *Item) int {
		return cmp.Or(
			cmp.Compare(a.rank, b.rank),
			a.created.Compare(b.created),
			strings.Compare(padded[a], padded[b]),
			strings.Compare(a.Name, b.Name),
		)
	})
}

// A rank is a priority. A lower one is worked on first, and an item that gives none has 0.
type rank int

// normalLevel is the level on the scale from P0 to P4 that an item with no priority has.
const normalLevel = 2

var ranks = map[string]rank{
	"blocker": -3,
	"highest": -2, "critical": -2, "urgent": -2,
	"high": -1, "important": -1,
	"medium": 0, "normal": 0, "major": 0,
	"low": 1, "minor": 1,
	"lowest": 2, "trivial": 2,
}

// rankOf reads the first word that is a priority: a name such as high, or a level such as P1 or 1.
func rankOf(priority string) (rank, bool) {
	for _, word := range words(priority) {
		if r, known := ranks[word]; known {
			return r, true
		}
		if level := strings.TrimPrefix(word, "p"); isNumber(level) {
			n, _ := strconv.Atoi(level)
			return rank(n - normalLevel), true
		}
	}
	return 0, false
}

// priorityLabel matches labels such as "priority: high", "prio/1", "high priority", "P1" and "urgent".
var priorityLabel = regexp.MustCompile(
	`(?i)(?:^|[^a-z])prio(?:rity)?(?:$|[^a-z])|^p-?\d\b|^p-[a-z]+$|^(?:urgent|critical)$`)

// flowLabel matches "loopty:bugfix" and "flow:bugfix", with a slash or a hyphen too. Its group is the flow.
var flowLabel = regexp.MustCompile(`^(?:loopty|flow)[:/ -]+([a-z]+)$`)

// flows names the ways in which an item can be built.
var flows = []string{"goal", "spec", "feature", "bugfix"}

// readLabels takes the priority and the flow from the labels, where the item has not given them itself.
func (i *Item) readLabels() {
	var asked []string
	var given []rank

	for _, label := range i.Labels {
		if r, known := rankOf(label); known && priorityLabel.MatchString(label) {
			given = append(given, r)
		}

		found := flowLabel.FindStringSubmatch(strings.ToLower(label))
		if found != nil && slices.Contains(flows, found[1]) && !slices.Contains(asked, found[1]) {
			asked = append(asked, found[1])
		}
	}

	if i.rank == 0 && len(given) > 0 {
		i.rank = slices.Min(given)
	}

	switch {
	case i.Flow != "" || len(asked) == 0:
	case len(asked) == 1:
		i.Flow = asked[0]
	default:
		i.Problems = append(i.Problems, "its labels ask for more than one flow: "+strings.Join(asked, ", "))
	}
}

func (i *Item) setFlow(value string) error {
	flow := squash(value)
	if flow != "" && !slices.Contains(flows, flow) {
		return fmt.Errorf("%q is not one of %s", value, strings.Join(flows, ", "))
	}

	i.Flow = flow
	return nil
}
