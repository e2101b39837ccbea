package check

import (
	"context"
	"fmt"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Metric is a command whose last number must improve.
type Metric struct {
	Tools    stage.Commander
	Line     string
	Maximize bool
	MinGain  float64
	// Unit is the one that scores are given in, such as "ms". If nil, the first score sets it.
	Unit *string
}

// Measure runs the command. The verdict passes, with a Metric, if it gave a number.
func (m *Metric) Measure(ctx context.Context) (stage.Verdict, error) {
	out, err := m.Tools.Shell(ctx, stage.Command{Line: m.Line})
	if err != nil {
		return stage.Verdict{}, err
	}

	if verdict := Exited(m.Line, out); verdict.Result != stage.Pass {
		return verdict, nil
	}

	printed := out.Stdout
	if strings.TrimSpace(printed) == "" {
		printed = out.Text // As with time(1), which reports on stderr.
	}

	number, unit, ok := LastNumber(printed)
	if !ok {
		summary := text.Line(m.Line, 100) + " printed no number, or none that is finite"

		return stage.Verdict{Result: stage.Fail, Summary: summary, Output: out.Text}, nil
	}

	score, ok := m.convert(number, unit)
	if !ok {
		summary := fmt.Sprintf("%s%s cannot be compared with a score in %q; the command must keep to one unit",
			Number(number), unit, *m.Unit)

		return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
	}

	return stage.Verdict{Result: stage.Pass, Summary: Number(score), Metric: &score}, nil
}

// convert gives a number in the metric's unit. Only units of time can be converted.
func (m *Metric) convert(number float64, unit string) (score float64, ok bool) {
	// Zero is the same in every unit, and often has none.
	if number == 0 {
		return 0, true
	}

	if m.Unit == nil {
		m.Unit = &unit
	}

	if unit == *m.Unit {
		return number, true
	}

	from, to := TimeUnit(unit), TimeUnit(*m.Unit)
	if from == 0 || to == 0 {
		return 0, false
	}

	return number * from / to, true
}

// Check passes a change that beats the best score so far by more than MinGain.
func (m *Metric) Check(best func() float64) stage.Check {
	return stage.Check{Name: "metric", Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		if len(c.Files) == 0 {
			return stage.Verdict{Result: stage.Pass, Summary: "unchanged at " + Number(best())}, nil
		}
		v, err := m.Measure(ctx)
		if v.Metric == nil {
			return v, err
		}
		if m.Beats(*v.Metric, best()) {
			v.Summary += " beats " + Number(best())
			return v, nil
		}
		v.Result, v.Summary = stage.Fail, v.Summary+" does not beat "+Number(best())
		if m.MinGain > 0 {
			v.Summary += fmt.Sprintf(" by more than %s", Number(m.MinGain))
		}
		return v, nil
	}}
}

// Beats reports whether a score is better than another by more than MinGain.
func (m *Metric) Beats(score, other float64) bool {
	gain := other - score
	if m.Maximize {
		gain = -gain
	}
	// The margin keeps binary rounding from making 1.1-1.0 a gain of more than 0.1.
	return gain > m.MinGain*(1+1e-9)
}
