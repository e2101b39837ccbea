// Package critic is the check in which a fresh agent reviews a change, and the checks on that agent.
package critic

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Name is the check's name in verdicts.
const Name = "critic"

// ErrUnusable is joined to the Stop of a critic that gave no usable verdict.
var ErrUnusable = errors.New("no usable verdict")

// maxInline is the largest diff that goes into the prompt itself: about 35,000 tokens.
const maxInline = 128 << 10

//go:embed review.md
var template string

// Options says what a critic judges, and where.
type Options struct {
	Tools stage.Tools
	Repo  *git.Repo
	// Brief returns what to judge against: the goal, a spec or a plan, with any extra instructions.
	Brief func(stage.Change) (string, error)
	// Criteria is how many criteria an acceptance must have a verdict for.
	Criteria int
	// Base is the commit to diff from; empty is the change's own base.
	Base string
	// Model is the flow's preference.
	Model string
	// Throwaway has the critic work in a fresh checkout, where it may run the tests and the program.
	Throwaway bool
	// NoCode is for judging a plan: there is no diff, and findings need no file and line.
	NoCode bool
	// Unattended makes a rejection of "unclear", so that the author settles the questions and the run goes on.
	Unattended bool
}

// New returns the check. Accept is Pass, reject is Fail and unclear is Ask.
func New(o Options) stage.Check { return stage.Check{Name: Name, Judge: o.judge} }

// prompt is what the template sees.
type prompt struct {
	Brief string
	// Diff is the diff in a code fence. One that is too large is in DiffFile instead.
	Diff      string
	DiffFile  string
	DiffBytes int64

	// The rest is as in Options.
	Criteria   int
	Throwaway  bool
	NoCode     bool
	Unattended bool
}

func (o Options) judge(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	base, err := o.Repo.TreeOf(cmp.Or(o.Base, change.Base))
	if err != nil {
		return stage.Verdict{}, fmt.Errorf("finding what to review against: %w", err)
	}
	brief, err := o.Brief(change)
	if err != nil {
		return stage.Verdict{}, err
	}
	change.Base = base

	call := stage.Call{Role: stage.Review, Model: o.Model}
	diffFile := o.Tools.Scratch("review.diff")
	if o.Throwaway {
		dir, remove, err := o.Tools.Checkout(ctx, change.Tree)
		if err != nil {
			return stage.Verdict{}, err
		}
		defer remove()

		// Tracked journals hold the builder's reasoning, and so do the logs beside the scratch file.
		if err := o.removeRecords(dir, change.Tree); err != nil {
			return stage.Verdict{}, fmt.Errorf("hiding the journals from the critic: %w", err)
		}
		call.Dir = dir
		diffFile = filepath.Join(dir, ".git", "review.diff")
	}

	p := prompt{Brief: brief, Criteria: o.Criteria, Throwaway: o.Throwaway, NoCode: o.NoCode, Unattended: o.Unattended}
	if !o.NoCode {
		if err := o.addDiff(&p, change, diffFile); err != nil {
			return stage.Verdict{}, fmt.Errorf("writing the diff for the critic: %w", err)
		}
	}

	call.Prompt, err = o.Tools.Template("review", template, p)
	if err != nil {
		return stage.Verdict{}, err
	}
	return o.ask(ctx, call, change)
}

var recordPath = regexp.MustCompile(`^(.*/)?\.loopty/(journal/|runs/|last-run-summary\.md$)`)

func (o Options) removeRecords(checkout, tree string) error {
	files, err := o.Repo.Files(tree)
	if err != nil {
		return err
	}

	for _, file := range files {
		record := recordPath.FindString(file)
		if record == "" {
			continue
		}
		if err := os.RemoveAll(filepath.Join(checkout, record)); err != nil {
			return err
		}
	}
	return nil
}

// addDiff puts the diff into the prompt, or leaves it whole in a file if it is too large.
func (o Options) addDiff(p *prompt, change stage.Change, file string) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = o.Repo.Patch(out, change.Base, change.Tree)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}

	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	p.DiffBytes = info.Size()
	if p.DiffBytes > maxInline {
		p.DiffFile = file
		return nil
	}

	diff, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if len(diff) > 0 {
		p.Diff = text.Fence(strings.ToValidUTF8(string(diff), "\ufffd"))
	}
	return nil
}

// ask sends an unusable reply back once.
func (o Options) ask(ctx context.Context, call stage.Call, change stage.Change) (stage.Verdict, error) {
	var problem error
	for range 2 {
		reply, err := o.Tools.Ask(ctx, call)
		if err != nil {
			return stage.Verdict{}, err
		}

		var v stage.Verdict
		v, problem = o.verdictOf(reply, change, cmp.Or(call.Dir, o.Repo.Root))
		if problem == nil {
			return v, nil
		}
		call.Prompt += fmt.Sprintf("\n# Your last reply was unusable\n\n%s\n\nWhy: %s\n\nReply again, in full.\n",
			text.Fence(text.Clip(reply, 16<<10)), text.Clip(problem.Error(), 4<<10))
	}

	stop := stage.Stopf(stage.AgentError, "the critic's reply was unusable twice: %s", text.Line(problem.Error(), 500))
	stop = stop.Hintf(
		"read it with loopty logs, then run the same command again, perhaps with --role-model review=MODEL")
	return stage.Verdict{}, errors.Join(stop, ErrUnusable)
}

