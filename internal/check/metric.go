package check

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Metric is a command whose last number must improve.
type Metric struct {
	Tools    stage.Tools
	Line     string
	Maximize bool
	MinGain  float64
	// Unit is the one that scores are given in, such as "ms". If nil, the first score sets it.
	Unit *string
}

// Measure runs the command. The verdict passes, with a Metric, if it gave a number.
func (m *Metric) Measure(ctx context.Context) (stage.Verdict, error) {
	out, err := m.Tools.Shell(ctx, stage.Command{Line: m.Line})
	v := Exited(m.Line, out)
	if err != nil || v.Result != stage.Pass {
		return v, err
	}
	printed := out.Stdout
	if strings.TrimSpace(printed) == "" {
		printed = out.Text // As with time(1), which reports on stderr.
	}
	score, unit, ok := LastNumber(printed)
	if !ok {
		return stage.Verdict{Result: stage.Fail, Summary: text.Line(m.Line, 100) + " printed no number, or none that is finite", Output: out.Text}, nil
	}
	if score != 0 { // Zero is the same in every unit, and often has none.
		m.Unit = cmp.Or(m.Unit, &unit)
	}
	if score != 0 && unit != *m.Unit {
		from, to := TimeUnit(unit), TimeUnit(*m.Unit)
		if from == 0 || to == 0 {
			return stage.Verdict{Result: stage.Fail, Summary: fmt.Sprintf("%s%s cannot be compared with a score in %q; the command must keep to one unit", Number(score), unit, *m.Unit)}, nil
		}
		score = score * from / to
	}
	return stage.Verdict{Result: stage.Pass, Summary: Number(score), Metric: &score}, nil
}

// TimeUnit returns a unit's length in nanoseconds, or 0 if it is no unit of time.
func TimeUnit(unit string) float64 {
	d, _ := time.ParseDuration("1" + unit)
	return float64(d)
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

// Number writes a score without an exponent.
func Number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// A number may carry a unit (12ms) but not be the end of a word (p99). A time may have several parts (1m30s).
var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[^\w.])(?:((?:\d+[hm])+[\d.]+[ms])\b|([-+]?(?:(?:\d{1,3}(?:[,_]\d{3})+\b|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf|infinity)\b)( (?:[nuµm]?s|[KMGT]i?B|B)\b|\pL*))`)
})

// LastNumber returns the last number in s, and the letters that follow it. It is not ok if there is none,
// or that one is NaN or infinite.
func LastNumber(s string) (x float64, unit string, ok bool) {
	matches := numberPattern().FindAllStringSubmatch(text.Clean(strings.ReplaceAll(s, "\r", "\n")), -1)
	if len(matches) == 0 {
		return 0, "", false
	}
	last := matches[len(matches)-1]
	if last[1] != "" {
		d, err := time.ParseDuration(strings.ToLower(last[1]))
		return d.Seconds(), "s", err == nil
	}
	x, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(last[2]), 64)
	return x, strings.TrimSpace(last[3]), err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)
}
