package metric

import (
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// trial compares a changed tree with a base that scores 1000. Each reading is off by the given share.
func trial(random *rand.Rand, changed, noise float64) Trial {
	truth := map[Side]float64{Base: 1000, Changed: changed}

	return Trial{
		Read:    func(side Side) (float64, error) { return truth[side] * (1 + noise*random.NormFloat64()), nil },
		HasTime: func() bool { return true },
		Margin:  func(float64) float64 { return 0 },
		Samples: DefaultSamples,
		Spread:  1000 * noise,
	}
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func run(t *testing.T, trial Trial) Outcome {
	t.Helper()

	result, err := trial.Run()
	if err != nil {
		t.Fatal(err)
	}

	return result
}

// byEnumeration deals the readings in every way, and counts the pairs in which the first group's is the higher.
func byEnumeration(readings []float64, size int) float64 {
	losses := func(group uint) (count float64) {
		for i, own := range readings {
			for j, other := range readings {
				if group>>i&1 == 1 && group>>j&1 == 0 {
					count += math.Max(-1, math.Min(1, own-other))
				}
			}
		}

		return count
	}

	var asLow, all float64

	for group := range uint(1) << len(readings) {
		if bits.OnesCount(group) != size {
			continue
		}

		all++

		if losses(group) <= losses(1<<size-1) {
			asLow++
		}
	}

	return asLow / all
}

func TestChanceAgreesWithEnumerationUnderTies(t *testing.T) {
	random := seeded()

	for range 100 {
		size := 1 + random.IntN(5)

		readings := make([]float64, 2*size)
		for i := range readings {
			readings[i] = float64(random.IntN(6))
		}

		got, want := chance(readings[:size], readings[size:]), byEnumeration(readings, size)
		if math.Abs(got-want) > 1e-9 {
			t.Errorf("%v: p is %v, want %v", readings, got, want)
		}
	}
}

func TestErrorRatesAtThreePercentNoise(t *testing.T) {
	const trials = 1000

	for _, c := range []struct{ changed, leastKept, mostKept float64 }{
		{950, 0.88, 1},
		{1000, 0, 0.03},
		{1020, 0, 0.005},
	} {
		random := seeded()
		kept := 0.0

		for range trials {
			if run(t, trial(random, c.changed, 0.03)).Decision == Better {
				kept += 1.0 / trials
			}
		}

		if kept < c.leastKept || kept > c.mostKept {
			t.Errorf("a true score of %v is kept %.1f%% of the time", c.changed, 100*kept)
		}
	}
}

func TestCalls(t *testing.T) {
	tenPercent := func(base float64) float64 { return base / 10 }

	for name, c := range map[string]struct {
		changed          float64
		adjust           func(*Trial)
		call             Decision
		deciding, sizing int
	}{
		"a clear gain":      {950, func(*Trial) {}, Better, 5, 3},
		"a clear loss":      {1200, func(*Trial) {}, Worse, 2, 0},
		"a loss in noise":   {1050, func(t *Trial) { t.Spread = 30 }, TooClose, 2, 0},
		"higher is better":  {1200, func(t *Trial) { t.Maximize = true }, Better, 5, 3},
		"lower is worse":    {800, func(t *Trial) { t.Maximize = true }, Worse, 2, 0},
		"under the margin":  {950, func(t *Trial) { t.Margin = tenPercent }, Small, 5, 0},
		"over the margin":   {850, func(t *Trial) { t.Margin = tenPercent }, Better, 5, 3},
		"capped at three":   {950, func(t *Trial) { t.Samples = 3 }, Better, 3, 0},
		"capped at six":     {950, func(t *Trial) { t.Samples = 6 }, Better, 5, 1},
		"time for one pair": {950, func(t *Trial) { t.HasTime = func() bool { return false } }, OutOfTime, 1, 0},
	} {
		quiet := trial(seeded(), c.changed, 0.001)
		c.adjust(&quiet)

		got := run(t, quiet)
		if got.Decision != c.call || len(got.Deciding.Base) != c.deciding || len(got.Sizing.Base) != c.sizing {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNoTreeIsReadMoreOftenThanTheCap(t *testing.T) {
	random := seeded()

	for range 500 {
		capped := trial(random, 970, 0.03)
		capped.Samples = 2 + random.IntN(25)

		got := run(t, capped)
		if taken := len(got.Deciding.Changed) + len(got.Sizing.Changed); taken > capped.Samples {
			t.Fatalf("%d readings under a cap of %d", taken, capped.Samples)
		}
	}
}

func TestEqualReadingsAreNoGain(t *testing.T) {
	if got := run(t, trial(seeded(), 1000, 0)); got.Decision != TooClose {
		t.Errorf("got %+v", got)
	}
}

func TestAFailedReadingEndsTheTrial(t *testing.T) {
	broken := errors.New("no number")
	failing := trial(seeded(), 900, 0)
	failing.Read = func(Side) (float64, error) { return 0, broken }

	if _, err := failing.Run(); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
