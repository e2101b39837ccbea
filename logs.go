package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
)

func logsCommand() command {
	var s struct {
		Follow bool `flag:"follow,f" file:"no" help:"keep printing until the run, or that iteration, ends"`
	}
	return viewCommand("logs", "[N]", "print the progress, or iteration N's transcripts; -f follows", func(ctx context.Context, in *invocation, r run) error {
		state := r.readLive()
		files := func() []string { return []string{r.progressLog()} }
		var private []string
		var speaker *agent.Agent
		following := ""
		if len(in.operands) > 0 {
			j, err := readJournal(r.journalDir(), in.ui.Warn)
			if err != nil {
				return err
			}
			e, err := entryOf(j, state, in.operands[0])
			if err != nil {
				return err
			}
			following, files = e.File, func() []string { return r.logsOf(e.File) }
			if !in.Verbose && !in.wantsJSON() && slices.Contains(agent.Names(), e.Agent) {
				speaker = agent.New(agent.Options{Name: e.Agent})
			}
			private = in.rejectedValues(j, e)
		}
		t := &tailer{out: bufio.NewWriter(os.Stdout), json: in.wantsJSON(), private: private, headed: len(in.operands) > 0, speaker: speaker}
		_ = t.print(files())
		if t.path == "" && len(filesIn(r.journalDir())) == 0 {
			return notStarted()
		} else if t.path == "" {
			return stage.Stopf(stage.Usage, "there are no logs for that here").Hintf("logs stay on the machine that ran the loop, and the oldest go past 1 GiB")
		}
		var err error
		if s.Follow {
			_, err = r.await(ctx, state.Process, func(now live) bool {
				// A reader that has gone, as head does, ends the following.
				return t.print(files()) == nil && (following == "" || (now.Pending != nil && now.Pending.File == following))
			})
		}
		t.endFile()
		if full := t.out.Flush(); errors.Is(full, syscall.ENOSPC) {
			return full
		}
		return err
	}, &s)
}

// rejectedValues returns what .env files held in an iteration's work, and in the rejected work before it.
// A transcript may repeat them.
func (in *invocation) rejectedValues(j *journal, e stage.Entry) (values []string) {
	const mostRead = 20
	attempts := []stage.Entry{e}
	for _, earlier := range slices.Backward(j.entries) {
		if earlier.File < e.File && len(attempts) < mostRead && (earlier.Failed().Check == "secrets" || earlier.Outcome == stage.Carried) {
			attempts = append(attempts, earlier)
		}
	}
	for _, attempt := range attempts {
		if attempt.Ref == "" || in.project.repo == nil {
			continue
		}
		base, _ := in.project.repo.TreeOf(attempt.Base)
		if change, err := in.project.repo.Change(base, attempt.Ref); err == nil {
			found, _ := check.EnvValues(change)
			values = append(values, found...)
		}
	}
	return values
}

// entryOf finds an iteration, which may be the one under way.
func entryOf(j *journal, state live, word string) (stage.Entry, error) {
	if p := state.Pending; p != nil && strings.TrimPrefix(word, "#") == strconv.Itoa(p.Entry.Iteration) {
		p.Entry.File = p.File
		return p.Entry, nil
	}
	return j.numbered(word)
}

// A tailer prints what a series of files has gained since it last looked. Only the last still grows.
type tailer struct {
	out          *bufio.Writer
	json, headed bool
	private      []string
	// speaker, if set, turns its events into words.
	speaker *agent.Agent

	path    string
	printed int64
	// raw and words hold back half a line, which could be half a secret.
	raw, words text.Lines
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
			t.beginFile(path)
		}
		n, _ := io.Copy(&t.raw, io.NewSectionReader(f, t.printed, 1<<62))
		t.printed += n
		_ = f.Close()
	}
	return t.out.Flush()
}

func (t *tailer) beginFile(path string) {
	t.endFile()
	t.path, t.printed = path, 0
	t.raw = text.Lines{Limit: 1 << 20, Each: t.line}
	what := strings.NewReplacer(".in", " prompt", ".out", " output").Replace(path[strings.LastIndexByte(path, '-')+1:])
	if t.speaker != nil && strings.HasSuffix(path, ".out") && what != "check output" {
		t.words = t.raw
		replay := t.speaker.Replay(&t.words)
		// Secrets go first as well, since a transcript cuts long output and could leave half of one.
		t.raw.Each = func(event []byte) { replay(redact(string(event), t.private)) }
	}
	if t.headed && !t.json {
		_, _ = fmt.Fprintf(t.out, "==> %s <==\n", what)
	}
}

func (t *tailer) endFile() {
	t.raw.Flush()
	t.words.Flush()
}

func (t *tailer) line(raw []byte) {
	line := redact(string(raw), t.private)
	if !t.json {
		_, _ = t.out.WriteString(line + "\n")
		return
	}
	_ = json.NewEncoder(t.out).Encode(struct {
		File string `json:"file"`
		Line string `json:"line"`
	}{filepath.Base(t.path), line})
}
