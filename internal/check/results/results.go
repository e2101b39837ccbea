// Package results says what a command made of a tree in a place.
//
// Test runs and installs are what a run spends most of its time on, after its agents. So every flow asks here, no
// command runs twice on the same files unless that is asked for, and a run has one clean checkout, which is moved
// from tree to tree and installed again only when the list of dependencies changes.
package results

import (
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"time"

	"loopty/internal/check"
	"loopty/internal/check/testrun"
	"loopty/internal/proc"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// A Place is where a command runs.
type Place string

const (
	// Here is the run's own folder. Whoever asks has seen to it that the tree's files are there.
	Here Place = ""
	// Clean is a checkout in which no ignored file, untracked file, empty folder or old build can help.
	Clean Place = "clean"
	// CleanWithExtras is that checkout, with the query's Extras added.
	CleanWithExtras Place = "clean with extras"
)

// A Query asks what a command makes of a tree.
type Query struct {
	// Tree may be a commit too.
	Tree   string
	Line   string
	Place  Place
	Extras Extras
	// ReadTests asks what became of each test. The runner is then told to be verbose, so it is not always done.
	ReadTests bool
	// Again runs the command even if its result is on record.
	Again bool
	// Fresh wants a checkout in which --setup ran on this very tree, for a set-up that builds the project.
	Fresh bool
	// EndWatching ends a command that has finished its work and waits for files to change.
	EndWatching bool
	// Baseline says that no agent has touched the tree, so that a failure is none of theirs.
	Baseline bool
}

// A Result is what one command made of one tree.
type Result struct {
	Line  string `yaml:"command"`
	Tree  string `yaml:"tree"`
	Place Place  `yaml:"-"`
	Exit  int    `yaml:"exit"`
	// Summary is one line, and Output is the part of what the command printed that shows why it failed.
	Summary string `yaml:"summary,omitempty"`
	Output  string `yaml:"output,omitempty"`
	// Tests is what the output said of each test, where the query asked.
	Tests *testrun.Report `yaml:"tests,omitempty"`
	// Confined is set if the command ran in the sandbox.
	Confined bool `yaml:"confined,omitempty"`
	// MayBeStale is set if the checkout held what --setup may have built from another tree.
	MayBeStale bool `yaml:"-"`
	// setup is the --setup that prepared the checkout.
	setup string

	// The rest say why a command gave no answer. Such a result is not saved, since the machine may be at fault.
	TimedOut bool `yaml:"-"`
	Watches  bool `yaml:"-"`
	// NotStarted is the error of a command whose program is missing, and SetupError that of a --setup that failed.
	NotStarted error `yaml:"-"`
	SetupError error `yaml:"-"`
}

// Failed reports whether the command did anything but succeed.
func (r Result) Failed() bool { return r.Exit != 0 || !r.answered() }

func (r Result) answered() bool {
	return !r.TimedOut && !r.Watches && r.NotStarted == nil && r.SetupError == nil
}

// Verdict judges by the exit status alone.
func (r Result) Verdict() stage.Verdict {
	if r.Failed() {
		return stage.Verdict{Result: stage.Fail, Summary: r.Summary, Output: r.Output}
	}
	return stage.Verdict{Result: stage.Pass, Summary: r.Summary}
}

// TestRun returns the result as the reader of tests gave it.
func (r Result) TestRun() testrun.Result {
	run := testrun.Result{Exit: r.Exit, TimedOut: r.TimedOut, Output: r.Output}
	if r.Tests != nil {
		run.Report = *r.Tests
	}
	return run
}

// A Store runs commands for one run, and remembers their results.
type Store struct {
	Shell stage.Commander
	// Dir is the project's folder in the run's own checkout.
	Dir string
	// Identify names a tree's files outside .loopty/, so that committing the journal changes nothing.
	Identify func(tree string) string
	Checkout *Checkout
	// File keeps the latest results in the run's own folder for the next invocation.
	File string

	// seen has the latest results, oldest first.
	seen []Result
}

// mostRemembered is enough for a baseline and several tries of a project with many checks.
const mostRemembered = 60

// Load reads what the last invocation saved. A record that cannot be read costs only a run of the commands.
func (s *Store) Load() {
	s.seen, _ = run.Load[[]Result](s.File)

	// A command that passes outside the sandbox may fail inside it.
	s.seen = slices.DeleteFunc(s.seen, func(r Result) bool { return r.Confined != proc.Confining() })
}

// Save puts the results for some trees on record for the next invocation.
func (s *Store) Save(trees ...string) error {
	var wanted []string
	for _, tree := range trees {
		wanted = append(wanted, s.Identify(tree))
	}

	var kept []Result
	for _, r := range s.seen {
		if r.Place == Here && r.answered() && slices.Contains(wanted, r.Tree) {
			r.Output = text.Clip(r.Output, 3<<10)
			kept = append(kept, r)
		}
	}
	return run.Save(s.File, kept)
}

// Recorded returns the answer to a query, if that needs no run.
func (s *Store) Recorded(q Query) (Result, bool) {
	at := s.find(q.Line, s.Identify(q.Tree), q.Place)
	if at < 0 {
		return Result{}, false
	}

	r := s.seen[at]
	lacksTests := q.ReadTests && r.Tests == nil && r.Failed()
	isStale := q.Fresh && r.MayBeStale
	return r, !lacksTests && !isStale
}

func (s *Store) find(line, tree string, place Place) int {
	return slices.IndexFunc(s.seen, func(r Result) bool {
		samePlace := r.Place == place && (place == Here || r.setup == *s.Checkout.Setup)
		return r.Line == line && r.Tree == tree && samePlace
	})
}

// Result answers a query, from the record if it can. A command that cannot start is a result, and no error.
func (s *Store) Result(ctx context.Context, q Query) (Result, error) {
	if r, found := s.Recorded(q); found && !q.Again && (r.Tests != nil || !q.ReadTests) {
		return r, nil
	}

	wasConfined := proc.Confining()
	r, err := s.run(ctx, q)
	if err == nil && wasConfined && !proc.Confining() {
		r, err = s.run(ctx, q) // The sandbox gave way to this command, so what was read of it no longer counts.
	}
	if err != nil {
		return Result{}, err
	}
	r.Line = q.Line
	r.Tree = s.Identify(q.Tree)
	r.Place = q.Place
	r.Confined = proc.Confining()
	if q.Place != Here {
		r.MayBeStale = s.Checkout.MayBeStale(q.Tree)
		r.setup = *s.Checkout.Setup
	}

	if at := s.find(r.Line, r.Tree, r.Place); at >= 0 {
		s.seen = slices.Delete(s.seen, at, at+1)
	}
	s.seen = append(s.seen[max(0, len(s.seen)-mostRemembered):], r)
	return r, nil
}

// ownFile matches the paths of what loopty keeps in a project, apart from its worktrees.
var ownFile = regexp.MustCompile(`\.loopty/(journal/|runs/|goals/|[\w.-]+\.(md|yaml|json)\b)`)

func (s *Store) run(ctx context.Context, q Query) (Result, error) {
	if q.Place == Here {
		r, err := s.runIn(ctx, q, s.Dir, s.Dir)
		if err != nil || !r.Failed() || !ownFile.MatchString(r.Output) {
			return r, err
		}

		// A formatter or a spelling check that reads every file has read the journals too, which are no part of
		// the work. It is asked again where it finds all but those.
		q.Place = CleanWithExtras
		q.Extras, err = ListExtras(s.Checkout.Repo, q.Tree)
		if err != nil {
			return Result{}, err
		}
	}

	if q.Fresh && s.Checkout.MayBeStale(q.Tree) {
		s.Checkout.Close()
	}
	root, dir, err := s.Checkout.open(ctx, q)
	if errors.Is(err, stage.ErrSetup) {
		return Result{Summary: "--setup failed", Output: err.Error(), SetupError: err}, nil
	}
	if err != nil {
		return Result{}, err
	}
	return s.runIn(ctx, q, root, dir)
}

// runIn runs the command in dir. A JUnit file that it writes may be anywhere under root.
func (s *Store) runIn(outer context.Context, q Query, root, dir string) (Result, error) {
	excerpt := check.NewExcerpt()
	command := stage.Command{Line: q.Line, Dir: dir, Stream: excerpt, Baseline: q.Baseline}

	ctx := outer
	if q.EndWatching {
		var stop func()
		ctx, command.Stream, stop = endWhenWatching(outer, excerpt)
		defer stop()
	}

	var r Result
	var out stage.Output
	var err error
	if q.ReadTests {
		var ran testrun.Result
		ran, err = testrun.Run(ctx, s.Shell, command, root)
		out = stage.Output{Exit: ran.Exit, TimedOut: ran.TimedOut, Text: ran.Output, Took: ran.Took, Log: ran.Log}
		r.Tests = &ran.Report
	} else {
		out, err = s.Shell.Shell(ctx, command)
	}

	switch {
	case outer.Err() != nil:
		return Result{}, context.Cause(outer)
	case errors.Is(err, errWatches):
		r.Watches = true
	case err != nil && stage.CannotRun(out.Exit):
		r.NotStarted = err
	case err != nil:
		return Result{}, err
	}

	out = excerpt.Shorten(out)
	r.Exit = out.Exit
	r.TimedOut = out.TimedOut
	r.Summary = ui.Safe(check.Exited(q.Line, out).Summary)

	// A pipe can hide a runner's exit status, so tests may have failed though the command did not.
	if r.Failed() || !r.TestRun().Passes() {
		r.Output = ui.Safe(out.Text)
	}
	return r, nil
}

var (
	errWatches = errors.New("the command watches for changes")
	// saysItWatches matches what Jest, Vitest, Mocha, tsc, nodemon and their like print when they start to wait.
	saysItWatches = regexp.MustCompile(`(?i)(watching|waiting) for (file )?changes|watch usage|\bq to quit`)
)

// silenceOfAWatcher tells a command that waits from a test that only prints such words.
const silenceOfAWatcher = 3 * time.Second

// endWhenWatching returns a context that ends once a command has said that it watches, and then falls silent.
// The command's output must go to the returned writer, which passes it on.
func endWhenWatching(parent context.Context, output io.Writer) (ctx context.Context, stream io.Writer, stop func()) {
	const never = time.Duration(math.MaxInt64)

	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(never, func() { cancel(errWatches) })

	// A few lines of help may follow the announcement.
	linesLeft := 0
	lines := &text.Lines{Limit: 4 << 10, Each: func(line []byte) {
		linesLeft--
		if saysItWatches.Match(line) {
			linesLeft = 10
		}

		if linesLeft > 0 {
			timer.Reset(silenceOfAWatcher)
		} else {
			timer.Reset(never)
		}
	}}

	return ctx, io.MultiWriter(output, lines), func() {
		timer.Stop()
		cancel(nil)
	}
}
