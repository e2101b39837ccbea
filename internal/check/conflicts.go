package check

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"loopty/internal/check/secret"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Conflicts fails a change that adds a merge conflict's markers to a text file.
func Conflicts(repo *git.Repo) stage.Check {
	judge := func(_ context.Context, change stage.Change) (stage.Verdict, error) {
		var findings []stage.Finding
		var opened stage.Finding // The last opening marker, until its closing one comes.

		look := func(path string, number int, line string) {
			switch {
			case strings.HasPrefix(line, "<<<<<<< ") && !strings.Contains(line, secret.Allow):
				opened = blocker(path, number, "conflict markers", "resolve the conflict")
			case strings.HasPrefix(line, ">>>>>>> ") && opened.File == path:
				findings = append(findings, opened)
				opened = stage.Finding{}
			}
		}
		if err := EachAdded(repo, change, look); err != nil {
			return stage.Verdict{}, fmt.Errorf("looking for conflict markers: %w", err)
		}
		return stage.Veto("conflict markers", findings), nil
	}

	return stage.Check{Name: "conflicts", Silent: true, Judge: judge}
}

// EachAdded visits the lines that a change adds to text files. Unlike Change.Added, it takes in the files that are
// marked -diff or binary, as lock files often are, and whose lines git does not show.
func EachAdded(repo *git.Repo, change stage.Change, visit func(path string, number int, line string)) error {
	if err := change.Added(visit); err != nil {
		return err
	}

	for _, file := range change.Files {
		if file.Path == "" || !undiffed(file) {
			continue
		}
		if err := newLines(repo, file, visit); err != nil {
			return err
		}
	}
	return nil
}

// newLines visits the lines of a text file, less as many of each as its old version had.
func newLines(repo *git.Repo, file stage.File, visit func(path string, number int, line string)) error {
	texts := map[string]string{}
	err := repo.EachBlob([]string{file.OldBlob, file.Blob}, func(id string, _ int, blob io.Reader) error {
		content, isText := text.Sniff(blob)
		if !isText {
			return nil
		}

		data, err := io.ReadAll(content)
		texts[id] = string(data)
		return err
	})
	if err != nil {
		return err
	}

	had := map[string]int{}
	for line := range strings.Lines(texts[file.OldBlob]) {
		had[line]++
	}
	for i, line := range slices.Collect(strings.Lines(texts[file.Blob])) {
		had[line]--
		if had[line] < 0 {
			visit(file.Path, i+1, line)
		}
	}
	return nil
}