// verdictOf reads the reply of a critic that worked in the folder root. Its error is addressed to the critic.
func (o Options) verdictOf(reply string, change stage.Change, root string) (stage.Verdict, error) {
	v, err := read(reply, o.Criteria)
	if err != nil {
		return v, err
	}
	if !o.NoCode {
		if err := o.locate(v.Findings, change, root); err != nil {
			return v, err
		}
	}

	if v.Result == stage.Ask && o.Unattended {
		for _, question := range v.Questions {
			v.Findings = append(v.Findings, stage.Finding{
				Severity: stage.Major,
				Evidence: "unclear: " + question,
				Fix:      "choose the simplest reading, and write it down",
			})
		}
		v.Result = stage.Fail
		v.Summary = "rejected as unclear: " + v.Summary
		v.Questions = nil
		v.Opening = ""
	}

	// A critic that could run the work, and tested none of it, has shown nothing.
	couldTest := o.Throwaway && !o.NoCode
	testedNothing := len(v.Criteria) > 0 && count(v, Untested) == len(v.Criteria)
	if v.Result == stage.Pass && couldTest && testedNothing {
		v.Result = stage.Fail
		v.Summary = `rejected, since "accept" stood beside no criterion that was tested: ` + tally(v)
	}

	if v.Result == stage.Fail {
		v.Output = fixes(v)
	}
	return v, nil
}

// locate makes each finding's path start at the repository's root, and holds the serious ones to a real line.
func (o Options) locate(findings []stage.Finding, change stage.Change, root string) error {
	var problems []error
	for i := range findings {
		f := &findings[i]
		f.File = strings.TrimSpace(f.File)
		if f.File != "" {
			f.File = path.Clean(strings.TrimPrefix(f.File, root+"/"))
		}

		if !Serious(*f) {
			continue
		}

		// It may cite a file that the change deleted.
		content, err := o.Repo.Show(change.Tree + ":" + f.File)
		if err != nil {
			content, err = o.Repo.Show(change.Base + ":" + f.File)
		}
		lines := 1 + bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n"))

		switch {
		case f.File == "" || f.Line < 1:
			problems = append(problems, fmt.Errorf("finding %d is a %s without a file and a line", i+1, f.Severity))
		case err != nil:
			problems = append(problems, fmt.Errorf("finding %d cites %q, and no such file exists", i+1, f.File))
		case f.Line > lines:
			problems = append(problems,
				fmt.Errorf("finding %d cites line %d of %q, which has %s", i+1, f.Line, f.File, text.Count(lines, "line")))
		}
	}
	return errors.Join(problems...)
}

// The rest of this file is the review that comes before a run may end on an agent's word.

//go:embed done.md
var doneTemplate string

// A Claim is an agent's word, or a finished plan's, that a goal is met.
type Claim struct {
	Goal string
	// Criteria holds what the goal's plan asks of the whole, beside its tasks.
	Criteria []string
	// Notes is the section of a prompt that holds the user's notes, or "".
	Notes string
}

// Done returns the check that holds a whole change against the whole goal.
//
// The work is on the branch by then, and each rejection costs another iteration. So only an unmet criterion or a
// blocker fails it, whatever else the reviewer would like.
func Done(tools stage.Tools, repo *git.Repo, claim Claim) stage.Check {
	brief := func(stage.Change) (string, error) { return tools.Template("done", doneTemplate, claim) }
	reviewer := Options{Tools: tools, Repo: repo, Brief: brief, Unattended: true}

	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		v, err := reviewer.judge(ctx, change)
		if err != nil || v.Result == stage.Pass {
			return v, err
		}
		if found := obstacles(v); len(found) > 0 {
			v.Summary = "the goal is not met: " + text.List(found)
			return v, nil
		}

		v.Result = stage.Pass
		v.Summary = "accepted, with no unmet criterion and no blocker: " + tally(v)
		v.Output = ""
		return v, nil
	}
	return stage.Check{Name: Name, Judge: judge}
}

// obstacles names a review's unmet criteria and blockers.
func obstacles(v stage.Verdict) []string {
	var found []string
	for _, c := range v.Criteria {
		if c.Verdict == Unmet {
			found = append(found, text.Line(c.Criterion, 120))
		}
	}
	for _, f := range v.Findings {
		if f.Severity == stage.Blocker {
			found = append(found, text.Line(stage.Locate(f), 120))
		}
	}
	return found
}
