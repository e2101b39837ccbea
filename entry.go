package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

func withHeader(header any, body string) ([]byte, error) {
	data, err := yaml.Marshal(header)
	// In quotes, no reader takes the timestamp for a date.
	if before, after, found := strings.Cut(string(data), "\ntimestamp: 2"); found {
		data = []byte(before + "\ntimestamp: \"2" + strings.Replace(after, "\n", "\"\n", 1))
	}
	return fmt.Appendf(nil, "---\n%s---\n\n%s\n", data, strings.TrimSpace(body)), err
}

func readEntry(path string) (stage.Entry, error) {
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
	body, err := decodeHeader(source, &e)
	if err != nil {
		return e, err
	}
	e.Body = strings.TrimSpace(body)
	if e.Iteration <= 0 {
		title := strings.ToLower(text.FirstLine(body))
		if _, err := fmt.Sscanf(title, "# iteration %d", &e.Iteration); err != nil || e.Iteration <= 0 {
			return e, errors.New("it has no iteration number, in a header or in a first line `# Iteration N`")
		}
		for _, status := range []stage.Status{stage.Interrupted, stage.Fallback} {
			if e.Status == "" && strings.Contains(title, string(status)) {
				e.Status = status
			}
		}
	}
	if e.Format > journalFormat {
		return e, fmt.Errorf("it is in format %d, from a newer loopty", e.Format)
	}
	e.Status = cmp.Or(stage.Status(strings.ToLower(string(e.Status))), stage.Completed)
	return e, nil
}

// decodeHeader fills a struct from a file's header, however its keys are spelled, and returns the body.
func decodeHeader(source string, into any) (string, error) {
	header, body, err := text.Split(source)
	if err != nil {
		return "", err
	}
	root, err := text.Mapping(header)
	if err != nil {
		return "", err
	}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := strings.ReplaceAll(text.Key(pair[0].Value), "-", "_"), pair[1]
		switch pair[0].Value = key; key {
		case "iteration", "work_agent_exit", "duration_seconds", "files_changed", "insertions", "deletions", "iterations", "elapsed_minutes":
			// A word such as loopty.sh's "signal" is a number that is unknown.
			if n, err := strconv.Atoi(value.Value); err == nil {
				*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(n)}
			} else {
				*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
			}
		case "cost_usd", "metric", "baseline":
			if lower := strings.ToLower(value.Value); strings.HasSuffix(lower, ".nan") || strings.HasSuffix(lower, ".inf") {
				return "", fmt.Errorf("line %d: %s is not a finite number", value.Line, key)
			}
		case "warnings", "steering":
			if value.Kind == yaml.ScalarNode && value.Tag != "!!null" {
				pair[1] = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
			}
		}
	}
	return body, root.Decode(into)
}

// section returns the text under a heading of a journal's body, and whether the heading is there.
func section(body, heading string) (string, bool) {
	start, at := -1, 0
	for line := range strings.Lines(body) {
		if title := strings.TrimLeft(line, "#"); title != line && strings.TrimLeftFunc(title, unicode.IsSpace) != title {
			if start >= 0 && len(line)-len(title) == 2 {
				return strings.TrimSpace(body[start:at]), true
			}
			if start < 0 && strings.EqualFold(strings.TrimSuffix(strings.Join(strings.Fields(title), " "), ":"), heading) {
				start = at + len(line)
			}
		}
		at += len(line)
	}
	if start < 0 {
		return "", false
	}
	return strings.TrimSpace(body[start:]), true
}

const attempted = "What was attempted"

// summaryOf is the text under "What was attempted", or the whole of a body with no such heading.
func summaryOf(e stage.Entry) string {
	if s, found := section(e.Body, attempted); found || e.Format == 0 {
		return s
	}
	return text.Clip(e.Body, 2000)
}
