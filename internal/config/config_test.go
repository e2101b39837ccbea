package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"loopty/internal/stage"
)

// load reads the settings from a config.yaml and a prompt file with the given texts.
func load(t *testing.T, settings, prompt string) (*Loop, Prompt, error) {
	t.Helper()

	dir := t.TempDir()
	for name, content := range map[string]string{"config.yaml": settings, "prompt.md": prompt} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	loop := new(Loop)
	known := Declare(new(Loop), new(Goal))
	read, err := ReadPrompt(filepath.Join(dir, "prompt.md"), known)
	if err != nil {
		return loop, read, err
	}

	layers := Layers{Config: filepath.Join(dir, "config.yaml"), Prompt: read, Known: known}
	return loop, read, Declare(loop).Load(layers)
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	const clean = "max-iters: 5\nno-commit: true\ninterval: 90s\nverify: [make test]\nrole-model: [review=opus]\n"

	want, _, err := load(t, clean, "")
	if err != nil || want.MaxIters != 5 || !want.NoCommit || want.ModelFor(stage.Review) != "opus" {
		t.Fatalf("%+v, %v", want, err)
	}

	for _, saved := range []string{
		"\ufeff\r\n\r\nMAX_ITERS: '5'\r\nNo_Commit: Yes\r\ninterval: 90\r\n" +
			"verify: make test\r\nrole-model:\r\n  review: opus",
		"max-iters:5\nno-commit:on\ninterval: 1m 30s\nverify:\n- make test\nrole-model: review=opus\nmodel:\n",
		"  max_iterations: 5\n  no-commit: y\n  interval: 90s\n  verify: make test\n  role-model: {review: opus}",
	} {
		got, _, err := load(t, saved, "")
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}

		got, prompt, err := load(t, "", "---\n"+strings.TrimPrefix(saved, "\ufeff")+"\n---\nGoal.")
		if !reflect.DeepEqual(got, want) || prompt.Goal != "Goal." {
			t.Errorf("%q as a header gave %+v, %v", saved, got, err)
		}
	}
}

func TestAnotherToolsKeysAreGoalText(t *testing.T) {
	want, _, err := load(t, "verify: make\n", "")
	if err != nil {
		t.Fatal(err)
	}

	for _, keys := range []string{
		"task: Add a footer\ncompletion_criteria:\n  - It shows the year\n",
		"tracker:\n  kind: board\nagent:\n  max_turns: 12\n",
		"name: fixer\nmodel: inherit\n",
		"description: Use when: tests fail. Example: user: fix it\n",
		"description: Plan it\nagent: plan\nmode: agent\nmodel: [a, b]\n",
		"prompt: |\n  verify: nothing\n  ---\nargument-hint: [issue] [priority]\n",
		"tasks:\n- name: one\n- name: two\n",
	} {
		got, prompt, err := load(t, "", "---\n"+keys+"verify: make\n---\nThe goal.\n")
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", keys, got, err)
		}
		if !strings.Contains(prompt.Goal, keys) || prompt.Title() != "The goal." {
			t.Errorf("%q gave the goal %q", keys, prompt.Goal)
		}
	}
}

func TestAMistakeBesideOtherKeysIsRefusedWithItsLine(t *testing.T) {
	for key, want := range map[string]string{
		"verfy: make":          `prompt.md:3: unknown key "verfy"`,
		"dry-run: true":        "prompt.md:3: dry-run cannot be set in a file",
		"max_iterations: many": "prompt.md:3: max-iters:",
		"verify: echo a: b":    "line 3:",
	} {
		_, _, err := load(t, "", "---\ndescription: a: b\n"+key+"\n---\nThe goal.\n")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", key, err)
		}
	}
}

func TestASettingMayReferOnlyToAnAnchorInASetting(t *testing.T) {
	got, _, err := load(t, "", "---\nreview: &checks [a, b]\nverify: *checks\n---\nThe goal.\n")
	if err != nil || !slices.Equal(got.Verify, []string{"a", "b"}) {
		t.Errorf("%q, %v", got.Verify, err)
	}

	_, _, err = load(t, "", "---\nshared: &checks [a, b]\nverify: *checks\n---\nThe goal.\n")
	if err == nil || !strings.Contains(err.Error(), "unknown anchor 'checks'") {
		t.Errorf("an anchor in another tool's key gave %v", err)
	}
}

func TestATickKeepsTheTitle(t *testing.T) {
	for goal, want := range map[string]string{
		"\n- [x] header\n- [ ] footer\n":                    "- [ ] header",
		"[\n  {\n    \"name\": \"a\", \"passes\": true}\n]": `"name": "a", "passes": false}`,
		"---\nNote: a rule\n---\n":                          "Note: a rule",
	} {
		if got := (Prompt{Goal: goal}).Title(); got != want {
			t.Errorf("%q has the title %q", goal, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("max-iters: 5\nverify: [a, b]\nmax-cost: $5\n", "---\ninterval: 10m\n---\nGoal.\n")
	f.Add("a: &a [*a]", "---\nNote: a rule\n---\n")

	f.Fuzz(func(t *testing.T, settings, prompt string) {
		s, _, err := load(t, settings, prompt)
		if err != nil {
			if stop, isStop := errors.AsType[*stage.Stop](err); !isStop || stop.Hint == "" {
				t.Errorf("an error with no hint: %v", err)
			}
			return
		}

		if s.Interval <= 0 || s.MaxIters < 0 || s.MaxTurns < 1 || s.MaxCost < 0 {
			t.Errorf("accepted %+v", s)
		}
	})
}
