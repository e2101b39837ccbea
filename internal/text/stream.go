package text

import (
	"bytes"
	"sync"
)

// A Buffer keeps the head and the tail of what is written to it, Limit bytes in all.
type Buffer struct {
	Limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	n := min(len(p), b.Limit/3-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = append(b.tail, p[n:]...)
	if keep := b.Limit - len(b.head); len(b.tail) > 2*keep {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-keep:])]
	}
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total <= int64(b.Limit) {
		return string(b.head) + string(b.tail)
	}
	tail := b.tail[len(b.tail)-(b.Limit-len(b.head)):]
	return joinCut(string(b.head), string(tail), b.total-int64(b.Limit))
}

// Lines calls Each for every line written to it, without its newline. A line longer than Limit is
// cut to that length. Each must not keep the slice.
type Lines struct {
	Limit int
	Each  func(line []byte)

	partial []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		l.partial = append(l.partial, line[:min(len(line), l.Limit-len(l.partial))]...)
		if ended {
			l.Each(l.partial)
			l.partial = l.partial[:0]
		}
		rest = after
	}
	return len(p), nil
}

// Flush passes on a last line that has no newline.
func (l *Lines) Flush() {
	if len(l.partial) > 0 {
		l.Each(l.partial)
		l.partial = nil
	}
}
