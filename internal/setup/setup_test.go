package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPropose(t *testing.T) {
	for _, test := range []struct {
		files map[string]string
		want  string
	}{
		{nil, ""},
		{map[string]string{"go.mod": "", "Cargo.toml": "", "Makefile": "test:\n"}, "go test ./...; cargo test"},
		{map[string]string{"package.json": "\ufeff" + `{"scripts":{"test":"jest"}}`}, "npm test"},
		{map[string]string{"package.json": `{"scripts":{"test":"jest"}}`, "pnpm-lock.yaml": ""}, "pnpm test"},
		{map[string]string{"package.json": `{"scripts":{"test":"echo Error: no test specified"}}`}, ""},
		{map[string]string{"package.json": "{", "Makefile": "all:\r\ncheck: all\r\n"}, "make check"},
		{map[string]string{"Makefile": "test := 1\n"}, ""},
		{map[string]string{"pyproject.toml": ""}, "python3 -m pytest"},
		{map[string]string{"pyproject.toml": "", "uv.lock": ""}, "uv run pytest"},
	} {
		dir := t.TempDir()
		for name, content := range test.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := strings.Join(Propose(dir), "; "); got != test.want {
			t.Errorf("%q: got %q, want %q", test.files, got, test.want)
		}
	}
}

func TestParseSlash(t *testing.T) {
	for words, want := range map[string]string{
		`"improve test coverage" 10m 5x`: "run --detach --max-iters=5 --interval=10m --goal=- <improve test coverage",
		"tidy up 2x 1h30m\n":             "run --detach --interval=1h30m --max-iters=2 --goal=- <tidy up",
		`“make it 2x” 3x`:                "run --detach --max-iters=3 --goal=- <make it 2x",
		`"status"`:                       "run --detach --goal=- <status",
		`"Foo" needs a new name`:         `run --detach --goal=- <"Foo" needs a new name`,
		"stop the tests from flaking":    `"stop the tests from flaking" reads like a command`,
		"check that the tests pass":      "run --detach --goal=- <check that the tests pass",
		"10m 5x fix it":                  "run --detach --max-iters=5 --interval=10m --goal=- <fix it",
		"resume 3x":                      "run --detach --max-iters=3 --resume <",
		"10m":                            "run --detach --interval=10m --resume <",
		"Status":                         "status <",
		"stop now":                       "stop --now <",
		`steer "--skip the UI"`:          "steer -- --skip the UI <",
		`bugfix "it hangs" 5m`:           "bugfix --detach --interval=5m -- it hangs <",
		"":                               " <",
		"stauts":                         `"stauts" is no command: did you mean status?`,
		"status -V":                      `/loopty status takes no "-V"`,
		"logs 3":                         `/loopty logs takes no "3"`,
		"feature":                        "there is nothing to work on",
		`"" 5x`:                          "there is nothing to work on",
		`"a" 600 5x`:                     `"600" is not a time`,
		`"a" 10m --verify "make"`:        `"--verify" is not a time`,
		`10m 5x "fix it"`:                "run --detach --max-iters=5 --interval=10m --goal=- <fix it",
		`"fix it" 5 times`:               `"5 times" is not a time`,
		`"fix it" x5`:                    `"x5" is not a time`,
		`"fix it" for 10 minutes`:        `"for 10 minutes" is not a time`,
		"undo 3":                         `"undo 3" reads like a command`,
		"Stop the loop":                  `"Stop the loop" reads like a command`,
		"continue 5x":                    `"continue" reads like a command`,
		`spec "a thing with many words"`: `"spec \"a thing with many words\"" reads like a command`,
		"--dry-run":                      "/loopty takes no flags",
	} {
		s, err := ParseSlash(words)
		if got := strings.Join(s.Args, " ") + " <" + s.Stdin; err == nil && got != want {
			t.Errorf("%q: got %q, want %q", words, got, want)
		} else if err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got the error %q, want %q", words, err, want)
		}
	}
}

func FuzzQuotedGoalArrivesWhole(f *testing.F) {
	f.Add("say \"hi\", it's $(date) `id` \\n\n\tin 10m 5x")
	f.Fuzz(func(t *testing.T, goal string) {
		s, err := ParseSlash(`"` + goal + `" 10m 5x`)
		if err == nil && s.Stdin != goal {
			t.Errorf("got %q", s.Stdin)
		}
		if err != nil && strings.TrimSpace(goal) != "" && !strings.Contains(goal, `"`) {
			t.Error(err)
		}
	})
}
