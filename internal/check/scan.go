package check

import (
	"context"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/check/weakened"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Configured returns the model-free checks that the settings ask for, the quick ones first.
func Configured(tools stage.Tools, repo *git.Repo, s config.Checks) []stage.Check {
	var checks []stage.Check
	if len(s.Protect) > 0 {
		checks = append(checks, Protect(s.Protect))
	}
	if !s.NoSecretCheck {
		checks = append(checks, Secrets())
	}
	checks = append(checks, Conflicts(), Weakened(repo, s.StrictTests))
	for _, line := range s.Verify {
		checks = append(checks, Verify(tools, line))
	}
	return checks
}

// veto is the verdict on findings that must never land.
func veto(what string, findings []stage.Finding) stage.Verdict {
	if len(findings) == 0 {
		return stage.Verdict{Result: stage.Pass}
	}
	return stage.Verdict{Result: stage.Fail, Veto: true, Findings: findings, Summary: what + " in " + files(findings)}
}

func files(findings []stage.Finding) string {
	var names []string
	for _, f := range findings {
		names = append(names, f.File)
	}
	return text.List(slices.Compact(names))
}

// Secrets fails a change that adds a key, a token or a .env file. It names the place, never the value.
func Secrets() stage.Check {
	return stage.Check{Name: "secrets", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		for _, f := range c.Files {
			if f.Path != f.OldPath && secret.IsEnvFile(f.Path) {
				findings = append(findings, stage.Finding{Severity: stage.Blocker, File: f.Path, Evidence: "a new .env file", Fix: "delete it, or list it in .gitignore"})
			}
		}
		err := c.Added(func(path string, line int, text string) {
			if kind, found := secret.Match(text); found {
				findings = append(findings, stage.Finding{Severity: stage.Blocker, File: path, Line: line, Evidence: kind,
					Fix: "take it out; if it is no secret, put loopty:allow on its line"})
			}
		})
		return veto("a secret", findings), err
	}}
}

// EnvValues returns the values that a change puts in .env files, which no pattern would know elsewhere.
func EnvValues(c stage.Change) (values []string, err error) {
	const shortest = 6 // Anything shorter is a word such as "true".
	if !slices.ContainsFunc(c.Files, func(f stage.File) bool { return secret.IsEnvFile(f.Path) }) {
		return nil, nil
	}
	err = c.Added(func(path string, _ int, line string) {
		_, value, _ := strings.Cut(line, "=")
		if value = strings.Trim(value, " \t\r\"'"); secret.IsEnvFile(path) && len(value) >= shortest {
			values = append(values, value)
		}
	})
	return values, err
}

// Conflicts fails a change that adds a merge conflict's markers.
func Conflicts() stage.Check {
	return stage.Check{Name: "conflicts", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		var open stage.Finding
		err := c.Added(func(path string, line int, text string) {
			switch {
			case strings.HasPrefix(text, "<<<<<<< ") && !strings.Contains(text, "loopty:allow"):
				open = stage.Finding{Severity: stage.Blocker, File: path, Line: line, Evidence: "conflict markers", Fix: "resolve the conflict"}
			case strings.HasPrefix(text, ">>>>>>> ") && open.File == path:
				findings, open = append(findings, open), stage.Finding{}
			}
		})
		return veto("conflict markers", findings), err
	}}
}

// Weakened reports tests that a change makes easier to pass: as warnings, or if strict as a failure.
func Weakened(repo *git.Repo, strict bool) stage.Check {
	return stage.Check{Name: "tests", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		var relevant []weakened.File
		read := func(path, blob string) []byte {
			if path == "" || !weakened.Relevant(path) {
				return nil
			}
			data, _ := repo.Show(blob) // A submodule has no blob.
			return data
		}
		for _, f := range c.Files {
			if (f.OldPath != "" && weakened.Relevant(f.OldPath)) || (f.Path != "" && weakened.Relevant(f.Path)) {
				relevant = append(relevant, weakened.File{OldPath: f.OldPath, Path: f.Path, Old: read(f.OldPath, f.OldBlob), New: read(f.Path, f.Blob)})
			}
		}
		v := stage.Verdict{Result: stage.Pass, Findings: weakened.Find(relevant)}
		if len(v.Findings) > 0 {
			v.Summary = "weakened tests in " + files(v.Findings)
			if strict {
				v.Result = stage.Fail
			}
		}
		return v, nil
	}}
}
