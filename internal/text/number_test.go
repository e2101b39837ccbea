package text

import (
	"math"
	"testing"
)

func TestLastNumberReadsWhatProgramsPrint(t *testing.T) {
	for printed, want := range map[string]float64{
		"800\n":                800,
		"run 1: 5\nrun 2: 7\n": 7,
		"score=-2.5":           -2.5,
		"12ms":                 12,
		"took 1.5s (p99)":      1.5,
		"coverage: 81.3%":      81.3,
		"1,234,567 bytes":      1234567,
		"1.2e-3":               0.0012,
		".5":                   0.5,
		"It is 42.":            42,
		"\x1b[32m800\x1b[0m":   800,
		"10\r20\r":             20,
		"3 info":               3,
		"1m30s":                90,
		"real\t0m1.250s":       1.25,
		"1h2m":                 3720,
		"1_000":                1000,
	} {
		if got, _, ok := LastNumber(printed); !ok || got != want {
			t.Errorf("LastNumber(%q) = %v, %v; want %v", printed, got, ok, want)
		}
	}
}

func TestLastNumberRefusesWhatIsNotFinite(t *testing.T) {
	for _, printed := range []string{"", "done", "epoch 3: loss NaN", "5 -inf", "Infinity", "1e999", "sha1"} {
		if got, _, ok := LastNumber(printed); ok {
			t.Errorf("LastNumber(%q) = %v", printed, got)
		}
	}
}

func FuzzLastNumber(f *testing.F) {
	f.Add("loss 3", -1.5)

	f.Fuzz(func(t *testing.T, before string, x float64) {
		isFinite := !math.IsNaN(x) && !math.IsInf(x, 0)

		got, _, ok := LastNumber(before + "\n " + Number(x))
		if ok != isFinite || (ok && got != x) {
			t.Errorf("%q then %v reads as %v, %v", before, x, got, ok)
		}
	})
}
