// Package clean runs a run's commands in a clean checkout, where no ignored file, untracked file, empty folder or
// old build can help them.
//
// A failure there proves little by itself, since the project may need files that only --setup can supply. So the
// work is blamed only if the same command passes on the commit that the work started from. If it fails there too,
// loopty cannot tell, and warns.
package clean

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loopty/internal/check"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/ui"
)

// Name is the check's name.
const Name = "clean"

// The values of --clean-check that turn it on.
const (
	AtEnd      = "end"
	EachCommit = "each"
)

// A Checker judges trees in clean checkouts.
type Checker struct {
	Repo     *git.Repo
	Progress check.Progress
	// Checkouts supplies the folders.
	Checkouts *Checkouts
	// Verify and Until are the commands.
	Verify []check.Command
	Until  []check.Command
	// File keeps the state for the next invocation.
	File string

	state state
	// atStart says whether each command passes on the starting commit, or on any later tree.
	atStart map[string]bool
	// judged holds the verdicts on the last tree, so that no command runs twice on it.
	judged struct {
		tree     string
		verdicts map[string]stage.Verdict
	}
	// warned lists the commands about which the user knows that loopty cannot tell.
	warned []string
}

// state outlasts an invocation until its work has been cleared. Without it, running the same command again would
// take the faulty commit for the start, and let it through.
type state struct {
	// Start is the commit, or under --no-commit the tree, from before the work.
	Start string `yaml:"start"`
	// Since is when the work began.
	Since time.Time `yaml:"since"`
	// Landed is set while there is work on the branch that has not been cleared.
	Landed bool `yaml:"landed"`
	// Fault is what the last check at an ending found, if it blamed the work.
	Fault string `yaml:"fault,omitempty"`
}

// Begin notes the commit that the run starts from, unless an earlier invocation left work that is not cleared.
func (c *Checker) Begin(start string) {
	c.atStart = map[string]bool{}

	err := check.LoadState(c.File, &c.state)
	if err != nil || !c.state.Landed || !c.leadsTo(start) {
		// File systems round a file's time down.
		c.state = state{Start: start, Since: time.Now().Add(-time.Second)}
	}
}

// leadsTo reports whether the work on record is still on the way to the given start.
func (c *Checker) leadsTo(start string) bool {
	if c.Repo.Resolve(c.state.Start+"^{commit}") == "" {
		return c.Repo.Resolve(c.state.Start+"^{tree}") != ""
	}

	return c.Repo.IsAncestor(c.state.Start, start)
}

// Landed records that work has reached the branch.
func (c *Checker) Landed() error {
	if c.state.Landed {
		return nil
	}

	c.state.Landed = true

	return check.SaveState(c.File, c.state)
}

// Each is the check that holds every commit to the verify commands.
func (c *Checker) Each() stage.Check {
	judge := func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
		// The start goes first, so that the one checkout only ever moves forward.
		if err := c.tryStart(ctx, c.Verify); err != nil {
			return stage.Verdict{}, err
		}

		return c.judge(ctx, change.Tree, c.Verify)
	}

	return stage.Check{Name: Name, Judge: judge}
}

// IsDue reports whether there is work on the branch that has not been cleared.
func (c *Checker) IsDue() bool { return c.state.Landed }

// End is the check that judges the branch's tree by all of the commands, before the run ends well.
func (c *Checker) End() stage.Check { return stage.Check{Name: Name, Judge: c.judgeEnd} }

func (c *Checker) judgeEnd(ctx context.Context, change stage.Change) (stage.Verdict, error) {
	verdict, err := c.judge(ctx, change.Tree, slices.Concat(c.Verify, c.Until))
	if err != nil {
		return verdict, err
	}

	c.state.Landed = false
	c.state.Fault = ""

	if verdict.Result != stage.Pass {
		c.state.Landed = true
		c.state.Fault = text.Clip(ui.Safe(verdict.Summary+"\n"+verdict.Output), 3<<10)
	}

	return verdict, check.SaveState(c.File, c.state)
}

// Section is what a work prompt says of a fault that is not known to be fixed. It is empty if there is none.
func (c *Checker) Section() string {
	if c.state.Fault == "" {
		return ""
	}

	return "\n# What a clean checkout last showed\n\nThe run cannot end well until this is fixed. " +
		"It is checked again at the end.\n\n" + text.Fence(c.state.Fault) + "\n"
}

