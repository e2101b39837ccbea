package guard

import (
	"fmt"
	"maps"
	"os"
	"strings"

	"loopty/internal/project"
)

// RestoreAfterKills puts back what an agent changed before loopty was killed, in any of the project's runs.
// It must come before the settings and the goal are read.
func RestoreAfterKills(p project.Project, warn func(format string, args ...any)) error {
	for _, r := range p.Runs() {
		if err := restoreAfterKill(p, r, warn); err != nil {
			return err
		}
	}
	return nil
}

// restoreAfterKill acts once for each kill.
func restoreAfterKill(p project.Project, r project.Run, warn func(format string, args ...any)) error {
	state := r.ReadLive()
	if !state.Killed() || state.Pending == nil {
		return nil
	}
	holder := fmt.Sprint(state.Process)
	if restored, _ := os.ReadFile(r.GuardRestored()); string(restored) == holder {
		return nil
	}

	// The copy may have come along with a repository that was moved, and then names the files of another.
	wanted, _ := readCopy(r)
	if !wanted.has(r.SummaryFile()) {
		maps.DeleteFunc(wanted, func(path string, _ original) bool {
			return !strings.HasPrefix(path, r.RecordDir+"/") && !strings.HasPrefix(path, p.WorktreeDir(r)+"/")
		})
	}

	// A change that was made after the kill is the user's.
	died := r.LastAlive().Add(2 * project.Pulse)
	maps.DeleteFunc(wanted, func(path string, _ original) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().After(died)
	})

	if err := wanted.restore(r, warn); err != nil {
		return err
	}
	return os.WriteFile(r.GuardRestored(), []byte(holder), 0o600)
}
