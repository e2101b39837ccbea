package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"loopty/internal/check/secret"
	"loopty/internal/check/weakened"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

const mostFindings = 1000

// Configured returns the model-free checks that the settings ask for, the quick ones first.
func Configured(tools stage.Tools, repo *git.Repo, s config.Checks) []stage.Check {
	var checks []stage.Check
	if len(s.Protect) > 0 {
		checks = append(checks, Protect(s.Protect))
	}
	if !s.NoSecretCheck {
		checks = append(checks, Secrets(repo))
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
	return text.List(slices.Compact(slices.Sorted(slices.Values(names))))
}

// Secrets fails a change that adds a key, a token or a .env file. It names the place, never the value.
func Secrets(repo *git.Repo) stage.Check {
	return stage.Check{Name: "secrets", Silent: true, Judge: func(_ context.Context, c stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		for _, f := range c.Files {
			if f.Path != f.OldPath && secret.IsEnvFile(f.Path) {
				findings = append(findings, stage.Finding{Severity: stage.Blocker, File: f.Path, Evidence: "a new .env file", Fix: "delete it, or list it in .gitignore"})
			}
		}
		visit := func(path string, line int, text string) {
			if kind, found := secret.Match(text); found && len(findings) < mostFindings {
				findings = append(findings, stage.Finding{Severity: stage.Blocker, File: path, Line: line, Evidence: kind,
					Fix: "take it out; if it is no secret, put loopty:allow on its line"})
			}
		}
		err := cmp.Or(c.Added(visit), addedUnseen(repo, c, visit))
		return veto("a secret", findings), err
	}}
}

// addedUnseen visits the new lines of text that git does not diff: UTF-16, and files marked binary or -diff.
func addedUnseen(repo *git.Repo, c stage.Change, visit func(path string, line int, text string)) error {
	unseen := slices.DeleteFunc(slices.Clone(c.Files), func(f stage.File) bool {
		return f.Insertions+f.Deletions > 0 || f.Blob == "" || f.Blob == f.OldBlob
	})
	// A few at a time, since a change may bring any number of images.
	for batch := range slices.Chunk(unseen, 16) {
		blobs, err := repo.Blobs(blobsOf(batch), 1<<20)
		if err != nil {
			return err
		}
		narrow := strings.NewReplacer("\x00", "", "\xff\xfe", "", "\xfe\xff", "")
		for _, f := range batch {
			old, now := narrow.Replace(string(blobs[f.OldBlob])), narrow.Replace(string(blobs[f.Blob]))
			if !utf8.ValidString(now) {
				continue
			}
			for i, line := range strings.Split(now, "\n") {
				if _, found := secret.Match(line); found && !strings.Contains(old, line) {
					visit(f.Path, i+1, line)
				}
			}
		}
	}
	return nil
}

func blobsOf(files []stage.File) (ids []string) {
	for _, f := range files {
		ids = append(ids, f.OldBlob, f.Blob)
	}
	return ids
}

// Buried fails on a secret that a commit after the change's base added and that is gone again,
// since a push would publish it all the same.
func Buried(repo *git.Repo, head string) stage.Check {
	return stage.Check{Name: "history", Silent: true, Judge: func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		present, err := Secrets(repo).Judge(ctx, c)
		note := func(path, kind string) {
			if !slices.ContainsFunc(slices.Concat(present.Findings, findings), func(f stage.Finding) bool { return f.File == path }) {
				findings = append(findings, stage.Finding{Severity: stage.Blocker, File: path, Evidence: kind + ", in an earlier commit", Fix: "rewrite that commit before you push"})
			}
		}
		paths, failed := repo.History(c.Base, head, func(path string, _ int, text string) {
			if kind, found := secret.Match(text); found && !allowedNow(repo, c.Tree, path, text) {
				note(path, kind)
			}
		})
		for _, path := range paths {
			if secret.IsEnvFile(path) && repo.Resolve(c.Base+":"+path) == "" {
				note(path, "a new .env file")
			}
		}
		return veto("a secret", findings), cmp.Or(err, failed)
	}}
}

// allowedNow reports whether a line is still there, so that only a later loopty:allow can have cleared it.
func allowedNow(repo *git.Repo, tree, path, line string) bool {
	now, _ := repo.Show(tree + ":" + path)
	return strings.Contains(string(now), strings.TrimSpace(line))
}

// Taking every "production" out of commit subjects would hide nothing.
var (
	commonValue = regexp.MustCompile(`^(development|production|staging|testing|localhost|postgres|postgresql|sqlite|default|enabled|disabled|verbose|warning)$`)
	secretName  = regexp.MustCompile(`(?i)pass|pwd|secret|key|token`)
)

// EnvValues returns the values that a change puts in .env files, which no pattern would know elsewhere.
func EnvValues(c stage.Change) (values []string, err error) {
	const shortest = 6 // Anything shorter is a word such as "true".
	if !slices.ContainsFunc(c.Files, func(f stage.File) bool { return secret.IsEnvFile(f.Path) }) {
		return nil, nil
	}
	err = c.Added(func(path string, _ int, line string) {
		name, value, _ := strings.Cut(line, "=")
		value, _, _ = strings.Cut(value, " #")
		if value = strings.Trim(value, " \t\r\"'"); secret.IsEnvFile(path) && len(value) >= shortest && (!commonValue.MatchString(value) || secretName.MatchString(name)) {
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
