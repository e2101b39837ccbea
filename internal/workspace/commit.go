package workspace

// This file takes judged work through the user's commit hooks, at no cost of another worker.
//
// What a hook fixes is judged again and committed again, so the tree that lands is always one that was judged. A
// subject that the commit-msg hook refuses is worded again. No hook is ever skipped.

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"loopty/internal/git"
	"loopty/internal/journal"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// mostFixes allows for two formatters, of which the second changes what the first wrote.
const mostFixes = 2

// A Committer is an iteration's work on its way to the branch.
type Committer struct {
	Work *Workspace
	// Entry has the subject, which may be changed, and gets the tree that was last judged.
	Entry *stage.Entry
	// Merge is a second parent, or "".
	Merge string
	// HasBody is set if an agent wrote the entry's words to explain the work, so that the message should have them.
	HasBody bool
	// Judge judges the working files again.
	Judge func(context.Context) (passes bool, err error)
	// Reword, if set, tells the agent that wrote the subject what the hook said, and has it write another.
	Reword func(ctx context.Context, complaint string) error

	// made is loopty's commit while that is on the branch.
	made  string
	fixes int
	// wordings holds the subjects that loopty has yet to try. It is nil until they are needed.
	wordings []string
}

// Make returns the commit that put the work on the branch. If there is none, either the error says why, which may be
// a *git.Refusal, or the entry's verdicts do.
func (c *Committer) Make(ctx context.Context) (commit string, err error) {
	w := c.Work
	defer w.Exclude()

	for again := true; again && err == nil; {
		if err := w.Progress.Committing(); err != nil {
			return "", err
		}

		parent, judged, base := w.Head(), w.Tree(), c.Entry.Base
		err = w.Commit(ctx, c.message(), c.Merge)
		if w.Head() != parent {
			c.made, c.Entry.Base = w.made, base // A person may have built on it already.
		}

		refusal, refused := errors.AsType[*git.Refusal](err)
		switch {
		case refused:
			again, err = c.afterRefusal(ctx, refusal, judged)
		case errors.Is(err, git.ErrHeadMoved):
			again, err = c.afterPerson(ctx, err)
		case err == nil:
			again, err = c.afterCommit(ctx, parent, judged)
		}
	}
	return c.made, err
}

// message is headed by the entry's subject as it now is.
func (c *Committer) message() string {
	e := c.Entry
	message := e.Subject + "\n\n"
	if body := journal.CommitBody(*e); body != "" && c.HasBody {
		message += body + "\n\n"
	}
	if failed := e.Failed(); failed.Result != "" {
		message += fmt.Sprintf("Loopty-Failing: %s: %s\n", failed.Check, text.Line(failed.Summary, 200))
	}
	return message + IterationTrailer(e.Iteration)
}

// afterPerson judges the work again on top of a commit that a person made first.
func (c *Committer) afterPerson(ctx context.Context, failure error) (again bool, err error) {
	w := c.Work
	before := w.Head()
	if _, err := w.NeedsRecheck(); err != nil {
		return false, err
	}

	if wasAHook := w.Head() == before; wasAHook || c.Merge != "" {
		return false, failure
	}
	if !w.Carrying() {
		return false, nil // Their commit has all of the work.
	}
	return c.judge(ctx)
}

