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
	Brief, Diff, DiffFile string
	DiffBytes             int64
	Criteria              int
	Throwaway, NoCode     bool
	Unattended            bool
}

func (o Options) judge(ctx context.Context, change stage.Change) (v stage.Verdict, err error) {
	call := stage.Call{Role: stage.Review, Model: o.Model}
	p := prompt{Criteria: o.Criteria, Throwaway: o.Throwaway, NoCode: o.NoCode, Unattended: o.Unattended}
	if p.Brief, err = o.Brief(change); err != nil {
		return v, err
	}
	if change.Base, err = o.Repo.TreeOf(cmp.Or(o.Base, change.Base)); err != nil {
		return v, err
	}
	diffFile := o.Tools.Scratch("review.diff")
	if o.Throwaway {
		dir, remove, err := o.Tools.Checkout(ctx, change.Tree)
		if err != nil {
			return v, err
		}
		defer remove()
		// Tracked journals hold the builder's reasoning, and so do the logs beside the scratch file.
		if err := o.removeRecords(dir, change.Tree); err != nil {
			return v, err
		}
		call.Dir, diffFile = dir, filepath.Join(dir, ".git", "review.diff")
	}
	if !o.NoCode {
		if err := o.addDiff(&p, change, diffFile); err != nil {
			return v, err
		}
	}
	if call.Prompt, err = o.Tools.Template("review", template, p); err != nil {
		return v, err
	}
	return o.ask(ctx, call, change)
}

var recordPath = regexp.MustCompile(`^(.*/)?\.loopty/(journal/|runs/|last-run-summary\.md$)`)

func (o Options) removeRecords(checkout, tree string) error {
	files, err := o.Repo.Files(tree)
	for _, file := range files {
		if record := recordPath.FindString(file); record != "" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(checkout, record)))
		}
	}
	return err
}

// addDiff puts the diff into the prompt, or leaves it whole in a file if it is too large.
func (o Options) addDiff(p *prompt, change stage.Change, file string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(o.Repo.Patch(f, change.Base, change.Tree), f.Close()); err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if p.DiffBytes = info.Size(); p.DiffBytes > maxInline {
		p.DiffFile = file
		return nil
	}
	diff, err := os.ReadFile(file)
	if len(diff) > 0 {
		p.Diff = text.Fence(strings.ToValidUTF8(string(diff), "\ufffd"))
	}
	return err
}

// ask sends an unusable reply back once.
func (o Options) ask(ctx context.Context, call stage.Call, change stage.Change) (stage.Verdict, error) {
	for retried := false; ; retried = true {
		reply, err := o.Tools.Ask(ctx, call)
		if err != nil {
			return stage.Verdict{}, err
		}
		v, problem := read(reply, o.Criteria)
		if problem == nil && !o.NoCode {
			problem = o.locate(v.Findings, change, cmp.Or(call.Dir, o.Repo.Root))
		}
		if problem == nil {
			if v.Result == stage.Ask && o.Unattended {
				v = asRejection(v)
			}
			if v.Result == stage.Fail {
				v.Output = fixes(v)
			}
			return v, nil
		}
		if retried {
			return stage.Verdict{}, stage.Stopf(stage.AgentError, "the critic's reply was unusable twice: %s", text.Line(problem.Error(), 500)).
				Hintf("read it with loopty logs, then run the same command again, perhaps with --role-model review=MODEL")
		}
		call.Prompt += fmt.Sprintf("\n# Your last reply was unusable\n\n%s\n\nWhy: %s\n\nReply again, in full.\n",
			text.Fence(text.Clip(reply, 16<<10)), text.Clip(problem.Error(), 4<<10))
	}
}

func asRejection(unclear stage.Verdict) stage.Verdict {
	v := stage.Verdict{Result: stage.Fail, Summary: "rejected as unclear: " + unclear.Summary, Criteria: unclear.Criteria, Findings: unclear.Findings}
	for _, question := range unclear.Questions {
		v.Findings = append(v.Findings, stage.Finding{Severity: stage.Major, Evidence: "unclear: " + question, Fix: "choose the simplest reading, and write it down"})
	}
	return v
}

// locate holds each serious finding to a line of the judged tree, or of a file that the change deleted.
func (o Options) locate(findings []stage.Finding, change stage.Change, root string) error {
	var problems []error
	for i := range findings {
		f := &findings[i]
		if f.File = strings.TrimSpace(f.File); f.File != "" {
			f.File = path.Clean(strings.TrimPrefix(f.File, root+"/"))
		}
		if !serious(*f) {
			continue
		}
		if f.File == "" || f.Line < 1 {
			problems = append(problems, fmt.Errorf("finding %d is a %s without a file and a line", i+1, f.Severity))
			continue
		}
		content, err := o.Repo.Show(change.Tree + ":" + f.File)
		if err != nil {
			content, err = o.Repo.Show(change.Base + ":" + f.File)
		}
		if lines := 1 + bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n")); err != nil {
			problems = append(problems, fmt.Errorf("finding %d cites %q, and no such file exists", i+1, f.File))
		} else if f.Line > lines {
			problems = append(problems, fmt.Errorf("finding %d cites line %d of %q, which has %s", i+1, f.Line, f.File, text.Count(lines, "line")))
		}
	}
	return errors.Join(problems...)
}
