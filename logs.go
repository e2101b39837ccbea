package main

import (
	"bufio"
	"context"
	"encoding/json"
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
		Follow bool `flag:"follow,f" file:"no" help:"keep printing until the run, or that iteration, ends"`
	}
	return viewCommand("logs", "[N]", "print the progress, or iteration N's transcripts; -f follows", func(ctx context.Context, in *invocation, r run) error {
		state := r.readLive()
		files := func() []string { return []string{r.progressLog()} }
		var private []string
		following := ""
		if len(in.operands) > 0 {
			e, err := in.entryOf(r, state, in.operands[0])
			if err != nil {
				return err
			}
			following, files = e.File, func() []string { return r.logsOf(e.File) }
			if e.Ref != "" && in.project.repo != nil { // A transcript may repeat what a rejected .env file held.
				if change, err := in.project.repo.Change(e.Base, e.Ref); err == nil {
					private, _ = check.EnvValues(change)
				}
			}
		}
		t := &tailer{out: bufio.NewWriter(os.Stdout), json: in.wantsJSON(), private: private, headed: len(in.operands) > 0}
		_ = t.print(files())
		if t.path == "" {
			return stage.Stopf(stage.Usage, "there are no logs for that here").Hintf("logs stay on the machine that ran the loop, and the oldest go past 1 GiB")
		}
		var err error
		if s.Follow {
			_, err = r.await(ctx, state.Process, func(now live) bool {
				// A reader that has gone, as head does, ends the following.
				return t.print(files()) == nil && (following == "" || (now.Pending != nil && now.Pending.File == following))
			})
		}
		t.lines.Flush()
		_ = t.out.Flush()
		return err
	}, &s)
}

// entryOf finds an iteration, which may be the one under way.
func (in *invocation) entryOf(r run, state live, word string) (stage.Entry, error) {
	if p := state.Pending; p != nil && strings.TrimPrefix(word, "#") == strconv.Itoa(p.Entry.Iteration) {
		p.Entry.File = p.File
		return p.Entry, nil
	}
	j, err := readJournal(r.journalDir(), in.ui.Warn)
	if err != nil {
		return stage.Entry{}, err
	}
	return j.numbered(word)
}

// A tailer prints what a series of files has gained since it last looked. Only the last still grows.
type tailer struct {
	out          *bufio.Writer
	json, headed bool
	private      []string

	path    string
	printed int64
	// lines holds back half a line, which could be half a secret.
	lines text.Lines
}

// print takes the files in order, and fails if the output is closed.
func (t *tailer) print(paths []string) error {
	for _, path := range paths {
		if path < t.path {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		if path != t.path {
			t.lines.Flush()
			t.path, t.printed, t.lines = path, 0, text.Lines{Limit: 1 << 20, Each: t.line}
			if t.headed && !t.json {
				what := strings.NewReplacer(".in", " prompt", ".out", " output").Replace(path[strings.LastIndexByte(path, '-')+1:])
				_, _ = fmt.Fprintf(t.out, "==> %s <==\n", what)
			}
		}
		n, _ := io.Copy(&t.lines, io.NewSectionReader(f, t.printed, 1<<62))
		t.printed += n
		_ = f.Close()
	}
	return t.out.Flush()
}

func (t *tailer) line(raw []byte) {
	line := string(raw)
	for _, value := range t.private {
		line = strings.ReplaceAll(line, value, "[redacted]")
	}
	if line = ui.Safe(line); !t.json {
		_, _ = t.out.WriteString(line + "\n")
		return
	}
	_ = json.NewEncoder(t.out).Encode(struct {
		File string `json:"file"`
		Line string `json:"line"`
	}{filepath.Base(t.path), line})
}
