package report

import (
	"cmp"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// A Tally counts one check's verdicts.
type Tally struct {
	// Check is the check's name, and its command if it has one.
	Check string `json:"check"`
	// Passed counts its passes.
	Passed int `json:"passed"`
	// Failed counts its failures.
	Failed int `json:"failed"`
	// Last is its latest result.
	Last string `json:"last"`
}

func tallies(entries []stage.Entry) (list []Tally) {
	for _, e := range entries {
		for _, v := range e.Verdicts {
			// Warnings of weakened tests are among the problems already.
			if v.Check != "tests" || v.Result != stage.Pass {
				list = withVerdict(list, v)
			}
		}
	}
	return list
}

func withVerdict(list []Tally, v stage.Verdict) []Tally {
	name, result := nameAndResult(v)

	i := slices.IndexFunc(list, func(t Tally) bool { return t.Check == name })
	if i < 0 {
		i = len(list)
		list = append(list, Tally{Check: name})
	}

	list[i].Last = result
	switch v.Result {
	case stage.Pass:
		list[i].Passed++
	case stage.Fail:
		list[i].Failed++
	}
	return list
}

// nameAndResult gives each command a row of its own. A command's summary is the command, then how it ended.
func nameAndResult(v stage.Verdict) (name, result string) {
	name, result = line(v.Check), line(cmp.Or(v.Summary, string(v.Result)))

	cut := -1
	for _, ending := range []string{" passed (", " failed with exit ", " timed out after "} {
		cut = max(cut, strings.LastIndex(result, ending))
	}

	if cut <= 0 || name == "metric" {
		return name, result
	}
	return name + ": " + result[:cut], result[cut+1:]
}
