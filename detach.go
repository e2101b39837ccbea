package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"loopty/internal/proc"
	"loopty/internal/stage"
)

// detach runs the same command in the background. It returns once that has started, or with its
// refusal. The goal goes along on stdin, since -g - has used up the real one.
func (in *invocation) detach(ctx context.Context, goal string) error {
	name := cmp.Or(in.runName, defaultRun)
	in.runName, in.notify = "", "" // The child gives the notices.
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
	// In a container, an earlier invocation may well have had the same pid.
	var earlier []proc.ID
	for _, r := range in.project.runs() {
		earlier = append(earlier, r.readLive().Process)
	}
	pid, exited, err := proc.Detach(proc.Cmd{Args: args, Dir: in.dir}, stdin, out, out)
	if err != nil {
		return err
	}
	for code, began := -1, time.Now(); ; {
		if p, err := findProject(); err == nil {
			for _, r := range p.runs() {
				if state := r.readLive(); state.Process.PID == pid && !slices.Contains(earlier, state.Process) && state.underWay(time.Since(began)) {
					relay(out)
					return in.reportDetached(r, pid)
				}
			}
		}
		if code >= 0 {
			return in.reportRefusal(name, out, code)
		}
		select {
		case code = <-exited:
		case <-ctx.Done():
			_ = syscall.Kill(pid, syscall.SIGTERM) // Whoever gives up on a slow start wants no run.
			return context.Cause(ctx)
		case <-time.After(30 * time.Millisecond):
		}
	}
}

// underWay reports whether a run is past the steps that can still refuse its start, or is slow at them.
func (s live) underWay(after time.Duration) bool {
	starting := s.Phase == "start" || s.Phase == "baseline"
	if s.Reason != "" {
		return s.Code == stage.ExitOK || (!starting && (s.Phase != "until" || s.Reason != stage.Usage))
	}
	return (!starting && s.Phase != "until") || after > 10*time.Second
}

// relay passes on what the child has said so far, and returns it.
func relay(out *os.File) string {
	said, _ := io.ReadAll(io.NewSectionReader(out, 0, 1<<20))
	_, _ = os.Stderr.Write(said)
	return string(said)
}

func (in *invocation) reportDetached(r run, pid int) error {
	if in.wantsJSON() {
		in.runName = r.name
		in.emit(event{Event: "start", PID: pid})
		in.runName = ""
		return nil
	}
	return in.tell(r, "Started run %s in the background (pid %d). Follow it with loopty logs -f%s; loopty stop%[3]s ends it.", r.name, pid, r.flag())
}

// reportRefusal passes on what a child said that ended without starting a run.
func (in *invocation) reportRefusal(name string, out *os.File, code int) error {
	if said := "\n" + relay(out); in.wantsJSON() {
		said, _, _ = strings.Cut(said[strings.LastIndex(said, "\nloopty: ")+1:], "\nhint: ")
		reasons := map[int]stage.Reason{stage.ExitOK: stage.Done, stage.ExitNeedsPerson: stage.Usage, stage.ExitTryLater: stage.Locked,
			stage.ExitInterrupted: stage.Signalled}
		in.runName = name
		in.emit(event{Event: "end", Reason: cmp.Or(reasons[code], stage.Internal), ExitCode: &code, Message: strings.TrimSpace(strings.TrimPrefix(said, "loopty: "))})
		in.runName = ""
	}
	return &stage.Stop{Code: code}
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
