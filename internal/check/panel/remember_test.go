package panel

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
	goal  string
	flags passed
	file  string
}

// play makes the calls in turn, and returns the last one's settings and what came back.
func play(t *testing.T, calls ...call) (*config.Loop, *config.Goal, string) {
	t.Helper()

	dir := t.TempDir()
	state, file := filepath.Join(dir, "checks.yaml"), filepath.Join(dir, "config.yaml")
	loop, goal := new(config.Loop), new(config.Goal)

	var restored []string

	for _, c := range calls {
		must(t, os.WriteFile(file, []byte(c.file), 0o600))

		settings := config.Declare(goal, loop)
		must(t, settings.Load(config.Layers{Flags: c.flags, Config: file, Known: settings}))

		record, err := LoadRemembered(state)
		must(t, err)

		record, restored, err = record.Apply(c.goal, settings)
		must(t, err)
		must(t, record.Save(state))
	}

	return loop, goal, strings.Join(restored, " ")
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
		calls  []call
		verify []string
	}{
		"plain":               {[]call{night, {}}, []string{"test"}},
		"plain twice":         {[]call{night, {}, {}}, []string{"test"}},
		"replaced":            {[]call{night, {flags: other}}, []string{"other"}},
		"replaced for good":   {[]call{night, {flags: other}, {}}, []string{"other"}},
		"cleared for good":    {[]call{night, {flags: passed{"verify": {""}}}, {}}, nil},
		"with another check":  {[]call{night, {flags: passed{"until": {"x"}}}}, []string{"test"}},
		"another goal":        {[]call{night, {goal: "other"}}, nil},
		"back from another":   {[]call{night, {goal: "other", flags: other}, {}}, []string{"test"}},
		"beside a file":       {[]call{nightWithFile, {file: "verify: lint"}}, []string{"lint", "test"}},
		"taken out of a file": {[]call{nightWithFile, {}}, []string{"test"}},
	} {
		if loop, _, _ := play(t, c.calls...); !slices.Equal(loop.Verify, c.verify) {
			t.Errorf("%s: verify is %q", name, loop.Verify)
		}
	}
}

func TestAMetricComesBackWithItsOptionsUnlessItsOppositeIsPassed(t *testing.T) {
	night := call{flags: passed{"minimize": {"size"}, "min-gain": {"5%"}, "strict-tests": {"true"}}}

	loop, goal, restored := play(t, night, call{})
	if goal.Minimize != "size" || goal.MinGain.String() != "5%" || !loop.StrictTests {
		t.Errorf("got %+v", goal)
	}
	if want := "--strict-tests --minimize size --min-gain '5%'"; restored != want {
		t.Errorf("the notice is %q", restored)
	}

	if _, goal, _ = play(t, night, call{flags: passed{"maximize": {"speed"}}}, call{}); goal.Minimize != "" {
		t.Errorf("got %+v", goal)
	}
}

func TestChecksThatHadLapsedInAnEarlierReleaseComeBack(t *testing.T) {
	file := filepath.Join(t.TempDir(), "checks.yaml")
	must(t, os.WriteFile(file, []byte("goal: Work.\nactive: {}\nlapsed:\n  verify: [test]\n"), 0o600))
	record, err := LoadRemembered(file)
	must(t, err)

	loop := new(config.Loop)
	_, _, err = record.Apply("Work.", config.Declare(new(config.Goal), loop))
	if err != nil || !slices.Equal(loop.Verify, []string{"test"}) {
		t.Errorf("got %q, %v", loop.Verify, err)
	}
}

func TestADamagedRecordIsAnErrorThatNamesItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "checks.yaml")
	must(t, os.WriteFile(file, []byte("active: ["), 0o600))

	if _, err := LoadRemembered(file); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}