func (c *Committer) afterRefusal(ctx context.Context, refusal *git.Refusal, judged string) (again bool, err error) {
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

func (c *Committer) afterCommit(ctx context.Context, parent, judged string) (again bool, err error) {
	w := c.Work
	if err := w.undoNewFiles(judged); err != nil {
		return false, err
	}

	leftUnstaged := w.Carrying() && w.Tree() != judged
	if leftUnstaged && c.fixes < mostFixes {
		if err := c.takeBack(parent); err != nil || c.made != "" {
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

	// A person who commits during the checks builds on this commit, whose own base stays what it was.
	base := c.Entry.Base
	passes, err := c.judge(ctx)
	c.Entry.Base = base
	if passes || err != nil {
		return false, err
	}
	return false, c.takeBack(parent)
}

// undoNewFiles takes out the files that appeared under the hooks, and that none of them staged. They are no fix of
// the work, but a hook's litter or a person's.
func (w *Workspace) undoNewFiles(judged string) error {
	if !w.Carrying() {
		return nil
	}

	unstaged, err := w.repo.Differing(w.base, w.tree)
	if err != nil {
		return err
	}
	unjudged, _, err := splitByTree(w.repo, unstaged, judged)
	if err != nil {
		return err
	}
	fresh, _, err := splitByTree(w.repo, unjudged, w.base)
	if err != nil {
		return err
	}
	return w.undoPaths(w.base, fresh, "the commit hooks")
}

// takeBack takes loopty's commit off the branch, unless a person has built on it.
func (c *Committer) takeBack(parent string) error {
	w := c.Work
	if head, _ := w.repo.Head(); head != c.made {
		w.Progress.Warn("%s has not passed the checks as the hook left it, but stays, since the branch has moved on",
			text.ShortCommit(c.made))
		return nil
	}

	c.made = ""
	return w.TakeBack(parent)
}

func (c *Committer) judgeFix(ctx context.Context) (passes bool, err error) {
	c.fixes++
	c.Work.Progress.Say("a commit hook changed files, so they are checked and committed again")
	return c.judge(ctx)
}

func (c *Committer) judge(ctx context.Context) (passes bool, err error) {
	passes, err = c.Judge(ctx)
	if passes {
		c.Entry.Tree = c.Work.Tree()
	}
	return passes, err
}

// reword gives the entry its next subject: the agent's second try, and then loopty's own.
// It returns the refusal when none is left.
func (c *Committer) reword(ctx context.Context, refusal *git.Refusal) error {
	e := c.Entry
	if ask := c.Reword; ask != nil {
		c.Reword = nil
		c.Work.Progress.Say("the commit-msg hook refused the subject, so the wrap-up is asked for another")
		return ask(ctx, refusal.Output)
	}

	// As a warning, the complaint reaches the next worker, whose first line may be the next subject.
	if c.wordings == nil {
		c.Work.Progress.Warn("the commit-msg hook refused the subject %q: %s", e.Subject, text.Line(refusal.Output, 400))
		c.wordings = append(OtherWordings(e.Subject, e.Role, c.Work.Branch()), e.Subject)
	}

	e.Subject, c.wordings = c.wordings[0], c.wordings[1:]
	if isTheFirstAgain := len(c.wordings) == 0; isTheFirstAgain {
		return refusal
	}
	return nil
}

var (
	conventionalType = regexp.MustCompile(`^[a-z]+(\([^)]*\))?!?: `)
	ticketKey        = regexp.MustCompile(`\b[A-Z][A-Z0-9]+-\d+\b`)
)

// OtherWordings returns a subject in the forms that commit-msg hooks usually ask for: Conventional Commits,
// the ticket that the branch names, and a short plain line. The role is that of the work, or "".
func OtherWordings(subject string, role stage.Role, branch string) []string {
	kind := "chore"
	switch role {
	case stage.Red:
		kind = "test"
	case stage.Green:
		kind = "feat"
	case stage.Fix:
		kind = "fix"
	case stage.Docs:
		kind = "docs"
	}

	words := strings.TrimRight(conventionalType.ReplaceAllString(subject, ""), ". ")
	lower, upper := withFirst(unicode.ToLower, words), withFirst(unicode.ToUpper, words)

	wordings := []string{text.Line(kind+": "+lower, 72), text.Line(kind+"(loopty): "+lower, 72)}
	if key := ticketKey.FindString(branch); key != "" {
		for _, form := range []string{"%s: %s", "%s %s", "[%s] %s"} {
			wordings = append(wordings, text.Line(fmt.Sprintf(form, key, upper), 72))
		}
	}
	wordings = append(wordings, text.Line(upper, 48))
	return slices.DeleteFunc(wordings, func(wording string) bool { return wording == subject })
}

func withFirst(change func(rune) rune, words string) string {
	runes := []rune(words)
	if len(runes) > 0 {
		runes[0] = change(runes[0])
	}
	return string(runes)
}

// CommitOwn makes a commit whose message loopty wrote, with another subject if the commit-msg hook asks for one.
func (w *Workspace) CommitOwn(message string, commit func(message string) error) error {
	subject, rest, _ := strings.Cut(message, "\n")

	err := commit(message)
	for _, wording := range OtherWordings(subject, "", w.Branch()) {
		if refusal, refused := errors.AsType[*git.Refusal](err); !refused || !refusal.IsOfMessage() {
			break
		}
		err = commit(wording + "\n" + rest)
	}
	return err
}
