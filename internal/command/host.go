// Package command holds the verbs of loopty's core. Those that need the loop are handed a Host.
package command

import (
	"context"
	"fmt"

	"loopty/internal/agent"
	"loopty/internal/check"
	"loopty/internal/check/panel"
	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/config/infer"
	"loopty/internal/git"
	"loopty/internal/journal/prompt"
	"loopty/internal/run"
	"loopty/internal/run/progress"
	"loopty/internal/stage"
	"loopty/internal/workspace"
)

// A Host opens a run, hands it to a flow, and closes it however the flow ends.
type Host func(ctx context.Context, in *cli.Invocation, r Request, flow Flow) error

// A Flow arranges the stages of one run.
type Flow func(context.Context, Session) error

// A Request says which run a flow needs.
type Request struct {
	// Settings holds the user's settings, in which the flow has set Branch and Worktree.
	Settings *config.Loop
	// Goal is what the run is for.
	Goal string
	// GoalFile holds the goal. If it is "", a private copy is made.
	GoalFile string
	// Targets is set where the flow is the plain loop, whose first prompt the host can show under --dry-run.
	Targets *config.Goal

	// From is where a new branch starts. "" is HEAD.
	From string
	// Outside lists paths, from the repository's root, that are no part of the tree. A folder ends in a slash.
	Outside []string
	// Hide changes the environment of every agent, check and --setup, to keep something from them.
	Hide []string
	// LogFile gets a copy of the progress lines.
	LogFile string
	// MaxSpawns caps the fresh agents. 0 is no limit.
	MaxSpawns int

	// Prepare runs once the lock is held and the start is sure, before the goal is guarded.
	Prepare func() error
	// OnStart runs once the run is live, before any check does.
	OnStart func(Session) error
	// RunsOwnTests is set for a flow that runs the tests itself, so that only the other checks are inferred.
	RunsOwnTests bool
	// MergesItself is set for a flow whose branch the user need not merge.
	MergesItself bool
	// Pushes is set for a flow that may push its branch.
	Pushes bool
	// BorrowOnly is for a command that borrows a run without being one. It has no agent, summary or events.
	BorrowOnly bool
}

// Place says which checkout the run needs.
func (r Request) Place(p run.Project) workspace.Options {
	return workspace.Options{
		Project:  p,
		Run:      p.Run(r.Settings.Branch),
		Settings: r.Settings,
		From:     r.From,
		Outside:  r.Outside,
		GoalFile: r.GoalFile,
		Borrowed: r.BorrowOnly,
	}
}

// InferChecks finds the project's own checks, unless the user has said which to run, or that there are none.
func (r *Request) InferChecks(in *cli.Invocation) {
	if r.BorrowOnly || in.Settings.Given("verify") {
		return
	}
	r.Settings.Infers = true
	r.Settings.Inferred = r.usualChecks(in)

	// Work that was rejected and is still in the files may have taken away the very check that rejected it.
	onStart := r.OnStart
	r.OnStart = func(run Session) (err error) {
		if w := run.Workspace(); w.Carrying() && !r.Settings.Worktree {
			err = run.Judge().Visit("baseline", func(show func(string) error) error {
				err := show(w.Base())
				r.Settings.Inferred = r.usualChecks(in)
				return err
			})
		}
		if err != nil || onStart == nil {
			return err
		}
		return onStart(run)
	}
}

func (r Request) usualChecks(in *cli.Invocation) []string {
	usual := infer.Infer(in.Project.Dir, in.Subproject)
	if r.RunsOwnTests {
		return usual.Lines(infer.Build, infer.Types, infer.Lint)
	}
	return usual.Lines()
}

// Validate refuses settings that contradict each other, or that name no path in the project.
func (r Request) Validate(p run.Project) error {
	s := r.Settings
	p.Anchor(s.Protect)
	p.Anchor(s.AllowSecret)
	if err := s.Validate(); err != nil {
		return err
	}
	return check.ValidPaths(s.Checks)
}

// Preflight finds what would stop the run, before anything is started or changed.
func (r Request) Preflight(ctx context.Context, p run.Project) error {
	if err := r.Validate(p); err != nil {
		return err
	}

	if !r.BorrowOnly {
		if err := agent.NewRoster(r.Settings).Find(p.Dir); err != nil {
			return err
		}
		if err := check.FindChecks(r.Settings); err != nil {
			return err
		}
		if err := prompt.Of(p).Check(); err != nil {
			return err
		}
	}
	return workspace.CheckPlace(ctx, p, r.Settings, r.GoalFile)
}

// MakePlace makes the repository and the worktree if need be. The caller locks the checkout, and then calls release.
func (r Request) MakePlace(in *cli.Invocation) (w *workspace.Workspace, release func(), err error) {
	isNew := in.Project.Repo == nil
	if isNew {
		repo, err := git.Init(in.Project.Dir)
		if err != nil {
			return nil, nil, err
		}
		in.Project.Repo = repo
	}

	place := r.Place(in.Project)
	place.Live = new(run.Live)
	place.Progress = progress.NewReporter(place.Run, place.Live, in.UI, in.Events)
	if isNew {
		place.Progress.Say("made a git repository in %s", in.Project.Dir)
	}

	if r.From == "" {
		if err := in.Project.RecordBase(place.Run); err != nil {
			return nil, nil, fmt.Errorf("noting where the branch starts: %w", err)
		}
	}

	return workspace.Place(place)
}

// A Session is an open run.
type Session interface {
	stage.Runner
	Workspace() *workspace.Workspace
	Progress() *progress.Reporter
	Judge() *check.Judge
	Panel() *panel.GoalChecks

	// RunGoal runs the plain loop on the run's goal. If the goal is met, it returns what shows that.
	RunGoal(context.Context) (proof string, err error)
	// Notes returns the section of a prompt that holds the user's notes.
	Notes() string
	// AskPerson returns the user's answer, or "" if there is none.
	AskPerson(ctx context.Context, question string) (string, error)
	// Revise stores a changed entry. The subject is for the commit of a tracked journal.
	Revise(ctx context.Context, e stage.Entry, subject string) error
}
