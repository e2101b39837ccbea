package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"loopty/internal/check/secret"
	"loopty/internal/check/weakened"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Configured returns the model-free checks that the settings ask for, the quick ones first.
func Configured(tools stage.Commander, repo *git.Repo, s config.Checks) []stage.Check {
	checks := Scans(repo, s)
	for _, line := range s.Verify {
		checks = append(checks, Shell(VerifyName, tools, line).Retried(s.Retries).Check())
	}
	return checks
}

// Scans returns those of them that only read the change.
func Scans(repo *git.Repo, s config.Checks) []stage.Check {
	var checks []stage.Check
	if len(s.Protect) > 0 {
		checks = append(checks, Protect(s.Protect))
	}
	if !s.NoSecretCheck {
		checks = append(checks, Secrets(repo, s.AllowSecret...))
	}

	return append(checks, Conflicts(), Weakened(repo, s.StrictTests))
}

// Conflicts fails a change that adds a merge conflict's markers.
func Conflicts() stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		var opened stage.Finding // The last opening marker, until its closing one comes.

		err := change.Added(func(path string, number int, line string) {
			switch {
			case strings.HasPrefix(line, "<<<<<<< ") && !strings.Contains(line, secret.Allow):
				opened = blocker(path, number, "conflict markers", "resolve the conflict")
			case strings.HasPrefix(line, ">>>>>>> ") && opened.File == path:
				findings = append(findings, opened)
				opened = stage.Finding{}
			}
		})
		return veto("conflict markers", findings), err
	}

	return stage.Check{Name: "conflicts", Silent: true, Judge: judge}
}

// veto is the verdict on findings that must never land.
func veto(what string, findings []stage.Finding) stage.Verdict {
	if len(findings) == 0 {
		return stage.Verdict{Result: stage.Pass}
	}
	return stage.Verdict{Result: stage.Fail, Veto: true, Findings: findings, Summary: what + " in " + files(findings)}
}

// files lists where the findings are. Only one in a commit's message has no file.
func files(findings []stage.Finding) string {
	var names []string
	for _, finding := range findings {
		names = append(names, cmp.Or(finding.File, "a commit's message"))
	}

	slices.Sort(names)
	return text.List(slices.Compact(names))
}

// blobsOf lists both versions of each file.
func blobsOf(files []stage.File) []string {
	var ids []string
	for _, file := range files {
		ids = append(ids, file.OldBlob, file.Blob)
	}
	return ids
}

// Weakened reports tests that a change makes easier to pass: as warnings, or if strict as a failure.
func Weakened(repo *git.Repo, strict bool) stage.Check {
	return stage.Check{Name: "tests", Silent: true, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		changed := slices.DeleteFunc(slices.Clone(c.Files), func(f stage.File) bool { return !weakened.Relevant(f.OldPath) && !weakened.Relevant(f.Path) })
		if len(changed) == 0 {
			return stage.Verdict{Result: stage.Pass}, nil
		}
		blobs, err := repo.Blobs(blobsOf(changed), 2<<20)
		if err != nil {
			return stage.Verdict{}, err
		}
		var relevant []weakened.File
		for _, f := range changed {
			// A file too large to read must not look emptied.
			if now, read := blobs[f.Blob]; read || f.Blob == "" {
				relevant = append(relevant, weakened.File{OldPath: f.OldPath, Path: f.Path, Old: blobs[f.OldBlob], New: now})
			}
		}
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		found, err := weakened.Find(limited, relevant)
		if err != nil {
			found = []stage.Finding{{Severity: stage.Major, File: cmp.Or(changed[0].Path, changed[0].OldPath),
				Evidence: "the changed tests could not be compared within a minute", Fix: "change fewer at a time"}}
		}
		v := stage.Verdict{Result: stage.Pass, Findings: found}
		if len(v.Findings) > 0 {
			v.Summary = "weakened tests in " + files(v.Findings)
			if strict {
				v.Result = stage.Fail
			}
		}
		return v, context.Cause(ctx)
	}}
}
