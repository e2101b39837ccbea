// Package land takes judged work through the user's commit hooks, at no cost of another worker.
//
// What a hook fixes is judged again and committed again, so the tree that lands is always one that was judged.
// A subject that the commit-msg hook refuses is worded again. No hook is ever skipped.
package land

import (
	"context"
	"errors"

	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// mostFixes allows for two formatters, of which the second changes what the first wrote.
const mostFixes = 2

// A Commit is an iteration's work on its way to the branch.
type Commit struct {
	Work *workspace.Workspace
	// Entry has the subject, which may be changed, and gets the tree that was last judged.
	Entry *stage.Entry
	// Merge is a second parent, or "".
	Merge string
	// Message returns the whole message, headed by the entry's subject as it then is.
	Message func() string
	// Judge judges the working files again.
	Judge func(context.Context) (passes bool, err error)
	// Reword, if set, tells the agent that wrote the subject what the hook said, and has it write another.
	Reword func(ctx context.Context, complaint string) error

	fixes int
	// wordings holds the subjects that loopty has yet to try. It is nil until they are needed.
	wordings []string
}

// Make reports whether the work is on the branch. If not, either the error says why, which may be
// a *git.Refusal, or the entry's verdicts do.
func (c *Commit) Make(ctx context.Context) (landed bool, err error) {
	w := c.Work
	parent := w.Head()
	for again := true; again && err == nil; {
		if err := w.Progress.Committing(); err != nil {
			return false, err
		}

		judged := w.Tree()
		_, err = w.Commit(ctx, c.Message(), c.Merge)
		if refusal, refused := errors.AsType[*git.Refusal](err); refused {
			again, err = c.afterRefusal(ctx, refusal, judged)
		} else if err == nil {
			again, err = c.afterCommit(ctx, parent, judged)
		}
	}
	return w.Head() != parent, err
}

func (c *Commit) afterRefusal(ctx context.Context, refusal *git.Refusal, judged string) (again bool, err error) {
	if err := c.Work.Scan(); err != nil {
		return false, err
	}
	wasFixed := c.Work.Tree() != judged
	if wasFixed && c.fixes == mostFixes {
		return false, refusal
	}

	if refusal.IsOfMessage() {
		if err := c.reword(ctx, refusal); err != nil {
			return false, err
		}
	} else if !wasFixed {
		return false, refusal
	}

	if !wasFixed {
		return true, nil
	}
	return c.judgeFix(ctx)
}

func (c *Commit) afterCommit(ctx context.Context, parent, judged string) (again bool, err error) {
	w := c.Work
	leftUnstaged := w.Carrying() && w.Tree() != judged
	if leftUnstaged && c.fixes < mostFixes {
		if err := w.TakeBack(parent); err != nil {
			return false, err
		}
		return c.judgeFix(ctx)
	}

	// A hook that never settles, or that changes only what is staged, leaves files that differ from the commit.
	kept, err := w.DropCarried(c.Entry.Iteration)
	if err != nil {
		return false, err
	}
	if kept != "" {
		w.Progress.Warn("a commit hook left files that differ from the commit; that is undone, and kept at %s", kept)
	}
	if w.Tree() == judged {
		return false, nil
	}

	passes, err := c.judge(ctx)
	if passes || err != nil {
		return false, err
	}
	return false, w.TakeBack(parent)
}

func (c *Commit) judgeFix(ctx context.Context) (passes bool, err error) {
	c.fixes++
	c.Work.Progress.Say("a commit hook changed files, so they are checked and committed again")
	return c.judge(ctx)
}

func (c *Commit) judge(ctx context.Context) (passes bool, err error) {
	passes, err = c.Judge(ctx)
	if passes {
		c.Entry.Tree = c.Work.Tree()
	}
	return passes, err
}

// reword gives the entry its next subject: the agent's second try, and then loopty's own.
// It returns the refusal when none is left.
func (c *Commit) reword(ctx context.Context, refusal *git.Refusal) error {
	e := c.Entry
	if ask := c.Reword; ask != nil {
		c.Reword = nil
		c.Work.Progress.Say("the commit-msg hook refused the subject, so the wrap-up is asked for another")
		return ask(ctx, refusal.Output)
	}

	// As a warning, the complaint reaches the next worker, whose first line may be the next subject.
	if c.wordings == nil {
		c.Work.Progress.Warn("the commit-msg hook refused the subject %q: %s", e.Subject, text.Line(refusal.Output, 400))
		c.wordings = append(workspace.OtherWordings(e.Subject, e.Role, c.Work.Branch()), e.Subject)
	}

	e.Subject, c.wordings = c.wordings[0], c.wordings[1:]
	if isTheFirstAgain := len(c.wordings) == 0; isTheFirstAgain {
		return refusal
	}
	return nil
}
