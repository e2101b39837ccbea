package remember

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopty/internal/config"
)

type passed = map[string][]string

// A call is one invocation, as a user would describe it.
type call struct {
	goal     string
	flags    passed
	file     string
	resume   bool
	carrying bool
}

// play makes the calls in turn, and returns the last one's settings and outcome.
func play(t *testing.T, calls ...call) (*config.Loop, *config.Goal, Outcome) {
	t.Helper()

	dir := t.TempDir()
	state, file := filepath.Join(dir, "checks.yaml"), filepath.Join(dir, "config.yaml")
	loop, goal := new(config.Loop), new(config.Goal)

	var outcome Outcome

	for _, c := range calls {
		must(t, os.WriteFile(file, []byte(c.file), 0o600))

		settings := config.Declare(goal, loop)
		must(t, settings.Load(config.Layers{Flags: c.flags, Config: file, Known: settings}))

		record, err := Load(state)
		must(t, err)

		outcome, err = record.Apply(Invocation{Goal: c.goal, Settings: settings, Resume: c.resume, Carrying: c.carrying})
		must(t, err)
		must(t, outcome.Record.Save(state))
	}

	return loop, goal, outcome
}

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func TestWhichVerifyCommandsJudge(t *testing.T) {
	night := call{flags: passed{"verify": {"test"}}}
	nightWithFile := call{flags: night.flags, file: "verify: lint"}
	other := passed{"verify": {"other"}}

	for name, c := range map[string]struct {
		calls   []call
		verify  []string
		dropped string
	}{
		"resumed":              {[]call{night, {resume: true}}, []string{"test"}, ""},
		"resumed twice":        {[]call{night, {resume: true}, {resume: true}}, []string{"test"}, ""},
		"carried":              {[]call{night, {carrying: true}}, []string{"test"}, ""},
		"plain":                {[]call{night, {}}, nil, "--verify test"},
		"resumed after a slip": {[]call{night, {}, {resume: true}}, []string{"test"}, ""},
		"its own":              {[]call{night, {carrying: true, flags: other}}, []string{"other"}, "--verify test"},
		"replaced for good":    {[]call{night, {flags: other}, {resume: true}}, []string{"other"}, ""},
		"cleared":              {[]call{night, {carrying: true, flags: passed{"verify": {""}}}}, nil, "--verify test"},
		"resumed with more":    {[]call{night, {resume: true, flags: passed{"until": {"x"}}}}, []string{"test"}, ""},
		"another goal":         {[]call{night, {goal: "other", resume: true}}, nil, "--verify test"},
		"dropped only once":    {[]call{night, {}, {}}, nil, ""},
		"resumed after slips":  {[]call{night, {}, {}, {resume: true}}, []string{"test"}, ""},
		"carried after a slip": {[]call{night, {}, {carrying: true}}, nil, ""},
		"beside a file": {
			[]call{nightWithFile, {carrying: true, file: "verify: lint"}}, []string{"lint", "test"}, "",
		},
		"taken out of a file": {[]call{nightWithFile, {resume: true}}, []string{"test"}, "--verify lint"},
	} {
		loop, _, outcome := play(t, c.calls...)

		warned := strings.Contains(outcome.Warning, c.dropped) && (outcome.Warning == "") == (c.dropped == "")
		if !slices.Equal(loop.Verify, c.verify) || !warned {
			t.Errorf("%s: verify is %q, with the warning %q", name, loop.Verify, outcome.Warning)
		}
	}
}

func TestAMetricComesBackWithItsOptionsUnlessItsOppositeIsPassed(t *testing.T) {
	night := call{flags: passed{"minimize": {"size"}, "min-gain": {"5%"}, "strict-tests": {"true"}}}

	loop, goal, outcome := play(t, night, call{resume: true})
	if goal.Minimize != "size" || goal.MinGain.String() != "5%" || !loop.StrictTests {
		t.Errorf("got %+v", goal)
	}

	if want := "--strict-tests --minimize size --min-gain '5%'"; !strings.HasSuffix(outcome.Notice, want) {
		t.Errorf("the notice is %q", outcome.Notice)
	}

	_, goal, outcome = play(t, night, call{resume: true, flags: passed{"maximize": {"speed"}}})
	if goal.Minimize != "" || !strings.Contains(outcome.Warning, "--minimize size") {
		t.Errorf("got %+v, with the warning %q", goal, outcome.Warning)
	}
}

func TestADamagedRecordIsAnErrorThatNamesItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "checks.yaml")
	must(t, os.WriteFile(file, []byte("active: ["), 0o600))

	if _, err := Load(file); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}
