package report

import (
	"fmt"
	"math"
	"strconv"

	"loopty/internal/stage"
)

// A Metric is the branch's score.
type Metric struct {
	// Baseline is the score at the start.
	Baseline float64 `json:"baseline"`
	// Current is the score now.
	Current float64 `json:"current"`

	// undone is the score of an iteration that was later undone, which the entries after it still name.
	undone *float64
}

// MetricOf returns nil for a journal with no metric.
func MetricOf(entries []stage.Entry) *Metric {
	var m *Metric
	for _, e := range entries {
		m = m.after(e)
	}
	return m
}

// after moves the score on by one entry. m is nil until an entry has a score.
func (m *Metric) after(e stage.Entry) *Metric {
	before, score := Finite(e.Baseline), Finite(e.Metric)
	if before == nil {
		return m
	}
	if m == nil {
		m = &Metric{Baseline: *before}
	}

	namesUndoneScore := m.undone != nil && *m.undone == *before
	if !namesUndoneScore {
		m.Current = *before
	}

	if score != nil && e.Landed() {
		m.Current = *score
		m.undone = nil
	} else if e.Outcome == stage.Undone {
		m.undone = score
	}
	return m
}

// String writes the change in a score, such as "1000 → 800 (-20%)".
func (m Metric) String() string {
	change := number(m.Baseline) + " → " + number(m.Current)
	if m.Baseline == 0 || m.Baseline == m.Current {
		return change
	}

	percent := 100 * (m.Current - m.Baseline) / math.Abs(m.Baseline)
	return fmt.Sprintf("%s (%+g%%)", change, significant(percent, 3))
}

// Finite guards against a journal that was edited by hand.
func Finite(x *float64) *float64 {
	if x == nil || math.IsNaN(*x) || math.IsInf(*x, 0) {
		return nil
	}
	return x
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// significant rounds x to so many digits.
func significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return rounded
}
