package flow

import (
	"context"
	"path/filepath"

	"loopty/internal/cli"
)

type watchSettings struct {
	Pick bool `flag:"pick" basic:"yes" file:"no" help:"take new items too, and keep going"`
}

// Watch drives the open pull requests of one project or several.
func Watch() cli.Command {
	own, s := new(watchSettings), new(shipSettings)
	return cli.Command{
		Name:       "watch",
		Operands:   "[DIR...]",
		Summary:    "drive the open pull requests of one project or several",
		Group:      cli.GroupFlows,
		Settings:   append([]any{own}, s.structs()...),
		ReadsFiles: true,
		RunName:    "watch",
		Action:     func(ctx context.Context, in *cli.Invocation) error { return watch(ctx, in, s, own.Pick) },
	}
}

func watch(ctx context.Context, in *cli.Invocation, s *shipSettings, pick bool) error {
	dirs := in.Operands
	if len(dirs) == 0 {
		dirs = []string{"."}
	}

	var lanes []*lane
	for _, dir := range dirs {
		// Each project has its own settings, under the same flags.
		own := new(shipSettings)
		there, err := in.Elsewhere(dir, own.structs())
		if err != nil {
			return err
		}
		l, err := newLane(ctx, there, own, pick)
		if err != nil {
			return err
		}

		if len(dirs) > 1 {
			l.prefix = filepath.Base(l.project.Dir) + " "
		}
		lanes = append(lanes, l)
	}

	forever := pick && !s.ship.NoWatch
	return newPool(in, s, lanes).run(ctx, forever)
}
