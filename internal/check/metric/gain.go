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
	"slices"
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
	r.adopt(readings)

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

// adopt makes some readings the branch's score, and tells the user what they showed.
func (r *Ratchet) adopt(readings []float64) {
	r.best = readings[0]

	if slices.Min(readings) != slices.Max(readings) {
		r.best = round(Median(readings))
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
		if err := r.catchUp(ctx, branch(), change.Tree); err != nil {
			return stage.Verdict{}, err
		}

		switch {
		case len(change.Files) == 0:
			return stage.Verdict{Result: stage.Pass, Summary: "unchanged at " + text.Number(r.best)}, nil
		case r.spread.Deviation() > 0:
			return r.judgeNoisy(ctx, change)
		}

		return r.judgeExact(ctx)
	}

	return stage.Check{Name: "metric", Command: r.Metric.Line, Judge: judge}
}

// catchUp is Follow with an attempt in place, whose build must be there again afterwards.
func (r *Ratchet) catchUp(ctx context.Context, branch, attempt string) error {
	if r.Trees.Identify(branch) == r.branch {
		return nil
	}

	if err := r.Follow(ctx, branch, false); err != nil {
		return err
	}

	return r.Builds.refresh(ctx, r.Metric.Line, attempt)
}

func (r *Ratchet) judgeExact(ctx context.Context) (stage.Verdict, error) {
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

func (r *Ratchet) unit() string {
	if r.Metric.Unit == nil {
		return ""
	}

	return *r.Metric.Unit
}
