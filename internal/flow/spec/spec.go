// Package spec is the flow that interviews the user for a spec, then builds until a critic accepts.
package spec

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"loopty/internal/check/critic"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Settings is the flow's own settings.
type Settings struct {
	Max           int    `flag:"max" basic:"yes" default:"3" min:"1" help:"rounds of building before giving up"`
	StallLimit    int    `flag:"stall-limit" basic:"yes" default:"2" min:"1" help:"stop after this many rounds running without fewer failing criteria"`
	SpecDir       string `flag:"spec-dir" basic:"yes" arg:"DIR" default:"specs" help:"the folder for the spec, from the repository's root"`
	MainBranch    string `flag:"main-branch" basic:"yes" arg:"NAME" help:"the branch to start from and diff against; by default the repository's"`
	SkipInterview bool   `flag:"skip-interview" basic:"yes" help:"use the spec that is there"`
}

// Files is a spec's files, from the repository's root. The last three stay out of the tree.
type Files struct{ Spec, Decisions, Questions, Review, Log string }

// FilesFor names the files of a slug.
func FilesFor(dir, slug string) Files {
	stem := filepath.Join(dir, slug)
	return Files{stem + ".md", stem + "-decisions.md", stem + "-questions.md", stem + "-review.md", stem + "-loop.log"}
}

// Options is one wish and where to fulfil it.
type Options struct {
	Settings
	Files
	Wish string
	Repo *git.Repo
	// Base is the commit at which the branch left the main branch.
	Base string
	// Person asks the user a question. It is nil without a terminal, and returns "" if they left.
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
	if err := f.recallQuestions(); err != nil {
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
		raised := questionsOf(entry)
		if stop == nil || stop.Reason != stage.Blocked || len(raised) == 0 {
			return "", err
		}
		f.asked = append(f.asked, raised...)
	}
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

func (f *flow) abs(file string) string { return filepath.Join(f.Repo.Root, file) }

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
