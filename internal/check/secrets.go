package check

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// mostFindings bounds the memory that a file full of tokens can take.
const mostFindings = 1000

const (
	newEnvFile = "a new .env file"
	fixEnvFile = "delete it, or list it in .gitignore; if it holds no secret, the user can pass --allow-secret for it"
	fixSecret  = "take it out; if it is no secret, put loopty:allow on its line, or the user can pass --allow-secret"
)

// Secrets fails a change that adds a key, a token or a .env file, except in the paths that match
// the allowed globs. It names the place, never the value.
func Secrets(repo *git.Repo, allowed ...string) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		findings, err := addedSecrets(repo, change, allowed)
		if err != nil {
			return stage.Verdict{}, fmt.Errorf("looking for secrets: %w", err)
		}
		return veto("a secret", findings), nil
	}

	return stage.Check{Name: "secrets", Silent: true, Judge: judge}
}

// secretsOnAddedLines also returns the paths with an added line that may be part of a key.
func secretsOnAddedLines(change stage.Change, allowed []string) ([]stage.Finding, map[string]bool, error) {
	var findings []stage.Finding
	mayHoldKey := map[string]bool{}

	err := change.Added(func(path string, number int, line string) {
		kind, found := secret.Match(line)
		if found && len(findings) < mostFindings && !Matches(allowed, path) {
			findings = append(findings, blocker(path, number, kind, fixSecret))
		}
		if !mayHoldKey[path] && secret.MayBeKeyBody(line) {
			mayHoldKey[path] = true
		}
	})
	return findings, mayHoldKey, err
}

func addedSecrets(repo *git.Repo, change stage.Change, allowed []string) ([]stage.Finding, error) {
	findings, mayHoldKey, err := secretsOnAddedLines(change, allowed)
	if err != nil {
		return nil, err
	}

	hasFinding := map[string]bool{}
	for _, finding := range findings {
		hasFinding[finding.File] = true
	}

	// The added lines do not tell the whole story of every file.
	var whole []stage.File
	for _, file := range change.Files {
		if file.Path == "" || Matches(allowed, file.Path) {
			continue
		}
		if file.Path != file.OldPath && secret.IsEnvFile(file.Path) {
			findings = append(findings, blocker(file.Path, 0, newEnvFile, fixEnvFile))
		}

		leftAllowedPath := file.OldPath != "" && Matches(allowed, file.OldPath)
		if leftAllowedPath {
			file.OldBlob = ""
		}
		if !hasFinding[file.Path] && (undiffed(file) || leftAllowedPath || mayHoldKey[file.Path]) {
			whole = append(whole, file)
		}
	}

	more, err := secretsInWholeFiles(repo, whole)
	return append(findings, more...), err
}

// secretsInWholeFiles reads both versions of each file, and finds the secrets that only the new one has.
func secretsInWholeFiles(repo *git.Repo, files []stage.File) ([]stage.Finding, error) {
	var findings []stage.Finding

	// A few at a time, since a change may bring any number of images.
	for batch := range slices.Chunk(files, 16) {
		texts, err := readTexts(repo, blobsOf(batch))
		if err != nil {
			return nil, err
		}

		for _, file := range batch {
			had := map[string]bool{}
			for line := range strings.Lines(texts[file.OldBlob]) {
				had[strings.TrimSpace(line)] = true
			}

			hits := secret.InFile(texts[file.Blob], func(line string) bool { return !had[line] })
			for _, hit := range hits[:min(len(hits), mostFindings)] {
				findings = append(findings, blocker(file.Path, hit.Line, hit.Kind, fixSecret))
			}
		}
	}
	return findings, nil
}

// readTexts returns the text of each blob, whatever its size, and "" for one that is binary.
func readTexts(repo *git.Repo, ids []string) (map[string]string, error) {
	const sample = 64 << 10

	texts := map[string]string{}
	err := repo.EachBlob(ids, func(id string, _ int, content io.Reader) error {
		// Only the start of a binary file is read, so that a large image takes no memory.
		start, err := io.ReadAll(io.LimitReader(content, sample))
		if err != nil || !strings.HasPrefix(http.DetectContentType(narrow(start)), "text/") {
			return err
		}

		rest, err := io.ReadAll(content)
		texts[id] = string(narrow(start)) + string(narrow(rest))
		return err
	})
	return texts, err
}

// narrow drops the zero bytes, which leaves the ASCII of UTF-16 readable.
func narrow(data []byte) []byte { return bytes.ReplaceAll(data, []byte{0}, nil) }

var (
	// Taking every "production" out of commit subjects would hide nothing.
	commonValue = regexp.MustCompile(`^(development|production|staging|testing|localhost|postgres|postgresql|sqlite` +
		`|default|enabled|disabled|verbose|warning)$`)
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|key|token`)
)

// EnvValues returns the values that a change puts in .env files, which no pattern would know elsewhere.
// The files that match the allowed globs hold nothing to hide.
func EnvValues(change stage.Change, allowed ...string) ([]string, error) {
	const shortest = 6 // Anything shorter is a word such as "true".

	private := func(path string) bool { return secret.IsEnvFile(path) && !Matches(allowed, path) }
	if !slices.ContainsFunc(git.Paths(change.Files), private) {
		return nil, nil
	}

	var values []string
	err := change.Added(func(path string, _ int, line string) {
		if !private(path) {
			return
		}

		name, value, _ := strings.Cut(line, "=")
		value, _, _ = strings.Cut(value, " #")
		value = strings.Trim(value, " \t\r\"'")

		harmless := commonValue.MatchString(value) && !secretName.MatchString(name)
		if len(value) >= shortest && !harmless {
			values = append(values, value)
		}
	})
	return values, err
}
