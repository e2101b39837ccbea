package agent

// This file keeps every prompt and transcript of a run, for the user's eyes alone, and prints them again.

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"loopty/internal/agent/clis"
	"loopty/internal/check/secret"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// maxLogs is how much a run's logs may take up before the oldest go.
const maxLogs = 1 << 30

// CheckRole stands in the name of a check's log, where an agent's has its role.
const CheckRole stage.Role = "check"

// Transcripts is a run's folder of logs.
type Transcripts struct {
	dir string
	// count numbers the logs, so that their names sort in order.
	count int
	// size is about how much the folder holds, or -1 before it has been measured.
	size int64
}

// NewTranscripts returns a run's store.
func NewTranscripts(r run.Run) *Transcripts { return &Transcripts{dir: r.LogsDir(), size: -1} }

// TranscriptsOf lists the prompts and transcripts that belong to a journal, in order.
func TranscriptsOf(r run.Run, journalFile string) []string {
	files, _ := os.ReadDir(r.LogsDir())

	var paths []string
	for _, f := range files {
		if strings.HasPrefix(f.Name(), prefixOf(journalFile)) {
			paths = append(paths, filepath.Join(r.LogsDir(), f.Name()))
		}
	}
	return paths
}

func prefixOf(journalFile string) string { return strings.TrimSuffix(journalFile, "md") }

// Open saves a call's prompt, if it has one, and starts its log.
func (s *Transcripts) Open(journalFile string, role stage.Role, prompt string) (*Transcript, error) {
	if s.size < 0 || s.size > maxLogs {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return nil, fmt.Errorf("making the folder of logs: %w", err)
		}
		s.size = prune(s.dir, maxLogs)
	}

	s.count++
	stem := filepath.Join(s.dir, fmt.Sprintf("%s%07d-%s", prefixOf(journalFile), s.count, role))
	if prompt != "" {
		if err := os.WriteFile(stem+".in", []byte(secret.Hide(prompt)), 0o600); err != nil {
			return nil, fmt.Errorf("saving the prompt: %w", err)
		}
		s.size += int64(len(prompt))
	}

	file, err := os.OpenFile(stem+".out", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("starting a log: %w", err)
	}
	return &Transcript{store: s, file: file, rest: text.Buffer{Limit: logRest}}, nil
}

// prune removes the oldest files of a folder that has passed limit, with room to spare, and returns its size.
func prune(dir string, limit int64) (size int64) {
	files, _ := os.ReadDir(dir)
	sizes := make([]int64, len(files))
	for i, f := range files {
		if info, err := f.Info(); err == nil {
			sizes[i] = info.Size()
			size += sizes[i]
		}
	}
	if size <= limit {
		return size
	}

	for i := 0; size > limit*9/10; i++ {
		_ = os.Remove(filepath.Join(dir, files[i].Name()))
		size -= sizes[i]
	}
	return size
}

// A log keeps the first logHead bytes of a call's output, and about logRest bytes of whatever follows.
const (
	logHead = 62 << 20
	logRest = 1 << 20
)

// A Transcript is the log of one call's output. It stays under 64 MiB, however much the call prints.
type Transcript struct {
	mu    sync.Mutex
	store *Transcripts
	file  *os.File
	// written counts the bytes that the call has printed.
	written int64
	// rest holds what did not fit in the head, until the log is closed.
	rest text.Buffer
}

// Path is where the log is.
func (l *Transcript) Path() string { return l.file.Name() }

// Write never fails: a log that cannot be kept is no reason to stop the work.
func (l *Transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.written += int64(len(p))
	if l.written > logHead {
		return l.rest.Write(p)
	}
	_, _ = l.file.Write(p)
	return len(p), nil
}

// Close adds the end of a long output to the file.
func (l *Transcript) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()

	_, _ = l.file.WriteString(l.rest.String())
	_ = l.file.Close()
	l.store.size += min(l.written, logHead+logRest)
}

// A Tailer prints what a series of files has gained since it last looked. Only the last still grows.
type Tailer struct {
	Out *bufio.Writer
	// JSON prints each line as an object.
	JSON bool
	// Headed prints a heading before each file.
	Headed bool
	// Redact takes secrets out of a line.
	Redact func(string) string
	// Speaker, if set, turns its events into words.
	Speaker *clis.Agent

	// path is the file that is being printed.
	path    string
	printed int64
	// raw and words hold back half a line, which could be half a secret.
	raw   text.Lines
	words text.Lines
}

// Began reports whether there was any file to print.
func (t *Tailer) Began() bool { return t.path != "" }

// Print takes the files in order, and fails if the output is closed.
func (t *Tailer) Print(paths []string) error {
	for _, path := range paths {
		if path < t.path {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			continue
		}

		if path != t.path {
			t.beginFile(path)
		}
		n, _ := io.Copy(&t.raw, io.NewSectionReader(f, t.printed, 1<<62))
		t.printed += n
		_ = f.Close()
	}
	return t.Out.Flush()
}

// Close prints a last line that has no newline.
func (t *Tailer) Close() error {
	t.raw.Flush()
	t.words.Flush()
	return t.Out.Flush()
}

// beginFile ends the last file's last line, and gets ready for the lines of another.
func (t *Tailer) beginFile(path string) {
	t.raw.Flush()
	t.words.Flush()
	t.path = path
	t.printed = 0
	t.raw = text.Lines{Limit: 1 << 20, Each: t.printLine}

	role, extension, _ := strings.Cut(path[strings.LastIndexByte(path, '-')+1:], ".")
	isPrompt := extension == "in"
	if t.Speaker != nil && !isPrompt && stage.Role(role) != CheckRole {
		t.words = t.raw
		replay := t.Speaker.Replay(&t.words)
		// Secrets go first as well, since a transcript cuts long output and could leave half of one.
		t.raw.Each = func(event []byte) { replay(t.Redact(string(event))) }
	}

	if t.Headed && !t.JSON {
		kind := "output"
		if isPrompt {
			kind = "prompt"
		}
		_, _ = fmt.Fprintf(t.Out, "==> %s %s <==\n", role, kind)
	}
}

type jsonLine struct {
	File string `json:"file"`
	Line string `json:"line"`
}

func (t *Tailer) printLine(raw []byte) {
	line := t.Redact(string(raw))
	if t.JSON {
		_ = json.NewEncoder(t.Out).Encode(jsonLine{File: filepath.Base(t.path), Line: line})
		return
	}
	_, _ = t.Out.WriteString(line + "\n")
}
