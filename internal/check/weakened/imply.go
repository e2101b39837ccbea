package weakened

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// equivalent reports whether next says what old said, with other names, more arguments or in another style.
func equivalent(old, next *claim) bool {
	switch {
	case old.text == next.text:
		return true
	case old.form != assertion:
		return keepsData(old, next)
	case next.form == call:
		// The helper's name is all there is to go by.
		return len(old.values()) == 0 && old.sharesName(next)
	case old.sense == "empty" && next.sense == "not":
		return len(old.nothing) == 0 && slices.Equal(old.names, next.names) // "x == []" became "not x".
	case next.form != assertion || old.sense != next.sense:
		return false
	case old.shape == next.shape:
		return slices.Equal(old.expected, next.expected) && inOrder(old.inputs, next.inputs)
	case namesItsInputs(old, next):
		return true
	}

	// What is a call's argument in one style is the expected value in another.
	sameExpected := within(old.expected, next.expected) && within(next.expected, old.expected)
	sameValues := within(old.values(), next.values()) && within(next.values(), old.values())
	sameValues = sameValues || within(next.values(), old.values()) && within(old.values(), next.mentions())
	inlined := len(old.expected) == 0 && len(next.expected) > 0 && old.in.holds(next.expected)
	return sameValues || (sameExpected || inlined) && keepsInputs(old, next)
}

// namesItsInputs reports whether next differs from old only by variables in place of some inputs.
func namesItsInputs(old, next *claim) bool {
	sameExpected := within(old.expected, next.expected) && within(next.expected, old.expected)
	hasNewName := slices.ContainsFunc(missing(next.names, old.names), func(name string) bool { return name != "_" })
	sameTest := old.in.partner == next.in
	return sameTest && sameExpected && hasNewName && old.sharesName(next) && within(next.inputs, old.inputs)
}

// keepsData reports whether a row, a variable or a call to a helper lives on in next.
func keepsData(old, next *claim) bool {
	switch {
	case len(old.values()) == 0:
		return next.form == assertion || next.form == call && old.sense == next.sense
	case next.form == assertion:
		return within(old.values(), next.values())
	case old.sense != next.sense:
		return false
	case old.width < next.width || old.form != next.form:
		return within(old.values(), next.values())
	case old.width > next.width: // A column that repeated another is gone.
		return slices.Equal(slices.Compact(old.values()), next.values())
	}
	return slices.Equal(old.expected, next.expected) && inOrder(old.inputs, next.inputs)
}

// keepsInputs reports whether the code under test is still given the old values, if only through a variable.
func keepsInputs(old, next *claim) bool {
	return next.in.holds(missing(old.inputs, next.inputs))
}

