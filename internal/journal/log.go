// Package journal reads and writes what a run leaves for people and for later agents: its journal and its summary.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/check/secret"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Format is the number of the stored format.
const Format = 1

// A Log is a run's journal: a folder with a file for each iteration.
type Log struct {
	Dir string
	// Entries is oldest first.
	Entries []stage.Entry
	// Highest is the highest number in use, unreadable files included.
	Highest int
	// latest is the latest time in any file's name.
	latest string
}

// Quietly is for a reader that leaves the warnings about unreadable files to another.
func Quietly(string, ...any) {}

// Read reads a journal. It skips a file that it cannot read, with a warning, and leaves that file as it is.
func Read(dir string, warn func(format string, args ...any)) (*Log, error) {
	names, err := run.MarkdownNames(dir)
	if err != nil {
		return nil, fmt.Errorf("listing the journal: %w", err)
	}

	// Parsing is most of the time that `status` takes, so every processor does a share.
	entries, errs := make([]stage.Entry, len(names)), make([]error, len(names))
	var readers sync.WaitGroup
	stride := runtime.GOMAXPROCS(0)
	for first := range stride {
		readers.Go(func() {
			for i := first; i < len(names); i += stride {
				entries[i], errs[i] = ReadEntry(filepath.Join(dir, names[i]))
			}
		})
	}
	readers.Wait()

	log := &Log{Dir: dir, Entries: entries[:0]}
	for i, name := range names {
		log.reserve(name)
		if errs[i] != nil {
			warn("skipping an unreadable journal: %v", errs[i])
			continue
		}
		log.Highest = max(log.Highest, entries[i].Iteration)
		log.Entries = append(log.Entries, entries[i])
	}
	return log, nil
}

// reserve keeps later files from taking a name's number, or sorting before it.
func (l *Log) reserve(name string) {
	stamp, digits, _ := strings.Cut(strings.TrimSuffix(name, ".md"), "_")
	if _, err := time.Parse(run.TimeLayout, stamp); err != nil {
		return
	}

	number, _ := strconv.Atoi(digits)
	l.latest = max(l.latest, stamp)
	l.Highest = max(l.Highest, number)
}

// Next starts an entry. Its file sorts last even if the clock has gone back.
func (l *Log) Next(now time.Time) stage.Entry {
	e := stage.Entry{Format: Format, Iteration: l.Highest + 1, Timestamp: now.Format(run.TimeLayout)}
	e.File = fmt.Sprintf("%s_%06d.md", max(e.Timestamp, l.latest), e.Iteration)
	return e
}

// Path returns where an entry is stored.
func (l *Log) Path(e stage.Entry) string { return filepath.Join(l.Dir, e.File) }

// Write stores an entry, new or revised, and returns the file's bytes.
func (l *Log) Write(e stage.Entry) ([]byte, error) {
	data, err := encode(e, e.Body)
	if err != nil {
		return nil, fmt.Errorf("encoding the journal of iteration %d: %w", e.Iteration, err)
	}
	if err := text.WriteFile(l.Path(e), data); err != nil {
		return nil, fmt.Errorf("writing the journal of iteration %d: %w", e.Iteration, err)
	}
	l.reserve(e.File)

	at, isRevision := slices.BinarySearchFunc(l.Entries, e.File, func(known stage.Entry, file string) int {
		return strings.Compare(known.File, file)
	})
	if isRevision {
		l.Entries[at] = e
	} else {
		l.Entries = append(l.Entries, e)
	}
	return data, nil
}

// Last returns the latest entry that matches, or the zero Entry.
func (l *Log) Last(match func(*stage.Entry) bool) stage.Entry {
	for i := len(l.Entries) - 1; i >= 0; i-- {
		if match(&l.Entries[i]) {
			return l.Entries[i]
		}
	}
	return stage.Entry{}
}

// Latest returns the latest entry, or the zero Entry.
func (l *Log) Latest() stage.Entry {
	return l.Last(func(*stage.Entry) bool { return true })
}

// Tail returns the latest n entries, or all if there are fewer.
func (l *Log) Tail(n int) []stage.Entry {
	return l.Entries[max(len(l.Entries)-n, 0):]
}

