package metric

// This file decides whether a change improves a score whose readings vary.
//
// The two trees are read in pairs. After certain numbers of pairs, a rank test says how likely it is that luck alone
// would make the change look this good. A change that looks unpromising is dropped early, so most readings are spent on
// real gains. The readings that chose a change overstate its gain, so a few more are taken to size it.
//
// The package is pure: it knows nothing of commands or trees. bench/noise measures how often it is wrong.

import (
	"math"
	"slices"
)

// A Side is one of the two trees that are compared.
type Side int

// The sides.
const (
	Changed Side = iota
	Base
)

// A Call is what a comparison decided.
type Call int

const (
	// TooClose means that the readings showed neither a gain nor a clear loss.
	TooClose Call = iota
	// Better means a gain that is beyond both the noise and the margin.
	Better
	// Worse means a loss that is well beyond the noise.
	Worse
	// Small means a gain that is beyond the noise, but not beyond the margin.
	Small
	// OutOfTime means that the time ran out while the change still looked promising.
	OutOfTime
)

const (
	// DefaultSamples allows the whole table of looks, and the pairs that size a gain.
	DefaultSamples = 15
	sizingPairs    = 3
)

// A look is a point at which the comparison may end.
type look struct {
	// pairs is how many pairs have been read.
	pairs int
	// keepAt is the highest p at which the change is kept.
	keepAt float64
	// dropOver is the p above which it is dropped.
	dropOver float64
}

// lastKeepAt applies when there can be no more readings.
const lastKeepAt = 0.015

var looks = []look{
	{pairs: 2, dropOver: 0.7},
	{pairs: 3, dropOver: 0.55},
	{pairs: 4, dropOver: 0.45},
	{pairs: 5, keepAt: 0.004, dropOver: 0.35},
	{pairs: 6, keepAt: 0.005, dropOver: 0.3},
	{pairs: 7, keepAt: 0.006, dropOver: 0.25},
	{pairs: 8, keepAt: 0.008, dropOver: 0.2},
	{pairs: 9, keepAt: 0.008, dropOver: 0.15},
	{pairs: 10, keepAt: 0.01, dropOver: 0.1},
	{pairs: 11, keepAt: 0.01, dropOver: 0.07},
	{pairs: 12, keepAt: lastKeepAt, dropOver: 0.07},
}

// A Trial is one comparison.
type Trial struct {
	// Read takes one reading of a tree.
	Read func(Side) (float64, error)
	// HasTime reports whether there is time for another pair.
	HasTime func() bool
	// Maximize is set where a higher score is better.
	Maximize bool
	// Margin returns the gain that a change must exceed, given the base's score.
	Margin func(base float64) float64
	// Samples caps the readings of each tree. It is at least 2.
	Samples int
	// Spread is the deviation that earlier readings showed. It keeps two unlucky pairs from proving a loss.
	Spread float64
}

// Pairs holds as many readings of the base as of the changed tree.
type Pairs struct {
	Base    []float64
	Changed []float64
}

// A Result is a call, and the readings behind it.
type Result struct {
	Call Call
	// Deciding holds the readings that made the call.
	Deciding Pairs
	// Sizing holds the readings taken after a call of Better. It is empty if the cap or the time allowed none.
	Sizing Pairs
}

// Run compares the two trees.
func (t Trial) Run() (Result, error) {
	var result Result

	for decided := false; !decided; {
		if err := t.readPair(&result.Deciding); err != nil {
			return result, err
		}

		result.Call, decided = t.decide(result.Deciding)
	}

	if result.Call != Better {
		return result, nil
	}

	allowed := min(sizingPairs, t.Samples-len(result.Deciding.Base))
	for len(result.Sizing.Base) < allowed && t.HasTime() {
		if err := t.readPair(&result.Sizing); err != nil {
			return result, err
		}
	}

	return result, nil
}

// readPair swaps the order each time. A steady drift then favours neither tree, and trees change half as often.
func (t Trial) readPair(pairs *Pairs) error {
	order := []Side{Changed, Base}
	if len(pairs.Base)%2 == 1 {
		slices.Reverse(order)
	}

	for _, side := range order {
		score, err := t.Read(side)
		if err != nil {
			return err
		}

		if side == Base {
			pairs.Base = append(pairs.Base, score)
		} else {
			pairs.Changed = append(pairs.Changed, score)
		}
	}

	return nil
}

// decide makes the call, or reports that another pair is needed.
func (t Trial) decide(pairs Pairs) (call Call, decided bool) {
	count := len(pairs.Base)
	p := chance(t.costs(pairs.Changed), t.costs(pairs.Base))
	rule := lookAt(count)

	// A fifth of the cap is left for sizing a gain.
	capped := count >= t.Samples-min(t.Samples/5, sizingPairs)
	late := !t.HasTime()

	if capped || late {
		rule.keepAt = lastKeepAt
	}

	// Under four pairs no p is that low. A user who caps the readings there gets the strictest test that is left.
	separated := slices.Max(t.costs(pairs.Changed)) < slices.Min(t.costs(pairs.Base))
	beyondNoise := p <= rule.keepAt || (capped && separated)

	switch {
	case beyondNoise && t.gain(pairs) > t.Margin(Median(pairs.Base)):
		return Better, true
	case beyondNoise:
		return Small, true
	case capped || p > rule.dropOver:
		return t.rejection(pairs), true
	}

	return OutOfTime, late
}

// lookAt returns the look after so many pairs. Outside the table, nothing is kept or dropped.
func lookAt(pairs int) look {
	for _, row := range looks {
		if row.pairs == pairs {
			return row
		}
	}

	return look{pairs: pairs, keepAt: 0, dropOver: math.Inf(1)}
}

// rejection tells a clear loss from a change that may yet be a small gain.
func (t Trial) rejection(pairs Pairs) Call {
	const clearLoss = 3 // deviations

	spread := max(t.Spread, Deviation(pairs.Base), Deviation(pairs.Changed))
	if -t.gain(pairs) > clearLoss*spread {
		return Worse
	}

	return TooClose
}

// gain is how much better the changed tree's median is than the base's.
func (t Trial) gain(pairs Pairs) float64 {
	return Median(t.costs(pairs.Base)) - Median(t.costs(pairs.Changed))
}

// costs returns the scores with their sign set so that lower is better.
func (t Trial) costs(scores []float64) []float64 {
	if !t.Maximize {
		return scores
	}

	costs := make([]float64, len(scores))
	for i, score := range scores {
		costs[i] = -score
	}

	return costs
}
