package metric

import (
	"context"
	"strings"
	"testing"

	"loopty/internal/config"
	"loopty/internal/stage"
)

// echo is a shell whose commands print themselves.
type echo struct{}

func (echo) Shell(_ context.Context, c stage.Command) (stage.Output, error) {
	return stage.Output{Stdout: c.Line}, nil
}

func TestScoresKeepToTheFirstUnit(t *testing.T) {
	for _, c := range []struct {
		first, then string
		result      stage.Result
		summary     string
	}{
		{"900ms", "1.2s", stage.Pass, "1200"},
		{"900 ms", "1.2 s", stage.Pass, "1200"},
		{"4.0K", "0", stage.Pass, "0"},
		{"59s", "1m30s", stage.Pass, "90"},
		{"2ms", "500µs", stage.Pass, "0.5"},
		{"9 KB", "1 MB", stage.Fail, "1MB cannot be compared"},
		{"900K", "1.1M", stage.Fail, "1.1M cannot be compared"},
		{"5", "4ms", stage.Fail, "4ms cannot be compared"},
	} {
		metric := &Metric{Tools: echo{}, Line: c.first}
		_, _ = metric.Measure(t.Context())

		metric.Line = c.then
		got, _ := metric.Measure(t.Context())

		if got.Result != c.result || !strings.HasPrefix(got.Summary+" ", c.summary+" ") {
			t.Errorf("%s then %s: %+v", c.first, c.then, got)
		}
	}
}

func TestADifferenceMustBeBeyondTheMargin(t *testing.T) {
	for _, c := range []struct {
		margin        config.Margin
		score, other  float64
		beats, trails bool
	}{
		{config.Margin{}, 1, 1, false, false},
		{config.Margin{Amount: 0.1}, 1.1, 1, false, false},
		{config.Margin{Amount: 0.1}, 1.11, 1, true, false},
		{config.Margin{Amount: 0.1}, 0.5, 1, false, true},
		{config.Margin{Amount: 5, Percent: true}, 1050, 1000, false, false},
		{config.Margin{Amount: 5, Percent: true}, 1051, 1000, true, false},
		{config.Margin{Amount: 5, Percent: true}, 950, 1000, false, false},
		{config.Margin{Amount: 5, Percent: true}, -990, -1000, false, false},
	} {
		m := Metric{Maximize: true, MinGain: c.margin}
		if m.Beats(c.score, c.other) != c.beats || m.Trails(c.score, c.other) != c.trails {
			t.Errorf("%+v is judged wrongly", c)
		}
	}
}
