package metric

import (
	"context"
	"fmt"
	"strings"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Metric is a command whose last number must improve.
type Metric struct {
	Tools stage.Commander
	// Line is the command.
	Line string
	// Maximize is set where a higher score is better.
	Maximize bool
	// MinGain is the difference that a score must exceed to count as better.
	MinGain config.Margin
	// Unit is the one that scores are given in, such as "ms". If nil, the first score sets it.
	Unit *string
}

// Measure runs the command. The verdict passes, with a Metric, if it gave a number.
func (m *Metric) Measure(ctx context.Context) (stage.Verdict, error) {
	out, err := m.Tools.Shell(ctx, stage.Command{Line: m.Line})
	if err != nil {
		return stage.Verdict{}, err
	}

	if verdict := check.Exited(m.Line, out); verdict.Result != stage.Pass {
		return verdict, nil
	}

	printed := out.Stdout
	if strings.TrimSpace(printed) == "" {
		printed = out.Text // As with time(1), which reports on stderr.
	}

	number, unit, ok := text.LastNumber(printed)
	if !ok {
		summary := text.Line(m.Line, 100) + " printed no number, or none that is finite"

		return stage.Verdict{Result: stage.Fail, Summary: summary, Output: out.Text}, nil
	}

	score, ok := m.convert(number, unit)
	if !ok {
		summary := fmt.Sprintf("%s%s cannot be compared with a score in %q; the command must keep to one unit",
			text.Number(number), unit, *m.Unit)

		return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
	}

	return stage.Verdict{Result: stage.Pass, Summary: text.Number(score), Metric: &score}, nil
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

	from, to := text.TimeUnit(unit), text.TimeUnit(*m.Unit)
	if from == 0 || to == 0 {
		return 0, false
	}

	return number * from / to, true
}

// Beats reports whether a score is better than another by more than MinGain.
func (m *Metric) Beats(score, other float64) bool {
	return m.gain(score, other) > m.margin(other)
}

// Trails reports whether a score is worse than another by more than MinGain.
func (m *Metric) Trails(score, other float64) bool {
	return -m.gain(score, other) > m.margin(other)
}

func (m *Metric) gain(score, other float64) float64 {
	if m.Maximize {
		return score - other
	}

	return other - score
}

// margin is a little over MinGain, so that binary rounding does not make 1.1-1.0 a gain of more than 0.1.
func (m *Metric) margin(other float64) float64 { return m.MinGain.Of(other) * (1 + 1e-9) }
