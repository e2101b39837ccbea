package text

import (
	"bytes"
	"sync"
)

// A Buffer keeps the head and the tail of what is written to it. Several goroutines may use it at once.
type Buffer struct {
	// Limit is how many bytes are kept: a third from the head, and the rest from the tail.
	Limit int

	mu sync.Mutex
	// head is the first bytes written.
	head []byte
	// tail is the latest bytes written. It grows to twice its share, so that it is seldom copied.
	tail []byte
	// total counts all that was written.
	total int64
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.total += int64(len(p))

	forHead := min(len(p), b.Limit/3-len(b.head))
	b.head = append(b.head, p[:forHead]...)
	b.tail = append(b.tail, p[forHead:]...)

	keep := b.Limit - len(b.head)
	if len(b.tail) > 2*keep {
		copy(b.tail, b.tail[len(b.tail)-keep:])
		b.tail = b.tail[:keep]
	}
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.total <= int64(b.Limit) {
		return string(b.head) + string(b.tail)
	}

	keep := b.Limit - len(b.head)
	tail := b.tail[len(b.tail)-keep:]
	return joinCut(string(b.head), string(tail), b.total-int64(b.Limit))
}

// Lines is a writer that hands on what is written to it, a line at a time.
type Lines struct {
	// Limit is the length to which a longer line is cut.
	Limit int
	// Each gets every line without its newline. It must not keep the slice.
	Each func(line []byte)

	// partial is the line that has not ended yet.
	partial []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		line, after, ended := bytes.Cut(rest, []byte("\n"))
		rest = after

		room := l.Limit - len(l.partial)
		l.partial = append(l.partial, line[:min(len(line), room)]...)

		if ended {
			l.Each(l.partial)
			l.partial = l.partial[:0]
		}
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
