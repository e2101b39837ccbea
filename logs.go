package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

func logsCommand() command {
	var s struct {
		Follow bool `flag:"follow,f" file:"no" help:"keep printing until the run ends"`
	}
	return viewCommand("logs", "[N]", "print the progress, or iteration N's transcripts; -f follows", func(ctx context.Context, in *invocation, r run) error {
		state := r.readLive()
		files := func() []string { return []string{r.progressLog()} }
		var private []string
		if len(in.operands) > 0 {
			e, err := in.entryOf(r, state, in.operands[0])
			if err != nil {
				return err
			}
			files = func() []string { return r.logsOf(e.File) }
			if e.Ref != "" && in.project.repo != nil { // A transcript may repeat what a rejected .env file held.
				if change, err := in.project.repo.Change(e.Base, e.Ref); err == nil {
					private, _ = check.EnvValues(change)
				}
			}
		}
		t := &tailer{in: in, private: private, headed: len(in.operands) > 0, printed: map[string]int64{}}
		t.print(files())
		if len(t.printed) == 0 {
			return stage.Stopf(stage.Usage, "there are no logs for that here").Hintf("logs stay on the machine that ran the loop, and the oldest go past 1 GiB")
		}
		if !s.Follow {
			return nil
		}
		_, err := r.await(ctx, state.Process, func() { t.print(files()) })
		return err
	}, &s)
}

// entryOf finds an iteration, which may be the one under way.
func (in *invocation) entryOf(r run, state live, word string) (stage.Entry, error) {
	if p := state.Pending; p != nil && word == strconv.Itoa(p.Entry.Iteration) {
		return stage.Entry{File: p.File}, nil
	}
	j, err := readJournal(r.journalDir(), in.ui.Warn)
	if err != nil {
		return stage.Entry{}, err
	}
	return j.numbered(word)
}

// A tailer prints what files have gained since it last looked.
type tailer struct {
	in      *invocation
	private []string
	headed  bool
	printed map[string]int64
}

func (t *tailer) print(paths []string) {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		name := filepath.Base(path)
		if _, begun := t.printed[path]; !begun && t.headed && !t.in.wantsJSON() {
			what := strings.NewReplacer(".in", " prompt", ".out", " output").Replace(name[strings.LastIndexByte(name, '-')+1:])
			t.in.ui.Result(fmt.Sprintf("==> %s <==", what))
		}
		lines := &text.Lines{Limit: 1 << 20, Each: func(line []byte) { t.line(name, string(line)) }}
		n, _ := io.Copy(lines, io.NewSectionReader(f, t.printed[path], 1<<62))
		lines.Flush()
		t.printed[path] += n
		_ = f.Close()
	}
}

func (t *tailer) line(file, line string) {
	for _, value := range t.private {
		line = strings.ReplaceAll(line, value, "[redacted]")
	}
	if !t.in.wantsJSON() {
		t.in.ui.Result(ui.Safe(line))
		return
	}
	_ = t.in.ui.JSON(struct {
		File string `json:"file"`
		Line string `json:"line"`
	}{file, ui.Safe(line)})
}
