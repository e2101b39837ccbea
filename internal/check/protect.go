package check

import (
	"context"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Protect fails a change to a path that matches a glob, and has the loop undo it.
func Protect(globs []string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var touched []string
		var findings []stage.Finding
		for _, file := range git.Paths(change.Files) {
			if text.MatchesAny(globs, file) {
				touched = append(touched, file)
				findings = append(findings, blocker(file, 0, "a protected path was changed", "leave it as it is"))
			}
		}
		if len(touched) == 0 {
			return stage.Verdict{Result: stage.Pass}, nil
		}

		return stage.Verdict{
			Result:   stage.Fail,
			Veto:     true,
			Undo:     touched,
			Summary:  "protected paths were changed: " + text.List(touched),
			Findings: findings,
		}, nil
	}

	return stage.Check{Name: "protect", Silent: true, Judge: judge}
}

func blocker(file string, line int, evidence, fix string) stage.Finding {
	return stage.Finding{Severity: stage.Blocker, File: file, Line: line, Evidence: evidence, Fix: fix}
}

// ValidPaths refuses the settings' globs that could never match.
func ValidPaths(s config.Checks) error {
	if err := ValidGlobs("protect", s.Protect); err != nil {
		return err
	}
	return ValidGlobs("allow-secret", s.AllowSecret)
}

// ValidGlobs refuses a glob that could never match.
func ValidGlobs(flag string, globs []string) error {
	for _, glob := range globs {
		outside := strings.HasPrefix(glob, "../") || path.Clean(glob) == "."
		negated := strings.HasPrefix(glob, "!")

		if outside || negated || !doublestar.ValidatePattern(glob) {
			return stage.Stopf(stage.Usage, "--%s: %q is not a glob within the repository", flag, glob).
				Hintf("write it as in .gitignore, such as 'tests/**' or '*.lock'; there is no ! for exceptions")
		}
	}
	return nil
}
