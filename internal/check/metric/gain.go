// Package metric is the check that keeps only work that improves a metric.
//
// At the start it finds out whether the metric is exact. An exact metric is read once an attempt, and compared with the
// branch's score. A noisy one is read afresh on both trees, as noise.go directs, so that no lucky reading is ever
// the score to beat.
package metric

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Ratchet holds the branch's score.
type Ratchet struct {
	Metric   *Metric
	Trees    check.Trees
	Progress check.Progress
	// Builds notices a program that the metric runs and another command builds.
	Builds Builds
	// Samples caps the readings of one tree. With 1, the metric is taken to be exact.
	Samples int
	// Budget is the time that the readings of one attempt may take.
	Budget time.Duration

	// best is the branch's score, and branch identifies the files that it is about.
	best   float64
	branch string
	// spread is how much the readings of one tree have varied so far. It is 0 for an exact metric.
	spread Spread
}

// An unreadable is the error of a reading that gave no score.
type unreadable struct {
	side    Side
	verdict stage.Verdict
}

func (u unreadable) Error() string { return u.verdict.Summary }

// read takes one reading of the files that are in place.
func (r *Ratchet) read(ctx context.Context, side Side) (float64, error) {
	verdict, err := r.Metric.Measure(ctx)
	if err != nil {
		return 0, err
	}

	if verdict.Metric == nil {
		return 0, unreadable{side: side, verdict: verdict}
	}

	return *verdict.Metric, nil
}

// Follow measures the branch, unless its score is known: at the start, and again after a person's commit.
// isBuilt says whether the verify commands have just run on that tree.
func (r *Ratchet) Follow(ctx context.Context, tree string, isBuilt bool) error {
	branch := r.Trees.Identify(tree)
	if branch == r.branch {
		return nil
	}

	var readings []float64
	err := r.Trees.Visit("baseline", func(show func(string) error) (err error) {
		if err := show(tree); err != nil {
			return err
		}

		// What was built last may be of a rejected attempt, or from before a person's commit.
		if !isBuilt {
			if err := r.Builds.refresh(ctx, r.Metric.Line, tree); err != nil {
				return err
			}
		}

		readings, err = r.probe(ctx)
		return err
	})
	if failed, ok := errors.AsType[unreadable](err); ok {
		verdict := failed.verdict
		return stage.Stopf(stage.Usage, "there is no baseline: %s\n%s", verdict.Summary, text.Tail(verdict.Output, 1000)).
			Hintf("the command must exit 0 and print a number before any agent starts")
	}
	if err != nil {
		return err
	}

	r.branch = branch
	r.best = readings[0]
	if slices.Min(readings) != slices.Max(readings) {
		r.best = round(median(readings))
		r.spread.Add(readings)
	}

	switch {
	case r.spread.Deviation() > 0:
		r.Progress.Log("baseline", fmt.Sprintf("%s over %s; the metric is noisy, so each attempt is read beside the branch",
			r.describe(readings, readings), text.Count(len(readings), "reading")))
	case len(readings) > 1:
		r.Progress.Log("baseline", fmt.Sprintf("%s, the same in %d readings", text.Number(r.best), len(readings)))
	default:
		r.Progress.Log("baseline", text.Number(r.best))
	}

	if len(readings) == 1 && r.Samples > 1 {
		r.Progress.Warn("one --interval (%s) is too little to tell whether the metric is noisy, so one reading decides",
			text.Duration(r.Budget))
	}
	return nil
}

// probe reads the branch a few times. A metric with few digits repeats itself by chance, so a quick one is read more.
func (r *Ratchet) probe(ctx context.Context) ([]float64, error) {
	const (
		fewest = 3
		most   = 5
		quick  = 30 * time.Second
	)

	var readings []float64
	for began := time.Now(); len(readings) < min(most, r.Samples); {
		score, err := r.read(ctx, Base)
		if err != nil {
			return nil, err
		}
		readings = append(readings, score)

		spent := time.Since(began)
		afterNext := spent + spent/time.Duration(len(readings))
		if afterNext > r.Budget || (len(readings) >= fewest && spent > quick) {
			break
		}
	}
	return readings, nil
}

// Best returns the branch's score.
func (r *Ratchet) Best() float64 { return r.best }

// Stamp writes into a new entry what its attempt has to beat.
func (r *Ratchet) Stamp(entry *stage.Entry) {
	entry.Baseline = new(r.best)
	entry.Measure = text.Hash(r.Metric.Line)
	entry.Unit = r.unit()
}

// Recall keeps the scores in the unit of time that the journal's last entry used for the same command.
func (r *Ratchet) Recall(last stage.Entry) {
	if last.Measure == text.Hash(r.Metric.Line) && text.TimeUnit(last.Unit) > 0 {
		r.Metric.Unit = &last.Unit
	}
}

// Settle learns from a finished entry. Work that landed although it failed does not lower the score to beat.
func (r *Ratchet) Settle(entry stage.Entry) {
	if entry.Outcome != stage.Kept {
		return
	}

	r.branch = r.Trees.Identify(entry.Tree)

	if entry.Metric != nil && entry.Failed().Result == "" {
		r.best = *entry.Metric
	}
}

