package agent

// This file keeps every prompt and transcript of a run, for the user's eyes alone, and prints them again.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/run"
	"loopty/internal/stage"
)

// maxLogs is how much a run's logs may take up before the oldest go.
const maxLogs = 1 << 30

// CheckRole stands in the name of a check's log, where an agent's has its role.
const CheckRole stage.Role = "check"

// A Transcripts is a run's folder of logs.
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
		if err := os.WriteFile(stem+".in", []byte(prompt), 0o600); err != nil {
			return nil, fmt.Errorf("saving the prompt: %w", err)
		}
		s.size += int64(len(prompt))
	}

	head, err := os.OpenFile(stem+".out", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("starting a log: %w", err)
	}
	return &Transcript{store: s, head: head}, nil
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
