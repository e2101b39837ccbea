package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// plumbing holds a child's pipes. os/exec's own would wait for end-of-file, which never comes
// while a stray descendant holds the other end.
type plumbing struct {
	childEnds []*os.File     // the ends that the child inherits
	input     *os.File       // loopty's end of the child's stdin
	outputs   []*os.File     // loopty's ends of its stdout and stderr
	copying   sync.WaitGroup // counts the goroutines that read the outputs
	printed   atomic.Bool    // set by any output, and cleared by whoever watches for silence
}

func (p *plumbing) connect(cmd *exec.Cmd, c Cmd) error {
	if c.Stdin != nil {
		stdin, err := p.feed(c.Stdin)
		if err != nil {
			return err
		}
		cmd.Stdin = stdin
	}

	stdout, err := p.output(c.Stdout)
	if err != nil {
		return err
	}
	cmd.Stdout = stdout

	if c.Stderr == c.Stdout {
		cmd.Stderr = stdout
		return nil
	}
	cmd.Stderr, err = p.output(c.Stderr)
	return err
}

// feed returns the child's end of a pipe that is filled from a reader.
func (p *plumbing) feed(from io.Reader) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.input = w
	p.childEnds = append(p.childEnds, r)

	go func() {
		_, _ = io.Copy(w, from) // A child need not read it all.
		_ = w.Close()
	}()
	return r, nil
}

// output returns the child's end of a pipe that is emptied into a writer.
func (p *plumbing) output(to io.Writer) (io.Writer, error) {
	if to == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, w)
	p.outputs = append(p.outputs, r)

	p.copying.Go(func() { p.copy(to, r) })
	return w, nil
}

// lifeline gives the child, as descriptor 3, a pipe that reaches end-of-file when cut is called or loopty dies.
func (p *plumbing) lifeline(cmd *exec.Cmd) (cut func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, r)
	cmd.ExtraFiles = []*os.File{r}
	return func() { _ = w.Close() }, nil
}

// copy reads until end-of-file or until finish sets a deadline. It ignores the writer's errors,
// so that a full log never blocks the child.
func (p *plumbing) copy(to io.Writer, from *os.File) {
	defer func() { _ = from.Close() }()
	pooled := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(pooled)

	buf := pooled[:]
	for {
		n, err := from.Read(buf)
		if n > 0 {
			p.printed.Store(true)
			_, _ = to.Write(buf[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			drain(to, from, buf)
		}
		if err != nil {
			return
		}
	}
}

// drain takes what is already in a pipe, which holds 1 MiB at most, without waiting for more.
func drain(to io.Writer, from *os.File, buf []byte) {
	raw, err := from.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := 1 << 20; left > 0; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			_, _ = to.Write(buf[:n])
			left -= n
		}
	})
}

func (p *plumbing) closeChildEnds() {
	for _, f := range p.childEnds {
		_ = f.Close()
	}
	p.childEnds = nil
}

// finish closes the pipes, and returns once all that the child printed has been passed on.
func (p *plumbing) finish() {
	p.closeChildEnds()
	if p.input != nil {
		_ = p.input.Close()
	}
	for _, f := range p.outputs {
		_ = f.SetReadDeadline(time.Now())
	}
	p.copying.Wait()
}
