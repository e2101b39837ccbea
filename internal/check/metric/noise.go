package metric

// This file decides whether a change improves a score whose readings vary.
//
// The two trees are read in pairs. After certain numbers of pairs, a rank test says how likely it is that luck alone
// would make the change look this good. A change that looks unpromising is dropped early, so most readings are spent on
// real gains. The readings that chose a change overstate its gain, so a few more are taken to size it.
//
// It is pure: it knows nothing of commands or trees. bench/noise measures how often it is wrong.

import (
	"math"
	"math/big"
	"slices"
)

// A Side is one of the two trees that are compared.
type Side int

// The sides.
const (
	Changed Side = iota
	Base
)

// A Decision is what a comparison decided.
type Decision int

const (
	// TooClose means that the readings showed neither a gain nor a clear loss.
	TooClose Decision = iota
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

// lastKeepAt applies when there can be no more readings.
const lastKeepAt = 0.015

// looks has the points at which a comparison may end, by the number of pairs that have been read. The change is kept
// if p is at most keepAt, and dropped if it is above dropOver. Outside the table, nothing is kept or dropped.
var looks = map[int]struct{ keepAt, dropOver float64 }{
	2:  {dropOver: 0.7},
	3:  {dropOver: 0.55},
	4:  {dropOver: 0.45},
	5:  {keepAt: 0.004, dropOver: 0.35},
	6:  {keepAt: 0.005, dropOver: 0.3},
	7:  {keepAt: 0.006, dropOver: 0.25},
	8:  {keepAt: 0.008, dropOver: 0.2},
	9:  {keepAt: 0.008, dropOver: 0.15},
	10: {keepAt: 0.01, dropOver: 0.1},
	11: {keepAt: 0.01, dropOver: 0.07},
	12: {keepAt: lastKeepAt, dropOver: 0.07},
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

// An Outcome is a decision, and the readings behind it.
type Outcome struct {
	Decision Decision
	// Deciding holds the readings that made the decision.
	Deciding Pairs
	// Sizing holds the readings taken after a decision of Better. It is empty if the cap or the time allowed none.
	Sizing Pairs
}

// Run compares the two trees.
func (t Trial) Run() (Outcome, error) {
	var result Outcome

	for decided := false; !decided; {
		if err := t.readPair(&result.Deciding); err != nil {
			return result, err
		}

		result.Decision, decided = t.decide(result.Deciding)
	}

	if result.Decision != Better {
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

// decide makes the decision, or reports that another pair is needed.
func (t Trial) decide(pairs Pairs) (_ Decision, decided bool) {
	count := len(pairs.Base)
	p := chance(t.costs(pairs.Changed), t.costs(pairs.Base))
	rule, isLook := looks[count]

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
	case beyondNoise && t.gain(pairs) > t.Margin(median(pairs.Base)):
		return Better, true
	case beyondNoise:
		return Small, true
	case capped || (isLook && p > rule.dropOver):
		return t.rejection(pairs), true
	}

	return OutOfTime, late
}

// rejection tells a clear loss from a change that may yet be a small gain.
func (t Trial) rejection(pairs Pairs) Decision {
	const clearLoss = 3 // deviations

	spread := max(t.Spread, deviation(pairs.Base), deviation(pairs.Changed))
	if -t.gain(pairs) > clearLoss*spread {
		return Worse
	}

	return TooClose
}

// gain is how much better the changed tree's median is than the base's.
func (t Trial) gain(pairs Pairs) float64 {
	return median(t.costs(pairs.Base)) - median(t.costs(pairs.Changed))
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

// median returns the middle one of some readings. Unlike the mean, one wild reading does not move it.
func median(readings []float64) float64 {
	sorted := slices.Sorted(slices.Values(readings))
	middle := len(sorted) / 2

	if len(sorted)%2 == 1 {
		return sorted[middle]
	}

	return (sorted[middle-1] + sorted[middle]) / 2
}

// deviation returns the standard deviation of some readings, or 0 for fewer than two.
func deviation(readings []float64) float64 {
	count := float64(len(readings))
	if count < 2 {
		return 0
	}

	mean := 0.0
	for _, reading := range readings {
		mean += reading / count
	}

	squares := 0.0
	for _, reading := range readings {
		squares += (reading - mean) * (reading - mean)
	}

	return math.Sqrt(squares / (count - 1))
}

// chance returns the exact one-sided p of the Mann-Whitney test: of all the ways to deal these readings into two
// groups of these sizes, the share in which the first group ranks as low as it does, or lower.
// It is exact with ties too, which a metric with few digits gives often.
func chance(first, second []float64) float64 {
	ranks := doubledRanks(slices.Concat(first, second))

	observed := 0
	for _, rank := range ranks[:len(first)] {
		observed += rank
	}

	// ways[size][sum] counts the groups of that size whose ranks have that sum. Higher sums do not matter.
	ways := make([][]float64, len(first)+1)
	for size := range ways {
		ways[size] = make([]float64, observed+1)
	}

	ways[0][0] = 1

	for _, rank := range ranks {
		for size := len(first); size > 0; size-- {
			for sum := rank; sum <= observed; sum++ {
				ways[size][sum] += ways[size-1][sum-rank]
			}
		}
	}

	asLow := 0.0
	for _, count := range ways[len(first)] {
		asLow += count
	}

	all, _ := new(big.Int).Binomial(int64(len(ranks)), int64(len(first))).Float64()
	return asLow / all
}

// doubledRanks ranks readings from 0. Equal readings share the mean of their ranks, which doubling keeps whole.
func doubledRanks(readings []float64) []int {
	ranks := make([]int, len(readings))

	for i, reading := range readings {
		for j, other := range readings {
			if other < reading {
				ranks[i] += 2
			} else if other == reading && j != i {
				ranks[i]++
			}
		}
	}

	return ranks
}

// A Spread pools the variation within many sets of readings. A few readings at a quiet moment understate it.
type Spread struct {
	// squares sums the squared distances from each set's mean, and freedom counts the readings less one for each set.
	squares float64
	freedom int
}

// Add takes in some readings of one tree.
func (s *Spread) Add(readings []float64) {
	if len(readings) < 2 {
		return
	}

	deviation := deviation(readings)
	s.squares += deviation * deviation * float64(len(readings)-1)
	s.freedom += len(readings) - 1
}

// Deviation returns the pooled standard deviation, which is 0 before any readings.
func (s *Spread) Deviation() float64 {
	if s.freedom == 0 {
		return 0
	}

	return math.Sqrt(s.squares / float64(s.freedom))
}
