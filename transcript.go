package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"loopty/internal/stage"
)

const (
	// A call's log keeps a head of two parts and a tail of one or two.
	logPart = 16<<20 - 1<<10
	// maxLogs is how much a run's logs may take up before the oldest go.
	maxLogs = 1 << 30
)

// logs keeps every prompt and transcript of a run, for the user's eyes alone.
type logs struct {
	dir   string
	count int
	// size is about how much the folder holds, or -1 before it has been measured.
	size int64
}

func newLogs(r run) *logs { return &logs{dir: r.private("logs"), size: -1} }

func (r run) progressLog() string { return r.private("progress.log") }

// logsOf lists the prompts and transcripts that belong to a journal, in order.
func (r run) logsOf(journalFile string) []string {
	files, _ := os.ReadDir(r.private("logs"))
	var paths []string
	for _, f := range files {
		if strings.HasPrefix(f.Name(), strings.TrimSuffix(journalFile, "md")) {
			paths = append(paths, r.private("logs", f.Name()))
		}
	}
	return paths
}

// open saves a call's prompt, if it has one, and starts its log.
func (l *logs) open(journalFile string, role stage.Role, prompt string) (*callLog, error) {
	if l.size < 0 || l.size > maxLogs {
		if err := os.MkdirAll(l.dir, 0o700); err != nil {
			return nil, err
		}
		l.size = prune(l.dir, maxLogs)
	}
	l.count++
	stem := filepath.Join(l.dir, fmt.Sprintf("%s%07d-%s", strings.TrimSuffix(journalFile, "md"), l.count, role))
	if l.size += int64(len(prompt)); prompt != "" {
		if err := os.WriteFile(stem+".in", []byte(prompt), 0o600); err != nil {
			return nil, err
		}
	}
	head, err := os.OpenFile(stem+".out", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &callLog{logs: l, head: head}, err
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
	for i, over := 0, size > limit; over && size > limit*9/10; i++ {
		_ = os.Remove(filepath.Join(dir, files[i].Name()))
		size -= sizes[i]
	}
	return size
}

// A callLog keeps the head and the tail of a call's output on disk, 64 MiB at most.
type callLog struct {
	mu   sync.Mutex
	logs *logs
	head *os.File
	// tails take turns once the head is full. The last is the one in use.
	tails        []*os.File
	total, inUse int64
}

// Write never fails: a log that cannot be kept is no reason to stop the work.
func (c *callLog) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total += int64(len(p)); c.total <= 2*logPart {
		_, _ = c.head.Write(p)
		return len(p), nil
	}
	if len(c.tails) == 0 || c.inUse+int64(len(p)) > logPart {
		next, err := os.CreateTemp(c.logs.dir, ".tail")
		if err != nil {
			return len(p), nil
		}
		_ = os.Remove(next.Name())
		if len(c.tails) == 2 {
			_ = c.tails[0].Close()
			c.tails = slices.Delete(c.tails, 0, 1)
		}
		c.tails, c.inUse = append(c.tails, next), 0
	}
	c.inUse += int64(len(p))
	_, _ = c.tails[len(c.tails)-1].Write(p)
	return len(p), nil
}

func (c *callLog) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total > 4*logPart {
		_, _ = c.head.WriteString("\n[… the middle of this log is cut …]\n")
	}
	for _, tail := range c.tails {
		_, _ = io.Copy(c.head, io.NewSectionReader(tail, 0, logPart))
		_ = tail.Close()
	}
	_ = c.head.Close()
	c.logs.size += min(c.total, 4*logPart)
}
