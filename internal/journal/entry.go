package journal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// ReadEntry reads one file of a journal.
func ReadEntry(path string) (stage.Entry, error) {
	source, err := text.ReadFile(path, text.MaxFile)
	if err != nil {
		return stage.Entry{}, err
	}

	e, err := parseEntry(source)
	if err != nil {
		return e, fmt.Errorf("%s: %w", text.Relative(path), err)
	}

	e.File = filepath.Base(path)
	e.Timestamp = cmp.Or(e.Timestamp, strings.TrimSuffix(e.File, ".md"))
	return e, nil
}

// parseEntry reads format 1, and loopty.sh's journals with a header or without.
func parseEntry(source string) (stage.Entry, error) {
	var e stage.Entry
	body, err := text.DecodeHeader(source, &header{fields: &e})
	if err != nil {
		return e, err
	}
	e.Body = strings.TrimSpace(body)

	if e.Iteration <= 0 {
		if err := readTitle(&e); err != nil {
			return e, err
		}
	}
	if e.Format > Format {
		return e, fmt.Errorf("it is in format %d, from a newer loopty", e.Format)
	}

	e.Status = cmp.Or(stage.Status(strings.ToLower(string(e.Status))), stage.Completed)
	return e, nil
}

// readTitle takes the number and the status from the first line, where loopty.sh once put them.
func readTitle(e *stage.Entry) error {
	title := strings.ToLower(text.FirstLine(e.Body))
	if _, err := fmt.Sscanf(title, "# iteration %d", &e.Iteration); err != nil || e.Iteration <= 0 {
		return errors.New("it has no iteration number, in a header or in a first line `# Iteration N`")
	}

	for _, status := range []stage.Status{stage.Interrupted, stage.Fallback} {
		if e.Status == "" && strings.Contains(title, string(status)) {
			e.Status = status
		}
	}
	return nil
}

// WorkOf identifies the files that a try made.
func WorkOf(e stage.Entry) string { return cmp.Or(e.Work, e.Tree) }

// Measure records the size of a change in an entry.
func Measure(e *stage.Entry, files []stage.File) {
	var insertions, deletions int
	for _, f := range files {
		insertions += f.Insertions
		deletions += f.Deletions
	}

	e.FilesChanged = new(len(files))
	e.Insertions = &insertions
	e.Deletions = &deletions
}
