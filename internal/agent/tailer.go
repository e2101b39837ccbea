package agent

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/agent/clis"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Tailer prints what a series of files has gained since it last looked. Only the last still grows.
type Tailer struct {
	Out *bufio.Writer
	// JSON prints each line as an object.
	JSON bool
	// Headed prints a heading before each file.
	Headed bool
	// Redact takes secrets out of a line.
	Redact func(string) string
	// Speaker, if set, turns its events into words.
	Speaker *clis.Agent

	// path is the file that is being printed.
	path    string
	printed int64
	// raw and words hold back half a line, which could be half a secret.
	raw   text.Lines
	words text.Lines
}

// Began reports whether there was any file to print.
func (t *Tailer) Began() bool { return t.path != "" }

// Print takes the files in order, and fails if the output is closed.
func (t *Tailer) Print(paths []string) error {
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
	return t.Out.Flush()
}

// Close prints a last line that has no newline.
func (t *Tailer) Close() error {
	t.endFile()
	return t.Out.Flush()
}

func (t *Tailer) beginFile(path string) {
	t.endFile()
	t.path = path
	t.printed = 0
	t.raw = text.Lines{Limit: 1 << 20, Each: t.printLine}

	role, extension, _ := strings.Cut(path[strings.LastIndexByte(path, '-')+1:], ".")
	isPrompt := extension == "in"
	if t.Speaker != nil && !isPrompt && stage.Role(role) != CheckRole {
		t.words = t.raw
		replay := t.Speaker.Replay(&t.words)
		// Secrets go first as well, since a transcript cuts long output and could leave half of one.
		t.raw.Each = func(event []byte) { replay(t.Redact(string(event))) }
	}

	if t.Headed && !t.JSON {
		kind := "output"
		if isPrompt {
			kind = "prompt"
		}
		_, _ = fmt.Fprintf(t.Out, "==> %s %s <==\n", role, kind)
	}
}

func (t *Tailer) endFile() {
	t.raw.Flush()
	t.words.Flush()
}

type jsonLine struct {
	File string `json:"file"`
	Line string `json:"line"`
}

func (t *Tailer) printLine(raw []byte) {
	line := t.Redact(string(raw))
	if t.JSON {
		_ = json.NewEncoder(t.Out).Encode(jsonLine{File: filepath.Base(t.path), Line: line})
		return
	}
	_, _ = t.Out.WriteString(line + "\n")
}
