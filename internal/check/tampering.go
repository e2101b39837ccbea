package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"loopty/internal/check/weakened"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// Watched names the commands that judge work, so that a change to a script that they run is seen.
type Watched struct {
	Dir   string   // where they run, from the repository's root
	Lines []string // an empty one is passed over
}

// Weakened reports what a change does to make its checks easier to pass: as warnings, or if strict as a failure.
func Weakened(repo *git.Repo, strict bool, watched Watched) stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := weakenedFiles(ctx, repo, change)
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("comparing the tests: %w", err)
		}

		scripts, err := changedScripts(repo, change, watched)
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("comparing the checks' scripts: %w", err)
		}
		findings = append(findings, scripts...)

		verdict := stage.Verdict{Result: stage.Pass, Findings: findings}
		if len(findings) == 0 {
			return verdict, nil
		}

		verdict.Summary = "weakened tests in " + files(findings)
		if strict {
			verdict.Result = stage.Fail
		}
		return verdict, nil
	}

	return stage.Check{Name: "tests", Silent: true, Judge: judge}
}

// weakenedFiles compares both versions of the tests, settings and sources that a change touches.
func weakenedFiles(ctx context.Context, repo *git.Repo, change stage.Change) ([]stage.Finding, error) {
	const largest = 2 << 20

	if could, err := couldWeaken(change); err != nil || !could {
		return nil, err
	}

	changed := slices.DeleteFunc(slices.Clone(change.Files), func(f stage.File) bool {
		return !weakened.Relevant(f.OldPath) && !weakened.Relevant(f.Path)
	})
	blobs, err := repo.Blobs(blobsOf(changed), largest)
	if err != nil {
		return nil, err
	}

	var versions []weakened.File
	for _, f := range changed {
		// A file too large to read must not look emptied.
		if now, read := blobs[f.Blob]; read || f.Blob == "" {
			versions = append(versions, weakened.File{OldPath: f.OldPath, Path: f.Path, Old: blobs[f.OldBlob], New: now})
		}
	}

	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	findings, err := weakened.Find(limited, versions)
	if err == nil || ctx.Err() != nil {
		return findings, context.Cause(ctx)
	}
	return []stage.Finding{{
		Severity: stage.Major,
		File:     cmp.Or(changed[0].Path, changed[0].OldPath),
		Evidence: "the changed tests could not be compared within a minute",
		Fix:      "change fewer at a time",
	}}, nil
}

// couldWeaken spares the reading of whole files for a change that is to source alone, and silences nothing.
func couldWeaken(change stage.Change) (bool, error) {
	touchesChecks := slices.ContainsFunc(git.Paths(change.Files), weakened.MayHoldChecks)
	if touchesChecks || slices.ContainsFunc(change.Files, undiffed) {
		return true, nil
	}

	silences := false
	err := change.Added(func(path string, _ int, line string) {
		silences = silences || weakened.Silences(path, line)
	})
	return silences, err
}

func changedScripts(repo *git.Repo, change stage.Change, watched Watched) ([]stage.Finding, error) {
	lines := slices.DeleteFunc(slices.Clone(watched.Lines), func(line string) bool { return line == "" })
	if len(lines) == 0 || len(change.Files) == 0 {
		return nil, nil
	}

	// Each tree is a map from a changed path to its blob, which is "" where the path is absent.
	before, after := map[string]string{}, map[string]string{}
	for _, f := range change.Files {
		before[f.Path] = ""
		after[f.OldPath] = ""
	}
	for _, f := range change.Files {
		before[f.OldPath] = f.OldBlob
		after[f.Path] = f.Blob
	}

	contents := map[string][]byte{"": nil}
	tree := func(blobs map[string]string) weakened.Tree {
		return func(path string) []byte {
			name, isChanged := blobs[path]

			// Most words of a command name no file, and the disk says so without a call of git.
			if !isChanged && repo.HoldsFile(path) {
				name = change.Base + ":" + path
			}
			if _, read := contents[name]; !read {
				contents[name], _ = repo.Show(name) // An untracked file or a submodule has no content here.
			}
			return contents[name]
		}
	}
	return weakened.ChangedScripts(lines, watched.Dir, tree(before), tree(after)), nil
}
