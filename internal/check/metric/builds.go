package metric

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
)

// Builds is for a metric such as ./bench, whose program is built by a verify command such as make.
// Switching trees does not change that program, so the verify commands have to run again after each switch.
type Builds struct {
	Shell stage.Commander
	Repo  *git.Repo
	// Dir is the folder in which the metric runs.
	Dir string
	// Commands are the verify commands.
	Commands []string
	// Since is when the run began. A file that is older, such as an interpreter, is no build of this run's.
	Since time.Time
}

// named returns the time of each file that a command line names and that is not in the tree.
func (b Builds) named(line, tree string) []time.Time {
	if len(b.Commands) == 0 {
		return nil
	}

	var written []time.Time

	for _, file := range proc.Files(line) {
		path := file.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(b.Dir, path)
		}

		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}

		fromRoot, _ := filepath.Rel(b.Repo.Root, path) // Both are absolute.
		if b.Repo.Resolve(tree+":"+fromRoot) == "" {
			written = append(written, info.ModTime())
		}
	}

	return written
}

// byOthers reports whether the line names a file that was built during the run, but not by the reading that
// began at the given time.
func (b Builds) byOthers(line, tree string, reading time.Time) bool {
	return slices.ContainsFunc(b.named(line, tree), func(written time.Time) bool {
		return written.After(b.Since) && written.Before(reading)
	})
}

// refresh builds the tree that is in place, if the line names a file that may be a build.
func (b Builds) refresh(ctx context.Context, line, tree string) error {
	if len(b.named(line, tree)) == 0 {
		return nil
	}

	return b.run(ctx)
}

// run builds the files that are in place. The verdicts do not matter here: the verify check has its own turn.
func (b Builds) run(ctx context.Context) error {
	for _, line := range b.Commands {
		// A tree may lack the command's program, as one does before an agent has written it.
		out, err := b.Shell.Shell(ctx, stage.Command{Line: line})
		if err != nil && (ctx.Err() != nil || !stage.CannotRun(out.Exit)) {
			return err
		}
	}

	return nil
}
