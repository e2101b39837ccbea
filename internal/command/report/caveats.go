package report

import (
	"fmt"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Caveats is what a reader should know before trusting the work. Each is one item of a Markdown list.
// ship stores them in a claim, since only the clone that did some work has the journal of it.
type Caveats struct {
	Notes    []string `json:"notes,omitempty"`
	Problems []string `json:"problems,omitempty"`
	Tests    []string `json:"tests,omitempty"`
	Minor    []string `json:"minor,omitempty"`
}

// Caveats gathers them from the report.
func (r Report) Caveats() (c Caveats) {
	for _, note := range r.ForTheUser {
		c.Notes = append(c.Notes, fmt.Sprintf("Iteration %d: %s", note.Iteration, withCode(note.Text)))
	}

	for _, p := range r.Problems {
		item := plain(p.Text)
		if p.Iteration != nil {
			item = fmt.Sprintf("Iteration %d: %s", *p.Iteration, item)
		}
		if p.Output != "" {
			item += "\n\n" + text.Fence(p.Output) + "\n"
		}
		c.Problems = append(c.Problems, item)
	}

	for _, remark := range r.Tests {
		c.Tests = append(c.Tests, withCode(remark))
	}
	for _, finding := range r.MinorFindings {
		c.Minor = append(c.Minor, withCode(finding))
	}
	return c
}

// With adds those of more that are new.
func (c Caveats) With(more Caveats) Caveats {
	return Caveats{
		Notes:    withNew(c.Notes, more.Notes...),
		Problems: withNew(c.Problems, more.Problems...),
		Tests:    withNew(c.Tests, more.Tests...),
		Minor:    withNew(c.Minor, more.Minor...),
	}
}

// withNew appends the items that the list does not have yet.
func withNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Markdown has a section for each kind of which there are any.
func (c Caveats) Markdown() string {
	// Of the notes it is the latest that matter most, so they come first.
	notes := slices.Clone(c.Notes)
	slices.Reverse(notes)

	return section("For you", bullets(notes, budget/3)) +
		section("Open problems", bullets(c.Problems, budget)) +
		section("Tests", bullets(c.Tests, budget/3)) +
		section("Minor findings", bullets(c.Minor, budget/3))
}

// bullets keeps to the first items that fit in room.
func bullets(items []string, room int) string {
	var list strings.Builder
	for i, item := range items {
		if list.Len() > room {
			fmt.Fprintf(&list, "- And %d more; %s.\n", len(items)-i, seeAll)
			break
		}
		list.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
	}
	return list.String()
}

// proofs says what each unusual way of showing a failure means for a reader.
var proofs = map[stage.Proof]string{
	stage.ExitStatusProof: "This has the weaker proof. The tests' output could not be read, so only their exit status " +
		"shows that they failed without the change. A reviewer confirmed that it was the right failure.",
	stage.OldFailureProof: "A test that was red already is the reproduction, as a reviewer confirmed.",
}

// testRemarks names each change to the tests that needed a reviewer, each unusual proof, and each check that was
// left out.
func testRemarks(entries []stage.Entry) (remarks []string) {
	for _, change := range stage.TestChanges(entries...) {
		remarks = withNew(remarks, line("A reviewer accepted this change: "+change))
	}

	for _, e := range entries {
		if e.Failed().Result != "" && !e.Landed() {
			continue
		}

		dropped := slices.Clone(e.DroppedChecks)
		for _, v := range e.Verdicts {
			if said := proofs[v.Proof]; said != "" {
				remarks = withNew(remarks, said)
			}
			for _, command := range v.Dropped {
				dropped = append(dropped, command+" failed before any change")
			}
		}
		for _, why := range dropped {
			remarks = withNew(remarks, line("This check was left out: "+why))
		}
	}
	return remarks
}
