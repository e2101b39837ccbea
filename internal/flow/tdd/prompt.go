package tdd

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check"
	"loopty/internal/stage"
	"loopty/internal/text"
)

//go:embed prompts
var prompts embed.FS

// prompt is what the templates see. Context and Rules are context.md and rules.md, rendered.
type prompt struct {
	Options
	Request, Context, Rules string
	Plan                    Plan
	Criteria                []string
	Slice                   Slice
	Skeleton                bool
	// Gate says which review this is, and Open holds the findings to judge or to mend.
	Gate, Open string
	// Earlier is the reply that this step follows from: the plan that was sent back, or the builder's account of a fix.
	Earlier      string
	Failed       stage.Verdict
	FailedOutput string
}

func (f *flow) render(name string, p prompt) (page string, err error) {
	p.Options, p.Request, p.Plan, p.Skeleton = f.Options, text.Fence(f.request), f.plan, f.skeleton(p.Slice)
	if name == string(stage.Plan) {
		p.Plan = f.unplanned() // Nothing in a plan that was sent back is fixed.
	}
	for i, c := range p.Plan.Criteria {
		p.Criteria = append(p.Criteria, fmt.Sprintf("%d. %s", i+1, c))
	}
	if p.Failed.Output != "" {
		p.FailedOutput = text.Fence(text.Clip(p.Failed.Output, 16<<10))
	}
	if p.Earlier != "" {
		p.Earlier = text.Fence(text.Clip(p.Earlier, 64<<10))
	}
	one := func(name string) (page string) {
		if builtin, _ := prompts.ReadFile("prompts/" + name + ".md"); err == nil {
			page, err = f.template(name, string(builtin), p)
		}
		return strings.TrimSpace(page)
	}
	p.Context, p.Rules = one("context"), one("rules")
	return one(name) + "\n", err
}

// FirstPrompt returns what a new run would send first.
func FirstPrompt(template stage.Render, request string, o Options) (string, error) {
	f := &flow{template: template, Options: o, request: request, plan: o.unplanned()}
	if o.Kind == Bugfix {
		return f.render("red", prompt{})
	}
	return f.render("plan", prompt{})
}

// next describes a role's tries. The first goes on with the newest session of the roles inherited from,
// the next ones with their own, and the last is a fresh agent's.
func (f *flow) next(role stage.Role, s Slice, inherit ...stage.Role) func(stage.Attempt) (stage.Try, error) {
	return func(a stage.Attempt) (try stage.Try, err error) {
		try.Role, try.Model, try.Subject = role, "sonnet", s.Title
		p, last := prompt{Slice: s, Failed: a.Failed}, tries-1
		switch role {
		case stage.Plan:
			try.Subject, p.Earlier = "Plan: "+f.title(), a.Last.Body
		case stage.Docs:
			try.Model, try.Subject, p.Earlier = "haiku", "Document: "+f.title(), f.account
		case stage.Fix:
			try.Subject, last = "Answer the review", last-1
			if s.Title != "" {
				try.Subject += " of: " + s.Title
			}
			// A failed check must not hide the findings that the try was for.
			if a.Unmet.Check != a.Failed.Check || a.Unmet.Summary != a.Failed.Summary {
				p.Open = check.Describe(a.Unmet)
			}
		}
		for _, e := range f.Entries() {
			if a.Tries < last && e.Session != "" && (slices.Contains(inherit, e.Role) || e.Role == role && e.Stage == a.Last.Stage) {
				try.Resume = e.Session
			}
		}
		try.Prompt, err = f.render(string(role), p)
		return try, err
	}
}

func (f *flow) title() string { return Title(f.request) }

// Title returns a request's first line, as a heading or a commit's subject can hold it.
func Title(request string) string {
	return text.Line(strings.TrimLeft(text.FirstLine(request), "# "), 60)
}