// inOrder reports whether whole has all of part, in the same order.
func inOrder(part, whole []string) bool {
	for _, value := range whole {
		if len(part) > 0 && part[0] == value {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// stronger lists, for each sense, those that ask for more of the same thing.
var stronger = map[string][]string{
	"":          {"equal", "contains", "matches", "greater", "empty not"},
	"nil not":   {"", "equal", "contains", "matches", "any", "empty", "empty not", "contains equal"},
	"empty not": {"equal", "contains", "matches"},
	"any":       {"equal"},
	"contains":  {"equal"},
	"matches":   {"equal"},
	"near":      {"equal"},
	"most":      {"less", "equal"},
	"least":     {"greater", "equal"},
	"less":      {"equal"},
	"greater":   {"equal"},
	"equal not": {"equal", "less", "greater"},
	"not":       {"nil", "empty"},
	"raises":    {"equal raises", "matches raises", "contains raises", "any raises"},
}

// stricter reports whether next can pass only where old passed.
func stricter(old, next *claim) bool {
	if old.form != assertion || next.form != assertion || !old.sharesName(next) || !keepsInputs(old, next) {
		return false
	}
	if isChoiceOf(old, next) || addsCondition(old, next) {
		return true
	}
	if old.sense != next.sense && !slices.Contains(stronger[old.sense], next.sense) {
		return false
	}

	switch {
	case old.sense == "equal not":
		// Only a definite other value rules out the old one.
		return next.sense == "equal" && len(old.expected) > 0 && len(next.expected) > 0 &&
			!within(old.expected, next.expected)
	case len(old.expected) == 0:
		// "Equal to something else" is no stricter than "equal to this variable".
		namesItsOtherSide := old.sense == "equal" || old.isBound()
		return !namesItsOtherSide || within(old.names, next.names) && len(next.expected) == 0
	case strings.HasSuffix(old.sense, "not"):
		return false
	}
	return narrows(old, next)
}

// isPinned reports whether old is a bound that an exact value meets. One value makes up for both ends of a range.
func isPinned(old *claim, claims []*claim) bool {
	pins := func(next *claim) bool { return next.sense == "equal" && !next.optional && stricter(old, next) }
	return old.isBound() && slices.ContainsFunc(claims[:min(len(claims), mostNear)], pins)
}

// isChoiceOf reports whether old was content with either of two things, and next demands one of them.
func isChoiceOf(old, next *claim) bool {
	return len(next.choices) == 0 && slices.ContainsFunc(old.choices, func(choice string) bool {
		before, isLast := strings.CutSuffix(next.text, choice)
		return isLast && (before == "" || before == "assert " || strings.HasSuffix(before, "; "))
	})
}

// addsCondition reports whether next is old with a further "&& condition" in it.
func addsCondition(old, next *claim) bool {
	before, after, joined := strings.Cut(next.text, "&& ")
	rest, hasStart := strings.CutPrefix(old.text, before)

	isNegated := strings.Contains(old.sense+next.sense, "not") || strings.Contains(next.text, "||")
	isGoFailure := path.Ext(old.in.path) == ".go" // Its conditions say when the test fails.
	return joined && hasStart && strings.Trim(rest, ") ") == "" && after != "" && !isNegated && !isGoFailure
}

// narrows compares the expected values of two assertions, of which next has the same sense or a stronger one.
func narrows(old, next *claim) bool {
	switch old.sense {
	case "less", "most", "greater", "least":
		return tightensBound(old, next)
	case "near":
		return tightensTolerance(old, next)
	case "contains", "matches":
		return containsEach(old.expected, next.expected)
	case "raises", "matches raises", "any":
		specific := slices.DeleteFunc(slices.Clone(old.expected), anyError.in)
		keepsSpecific := len(next.expected) > 0 && containsEach(specific, next.expected)
		return keepsSpecific && !acceptsMoreErrors(old.expected, next.expected)
	}
	return false
}

// anyError matches the types that nearly every error has.
var anyError = lazy(`^(Error|Exception|BaseException|RuntimeException|StandardError|Throwable)$`)

var errorType = lazy(`^\w*(Error|Exception)$`)

// acceptsMoreErrors reports whether old names a type of error, and next names more of them.
func acceptsMoreErrors(old, next []string) bool {
	count := func(values []string) int {
		types := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !errorType.in(value) })
		slices.Sort(types)
		return len(slices.Compact(types))
	}
	return count(old) > 0 && count(next) > count(old)
}

// containsEach reports whether each old value is among the new ones, or is part of a longer string there.
func containsEach(old, next []string) bool {
	all := strings.Join(next, "\x00")
	for _, value := range missing(old, next) {
		content, isString := strings.CutPrefix(value, `"`)
		if !isString || !strings.Contains(all, content) {
			return false
		}
	}
	return true
}

// lastNumbers returns the last expected value of each claim, if both are numbers and all else is the same.
func lastNumbers(old, next *claim) (was, now float64, ok bool) {
	last := len(old.expected) - 1
	if len(next.expected) != last+1 || !slices.Equal(old.expected[:last], next.expected[:last]) {
		return 0, 0, false
	}

	was, err := strconv.ParseFloat(old.expected[last], 64)
	if err != nil {
		return 0, 0, false
	}

	now, err = strconv.ParseFloat(next.expected[last], 64)
	return was, now, err == nil
}

func tightensBound(old, next *claim) bool {
	was, now, ok := lastNumbers(old, next)
	if !ok || old.valueFirst != next.valueFirst && next.sense != "equal" {
		return false
	}
	if was == now {
		return old.sense == "most" || old.sense == "least" || next.sense != "equal"
	}

	// In "5 < x" the number is a lower bound.
	isUpperBound := (old.sense == "less" || old.sense == "most") != old.valueFirst
	return isUpperBound == (now < was)
}

// These give a tolerance as a number of digits, so that more is stricter.
var countsDigits = lazy(`toBeCloseTo|places|AlmostEqual`)

func tightensTolerance(old, next *claim) bool {
	if next.sense == "equal" {
		return within(next.expected, old.expected) && slices.Contains(next.expected, old.expected[0])
	}

	was, now, ok := lastNumbers(old, next)
	if !ok || len(old.expected) < 2 || old.shape != next.shape {
		return false
	}

	moreIsStricter := countsDigits.in(old.shape) && !strings.Contains(old.shape, "delta")
	return moreIsStricter == (now > was)
}
