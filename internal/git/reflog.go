package git

import (
	"slices"
	"strings"
)

// A Move is one change of a ref, as its reflog has it.
type Move struct {
	To string // the commit that the ref was given
	By string // the committer's name under which git was run
}

// mostMoves bounds how far back a reflog is read.
const mostMoves = "1000"

// Moves returns the latest moves of a ref, newest first. It is empty where git keeps no reflog.
func (r *Repo) Moves(ref string) []Move {
	lines, _ := r.Log("%H %gn", "--walk-reflogs", "--max-count="+mostMoves, ref)

	var moves []Move
	for _, line := range lines {
		commit, name, _ := strings.Cut(line, " ")
		moves = append(moves, Move{To: commit, By: name})
	}
	return moves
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
