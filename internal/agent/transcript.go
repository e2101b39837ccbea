package agent

import (
	"io"
	"os"
	"slices"
	"sync"
)

// A log keeps a head of two parts and a tail of one or two.
const logPart = 16<<20 - 1<<10

// A Transcript keeps the head and the tail of a call's output on disk, 64 MiB at most.
type Transcript struct {
	mu    sync.Mutex
	store *Transcripts
	head  *os.File
	// tails take turns once the head is full. The last is the one in use.
	tails []*os.File
	// total counts all the bytes written.
	total int64
	// inTail counts those in the tail that is in use.
	inTail int64
}

// Path is where the log is.
func (l *Transcript) Path() string { return l.head.Name() }

// Write never fails: a log that cannot be kept is no reason to stop the work.
func (l *Transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.total += int64(len(p))
	if l.total <= 2*logPart {
		_, _ = l.head.Write(p)
		return len(p), nil
	}

	tailIsFull := len(l.tails) == 0 || l.inTail+int64(len(p)) > logPart
	if tailIsFull && l.startTail() != nil {
		return len(p), nil
	}
	l.inTail += int64(len(p))
	_, _ = l.tails[len(l.tails)-1].Write(p)
	return len(p), nil
}

// startTail opens a file with no name, and drops the older of two tails.
func (l *Transcript) startTail() error {
	next, err := os.CreateTemp(l.store.dir, ".tail")
	if err != nil {
		return err
	}
	_ = os.Remove(next.Name())

	if len(l.tails) == 2 {
		_ = l.tails[0].Close()
		l.tails = slices.Delete(l.tails, 0, 1)
	}
	l.tails = append(l.tails, next)
	l.inTail = 0
	return nil
}

// Close joins the tail to the head.
func (l *Transcript) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.total > 4*logPart {
		_, _ = l.head.WriteString("\n[… the middle of this log is cut …]\n")
	}
	for _, tail := range l.tails {
		_, _ = io.Copy(l.head, io.NewSectionReader(tail, 0, logPart))
		_ = tail.Close()
	}

	_ = l.head.Close()
	l.store.size += min(l.total, 4*logPart)
}
