package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"loopty/internal/stage"
)

func load(t *testing.T, settings, prompt string) (*Loop, Prompt, error) {
	t.Helper()
	dir, s := t.TempDir(), new(Loop)
	layers := Layers{Config: filepath.Join(dir, "config.yaml"), Known: Declare(new(Loop), new(Goal))}
	err := errors.Join(os.WriteFile(layers.Config, []byte(settings), 0o600), os.WriteFile(filepath.Join(dir, "prompt.md"), []byte(prompt), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if layers.Prompt, err = ReadPrompt(filepath.Join(dir, "prompt.md"), layers.Known); err == nil {
		err = Declare(s).Load(layers)
	}
	return s, layers.Prompt, err
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	want, _, err := load(t, "max-iters: 5\nno-commit: true\ninterval: 90s\nverify: [make test]\nrole-model: [review=opus]\n", "")
	if err != nil || want.MaxIters != 5 || !want.NoCommit || want.ModelFor(stage.Review) != "opus" {
		t.Fatalf("%+v, %v", want, err)
	}
	for _, saved := range []string{
		"\ufeff\r\n\r\nMAX_ITERS: '5'\r\nNo_Commit: Yes\r\ninterval: 90\r\nverify: make test\r\nrole-model:\r\n  review: opus",
		"max-iters:5\nno-commit:on\ninterval: 1m 30s\nverify:\n- make test\nrole-model: review=opus\nmodel:\n",
	} {
		if got, _, err := load(t, saved, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
		if got, prompt, err := load(t, "", "---\n"+strings.TrimPrefix(saved, "\ufeff")+"\n---\nGoal."); !reflect.DeepEqual(got, want) || prompt.Goal != "Goal." {
			t.Errorf("%q as a header gave %+v, %v", saved, got, err)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("max-iters: 5\nverify: [a, b]\nmax-cost: $5\n", "---\ninterval: 10m\n---\nGoal.\n")
	f.Add("a: &a [*a]", "---\nNote: a rule\n---\n")
	f.Fuzz(func(t *testing.T, settings, prompt string) {
		s, _, err := load(t, settings, prompt)
		if stop, ok := errors.AsType[*stage.Stop](err); err != nil && (!ok || stop.Hint == "") {
			t.Errorf("an error with no hint: %v", err)
		}
		if err == nil && (s.Interval <= 0 || s.MaxIters < 0 || s.MaxTurns < 1 || s.MaxCost < 0) {
			t.Errorf("accepted %+v", s)
		}
	})
}
