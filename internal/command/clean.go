package command

import (
	"context"
	"fmt"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/run"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

type cleanSettings struct {
	DryRun bool `flag:"dry-run" file:"no" help:"list what would be removed, and remove nothing"`
}

// Clean removes the worktrees that are no longer needed.
func Clean() cli.Command {
	s := new(cleanSettings)
	return cli.Command{
		Name:     "clean",
		Summary:  "remove the worktrees of merged or deleted branches",
		Group:    cli.GroupControl,
		Settings: []any{s},
		Action:   func(_ context.Context, in *cli.Invocation) error { return clean(in, s.DryRun) },
	}
}

type cleaning struct {
	DryRun    bool      `json:"dry_run"`
	Worktrees []cleaned `json:"worktrees"`
}

type cleaned struct {
	Run  string `json:"run"`
	Path string `json:"path"`
	// Removed is set under --dry-run too, for one that would be.
	Removed bool   `json:"removed"`
	Why     string `json:"why"`
}

func clean(in *cli.Invocation, dryRun bool) error {
	result := cleaning{DryRun: dryRun, Worktrees: []cleaned{}}
	for _, r := range in.Project.RunsWithWorktrees() {
		row, err := cleanOne(in.Project, r, dryRun)
		if err != nil {
			return fmt.Errorf("cleaning %s: %w", text.Relative(row.Path), err)
		}
		result.Worktrees = append(result.Worktrees, row)
	}

	if in.WantsJSON() {
		return in.UI.JSON(result)
	}
	in.UI.Result(result.String())
	return nil
}

func cleanOne(p run.Project, r run.Run, dryRun bool) (cleaned, error) {
	path := p.WorktreeDir(r)
	decision, err := workspace.Clean(p, r, dryRun)
	return cleaned{Run: r.Name, Path: path, Removed: decision.Goes, Why: decision.Why}, err
}

func (c cleaning) String() string {
	if len(c.Worktrees) == 0 {
		return "There is no worktree to remove."
	}

	var lines strings.Builder
	for _, row := range c.Worktrees {
		verb := "kept"
		switch {
		case c.DryRun && row.Removed:
			verb = "would remove"
		case c.DryRun:
			verb = "would keep"
		case row.Removed:
			verb = "removed"
		}
		fmt.Fprintf(&lines, "%s %s: %s\n", verb, text.Relative(row.Path), row.Why)
	}
	return lines.String()
}
