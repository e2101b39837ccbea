// Package spec is the flow that interviews the user for a spec, then builds until a critic accepts.
package spec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/command"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Settings is the flow's own settings.
type Settings struct {
	Max int `flag:"max" basic:"yes" default:"3" min:"1" help:"rounds of building before giving up"`

	StallLimit int `flag:"stall-limit" basic:"yes" default:"2" min:"1" help:"stop after so many rounds with no progress"`

	SpecDir string `flag:"spec-dir" basic:"yes" arg:"DIR" default:"specs" help:"the folder for the spec and its review"`

	MainBranch string `flag:"main-branch" basic:"yes" arg:"NAME" help:"the branch to start from, if not the default"`

	SkipInterview bool `flag:"skip-interview" basic:"yes" help:"use the spec that is there"`
}

// Files is a spec's files, from the folder that agents work in.
type Files struct {
	Spec      string
	Decisions string
	Questions string
	Review    string
	Log       string
}

// Outside lists the files that are no part of the tree, with dir before each.
func (f Files) Outside(dir string) []string {
	return []string{filepath.Join(dir, f.Questions), filepath.Join(dir, f.Review), filepath.Join(dir, f.Log)}
}

// texts returns the spec and the decisions as they are on disk under dir, where git may not be tracking them.
func (f Files) texts(dir string) (spec, decisions string, err error) {
	spec, err = read(filepath.Join(dir, f.Spec))
	if err != nil {
		return "", "", err
	}
	decisions, err = read(filepath.Join(dir, f.Decisions))
	return strings.TrimSpace(spec), strings.TrimSpace(decisions), err
}

// Options is one wish and where to fulfil it.
type Options struct {
	Settings
	Files Files
	Wish  string
	// Dir is where agents work, from the repository's root.
	Dir string
	// Main is where the branch left the main branch, or a later commit of that. With none, the run's beginning serves.
	Main string
	// Confirms has a new spec shown to the user, who is then asked before it is built.
	Confirms bool
	// PlanOnly ends the run once the spec is written.
	PlanOnly bool

	project run.Project
	loop    *config.Loop
}

// NewOptions names a wish's files after a slug, in --spec-dir.
func NewOptions(p run.Project, own Settings, s *config.Loop, wish, slug string) (Options, error) {
	dir, err := specDir(p, own.SpecDir)
	stem := filepath.Join(dir, slug)

	o := Options{Settings: own, Wish: wish, project: p, loop: s}
	o.Files = Files{
		Spec:      stem + ".md",
		Decisions: stem + "-decisions.md",
		Questions: stem + "-questions.md",
		Review:    stem + "-review.md",
		Log:       stem + "-loop.log",
	}
	if p.Repo != nil {
		o.Dir = p.Relative(p.Dir)
	}
	return o, err
}

// specDir returns --spec-dir from the project's folder, which it may not leave.
func specDir(p run.Project, given string) (string, error) {
	dir := filepath.Clean(given)
	if filepath.IsAbs(dir) {
		dir, _ = filepath.Rel(p.Dir, dir)
	}

	if !filepath.IsLocal(dir) || git.IsOurs(dir+"/") || slices.Contains(strings.Split(dir, "/"), ".git") {
		return "", stage.Stopf(stage.Usage, "--spec-dir: %s cannot be committed with the project", given).
			Hintf("name a folder in it, such as specs")
	}

	for above := dir; above != "."; above = filepath.Dir(above) {
		if info, err := os.Stat(filepath.Join(p.Dir, above)); err == nil && !info.IsDir() {
			return "", stage.Stopf(stage.Usage, "--spec-dir: %s is a file", above).Hintf("name a folder, such as specs")
		}
	}
	return dir, nil
}

// A flow is one invocation's work on a wish.
type flow struct {
	Options
	runner command.Session
	repo   *git.Repo
	// base is the commit from which the critic sees the work; "" is the empty tree.
	base string
	// asked is the interview so far.
	asked questions
	// before is how many journal entries earlier invocations wrote.
	before int
}

