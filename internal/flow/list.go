package flow

import (
	"context"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/command/report"
	"loopty/internal/flow/ship"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// List shows the backlog.
func List() cli.Command {
	place := new(ship.Place)
	return cli.Command{
		Name:       "list",
		Summary:    "show the backlog, and what is ready, blocked, claimed, parked or closed",
		Group:      cli.GroupFlows,
		Settings:   []any{place},
		ReadsFiles: true,
		Action:     func(ctx context.Context, in *cli.Invocation) error { return list(ctx, in, *place) },
	}
}

func list(ctx context.Context, in *cli.Invocation, place ship.Place) error {
	p, err := openBacklog(ctx, in, place, briefWait)
	if err != nil {
		return err
	}
	allowOffline(in, p)

	rows, err := p.Board(ctx, true)
	switch {
	case err != nil:
		return err
	case in.WantsJSON():
		return in.UI.JSON(rows)
	case len(rows) == 0:
		return stage.Stopf(stage.Done, "the backlog is empty; `loopty init --backlog` starts one")
	}

	in.UI.Result(board(rows))
	return nil
}

func board(rows []ship.Row) string {
	grid := [][]string{{"ID", "STATUS", "TITLE", "DEPENDS ON"}}
	for _, r := range rows {
		dependsOn := text.Line(text.List(r.DependsOn), 300)
		grid = append(grid, []string{text.Line(r.ID, 300), string(r.Status), text.Line(r.Title, 50), dependsOn})
	}

	lines := report.Aligned(grid)
	for i, r := range rows {
		lines[i+1] = strings.TrimRight(lines[i+1], " \n") + "\n"
		if r.Note != "" && !r.WaitsForItsOneDependency() {
			lines[i+1] += "    " + text.Line(r.Note, 500) + "\n"
		}
	}
	return strings.Join(lines, "")
}
