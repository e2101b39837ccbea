package main

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// detach runs the same command in the background. It returns once that has started, or with its
// refusal. The goal goes along on stdin, since -g - has used up the real one.
func (in *invocation) detach(ctx context.Context, goal string) error {
	in.runName = ""
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stdin, err := unnamedFile(goal)
	if err != nil {
		return err
	}
	out, err := unnamedFile("")
	if err != nil {
		return err
	}
	end := len(in.args)
	if i := slices.Index(in.args, "--"); i >= 0 {
		end = i
	}
	args := slices.Concat([]string{self}, in.args[:end], []string{"--detach=false", "--format=text"}, in.args[end:])
	pid, exited, err := proc.Detach(proc.Cmd{Args: args, Dir: in.dir}, stdin, out)
	if err != nil {
		return err
	}
	for code := -1; ; {
		if p, err := findProject(); err == nil {
			for _, r := range p.runs() {
				if r.readLive().Process.PID == pid {
					return in.reportDetached(r, pid)
				}
			}
		}
		if code >= 0 {
			_, _ = io.Copy(os.Stderr, io.NewSectionReader(out, 0, 1<<20))
			return &stage.Stop{Code: code}
		}
		select {
		case code = <-exited:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(30 * time.Millisecond):
		}
	}
}

func (in *invocation) reportDetached(r run, pid int) error {
	if in.wantsJSON() {
		in.runName = r.name
		in.emit(event{Event: "start", PID: pid})
		in.runName = ""
		return nil
	}
	return in.tell(r, "Started run %s in the background (pid %d). Follow it with loopty logs -f; loopty stop ends it.", r.name, pid)
}

// unnamedFile returns a temporary file that goes when its last user closes it.
func unnamedFile(content string) (*os.File, error) {
	f, err := os.CreateTemp("", "loopty-")
	if err != nil {
		return nil, err
	}
	if _, err := f.WriteAt([]byte(content), 0); err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
