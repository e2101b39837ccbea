package tdd

import (
	"embed"
	"fmt"
	"strings"

	"loopty/internal/check/testrun"
	"loopty/internal/flow/tdd/proof"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed prompts
var prompts embed.FS

// prompt is what the templates see.
type prompt struct {
	Options
	Plan Plan
	// Criteria is the plan's, numbered.
	Criteria []string
	Slice    Slice
	Skeleton bool
	// Context and Rules are context.md and rules.md, rendered.
	Context string
	Rules   string
	// Gate says which review this is.
	Gate string
	// Open holds the findings to judge or to fix.
	Open string
	// FollowUp holds the findings with which this same review last rejected the work.
	FollowUp string
	// FailedBefore lists the tests that failed before the run.
	FailedBefore string
	// Remarks says what is wrong with the test commands before any change, a sentence each.
	Remarks []string
	// RedAlready is set where a bug has no new test, since the suite showed it as it was.
	RedAlready bool
	// Shown is the output of a failure that a reviewer must read, or has read, since loopty cannot judge it.
	Shown string
	// Readable names the test runners whose results loopty can read.
	Readable string
	// Earlier is the reply that this step follows from: the plan that was sent back, or the builder's account.
	Earlier string
	// Failed is the verdict on the last try, and FailedOutput its detail.
	Failed       stage.Verdict
	FailedOutput string

	// step is the one that a review belongs to, if it may follow up a rejection.
	step string
}

// page renders one of the templates, with the parts that they all share.
func (p prompt) page(render stage.Render, name string) (string, error) {
	p.Request = text.Fence(p.Request)
	p.Readable = testrun.Readable
	p.Skeleton = p.Slice.isSkeleton(p.Kind)
	for i, c := range p.Plan.Criteria {
		p.Criteria = append(p.Criteria, fmt.Sprintf("%d. %s", i+1, c))
	}
	detail := stage.Verdict{Findings: p.Failed.Findings, Output: text.Clip(p.Failed.Output, 16<<10)}
	p.FailedOutput = text.Clip(strings.TrimSpace(stage.Detail(detail)), 32<<10)
	p.Shown = fenced(p.Shown, 16<<10)
	p.Earlier = fenced(p.Earlier, 64<<10)

	var err error
	p.Context, err = p.part(render, "context")
	if err != nil {
		return "", err
	}
	p.Rules, err = p.part(render, "rules")
	if err != nil {
		return "", err
	}

	page, err := p.part(render, name)
	return page + "\n", err
}

// fenced quotes words up to a limit. None stay none, so that a template can leave their section out.
func fenced(words string, limit int) string {
	if words == "" {
		return ""
	}
	return text.Fence(text.Clip(words, limit))
}

func (p prompt) part(render stage.Render, name string) (string, error) {
	builtin, err := prompts.ReadFile("prompts/" + name + ".md")
	if err != nil {
		return "", err
	}
	page, err := render(name, string(builtin), p)
	return strings.TrimSpace(page), err
}

// FirstPrompt returns what a new run would send first.
func (o Options) FirstPrompt(render stage.Render) (string, error) {
	p := prompt{Options: o, Plan: Plan{Commands: o.commands()}}
	if o.Kind == Bugfix {
		p.Plan.Commands.Test, _ = o.BugsTests() // A real run reports it if there is none.
		return p.page(render, "red")
	}
	return p.page(render, "plan")
}

func (f *flow) render(name string, p prompt) (string, error) {
	p.Options = f.options
	p.Plan = f.plan
	p.FailedBefore = text.List(f.failedBefore)
	p.Remarks = f.remarks
	p.RedAlready = p.RedAlready || proof.WasRedAlready(f.red)

	// Nothing in a plan that was sent back is fixed.
	if name == string(stage.Plan) {
		p.Plan = Plan{Commands: f.options.commands()}
		p.Plan.Commands.Verify = f.runner.Checked().Commands
	}
	return p.page(f.runner.Template, name)
}

// next describes a role's tries. The first goes on with the newest session of the roles inherited from,
// the next ones with their own, and the last is a fresh agent's.
func (f *flow) next(role stage.Role, s Slice, inherit ...stage.Role) func(stage.Attempt) (stage.Try, error) {
	return func(a stage.Attempt) (stage.Try, error) {
		try := stage.Try{Call: stage.Call{Role: role, Model: strongModel}, Subject: s.Title}
		p := prompt{Slice: s, Failed: a.Failed}
		lastTry := tries - 1

		switch role {
		case stage.Plan:
			try.Subject = "Plan: " + Title(f.options.Request)
			p.Earlier = a.Last.Body
		case stage.Red:
			if err := f.addSpec(s); err != nil {
				return try, err
			}
		case stage.Green:
			try.Explains = f.options.Kind == Bugfix
			for _, v := range f.red.Verdicts {
				if v.Proof != "" {
					p.Shown = v.Output
				}
			}
		case stage.Docs:
			try.Model = cheapModel
			try.Subject = "Document: " + Title(f.options.Request)
		case stage.Fix:
			try.Subject = strings.TrimSuffix("Answer the review of: "+s.Title, " of: ")
			try.Explains = true
			lastTry-- // The work under review was the first try.
			// A failed check must not hide the findings that the try was for.
			if a.Unmet.Check != a.Failed.Check || a.Unmet.Summary != a.Failed.Summary {
				p.Open = stage.Describe(a.Unmet)
			}
		}

		if a.Tries < lastTry {
			try.Resume = history(f.runner.Entries()).session(role, a.Last.Stage, inherit)
		}

		var err error
		try.Prompt, err = f.render(string(role), p)
		return try, err
	}
}

// Title returns a request's first line, as a heading or a commit's subject can hold it.
func Title(request string) string {
	return text.Line(strings.TrimLeft(text.FirstLine(request), "# "), 60)
}
