package journal

import (
	"fmt"
	"math"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Totals adds entries up. Its JSON is the `cumulative` of status.
type Totals struct {
	Iterations   int      `json:"-"`
	Kept         int      `json:"-"`
	FilesChanged int      `json:"files_changed"`
	Insertions   int      `json:"insertions"`
	Deletions    int      `json:"deletions"`
	Seconds      int      `json:"duration_seconds"`
	Cost         *float64 `json:"cost_usd"`

	// reviews counts the entries among Iterations in which no agent worked on the files.
	reviews int
	// carried is the part of the size that is still waiting for a commit.
	carried size
}

type size struct {
	files      int
	insertions int
	deletions  int
}

// Add takes entries oldest first.
func (t *Totals) Add(e stage.Entry) {
	t.Iterations++
	if e.Role == stage.Review {
		t.reviews++
	}
	if e.Landed() {
		t.Kept++
	}
	t.Seconds += orZero(e.Seconds)
	t.Cost = AddCost(t.Cost, e.Cost)

	t.FilesChanged += orZero(e.FilesChanged)
	t.Insertions += orZero(e.Insertions)
	t.Deletions += orZero(e.Deletions)

	if !e.CarriedIn {
		t.carried = size{}
	}
	switch e.Outcome {
	case stage.Carried:
		t.carried.files += orZero(e.FilesChanged)
		t.carried.insertions += orZero(e.Insertions)
		t.carried.deletions += orZero(e.Deletions)
	case stage.Kept, stage.Undone:
		// The commit's size includes the carried work, which must not count twice.
		t.FilesChanged -= t.carried.files
		t.Insertions -= t.carried.insertions
		t.Deletions -= t.carried.deletions
		t.carried = size{}
	}
}

func (t Totals) String() string {
	s := fmt.Sprintf("%s, %d kept, %s +%d -%d",
		t.Rounds(), t.Kept, text.Count(t.FilesChanged, "file"), t.Insertions, t.Deletions)
	if t.Cost != nil {
		s += ", " + text.Dollars(*t.Cost)
	}
	return s
}

// Rounds counts the iterations and the reviews apart.
func (t Totals) Rounds() string {
	rounds := text.Count(t.Iterations-t.reviews, "iteration")
	if t.reviews > 0 {
		rounds += " and " + text.Count(t.reviews, "review")
	}
	return rounds
}

// AddCost adds two costs, of which either may be unknown, to the billionth of a dollar.
func AddCost(a, b *float64) *float64 {
	if a == nil && b == nil {
		return nil
	}
	return new(math.Round((orZero(a)+orZero(b))*1e9) / 1e9)
}

func orZero[N int | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
