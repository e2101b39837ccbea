package command

import (
	"strings"
	"testing"
)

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
		`"a" 10m --verify "make"`:        "run --detach --interval=10m --verify=make --goal=- <a",
		`10m 5x "fix it"`:                "run --detach --max-iters=5 --interval=10m --goal=- <fix it",
		`"fix it" 5 times`:               `"5 times" is not a time`,
		`"fix it" x5`:                    `"x5" is not a time`,
		`"fix it" for 10 minutes`:        `"for 10 minutes" is not a time`,
		"undo 3":                         `"undo 3" reads like a command`,
		"Stop the loop":                  `"Stop the loop" reads like a command`,
		"continue 5x":                    `"continue" reads like a command`,
		`spec "a thing with many words"`: `"spec \"a thing with many words\"" reads like a command`,
		"--dry-run":                      "/loopty cannot take --dry-run",

		"Port it --max-iterations=3":         "run --detach --max-iters=3 --goal=- <Port it",
		`-n3 --worktree "it's -n 4" 5m`:      "run --detach --interval=5m --max-iters=3 --worktree --goal=- <it's -n 4",
		`tidy --until='test -f a' -m opus`:   "run --detach --until=test -f a --model=opus --goal=- <tidy",
		"resume --max-cost 5":                "run --detach --max-cost=5 --resume <",
		"feature pay --max-cost 5":           "feature --detach --max-cost=5 -- pay <",
		"make ls -la take a --json flag too": "run --detach --goal=- <make ls -la take a --json flag too",
		"status --all":                       "status --all <",
		`tidy --completion-promise "DONE"`:   "/loopty cannot take --completion-promise",
		"tidy --verify make test":            `"test" stands after a flag`,
		"tidy --verify":                      "--verify needs a value",
	} {
		s, err := parseSlash(words)
		got := strings.Join(s.Args, " ") + " <" + s.Stdin

		if err == nil && got != want {
			t.Errorf("%q: got %q, want %q", words, got, want)
		}
		if err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got the error %q, want %q", words, err, want)
		}
	}
}

func FuzzQuotedGoalArrivesWhole(f *testing.F) {
	f.Add("say \"hi\", it's $(date) `id` \\n\n\tin 10m 5x")
	f.Fuzz(func(t *testing.T, goal string) {
		s, err := parseSlash(`"` + goal + `" 10m 5x`)

		// A quotation mark may end the goal, and what follows it may be a flag.
		mayHoldFlags := strings.Contains(goal, `"`) && strings.Contains(goal, "-")
		if err == nil && s.Stdin != goal && !mayHoldFlags {
			t.Errorf("got %q", s.Stdin)
		}
		if err != nil && strings.TrimSpace(goal) != "" && !strings.Contains(goal, `"`) {
			t.Error(err)
		}
	})
}
