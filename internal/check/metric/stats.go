package metric

import (
	"math"
	"slices"
)

// Median returns the middle one of some readings. Unlike the mean, one wild reading does not move it.
func Median(readings []float64) float64 {
	sorted := slices.Sorted(slices.Values(readings))
	middle := len(sorted) / 2

	if len(sorted)%2 == 1 {
		return sorted[middle]
	}

	return (sorted[middle-1] + sorted[middle]) / 2
}

// Deviation returns the standard deviation of some readings, or 0 for fewer than two.
func Deviation(readings []float64) float64 {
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

	return asLow / choose(len(ranks), len(first))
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

// choose returns the number of ways to pick k things from n.
func choose(n, k int) float64 {
	ways := 1.0
	for i := 1; i <= k; i++ {
		ways = ways * float64(n-k+i) / float64(i)
	}

	return ways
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

	deviation := Deviation(readings)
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
