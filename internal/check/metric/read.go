package metric

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Metric is a command whose last number must improve.
type Metric struct {
	Tools stage.Commander
	// Line is the command.
	Line string
	// Maximize is set where a higher score is better.
	Maximize bool
	// MinGain is the difference that a score must exceed to count as better.
	MinGain config.Margin
	// Unit is the one that scores are given in, such as "ms". If nil, the first score sets it.
	Unit *string
}

// Measure runs the command. The verdict passes, with a Metric, if it gave a number.
func (m *Metric) Measure(ctx context.Context) (stage.Verdict, error) {
	out, err := m.Tools.Shell(ctx, stage.Command{Line: m.Line})
	if err != nil {
		return stage.Verdict{}, err
	}

	if verdict := check.Exited(m.Line, out); verdict.Result != stage.Pass {
		return verdict, nil
	}

	printed := out.Stdout
	if strings.TrimSpace(printed) == "" {
		printed = out.Text // As with time(1), which reports on stderr.
	}

	number, unit, ok := text.LastNumber(printed)
	if !ok {
		summary := text.Line(m.Line, 100) + " printed no number, or none that is finite"

		return stage.Verdict{Result: stage.Fail, Summary: summary, Output: out.Text}, nil
	}

	score, ok := m.convert(number, unit)
	if !ok {
		summary := fmt.Sprintf("%s%s cannot be compared with a score in %q; the command must keep to one unit",
			text.Number(number), unit, *m.Unit)

		return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
	}

	return stage.Verdict{Result: stage.Pass, Summary: text.Number(score), Metric: &score}, nil
}

// convert gives a number in the metric's unit. Only units of time can be converted.
func (m *Metric) convert(number float64, unit string) (score float64, ok bool) {
	// Zero is the same in every unit, and often has none.
	if number == 0 {
		return 0, true
	}

	if m.Unit == nil {
		m.Unit = &unit
	}

	if unit == *m.Unit {
		return number, true
	}

	from, to := text.TimeUnit(unit), text.TimeUnit(*m.Unit)
	if from == 0 || to == 0 {
		return 0, false
	}

	return number * from / to, true
}

// Beats reports whether a score is better than another by more than MinGain.
func (m *Metric) Beats(score, other float64) bool {
	return m.gain(score, other) > m.margin(other)
}

// Trails reports whether a score is worse than another by more than MinGain.
func (m *Metric) Trails(score, other float64) bool {
	return -m.gain(score, other) > m.margin(other)
}

func (m *Metric) gain(score, other float64) float64 {
	if m.Maximize {
		return score - other
	}

	return other - score
}

// margin is a little over MinGain, so that binary rounding does not make 1.1-1.0 a gain of more than 0.1.
func (m *Metric) margin(other float64) float64 { return m.MinGain.Of(other) * (1 + 1e-9) }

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
