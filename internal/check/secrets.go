package check

import (
	"context"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// Allowing returns the rule that the globs of --allow-secret stand for.
func Allowing(globs []string) secret.Allowed {
	return func(path string) bool { return Matches(globs, path) }
}

// Secrets fails a change that adds a secret or a .env file, except in the paths that match the allowed globs.
func Secrets(repo *git.Repo, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := secret.InChange(repo, change, Allowing(allowed))
		return veto("a secret", findings), err
	}

	return stage.Check{Name: "secrets", Silent: true, Judge: judge}
}

// Buried fails on a secret that only the commits between the change's base and head still hold.
func Buried(repo *git.Repo, head string, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := secret.Buried(repo, change, head, Allowing(allowed))
		return veto("a secret", findings), err
	}

	return stage.Check{Name: "history", Silent: true, Judge: judge}
}

// SecretsInCommits returns the secrets that a push of the commits after base, up to head, would publish.
func SecretsInCommits(repo *git.Repo, base, head string, allowed []string) ([]secret.Committed, error) {
	return secret.InCommits(repo, base, head, Allowing(allowed))
}
