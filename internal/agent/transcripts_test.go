package agent

import (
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
