package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
	"loopty/internal/text"
)

const (
	journalFormat = 1
	timeLayout    = "2006-01-02-150405"
)

// A journal is a run's entries, oldest first. It is the only state of a run.
type journal struct {
	dir     string
	entries []stage.Entry
	// highest and latest are the highest number and the latest time in use, unreadable files included.
	highest int
	latest  string
}

// readJournal skips a file that it cannot read, with a warning, and leaves it as it is.
func readJournal(dir string, warn func(format string, args ...any)) (*journal, error) {
	names, err := journalNames(dir)
	if err != nil {
		return nil, err
	}
	entries, errs := make([]stage.Entry, len(names)), make([]error, len(names))
	var readers sync.WaitGroup
	for first, stride := 0, runtime.GOMAXPROCS(0); first < stride; first++ {
		readers.Go(func() {
			for i := first; i < len(names); i += stride {
				entries[i], errs[i] = readEntry(filepath.Join(dir, names[i]))
			}
		})
	}
	readers.Wait()
	j := &journal{dir: dir, entries: entries[:0]}
	for i, name := range names {
		j.reserve(name)
		if errs[i] != nil {
			warn("skipping an unreadable journal: %v", errs[i])
			continue
		}
		j.entries, j.highest = append(j.entries, entries[i]), max(j.highest, entries[i].Iteration)
	}
	return j, nil
}

func journalNames(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, f := range files {
		if strings.HasSuffix(f.Name(), ".md") && !strings.HasPrefix(f.Name(), ".") {
			names = append(names, f.Name())
		}
	}
	return names, nil
}

// reserve keeps later files from taking a name's number, or sorting before it.
func (j *journal) reserve(name string) {
	stamp, number, _ := strings.Cut(strings.TrimSuffix(name, ".md"), "_")
	if _, err := time.Parse(timeLayout, stamp); err == nil {
		n, _ := strconv.Atoi(number)
		j.latest, j.highest = max(j.latest, stamp), max(j.highest, n)
	}
}

// next starts an entry. Its file sorts last even if the clock has gone back.
func (j *journal) next(now time.Time) stage.Entry {
	e := stage.Entry{Format: journalFormat, Iteration: j.highest + 1, Timestamp: now.Format(timeLayout)}
	e.File = fmt.Sprintf("%s_%06d.md", max(e.Timestamp, j.latest), e.Iteration)
	return e
}

// write stores an entry, new or revised, and returns the file's bytes.
func (j *journal) write(e stage.Entry) ([]byte, error) {
	data, err := withHeader(e, e.Body)
	if err == nil {
		err = writeFile(filepath.Join(j.dir, e.File), data)
	}
	if err != nil {
		return nil, err
	}
	j.reserve(e.File)
	for i := range slices.Backward(j.entries) {
		if j.entries[i].File == e.File {
			j.entries[i] = e
			return data, nil
		} else if j.entries[i].File < e.File {
			break
		}
	}
	j.entries = append(j.entries, e)
	return data, nil
}

// last returns the latest entry that matches, or the zero Entry.
func (j *journal) last(match func(*stage.Entry) bool) stage.Entry {
	for i := len(j.entries) - 1; i >= 0; i-- {
		if match(&j.entries[i]) {
			return j.entries[i]
		}
	}
	return stage.Entry{}
}

func anyEntry(*stage.Entry) bool { return true }

// whole reads an entry again, since a long run keeps only the latest ones whole in memory.
func (j *journal) whole(e stage.Entry) (stage.Entry, error) {
	return readEntry(filepath.Join(j.dir, e.File))
}

// numbered returns the iteration that a user named, the latest if loopty.sh repeated the number.
func (j *journal) numbered(word string) (stage.Entry, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(word, "#"))
	e := j.last(func(e *stage.Entry) bool { return e.Iteration == n })
	if err != nil || e.File == "" {
		return e, stage.Stopf(stage.Usage, "there is no iteration %s", word).Hintf("loopty status lists them")
	}
	return e, nil
}

// writeFile replaces a file atomically and durably, making its folder if need be.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, data)
}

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
