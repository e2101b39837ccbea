package git

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HooksDir returns the folder in which git looks for this working tree's hooks.
func (r *Repo) HooksDir() string {
	return r.ask("rev-parse", "--path-format=absolute", "--git-path", "hooks")
}

// copyHooks gives a worktree the untracked files of a hooks folder that is named relative to the checkout.
// husky keeps its hooks in such a folder, and has git ignore it.
func (r *Repo) copyHooks(worktree *Repo) error {
	dir := r.ask("config", "--type=path", "core.hooksPath")
	if !filepath.IsLocal(dir) {
		return nil
	}

	out, err := r.run("--literal-pathspecs", "ls-files", "-z", "--others", "--", dir)
	if err != nil {
		return err
	}

	for _, file := range splitNUL(out) {
		if exists(worktree.full(file)) || !r.HoldsFile(file) {
			continue
		}

		if err := os.MkdirAll(filepath.Dir(worktree.full(file)), 0o777); err != nil {
			return fmt.Errorf("copying the hooks into a worktree: %w", err)
		}
		if err := copyFile(r.full(file), worktree.full(file)); err != nil {
			return fmt.Errorf("copying the hooks into a worktree: %w", err)
		}
	}
	return nil
}

// A hookTrace is what became of the hooks of one `git commit`.
type hookTrace struct {
	failed    string // the hook that failed or never ended, or ""
	committed bool   // git got as far as the post-commit hook
}

// A traceEvent is a line of git's trace2 format.
type traceEvent struct {
	Event   string `json:"event"`
	Session string `json:"sid"` // names the git process
	Child   int    `json:"child_id"`
	Hook    string `json:"hook_name"`
	Code    int    `json:"code"`
}

// readHookTrace reads the trace of a `git commit`, which says nothing itself of the hook that stopped it.
func readHookTrace(file string) hookTrace {
	var trace hookTrace
	f, err := os.Open(file)
	if err != nil {
		return trace
	}
	defer func() { _ = f.Close() }()

	// The first event is the commit's own.
	session, hookChild := "", -1
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var event traceEvent
		if json.Unmarshal(lines.Bytes(), &event) != nil {
			continue
		}
		if session == "" {
			session = event.Session
		}

		switch {
		case event.Session != session:
		case event.Event == "child_start" && slices.Contains(CommitHooks, event.Hook):
			trace.failed, hookChild = event.Hook, event.Child
			trace.committed = strings.HasPrefix(event.Hook, "post-")
		case event.Event == "child_exit" && event.Child == hookChild && event.Code == 0:
			trace.failed = ""
		}
	}
	return trace
}
