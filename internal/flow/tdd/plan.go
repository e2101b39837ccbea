package tdd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A Plan is the planner's reply.
type Plan struct {
	Spec     string
	Criteria critic.List
	Slices   []Slice
	Commands Commands
}

// Commands is how to set up, test, verify and start the project.
type Commands struct {
	Setup  string
	Test   Lines
	Start  string
	Verify Lines
}

// Lines is commands that run one after the other, each whatever became of the last.
type Lines []string

func (l Lines) String() string { return strings.Join(l, "; ") }

// UnmarshalJSON also takes a single command.
func (l *Lines) UnmarshalJSON(data []byte) error { return (*critic.List)(l).UnmarshalJSON(data) }

// A Slice is one commit's worth of behaviour. The zero Slice stands for the whole branch.
type Slice struct {
	Number int `json:"-"`
	Title  string
	// Criteria counts from 1.
	Criteria []critic.Number
}

// step names one of the slice's steps: red, green or review.
func (s Slice) step(name string) string {
	if s.Number == 0 {
		return "last-" + name
	}
	return fmt.Sprintf("slice-%d-%s", s.Number, name)
}

// isSkeleton reports whether the slice is a product's walking skeleton.
func (s Slice) isSkeleton(kind Kind) bool { return kind == Product && s.Number == 1 }

// readPlan reads a planner's reply, and puts the user's own commands over it. Its error is addressed to the planner.
func readPlan(reply string, users Commands) (Plan, error) {
	var p Plan
	if err := critic.JSON(reply, &p); err != nil {
		return Plan{}, err
	}

	c := &p.Commands
	c.Setup = cmp.Or(users.Setup, strings.TrimSpace(c.Setup))
	c.Test = slices.DeleteFunc(c.Test, isBlank)
	if len(users.Test) > 0 {
		c.Test = users.Test
	}
	c.Verify = slices.DeleteFunc(c.Verify, isBlank)
	if len(users.Verify) > 0 {
		c.Verify = users.Verify
	}

	for i := range p.Slices {
		p.Slices[i].Number = i + 1
		p.Slices[i].Title = text.Line(p.Slices[i].Title, 72)
	}
	return p, p.check()
}

// planOf returns the plan that a journal entry settled on.
func planOf(e stage.Entry, users Commands) (Plan, error) {
	p, err := readPlan(e.Body, users)
	if len(users.Verify) == 0 {
		for _, v := range e.Verdicts {
			p.drop(v.Dropped)
		}
	}
	return p, err
}

// drop takes verify commands out of the plan.
func (p *Plan) drop(lines []string) {
	isDropped := func(line string) bool { return slices.Contains(lines, line) }
	p.Commands.Verify = slices.DeleteFunc(p.Commands.Verify, isDropped)
}

// check returns all that is wrong with a plan, a sentence each.
func (p Plan) check() error {
	var problems []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format+".", args...))
		}
	}
	need(!isBlank(p.Spec) && len(p.Criteria) > 0, "it needs a spec and criteria")
	need(len(p.Commands.Test) > 0, "it needs a test command")

	covered := map[int]bool{}
	for _, s := range p.Slices {
		need(s.Title != "", "slice %d needs a title", s.Number)
		for _, n := range s.Criteria {
			covered[int(n)] = true
			need(n >= 1 && int(n) <= len(p.Criteria), "slice %d names criterion %d, which does not exist", s.Number, n)
		}
	}

	for i := range p.Criteria {
		need(covered[i+1], "no slice covers criterion %d", i+1)
	}
	return errors.Join(problems...)
}

// page writes out the plan for a request.
func (p Plan) page(request string) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n", text.Cell(Title(request)))
	fmt.Fprintf(&page, "## Spec\n\n%s\n\n## Acceptance criteria\n\n", strings.TrimSpace(p.Spec))
	for i, criterion := range p.Criteria {
		fmt.Fprintf(&page, "%d. %s\n", i+1, criterion)
	}

	page.WriteString("\n## Slices\n\n")
	for _, s := range p.Slices {
		numbers := strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Criteria), "[]"), " ", ", ")
		fmt.Fprintf(&page, "%d. %s (criteria: %s)\n", s.Number, s.Title, cmp.Or(numbers, "none"))
	}

	page.WriteString("\n## Commands\n\n")
	list := func(purpose string, lines ...string) {
		for _, line := range slices.DeleteFunc(slices.Clone(lines), isBlank) {
			fmt.Fprintf(&page, "- %s: `%s`\n", purpose, line)
		}
	}
	list("Set up", p.Commands.Setup)
	list("Test", p.Commands.Test...)
	list("Verify", p.Commands.Verify...)
	list("Start", p.Commands.Start)
	return page.String()
}
