package agent

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"loopty/internal/run"
)

func TestLogsArePrunedOldestFirst(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".md")), make([]byte, 100), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	if size := prune(dir, 500); size != 500 {
		t.Errorf("pruned to %d within the limit", size)
	}

	size := prune(dir, 400)
	if left := run.MarkdownIn(dir); size != 300 || filepath.Base(left[0]) != "2.md" {
		t.Errorf("pruned to %d, leaving %q", size, left)
	}
}

func TestAHugeLogKeepsItsHeadAndItsEnd(t *testing.T) {
	log, err := (&Transcripts{dir: t.TempDir(), size: -1}).Open("1.md", CheckRole, "")
	if err != nil {
		t.Fatal(err)
	}

	_, _ = fmt.Fprintln(log, "first")
	flood := bytes.Repeat([]byte("x"), 1<<20)
	for range 70 {
		_, _ = log.Write(flood)
	}
	_, _ = fmt.Fprintln(log, "last")
	log.Close()

	kept, err := os.ReadFile(log.Path())
	hasBothEnds := bytes.HasPrefix(kept, []byte("first\n")) && bytes.HasSuffix(kept, []byte("last\n"))
	if err != nil || len(kept) > 64<<20 || !hasBothEnds || !bytes.Contains(kept, []byte("bytes cut")) {
		t.Errorf("kept %d bytes, with both ends: %v; %v", len(kept), hasBothEnds, err)
	}
}
