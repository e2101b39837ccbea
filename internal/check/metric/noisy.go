package metric

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A comparison reads an attempt and the branch by turns, in the run's own folder.
type comparison struct {
	ratchet *Ratchet
	change  stage.Change
	// show puts a tree's files in place, and shown says whose are there.
	show  func(tree string) error
	shown Side
	// rebuilds is set if the metric runs a program that only the verify commands build.
	rebuilds bool
	began    time.Time
	readings int
}

func (r *Ratchet) judgeNoisy(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	var result Result

	err := r.Trees.Visit("metric", func(show func(string) error) (err error) {
		c := &comparison{ratchet: r, change: change, show: show, shown: Changed, began: time.Now()}

		result, err = c.run(ctx)

		return err
	})

	failed, gaveNoScore := errors.AsType[unreadable](err)

	switch {
	case gaveNoScore && failed.side == Base:
		failed.verdict.Summary = "the branch could not be measured beside the attempt: " + failed.verdict.Summary
		failed.verdict.TooClose = true

		return failed.verdict, nil
	case gaveNoScore:
		return failed.verdict, nil
	case err != nil:
		return stage.Verdict{}, err
	}

	r.spread.Add(result.Deciding.Base)
	r.spread.Add(result.Deciding.Changed)

	return r.verdict(result), nil
}

func (c *comparison) run(ctx context.Context) (Result, error) {
	r := c.ratchet

	result, err := Trial{
		Read:     func(side Side) (float64, error) { return c.read(ctx, side) },
		HasTime:  c.hasTime,
		Maximize: r.Metric.Maximize,
		Margin:   r.Metric.MinGain.Of,
		Samples:  r.Samples,
		Spread:   r.spread.Deviation(),
	}.Run()
	if err != nil {
		return result, err
	}

	// Later checks must not run a program that was built from the branch.
	return result, c.turnTo(ctx, Changed)
}

func (c *comparison) read(ctx context.Context, side Side) (float64, error) {
	r := c.ratchet

	if err := c.turnTo(ctx, side); err != nil {
		return 0, err
	}

	score, err := r.read(ctx, side)

	c.readings++
	if c.readings == 1 {
		c.rebuilds = r.Builds.byOthers(r.Metric.Line, c.change.Tree, c.began)
	}

	return score, err
}

func (c *comparison) turnTo(ctx context.Context, side Side) error {
	if side == c.shown {
		return nil
	}

	tree := c.change.Tree
	if side == Base {
		tree = c.change.Base
	}

	if err := c.show(tree); err != nil {
		return err
	}

	c.shown = side

	if c.rebuilds {
		return c.ratchet.Builds.run(ctx)
	}

	return nil
}

// hasTime expects the next pair to take as long as the others did.
func (c *comparison) hasTime() bool {
	spent := time.Since(c.began)

	return spent+2*spent/time.Duration(c.readings) <= c.ratchet.Budget
}

// verdict words a result. A gain is reported from the readings that had no part in choosing it, if there are any.
func (r *Ratchet) verdict(result Result) stage.Verdict {
	reported := result.Deciding
	if len(result.Sizing.Base) > 0 {
		reported = result.Sizing
	}

	changed := round(Median(reported.Changed))
	base := round(Median(reported.Base))

	scores := fmt.Sprintf("%s against the branch's %s",
		r.describe(reported.Changed, slices.Concat(result.Deciding.Changed, result.Sizing.Changed)),
		r.describe(reported.Base, slices.Concat(result.Deciding.Base, result.Sizing.Base)))
	if base != 0 {
		scores += fmt.Sprintf(" (%+.1f%%)", 100*(changed-base)/math.Abs(base))
	}

	verdict := stage.Verdict{Result: stage.Fail, Metric: &changed, Baseline: &base}
	pairs := text.Count(len(result.Deciding.Base), "pair") + " of readings"

	switch result.Call {
	case Better:
		source := "those readings, which may overstate the gain, gave"
		if fresh := len(result.Sizing.Base); fresh > 0 {
			source = fmt.Sprintf("%d more gave", fresh)
		}

		verdict.Result = stage.Pass
		verdict.Summary = fmt.Sprintf("better in %s; %s %s", pairs, source, scores)
	case Worse:
		verdict.Summary = fmt.Sprintf("worse: %s, in %s", scores, pairs)
	case Small:
		verdict.Summary = fmt.Sprintf("better, but not by more than %s: %s, in %s", r.Metric.MinGain, scores, pairs)
	case TooClose:
		verdict.TooClose = true
		verdict.Summary = fmt.Sprintf("too close to call: %s, in %s", scores, pairs)
	case OutOfTime:
		verdict.TooClose = true
		verdict.Summary = fmt.Sprintf("too close to call: %s, in %s", scores, pairs)

		r.Progress.Warn("one --interval (%s) allowed %s, too little to tell; raise it, or pass a lower --samples",
			text.Duration(r.Budget), pairs)
	}

	if verdict.TooClose {
		verdict.Output = "The difference was within the noise. The idea is no dead end: a larger step may show a gain."
	}

	return verdict
}

// describe writes the median of some readings with its unit, and the spread of all that the tree gave.
func (r *Ratchet) describe(readings, all []float64) string {
	score := text.Number(toDigits(Median(readings), digitsWorthShowing(all)))
	if len(all) > 1 {
		score += " ± " + text.Number(toDigits(Deviation(all), 2))
	}

	if unit := r.unit(); unit != "" {
		score += " " + unit
	}

	return score
}

// digitsWorthShowing leaves out the digits of a score that its spread swamps.
func digitsWorthShowing(readings []float64) int {
	const all = 10

	score, spread := math.Abs(Median(readings)), Deviation(readings)
	if score == 0 || spread == 0 {
		return all
	}

	// The spread is shown to two digits.
	beyondSpread := int(math.Floor(math.Log10(score)) - math.Floor(math.Log10(spread)))

	return min(max(beyondSpread+2, 3), all)
}

// round drops the digits that taking a median adds.
func round(score float64) float64 { return toDigits(score, 10) }

func toDigits(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // It was just written as a number.

	return rounded
}
