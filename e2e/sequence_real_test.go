//go:build real

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// TestRealSequences plays sequences on the newest git, where hooks in the settings and reftable are drawn too.
// SEEDS chooses them, as it does for TestSequences.
func TestRealSequences(t *testing.T) {
	useNewestGit(t)

	first, last := chosenSeeds(t, 1001, 1040)
	playSequences(t, first, last)
}

func TestRealNewestGitScripts(t *testing.T) {
	useNewestGit(t)
	runScripts(t, "newest-git")
}

func useNewestGit(t *testing.T) {
	newest := filepath.Join(os.Getenv("LOOPTY_TOOLS"), "git", "bin")
	t.Setenv("PATH", newest+":"+os.Getenv("PATH"))

	if !gitHasHooksInSettings() {
		t.Fatalf("there is no new git in %s; run ./test.sh tools", newest)
	}
}