// Run returns the accepting review and how to use the work, or under PlanOnly the spec. Every other ending is an error.
func Run(ctx context.Context, r command.Session, o Options) (string, error) {
	w := r.Workspace()
	f := &flow{Options: o, runner: r, repo: w.Repo(), before: len(r.Entries()), base: w.Head()}
	if o.Main != "" {
		base, err := f.repo.MergeBase(o.Main, w.Head())
		if err != nil {
			return "", stage.Stopf(stage.Usage, "%s and %s have no commit in common", o.Main, w.Branch()).
				Hintf("name another with --main-branch")
		}
		f.base = base
	} else if f.before > 0 {
		f.base = r.Entries()[0].Base
	}

	if err := f.repo.Exclude(o.Files.Outside(o.Dir)); err != nil {
		return "", fmt.Errorf("hiding the spec's working files from git: %w", err)
	}
	if err := f.recallQuestions(); err != nil {
		return "", err
	}

	for {
		if err := f.askPerson(ctx); err != nil {
			return "", err
		}

		entry, err := f.advance(ctx)
		switch {
		case errors.Is(err, errRevise):
			continue
		case err == nil:
			return f.result()
		}

		stop, isStop := errors.AsType[*stage.Stop](err)
		if !isStop {
			return "", err
		}
		raised := questionsOf(entry)
		if stop.Reason != stage.Blocked || len(raised) == 0 {
			return "", stop.FellShort("the critic has not accepted")
		}
		f.asked = append(f.asked, raised...)
	}
}

// errRevise means that the user has asked for a change to the spec.
var errRevise = errors.New("the spec is to be revised")

// advance goes on until the critic accepts or there is a question. It returns the entry at which it ended.
func (f *flow) advance(ctx context.Context) (stage.Entry, error) {
	entry, err := f.interview(ctx)
	if err != nil || f.PlanOnly {
		return entry, err
	}

	justWritten := entry.Result == stage.Pass && !f.building()
	if justWritten && f.Confirms {
		if err := f.confirm(ctx); err != nil {
			return stage.Entry{}, err
		}
	}
	return f.build(ctx)
}

// FirstPrompt returns the prompt with which a new run would start.
func (o Options) FirstPrompt(render stage.Render) (string, error) {
	if !o.SkipInterview {
		return render("interview", interviewPrompt, interviewFacts{Wish: o.Wish, Files: o.Files})
	}

	spec, decisions, err := o.Files.texts(o.project.Dir)
	if err != nil {
		return "", err
	}
	return render("actor", actorPrompt, actorFacts{Brief: briefOf(o.Files, spec, decisions), Verify: o.loop.Verify})
}

// abs names one of the spec's files in the run's checkout.
func (f *flow) abs(file string) string { return filepath.Join(f.repo.Root, f.Dir, file) }

func (f *flow) readSpec() (spec, decisions string, err error) { return f.Files.texts(f.abs(".")) }

func (f *flow) title() string { return text.Line(text.FirstLine(f.Wish), 50) }

// last returns the newest entry that matches, or the zero Entry.
func (f *flow) last(match func(stage.Entry) bool) stage.Entry {
	for _, e := range slices.Backward(f.runner.Entries()) {
		if match(e) {
			return e
		}
	}
	return stage.Entry{}
}

func (f *flow) saveReview(v stage.Verdict) error {
	page := fmt.Sprintf("# Review: %s\n\n%s", text.Cell(f.title()), critic.Markdown(v))
	if err := text.WriteFile(f.abs(f.Files.Review), []byte(page)); err != nil {
		return fmt.Errorf("saving the review: %w", err)
	}
	return nil
}

// result is what a run that is done prints.
func (f *flow) result() (string, error) {
	if f.PlanOnly {
		spec, _, err := f.readSpec()
		return spec, err
	}

	accepted := critic.VerdictIn(f.last(func(e stage.Entry) bool { return critic.VerdictIn(e).Result == stage.Pass }))
	if err := f.saveReview(accepted); err != nil {
		return "", err
	}

	how, _ := read(f.runner.Scratch(usageFile)) // The spec serves if the actor's words are lost.
	if how == "" {
		how = "See " + f.Files.Spec + "."
	}
	return critic.Text(accepted) + "\nHow to use\n" + indented(how), nil
}
