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
	theirs, outputs []*os.File
	input           *os.File
	copying         sync.WaitGroup
	printed         atomic.Bool
}

func (p *plumbing) connect(cmd *exec.Cmd, c Cmd) (err error) {
	if c.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		cmd.Stdin, p.input, p.theirs = r, w, append(p.theirs, r)
		go func() {
			_, _ = io.Copy(w, c.Stdin) // A child need not read it all.
			_ = w.Close()
		}()
	}
	if cmd.Stdout, err = p.output(c.Stdout); err != nil {
		return err
	}
	if c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = p.output(c.Stderr)
	return err
}

func (p *plumbing) output(to io.Writer) (io.Writer, error) {
	if to == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.theirs, p.outputs = append(p.theirs, w), append(p.outputs, r)
	p.copying.Go(func() { p.copy(to, r) })
	return w, nil
}

// copy reads until end-of-file or until finish sets a deadline. It ignores the writer's errors,
// so that a full log never blocks the child.
func (p *plumbing) copy(to io.Writer, from *os.File) {
	defer func() { _ = from.Close() }()
	pooled := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(pooled)
	for buf := pooled[:]; ; {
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

func (p *plumbing) started() {
	for _, f := range p.theirs {
		_ = f.Close()
	}
	p.theirs = nil
}

func (p *plumbing) finish() {
	p.started()
	if p.input != nil {
		_ = p.input.Close()
	}
	for _, f := range p.outputs {
		_ = f.SetReadDeadline(time.Now())
	}
	p.copying.Wait()
}
