// Package spec is the flow that interviews the user for a spec, then builds until a critic accepts.
package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Settings is the flow's own settings.
type Settings struct {
	Max           int    `flag:"max" basic:"yes" default:"3" min:"1" help:"rounds of building before giving up"`
	StallLimit    int    `flag:"stall-limit" basic:"yes" default:"2" min:"1" help:"stop after this many rounds running without fewer failing criteria"`
	SpecDir       string `flag:"spec-dir" basic:"yes" arg:"DIR" default:"specs" help:"the folder for the spec and its review"`
	MainBranch    string `flag:"main-branch" basic:"yes" arg:"NAME" help:"the branch to start from and diff against; by default the repository's"`
	SkipInterview bool   `flag:"skip-interview" basic:"yes" help:"use the spec that is there"`
}

// Files is a spec's files, from the folder that agents work in.
type Files struct{ Spec, Decisions, Questions, Review, Log string }

// FilesFor names the files of a slug.
func FilesFor(dir, slug string) Files {
	stem := filepath.Join(dir, slug)
	return Files{stem + ".md", stem + "-decisions.md", stem + "-questions.md", stem + "-review.md", stem + "-loop.log"}
}

// Outside lists the files that are no part of the tree, with dir before each.
func (f Files) Outside(dir string) []string {
	return []string{filepath.Join(dir, f.Questions), filepath.Join(dir, f.Review), filepath.Join(dir, f.Log)}
}

// Options is one wish and where to fulfil it.
type Options struct {
	Settings
	Files
	Wish string
	Repo *git.Repo
	// Dir is where agents work, from the repository's root.
	Dir string
	// Base is the commit at which the branch left the main branch; "" is the empty tree.
	Base   string
	OnFail stage.Policy
	// Verify is the user's commands, which the actor is told of.
	Verify []string
	// Person asks the user a question. It returns "" if nobody is there to answer.
	Person func(ctx context.Context, question string) (string, error)
}

type flow struct {
	stage.Runner
	Options
	asked questions
	// before is how many journal entries earlier invocations wrote.
	before int
}

// Run returns the accepting review and how to use the work, as Markdown. Every other ending is an error.
func Run(ctx context.Context, r stage.Runner, o Options) (string, error) {
	f := &flow{Runner: r, Options: o, before: len(r.Entries())}
	if err := cmp.Or(o.Repo.Exclude(o.Outside(o.Dir)), f.recallQuestions()); err != nil {
		return "", err
	}
	for {
		if err := f.askPerson(ctx); err != nil {
			return "", err
		}
		entry, err := f.interview(ctx)
		if err == nil {
			entry, err = f.build(ctx)
		}
		if err == nil {
			return f.result()
		}
		stop, _ := errors.AsType[*stage.Stop](err)
		if stop != nil && stop.Code == stage.ExitOK {
			stop.Code, stop.Message, stop.Hint = stage.ExitShort, stop.Message+", but the critic has not accepted", "run the same command again to go on"
		}
		raised := questionsOf(entry)
		if stop == nil || stop.Reason != stage.Blocked || len(raised) == 0 {
			return "", err
		}
		f.asked = append(f.asked, raised...)
	}
}

// FirstPrompt returns the prompt with which a new run would start, in the folder dir.
func FirstPrompt(render func(name, builtin string, data any) (string, error), dir string, o Options) (string, error) {
	if !o.SkipInterview {
		return render("interview", interviewPrompt, interviewFacts{Wish: o.Wish, Files: o.Files})
	}
	o.Repo = &git.Repo{Root: dir}
	f := &flow{Options: o}
	spec, decisions, err := f.texts()
	if err != nil {
		return "", err
	}
	return render("actor", actorPrompt, actorFacts{Brief: f.brief(spec, decisions), Verify: o.Verify})
}

func questionsOf(e stage.Entry) (qs questions) {
	texts := []string{e.Question}
	if v := e.Failed(); v.Result == stage.Ask && len(v.Questions) > 0 {
		texts = v.Questions
	} else if v.Result == stage.Ask {
		texts = []string{v.Summary}
	}
	for _, s := range texts {
		if s = text.Line(s, 2000); s != "" {
			qs = append(qs, question{Text: s})
		}
	}
	return qs
}

func (f *flow) abs(file string) string { return filepath.Join(f.Repo.Root, f.Dir, file) }

// texts returns the spec and the decisions as they are on disk, where git may not be tracking them.
func (f *flow) texts() (spec, decisions string, err error) {
	spec, err = read(f.abs(f.Spec))
	decisions, failed := read(f.abs(f.Decisions))
	return strings.TrimSpace(spec), strings.TrimSpace(decisions), cmp.Or(err, failed)
}

func (f *flow) title() string { return text.Line(text.FirstLine(f.Wish), 50) }

// last returns the newest entry that matches, or the zero Entry.
func (f *flow) last(match func(stage.Entry) bool) stage.Entry {
	for _, e := range slices.Backward(f.Entries()) {
		if match(e) {
			return e
		}
	}
	return stage.Entry{}
}

// review returns the critic's verdict in an entry, or the zero Verdict.
func review(e stage.Entry) stage.Verdict {
	if i := slices.IndexFunc(e.Verdicts, func(v stage.Verdict) bool { return v.Check == critic.Name }); i >= 0 {
		return e.Verdicts[i]
	}
	return stage.Verdict{}
}

func (f *flow) saveReview(v stage.Verdict) (string, error) {
	page := fmt.Sprintf("# Review: %s\n\n%s", text.Cell(f.title()), critic.Markdown(v))
	return page, write(f.abs(f.Review), page)
}

func (f *flow) result() (string, error) {
	page, err := f.saveReview(review(f.last(func(e stage.Entry) bool { return review(e).Result == stage.Pass })))
	how, _ := read(f.Scratch(usageFile))
	if how == "" {
		how = "See " + f.Spec + "."
	}
	return page + "\n## How to use\n\n" + how + "\n", err
}