// Passed reports whether there are commands of that name, and all were seen to pass on the tree in a clean checkout.
func (c *Checker) Passed(name, tree string) bool {
	commands := c.Verify
	if name == check.UntilName {
		commands = c.Until
	}

	failed := func(command check.Command) bool { return c.judged.verdicts[command.Line].Result != stage.Pass }

	return len(commands) > 0 && c.judged.tree == tree && !slices.ContainsFunc(commands, failed)
}

func (c *Checker) judge(ctx context.Context, tree string, commands []check.Command) (stage.Verdict, error) {
	if err := c.tryTree(ctx, tree, commands); err != nil {
		return stage.Verdict{}, err
	}

	var passed []string

	for _, command := range commands {
		verdict := c.judged.verdicts[command.Line]
		if verdict.Result == stage.Pass {
			c.atStart[command.Line] = true
			passed = append(passed, verdict.Summary)

			continue
		}

		if _, known := c.atStart[command.Line]; !known {
			if err := c.tryStart(ctx, commands); err != nil {
				return stage.Verdict{}, err
			}
		}

		if c.atStart[command.Line] {
			return c.blame(verdict, tree)
		}

		if err := c.cannotTell(command, verdict, tree); err != nil {
			return stage.Verdict{}, err
		}
	}

	if len(passed) == 0 {
		return stage.Verdict{Result: stage.Pass, Summary: "a clean checkout could not confirm the work"}, nil
	}

	return stage.Verdict{Result: stage.Pass, Summary: "in a clean checkout, " + strings.Join(passed, "; ")}, nil
}

// tryTree runs the commands on a tree, unless all of them have been run there.
func (c *Checker) tryTree(ctx context.Context, tree string, commands []check.Command) error {
	isNew := func(command check.Command) bool { return c.judged.verdicts[command.Line].Result == "" }
	if tree == c.judged.tree && !slices.ContainsFunc(commands, isNew) {
		return nil
	}

	verdicts, err := c.Checkouts.run(ctx, tree, commands)
	if err != nil {
		return err
	}

	c.judged.tree = tree
	c.judged.verdicts = verdicts

	return nil
}

// tryStart finds out which commands pass on the starting commit, unless that is known.
func (c *Checker) tryStart(ctx context.Context, commands []check.Command) error {
	isNew := func(command check.Command) bool {
		_, known := c.atStart[command.Line]

		return !known
	}

	if !slices.ContainsFunc(commands, isNew) {
		return nil
	}

	verdicts, err := c.Checkouts.run(ctx, c.state.Start, commands)
	if err != nil {
		return err
	}

	for line, verdict := range verdicts {
		c.atStart[line] = c.atStart[line] || verdict.Result == stage.Pass
	}

	return nil
}

// blame is the verdict on work that passes only in the run's own folder.
func (c *Checker) blame(failed stage.Verdict, tree string) (stage.Verdict, error) {
	likely, err := c.suspects(tree, failed.Output)
	if err != nil {
		return stage.Verdict{}, err
	}

	summary := "in a clean checkout, " + failed.Summary + "; it passed there before this work"
	explanation := "The work leans on something that is not in the commit, such as an ignored or untracked file, " +
		"an empty folder or an old build. Change the work or .gitignore so that a fresh clone has all that it needs.\n"

	if len(likely) > 0 {
		summary += ", so it may need " + text.List(likely[:min(len(likely), 3)])
		explanation += "These are in the working folder and not in the commit:\n  " + strings.Join(likely, "\n  ") + "\n"
	}

	return stage.Verdict{Result: stage.Fail, Summary: summary, Output: explanation + "\n" + failed.Output}, nil
}

// cannotTell warns once about a command that fails in a clean checkout with or without the work.
func (c *Checker) cannotTell(command check.Command, failed stage.Verdict, tree string) error {
	if slices.Contains(c.warned, command.Line) {
		return nil
	}

	c.warned = append(c.warned, command.Line)

	likely, err := c.suspects(tree, failed.Output)
	if err != nil {
		return err
	}

	warning := fmt.Sprintf("in a clean checkout, %s. It fails there on the starting commit too, so loopty cannot tell "+
		"whether the work is complete. If a fresh clone needs preparing, pass --setup CMD", failed.Summary)
	if len(likely) > 0 {
		warning += ". These are not in the commit, and are new or named by the failure: " + text.List(likely)
	}

	c.Progress.Warn("%s", warning)

	return nil
}
