package check

import (
	"context"
	"math"
	"strings"
	"testing"

	"loopty/internal/stage"
)

func TestLastNumber(t *testing.T) {
	for printed, want := range map[string]float64{
		"800\n": 800, "run 1: 5\nrun 2: 7\n": 7, "score=-2.5": -2.5, "12ms": 12, "took 1.5s (p99)": 1.5, "coverage: 81.3%": 81.3,
		"1,234,567 bytes": 1234567, "1.2e-3": 0.0012, ".5": 0.5, "It is 42.": 42, "\x1b[32m800\x1b[0m": 800, "10\r20\r": 20, "3 info": 3,
		"1m30s": 90, "real\t0m1.250s": 1.25, "1h2m": 3720, "1_000": 1000,
	} {
		if got, _, ok := LastNumber(printed); !ok || got != want {
			t.Errorf("LastNumber(%q) = %v, %v; want %v", printed, got, ok, want)
		}
	}
	for _, printed := range []string{"", "done", "epoch 3: loss NaN", "5 -inf", "Infinity", "1e999", "sha1"} {
		if got, _, ok := LastNumber(printed); ok {
			t.Errorf("LastNumber(%q) = %v", printed, got)
		}
	}
}

// echo is a shell whose commands print themselves.
type echo struct{ stage.Tools }

func (echo) Shell(_ context.Context, c stage.Command) (stage.Output, error) {
	return stage.Output{Stdout: c.Line}, nil
}

func TestScoresKeepToTheFirstUnit(t *testing.T) {
	for _, c := range []struct{ first, then, want string }{
		{"900ms", "1.2s", "1200"}, {"900 ms", "1.2 s", "1200"}, {"4.0K", "0", "0"}, {"9 KB", "1 MB", "1MB cannot be compared"}, {"59s", "1m30s", "90"}, {"2ms", "500µs", "0.5"}, {"900K", "1.1M", "1.1M cannot be compared"}, {"5", "4ms", "4ms cannot be compared"},
	} {
		m := &Metric{Tools: echo{}, Line: c.first}
		_, _ = m.Measure(t.Context())
		m.Line = c.then
		if v, _ := m.Measure(t.Context()); !strings.HasPrefix(v.Summary+" ", c.want+" ") || (v.Result == stage.Pass) == strings.Contains(c.want, "cannot") {
			t.Errorf("%s then %s: %+v", c.first, c.then, v)
		}
	}
}

func TestAGainMustBeBeyondTheMinimum(t *testing.T) {
	m := Metric{Maximize: true, MinGain: 0.1}
	if m.Beats(1.1, 1.0) || !m.Beats(1.11, 1.0) || m.Beats(0.5, 1.0) || (&Metric{}).Beats(1, 1) {
		t.Error("a tie or a loss counts as a gain, or a gain does not")
	}
}

func FuzzLastNumber(f *testing.F) {
	f.Add("loss 3", -1.5)
	f.Fuzz(func(t *testing.T, before string, x float64) {
		if got, _, ok := LastNumber(before + "\n " + Number(x)); ok == (math.IsNaN(x) || math.IsInf(x, 0)) || ok && got != x {
			t.Errorf("%q then %v reads as %v, %v", before, x, got, ok)
		}
	})
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		glob, file string
		want       bool
	}{
		{"tests", "a/tests/b.py", true}, {"tests/", "tests/b.py", true}, {"./tests/**", "tests/a/b", true}, {"*.lock", "a/b.lock", true},
		{"/go.mod", "go.mod", true}, {"/go.mod", "a/go.mod", false}, {"a/*.go", "b/a/c.go", false}, {"tests", "tests2/a", false},
		{"**/*_test.go", "a_test.go", true}, {"*.{yml,yaml}", ".github/ci.yml", true},
	} {
		if Matches([]string{c.glob}, c.file) != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.glob, c.file, !c.want)
		}
	}
}