// Reload reads an entry again, since a long run keeps only the latest ones whole in memory.
func (l *Log) Reload(e stage.Entry) (stage.Entry, error) { return ReadEntry(l.Path(e)) }

// Numbered returns the iteration that a user named. If loopty.sh repeated the number, that is the latest.
func (l *Log) Numbered(word string) (stage.Entry, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(word, "#"))
	e := l.Last(func(e *stage.Entry) bool { return e.Iteration == n })
	if err != nil || e.File == "" {
		return e, stage.Stopf(stage.Usage, "there is no iteration %s", word).Hintf("loopty status lists them")
	}
	return e, nil
}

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
	body, err := text.DecodeHeader(source, headerInto(&e))
	if err != nil {
		return e, err
	}
	e.Body = strings.TrimSpace(body)

	// loopty.sh once put the number and the status in the first line.
	if e.Iteration <= 0 {
		title := strings.ToLower(text.FirstLine(e.Body))
		if _, err := fmt.Sscanf(title, "# iteration %d", &e.Iteration); err != nil || e.Iteration <= 0 {
			return e, errors.New("it has no iteration number, in a header or in a first line `# Iteration N`")
		}
		for _, status := range []stage.Status{stage.Interrupted, stage.Fallback} {
			if e.Status == "" && strings.Contains(title, string(status)) {
				e.Status = status
			}
		}
	}
	if e.Format > Format {
		return e, fmt.Errorf("it is in format %d, from a newer loopty", e.Format)
	}

	e.Status = cmp.Or(stage.Status(strings.ToLower(string(e.Status))), stage.Completed)
	return e, nil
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

// encode writes a file that has a YAML header. No field and no body can bring a secret into it.
func encode(fields any, body string) ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(fields); err != nil {
		return nil, err
	}
	redact(&root)
	body = secret.Redact(body)

	data, err := yaml.Marshal(&root)
	if err != nil {
		return nil, err
	}

	// In quotes, no reader takes the timestamp for a date.
	if before, after, found := strings.Cut(string(data), "\ntimestamp: 2"); found {
		data = []byte(before + "\ntimestamp: \"2" + strings.Replace(after, "\n", "\"\n", 1))
	}
	return fmt.Appendf(nil, "---\n%s---\n\n%s\n", data, strings.TrimSpace(body)), nil
}

func redact(node *yaml.Node) {
	if node.Tag == "!!str" {
		node.Value = secret.Redact(node.Value)
	}
	for _, child := range node.Content {
		redact(child)
	}
}

// headerInto returns a decoder for the YAML at the top of a journal or a summary. Fields points to the struct that the
// keys are read into, however they are spelled.
func headerInto(fields any) func(source string) error {
	return func(source string) error {
		root, err := text.Mapping(source)
		if err != nil {
			return err
		}

		for pair := range slices.Chunk(root.Content, 2) {
			if err := normalize(pair[0], pair[1]); err != nil {
				return err
			}
		}
		return root.Decode(fields)
	}
}

// normalize turns a key and its value, as loopty.sh or a person wrote them, into what loopty would write.
func normalize(key, value *yaml.Node) error {
	key.Value = strings.ReplaceAll(text.Key(key.Value), "-", "_")

	switch key.Value {
	case "iteration", "work_agent_exit", "duration_seconds", "files_changed", "insertions", "deletions",
		"iterations", "elapsed_minutes":
		// A word such as loopty.sh's "signal" stands for a number that is unknown.
		n, err := strconv.Atoi(value.Value)
		*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: strconv.Itoa(n)}
		if err != nil {
			*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
	case "cost_usd", "metric", "baseline":
		lower := strings.ToLower(value.Value)
		if strings.HasSuffix(lower, ".nan") || strings.HasSuffix(lower, ".inf") {
			return fmt.Errorf("line %d: %s is not a finite number", value.Line, key.Value)
		}
	case "warnings", "steering":
		if value.Kind == yaml.ScalarNode && value.Tag != "!!null" {
			*value = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(*value)}}
		}
	}
	return nil
}
