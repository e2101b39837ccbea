package git

import (
	"context"
	"path/filepath"
	"strings"

	"loopty/internal/proc"
)

// gitProcesses lists this user's gits. macOS does not say where they work.
func gitProcesses() []gitProcess {
	var out strings.Builder
	result, err := proc.Run(context.Background(), proc.Cmd{Args: []string{"/bin/ps", "-x", "-o", "args="}, Stdout: &out})
	if err != nil || result.Exit != 0 {
		return []gitProcess{{}} // One may be running.
	}

	var found []gitProcess
	for line := range strings.Lines(out.String()) {
		if args := strings.Fields(line); len(args) > 0 && filepath.Base(args[0]) == "git" {
			found = append(found, gitProcess{args: args})
		}
	}
	return found
}
