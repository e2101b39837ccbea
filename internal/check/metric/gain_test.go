package metric

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// A machine is a folder whose trees are named by their true scores. A tree that is no number gives no score.
type machine struct {
	tree   string
	branch string
	// noise is the share by which a reading is off, and slowness how long one takes.
	noise    float64
	slowness time.Duration
	random   *rand.Rand
	readings int
	said     strings.Builder
}

func (m *machine) Shell(context.Context, stage.Command) (stage.Output, error) {
	m.readings++
	time.Sleep(m.slowness)

	score, _, ok := text.LastNumber(m.tree)
	if !ok {
		return stage.Output{Exit: 1}, nil
	}

	return stage.Output{Stdout: fmt.Sprintf("%.2f ms", score*(1+m.noise*m.random.NormFloat64()))}, nil
}

func (m *machine) Visit(_ string, work func(func(string) error) error) error {
	defer func(tree string) { m.tree = tree }(m.tree)

	return work(func(tree string) error {
		m.tree = tree

		return nil
	})
}

func (m *machine) Identify(tree string) string     { return tree }
func (m *machine) Log(_, detail string)            { m.said.WriteString(detail) }
func (m *machine) Warn(format string, args ...any) { fmt.Fprintf(&m.said, "warning: "+format, args...) }

// start measures a branch that scores 1000, with an interval of 15 minutes.
func (m *machine) start(t *testing.T, samples int) *Ratchet {
	t.Helper()

	m.branch = "1000"
	m.random = rand.New(rand.NewPCG(3, 4))
	ratchet := &Ratchet{Metric: &Metric{Tools: m}, Trees: m, Progress: m, Samples: samples, Budget: 15 * time.Minute}

	if err := ratchet.Follow(t.Context(), "1000", true); err != nil {
		t.Fatal(err)
	}

	return ratchet
}

func (m *machine) judge(t *testing.T, ratchet *Ratchet, base, tree string) stage.Verdict {
	t.Helper()

	m.tree = tree
	m.readings = 0

	change := stage.Change{Base: base, Tree: tree, Files: []stage.File{{}}}

	verdict, err := ratchet.Check(func() string { return m.branch }).Judge(t.Context(), change)
	if err != nil {
		t.Fatal(err)
	}

	return verdict
}

func TestOneReadingDecidesAnExactMetricAndUnderOneSample(t *testing.T) {
	for share, samples := range map[float64]int{0: DefaultSamples, 0.01: 1} {
		m := &machine{noise: share}

		got := m.judge(t, m.start(t, samples), "1000", "900")
		if got.Result != stage.Pass || m.readings != 1 || !strings.Contains(got.Summary, " beats ") {
			t.Errorf("%d samples: %d readings gave %+v", samples, m.readings, got)
		}
	}
}

func TestVerdictsOnANoisyMetric(t *testing.T) {
	for _, c := range []struct {
		base, tree string
		result     stage.Result
		tooClose   bool
		says       string
	}{
		{"1000", "800", stage.Pass, false, "better in 5 pairs of readings; 3 more gave "},
		{"1000", "1300", stage.Fail, false, " ms against the branch's "},
		{"1000", "1001", stage.Fail, true, "too close to call"},
		{"1000", "broken", stage.Fail, false, "failed with exit 1"},
		{"broken", "800", stage.Fail, true, "the branch could not be measured"},
	} {
		m := &machine{noise: 0.02}

		got := m.judge(t, m.start(t, DefaultSamples), c.base, c.tree)
		if got.Result != c.result || got.TooClose != c.tooClose || !strings.Contains(got.Summary, c.says) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestTheReportedGainIsNotOverstated(t *testing.T) {
	m := &machine{noise: 0.03}
	ratchet := m.start(t, DefaultSamples)

	// Only lucky readings show a gain this small, so the readings that chose it would report about twice as much.
	var gains []float64

	for range 1000 {
		if got := m.judge(t, ratchet, "1000", "980"); got.Result == stage.Pass {
			gains = append(gains, *got.Baseline-*got.Metric)
		}
	}

	if gain := median(gains); gain < 14 || gain > 26 {
		t.Errorf("a gain of 20 is reported as %v", gain)
	}
}

func TestASlowMetricKeepsToTheIntervalAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{noise: 0.02, slowness: 3 * time.Minute}
		ratchet := m.start(t, DefaultSamples)

		began := time.Now()
		got := m.judge(t, ratchet, "1000", "900")

		if time.Since(began) > ratchet.Budget || !got.TooClose || !strings.Contains(m.said.String(), "too little to tell") {
			t.Errorf("after %s: %+v, having said %q", time.Since(began), got, m.said.String())
		}
	})
}

func TestTheBranchIsMeasuredAgainOnlyAfterSomeoneElsesCommit(t *testing.T) {
	m := &machine{}
	ratchet := m.start(t, DefaultSamples)
	verdict := m.judge(t, ratchet, "1000", "900")
	ratchet.Settle(stage.Entry{Outcome: stage.Kept, Tree: "900", Metric: verdict.Metric})

	if err := ratchet.Follow(t.Context(), "900", true); err != nil || m.readings != 1 || ratchet.Best() != 900 {
		t.Errorf("after kept work: %d readings, a score of %v, %v", m.readings, ratchet.Best(), err)
	}

	if err := ratchet.Follow(t.Context(), "500", true); err != nil || ratchet.Best() != 500 {
		t.Errorf("after a person's commit: a score of %v, %v", ratchet.Best(), err)
	}
}

func TestACommitWhileTheAgentWorksIsNotTakenForItsGain(t *testing.T) {
	m := &machine{}
	ratchet := m.start(t, DefaultSamples)

	m.branch = "500"
	if got := m.judge(t, ratchet, "500", "500.0"); got.Result != stage.Fail || *got.Baseline != 500 {
		t.Errorf("got %+v", got)
	}
}

func TestAQuietBaselineDoesNotMakeNoiseLookLikeALoss(t *testing.T) {
	m := &machine{noise: 0.001}
	ratchet := m.start(t, DefaultSamples)

	m.noise = 0.1
	losses := 0

	for range 300 {
		if got := m.judge(t, ratchet, "1000", "1000.0"); got.Result == stage.Fail && !got.TooClose {
			losses++
		}
	}

	if losses > 3 {
		t.Errorf("%d of 300 changes that do nothing were called worse", losses)
	}
}
