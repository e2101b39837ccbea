package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/text"
)

// A Move is one change of a ref, as its reflog has it.
type Move struct {
	To     string // the commit that the ref was given
	By     string // the committer's name under which git was run
	Switch bool   // HEAD left a branch, as it does for git switch and git rebase
	Pull   bool   // the branch took in commits that were made elsewhere
}

// mostMoves bounds how far back a reflog is read.
const mostMoves = "200"

// Moves returns the latest moves of a ref, newest first. It is empty where git keeps no reflog.
func (r *Repo) Moves(ref string) []Move {
	lines, _ := r.Log("%H%n%gn%n%gs", "--walk-reflogs", "--max-count="+mostMoves, ref)

	var moves []Move
	for _, line := range lines {
		commit, rest, _ := strings.Cut(line, "\n")
		name, action, _ := strings.Cut(rest, "\n")
		switches := strings.HasPrefix(action, "checkout: ") || strings.Contains(action, "(start): checkout ")
		pulls := strings.HasPrefix(action, "pull") || strings.HasPrefix(action, "merge ")
		moves = append(moves, Move{To: commit, By: name, Switch: switches, Pull: pulls})
	}
	return moves
}

// CommitterEnv returns the variables under which git commits under a name in this checkout. Other repositories,
// such as those that a test suite makes, keep the name that they would have had.
func (r *Repo) CommitterEnv(name string) ([]string, error) {
	// This variable outranks every setting.
	if os.Getenv("GIT_COMMITTER_NAME") != "" {
		return []string{"GIT_COMMITTER_NAME=" + name}, nil
	}

	file := filepath.Join(r.GitDir, "loopty", "committer")
	settings := fmt.Sprintf("[committer]\n\tname = %q\n", name)
	if old, _ := os.ReadFile(file); string(old) != settings {
		if err := text.WritePrivate(file, []byte(settings)); err != nil {
			return nil, fmt.Errorf("naming the committer: %w", err)
		}
	}

	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // It is usually not set.
	return []string{
		fmt.Sprint("GIT_CONFIG_COUNT=", count+1),
		fmt.Sprintf("GIT_CONFIG_KEY_%d=includeIf.gitdir:%s.path", count, patternSyntax.ReplaceAllString(r.GitDir, `\$0`)),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, file),
	}, nil
}

// OnRemotes lists the remote-tracking branches that hold any of the commits after base, up to head.
func (r *Repo) OnRemotes(base, head string) []string {
	commits, _ := r.Log("%H", "--topo-order", Range(base, head))
	if len(commits) == 0 {
		return nil
	}

	oldest := commits[len(commits)-1]
	names := strings.Fields(r.ask("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", oldest, "refs/remotes/"))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "/HEAD") })
}
