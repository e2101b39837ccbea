package secret

import (
	"context"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Allowing returns the rule that the globs of --allow-secret stand for.
func Allowing(globs []string) Allowed {
	return func(path string) bool { return text.MatchesAny(globs, path) }
}

// Check fails a change that adds a secret or a .env file, except in the paths that match the allowed globs.
func Check(repo *git.Repo, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := InChange(repo, change, Allowing(allowed))
		return stage.Veto("a secret", findings), err
	}

	return stage.Check{Name: "secrets", Silent: true, Judge: judge}
}

// HistoryCheck fails on a secret that only the commits between the change's base and head still hold.
func HistoryCheck(repo *git.Repo, head string, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := Buried(repo, change, head, Allowing(allowed))
		return stage.Veto("a secret", findings), err
	}

	return stage.Check{Name: "history", Silent: true, Judge: judge}
}

// InCommits returns the secrets that a push of the commits after base, up to head, would publish.
func InCommits(repo *git.Repo, base, head string, allowed []string) ([]Committed, error) {
	return committedIn(repo, base, head, Allowing(allowed))
}
