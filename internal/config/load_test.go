package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestATrackedFileIsToldFromTheUsersOwnChoices(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	const settings = "writable: [theirs]\nnotify: ring\nagent: codex\nmodel: a\n"
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LOOPTY_MODEL", "b")

	var loop Loop
	set := Declare(&loop)
	err := set.Load(Layers{
		Flags:  map[string][]string{"writable": {"mine"}},
		Prompt: Prompt{Path: "prompt.md", settings: "setup: make\n"},
		Config: file,
		Known:  set,
		Tracks: func(path string) bool { return path == file },
	})
	if err != nil {
		t.Fatal(err)
	}

	sources := map[string]Source{
		"writable": Flag, "model": Variable, "setup": Header, "notify": ConfigFile, "interval": Default,
	}
	for name, want := range sources {
		if got := set.Source(name); got != want {
			t.Errorf("the source of %s is %d, want %d", name, got, want)
		}
	}

	if !set.IsTracked("notify") || set.IsTracked("setup") {
		t.Error("only config.yaml is tracked")
	}

	for name, changes := range map[string]bool{"writable": true, "notify": true, "agent": true, "model": false} {
		if origins := set.IgnoreTracked(name); (origins != nil) != changes {
			t.Errorf("ignoring the tracked %s left out %q", name, origins)
		}
	}
	if !slices.Equal(loop.Writable, []string{"mine"}) || loop.Notify != "" || loop.Name != "claude" || loop.Model != "b" {
		t.Errorf("without the tracked file the settings are %+v", loop)
	}
}