// Check passes a change that improves on the branch by more than the noise and the least gain.
// Branch returns the branch's tree, which a person's commit can change while the agent works.
func (r *Ratchet) Check(branch func() string) stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		// Measuring the branch again replaces the attempt's build, which must be there afterwards.
		if r.Trees.Identify(branch()) != r.branch {
			if err := r.Follow(ctx, branch(), false); err != nil {
				return stage.Verdict{}, err
			}
			if err := r.Builds.refresh(ctx, r.Metric.Line, change.Tree); err != nil {
				return stage.Verdict{}, err
			}
		}

		switch {
		case len(change.Files) == 0:
			return stage.Verdict{Result: stage.Pass, Summary: "unchanged at " + text.Number(r.best)}, nil
		case r.spread.Deviation() > 0:
			return r.judgeNoisy(ctx, change)
		}

		verdict, err := r.Metric.Measure(ctx)
		if err != nil || verdict.Metric == nil {
			return verdict, err
		}

		verdict.Baseline = new(r.best)
		if r.Metric.Beats(*verdict.Metric, r.best) {
			verdict.Summary += " beats " + text.Number(r.best)
			return verdict, nil
		}

		verdict.Result = stage.Fail
		verdict.Summary += " does not beat " + text.Number(r.best)
		if r.Metric.MinGain.Amount > 0 {
			verdict.Summary += " by more than " + r.Metric.MinGain.String()
		}
		return verdict, nil
	}

	return stage.Check{Name: "metric", Command: r.Metric.Line, Judge: judge}
}

func (r *Ratchet) unit() string {
	if r.Metric.Unit == nil {
		return ""
	}

	return *r.Metric.Unit
}

// compare reads an attempt and the branch by turns. Show puts a tree's files in the run's own folder, where the
// attempt's are at first.
func (r *Ratchet) compare(ctx context.Context, change stage.Change, show func(tree string) error) (Outcome, error) {
	began, readings := time.Now(), 0
	// rebuilds is set if the metric runs a program that only the verify commands build.
	rebuilds := false

	trees := map[Side]string{Changed: change.Tree, Base: change.Base}
	shown := Changed
	turnTo := func(side Side) error {
		if side == shown {
			return nil
		}
		shown = side
		if err := show(trees[side]); err != nil || !rebuilds {
			return err
		}
		return r.Builds.run(ctx)
	}

	read := func(side Side) (float64, error) {
		if err := turnTo(side); err != nil {
			return 0, err
		}
		score, err := r.read(ctx, side)

		// Such a program was written during the run, but not by the first reading.
		readings++
		if readings == 1 {
			rebuilds = slices.ContainsFunc(r.Builds.named(r.Metric.Line, change.Tree), func(written time.Time) bool {
				return written.After(r.Builds.Since) && written.Before(began)
			})
		}
		return score, err
	}

	// The next pair is expected to take as long as the others did.
	hasTime := func() bool {
		spent := time.Since(began)
		return spent+2*spent/time.Duration(readings) <= r.Budget
	}

	outcome, err := Trial{
		Read:     read,
		HasTime:  hasTime,
		Maximize: r.Metric.Maximize,
		Margin:   r.Metric.MinGain.Of,
		Samples:  r.Samples,
		Spread:   r.spread.Deviation(),
	}.Run()
	if err != nil {
		return outcome, err
	}

	// Later checks must not run a program that was built from the branch.
	return outcome, turnTo(Changed)
}

func (r *Ratchet) judgeNoisy(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	var result Outcome
	err := r.Trees.Visit("metric", func(show func(string) error) (err error) {
		result, err = r.compare(ctx, change, show)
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

// verdict words a result. A gain is reported from the readings that had no part in choosing it, if there are any.
func (r *Ratchet) verdict(result Outcome) stage.Verdict {
	reported := result.Deciding
	if len(result.Sizing.Base) > 0 {
		reported = result.Sizing
	}

	changed := round(median(reported.Changed))
	base := round(median(reported.Base))

	scores := fmt.Sprintf("%s against the branch's %s",
		r.describe(reported.Changed, slices.Concat(result.Deciding.Changed, result.Sizing.Changed)),
		r.describe(reported.Base, slices.Concat(result.Deciding.Base, result.Sizing.Base)))
	if base != 0 {
		scores += fmt.Sprintf(" (%+.1f%%)", 100*(changed-base)/math.Abs(base))
	}

	verdict := stage.Verdict{Result: stage.Fail, Metric: &changed, Baseline: &base}
	pairs := text.Count(len(result.Deciding.Base), "pair") + " of readings"

	switch result.Decision {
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
	case TooClose, OutOfTime:
		verdict.TooClose = true
		verdict.Summary = fmt.Sprintf("too close to call: %s, in %s", scores, pairs)
		verdict.Output = "The difference was within the noise. The idea is no dead end: a larger step may show a gain."
	}

	if result.Decision == OutOfTime {
		r.Progress.Warn("one --interval (%s) allowed %s, too little to tell; raise it, or pass a lower --samples",
			text.Duration(r.Budget), pairs)
	}

	return verdict
}

// describe writes the median of some readings with its unit, and the spread of all that the tree gave.
func (r *Ratchet) describe(readings, all []float64) string {
	score := text.Number(toDigits(median(readings), digitsWorthShowing(all)))
	if len(all) > 1 {
		score += " ± " + text.Number(toDigits(deviation(all), 2))
	}

	if unit := r.unit(); unit != "" {
		score += " " + unit
	}

	return score
}

// digitsWorthShowing leaves out the digits of a score that its spread swamps.
func digitsWorthShowing(readings []float64) int {
	const all = 10

	score, spread := math.Abs(median(readings)), deviation(readings)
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
