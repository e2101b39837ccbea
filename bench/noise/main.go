// Noise measures how often loopty's rule for a noisy metric is wrong, and prints a Markdown table.
//
//	go run ./bench/noise
//
// The readings are simulated, with a fixed seed. The rule is the product's own.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"loopty/internal/check/metric"
)

const runs = 2000

// steps is what the attempts of one run multiply the true score by. Lower is better.
var steps = slices.Concat(
	slices.Repeat([]float64{0.95}, 12),
	slices.Repeat([]float64{1}, 30),
	slices.Repeat([]float64{1.02, 1.05}, 9),
)

// A machine disturbs readings.
type machine struct {
	name string
	// jitter is the deviation of each reading, as a share of the score.
	jitter float64
	// drift is the deviation of each step of a slow wander, which all readings share.
	drift float64
	// spikes is the share of readings that something else on the machine makes 20% to 100% higher.
	spikes float64
}

var machines = []machine{
	{name: "3% noise", jitter: 0.03},
	{name: "3% noise and 5% drift", jitter: 0.03, drift: 0.0156},
	{name: "3% noise and spikes", jitter: 0.03, spikes: 0.05},
}

// A run is one branch, and the machine on which it is read.
type run struct {
	machine machine
	random  *rand.Rand
	// level is where the drift stands.
	level float64
	// truth is the branch's true score, and best its last kept reading.
	truth, best float64
	readings    int
}

func (r *run) read(truth float64) float64 {
	r.readings++
	r.level = 0.95*r.level + r.machine.drift*r.random.NormFloat64()

	factor := 1 + r.level + r.machine.jitter*r.random.NormFloat64()
	if r.random.Float64() < r.machine.spikes {
		factor *= 1.2 + 0.8*r.random.Float64()
	}

	return truth * factor
}

// A rule reports whether an attempt with this true score is kept.
type rule func(r *run, attempt float64) bool

func oneReading(r *run, attempt float64) bool {
	score := r.read(attempt)
	if score >= r.best {
		return false
	}

	r.best = score

	return true
}

func pairs(r *run, attempt float64) bool {
	truth := map[metric.Side]float64{metric.Base: r.truth, metric.Changed: attempt}

	result, err := metric.Trial{
		Read:    func(side metric.Side) (float64, error) { return r.read(truth[side]), nil },
		HasTime: func() bool { return true },
		Margin:  func(float64) float64 { return 0 },
		Samples: metric.DefaultSamples,
	}.Run()
	if err != nil {
		log.Fatal(err)
	}

	return result.Decision == metric.Better
}

// A tally counts the attempts of one kind.
type tally struct{ tried, kept float64 }

func (t tally) percentKept() float64 { return 100 * t.kept / t.tried }

// simulate returns a row's figures.
func simulate(m machine, keeps rule) string {
	var gains, noOps, harms tally

	kinds := map[float64]*tally{0.95: &gains, 1: &noOps, 1.02: &harms, 1.05: &harms}
	r := &run{machine: m, random: rand.New(rand.NewPCG(1, 1))}

	for range runs {
		r.truth = 1000
		r.best = r.read(r.truth)

		for _, i := range r.random.Perm(len(steps)) {
			step := steps[i]
			kinds[step].tried++

			if keeps(r, r.truth*step) {
				kinds[step].kept++
				r.truth *= step
			}
		}
	}

	perAttempt := float64(r.readings-runs) / float64(runs*len(steps))

	return fmt.Sprintf("%.1f%% | %.1f%% | %.2f%% | %.1f",
		100-gains.percentKept(), noOps.percentKept(), harms.percentKept(), perAttempt)
}

func main() {
	fmt.Println("| Readings have | Rule | Gains lost | No-ops kept | Harmful changes kept | Readings an attempt |")
	fmt.Println("| --- | --- | --- | --- | --- | --- |")

	for _, m := range machines {
		fmt.Printf("| %s | default | %s |\n", m.name, simulate(m, pairs))
		fmt.Printf("| %s | `--samples 1` | %s |\n", m.name, simulate(m, oneReading))
	}
}
