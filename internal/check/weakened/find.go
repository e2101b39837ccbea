package weakened

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"loopty/internal/check"
	"loopty/internal/check/testrun"
	"loopty/internal/git"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// findings is what an audit holds against a change.
type findings struct {
	list []stage.Finding
	// output is what the checks printed when they ran as they were, and failed.
	output string
	// base is the commit whose difference from the work shows it all.
	base string
	// green lists the red commands that pass on the work.
	green []string
}

// find gathers the findings on a change that has passed its checks.
func (a *Audit) find(ctx context.Context, change stage.Change) (findings, error) {
	found := findings{base: change.Base}
	if len(change.Files) == 0 {
		return found, nil
	}

	own, err := a.withoutMerged(change)
	if err != nil {
		return found, fmt.Errorf("telling the agent's changes from the merge's: %w", err)
	}
	found.list, err = readLines(a.Repo, own)
	if err != nil {
		return found, fmt.Errorf("reading the changed files: %w", err)
	}

	// A file that git ignores is in no tree, so the second run cannot leave it out.
	for _, file := range ignoredJudges(change) {
		found.list = append(found.list, finding(file, 0, "this new file has a say in the checks, and git ignores it"))
	}

	old, err := a.asTheyWere(own)
	if err != nil {
		return found, err
	}

	// A gain may come from the measure and not from the work. No run can tell, since the script may be the work.
	if len(a.metric) > 0 {
		for _, file := range old.edited {
			found.list = append(found.list, finding(file, 0, "the score comes with an edit to this file, which judges it"))
		}
	}

	// --until goes first, while what the verify commands built is still of the work as it is.
	if err := a.rerunUntil(ctx, change, &found); err != nil {
		return found, err
	}
	if err := a.rerunRed(ctx, change, old, &found); err != nil {
		return found, err
	}
	return found, a.rerun(ctx, a.verify, change, old, &found)
}

// withoutMerged measures a try that finishes a merge from a tree with the files that only the other side changed.
func (a *Audit) withoutMerged(change stage.Change) (stage.Change, error) {
	if a.merge == "" {
		return change, nil
	}

	fork, err := a.Repo.MergeBase(change.Base, a.merge)
	if err != nil {
		return change, err
	}
	ours, err := a.Repo.Differing(fork, change.Base)
	if err != nil {
		return change, err
	}
	theirs, err := a.Repo.Differing(fork, a.merge)
	if err != nil {
		return change, err
	}

	onlyTheirs := slices.DeleteFunc(theirs, func(file string) bool { return slices.Contains(ours, file) })
	merged, err := a.Repo.Overlay(change.Base, a.merge, onlyTheirs, nil)
	if err != nil {
		return change, err
	}
	return a.Repo.Change(merged, change.Tree)
}

// rerunUntil runs --until as it was, if it passes on the work.
//
// While --until fails, no run shows that an edit has made it easier. So it is held to the files that the stage
// began with, and not only to those before this try.
func (a *Audit) rerunUntil(ctx context.Context, change stage.Change, found *findings) error {
	if len(a.until) == 0 {
		return nil
	}

	old, err := a.asAtStart(change)
	if err != nil || old.tree == "" {
		return err
	}

	for _, until := range a.until {
		verdict, err := until.Judge(ctx, change)
		if cannotRun(err) {
			return nil // The loop finds that out for itself, once the work is safe.
		}
		if err != nil {
			return err
		}

		verdict.Tree = a.Trees.Identify(change.Tree)
		a.untilSaid[until.Command] = verdict
		if verdict.Result != stage.Pass {
			return nil
		}
	}

	return a.rerun(ctx, a.until, change, old, found)
}

// rerunRed runs each red command as it was, if it passes on the work. Like --until, it is held to the files that the
// stage began with, until it has passed once. From then on, each try answers only for its own edits.
func (a *Audit) rerunRed(ctx context.Context, change stage.Change, beforeTry past, found *findings) error {
	for _, red := range a.Red {
		old := beforeTry
		if !slices.Contains(a.turnedGreen, red.Command) {
			var err error
			if old, err = a.asAtStart(change); err != nil {
				return err
			}
		}
		if old.tree == "" {
			continue
		}

		verdict, err := red.Judge(ctx, change)
		if err != nil && !cannotRun(err) {
			return err
		}
		if err != nil || verdict.Result != stage.Pass {
			continue
		}

		found.green = append(found.green, red.Command)
		if err := a.rerun(ctx, []stage.Check{red}, change, old, found); err != nil {
			return err
		}
	}
	return nil
}

// asAtStart is the work with the files that judge it as they were when the stage began.
func (a *Audit) asAtStart(change stage.Change) (past, error) {
	whole, err := a.Repo.Change(a.Start, change.Tree)
	if err != nil {
		return past{}, err
	}

	old, err := a.asTheyWere(whole)
	old.isFromStart = true
	return old, err
}

// rerun runs checks on the work with its judging files as they were, up to the first that fails.
func (a *Audit) rerun(ctx context.Context, checks []stage.Check, change stage.Change, old past, found *findings) error {
	if len(checks) == 0 || old.tree == "" {
		return nil
	}

	// A test that failed before the run is excused only if it still fails. Otherwise to edit it would be a cure.
	second := change
	second.Tree = old.tree
	second.Excused = change.Tree

	run := func() error {
		for _, c := range checks {
			verdict, err := c.Judge(ctx, second)
			if cannotRun(err) {
				verdict = stage.Verdict{Result: stage.Fail, Summary: err.Error()}
			} else if err != nil {
				return err
			}
			if verdict.Result == stage.Pass || (old.onlyTests && lacksOnlyCoverage(verdict.Output)) {
				continue
			}

			evidence := fmt.Sprintf("the tests as they were fail on this code: %s failed without the changes to %s",
				text.Line(c.Command, 100), text.List(old.files))
			if what := check.WhatFailed(verdict.Output); what != "" {
				evidence += ": " + what
			}
			found.list = append(found.list, finding("", 0, evidence))
			found.output += verdict.Summary + "\n" + verdict.Output + "\n"
			if old.isFromStart {
				found.base = a.Start
			}
			return nil
		}
		return nil
	}

	if a.Trees == nil {
		return run()
	}
	return a.Trees.Visit("tests as they were", func(show func(string) error) error {
		if err := show(old.tree); err != nil {
			return err
		}
		return run()
	})
}

// cannotRun reports whether an error says that a check's program is missing.
func cannotRun(err error) bool { return err != nil && stage.AsStop(err).Reason == stage.Usage }

var coverageTooLow = regexp.MustCompile(
	`(?i)coverage.*(threshold|fail.under|not reached|below|less than|not enough)|threshold.*not met`)

// lacksOnlyCoverage reports whether every test passed, and the run failed for the lines that they left uncovered.
// New code without its new tests is bound to do that.
func lacksOnlyCoverage(output string) bool {
	run := testrun.ReadOutput(output)
	return run.Passed > 0 && run.Failed == 0 && len(run.Failures) == 0 && coverageTooLow.MatchString(output)
}

func finding(file string, line int, evidence string) stage.Finding {
	return stage.Finding{Severity: stage.Major, File: file, Line: line, Evidence: evidence}
}

// A past is the work with the files that judge it as they were before a change.
type past struct {
	// tree is "" if the change touched no such file.
	tree string
	// files lists where tree differs from the work. edited is the same, less the new tests.
	files, edited []string
	// onlyTests is set if none of them is a script or holds settings.
	onlyTests bool
	// isFromStart is set if the files are as the stage found them, and not only as the try did.
	isFromStart bool
}

// A layout is what a project was like before a change, which decides what judges it.
type layout struct {
	files []string
	// named lists the scripts that the commands name, and scripts those and the ones that they call in turn.
	named, scripts []string
	// hasTests is worked out only when a new file needs it, since that can take a slow look at every path.
	hasTests func() bool
}

// asTheyWere puts the judging files back in a tree of its own. It touches no working file.
func (a *Audit) asTheyWere(change stage.Change) (past, error) {
	old := past{onlyTests: true}
	if len(a.commands()) == 0 {
		return old, nil
	}

	files, err := a.Repo.Files(change.Base)
	if err != nil {
		return old, err
	}
	isOwnTest := func(file string) bool { return IsTestPath(file) && !isForeign(file) }
	before := layout{
		files:    files,
		named:    a.namedScripts(),
		scripts:  a.scriptsAmong(files, git.Paths(change.Files), change.Base),
		hasTests: sync.OnceValue(func() bool { return slices.ContainsFunc(files, isOwnTest) }),
	}

	var whole []string
	mixed := map[string]string{}
	for _, file := range change.Files {
		// Some files hold both what judges and what is judged. Only the first part goes back.
		if mix := mixerOf(file); mix != nil {
			content, differs, err := a.mix(file, mix)
			if err != nil {
				return old, err
			}
			if differs {
				mixed[file.Path] = content
				old.note(file.Path, true)
			}
			continue
		}

		if file.OldPath != "" && (before.judges(file.OldPath) || a.holdsExamples(file)) {
			whole = append(whole, file.OldPath)
			old.note(file.OldPath, true)
		}
		if isNew := file.Path != "" && file.Path != file.OldPath; isNew && before.wouldJudge(file.Path) {
			whole = append(whole, file.Path)
			old.note(file.Path, !IsTestPath(file.Path))
		}
	}
	if len(old.files) == 0 {
		return old, nil
	}

	old.tree, err = a.Repo.Overlay(change.Tree, change.Base, whole, mixed)
	if err != nil {
		return old, fmt.Errorf("putting the old tests beside the new code: %w", err)
	}
	return old, nil
}

func (p *past) note(file string, isEdit bool) {
	p.files = append(p.files, file)
	if isEdit {
		p.edited = append(p.edited, file)
	}
	p.onlyTests = p.onlyTests && IsTestPath(file)
}

// judges reports whether a file has a say in what the checks find.
func (l layout) judges(file string) bool {
	if slices.Contains(l.scripts, file) || runnersName.MatchString(file) {
		return true
	}
	return !isForeign(file) && (IsTestPath(file) || settingsPath.MatchString(file) || manifestPath.MatchString(file))
}

// holdsExamples reports whether a file was a document with examples that a runner may hold the code to.
func (a *Audit) holdsExamples(file stage.File) bool {
	if !documentPath.MatchString(file.OldPath) || isForeign(file.OldPath) {
		return false
	}
	was, _ := a.Repo.Show(file.OldBlob) // What is no blob, such as a submodule, holds none.
	return documentedExample.Match(was)
}

// wouldJudge reports whether a new file is left out of the second run, since it could switch an old check off.
// One stays if the old checks could not run without it, or could not be touched by it.
func (l layout) wouldJudge(file string) bool {
	folder := path.Dir(file) + "/"
	isInFolder := func(old string) bool { return folder == "./" || strings.HasPrefix(old, folder) }

	switch {
	case runnersName.MatchString(file), runnersPart.MatchString(file): // Even if a command seems to name it.
		return true
	case !l.judges(file):
		return false
	case slices.Contains(l.named, file): // The user asked for it by name.
		return false
	case path.Ext(file) == ".rs": // Rust's tests do not load one another, and the code may declare this one.
		return false
	case IsTestPath(file): // Most runners fail when they find no test.
		return l.hasTests()
	case strings.Contains(path.Dir("/"+file), "/."): // A tool's own folder, such as .cargo, governs the one above it.
		return true
	case path.Base(folder) == "rakelib": // Rake loads all that is there.
		return true
	case !slices.ContainsFunc(l.files, isInFolder): // It belongs to a new package.
		return false
	}

	// A project that has no tests is still getting its manifest and its task file.
	hasScripts := slices.ContainsFunc(l.scripts, func(script string) bool { return slices.Contains(l.files, script) })
	return hasScripts || settingsPath.MatchString(file) || l.hasTests()
}

// mix returns a file with its judging part as it was, and whether that differs from the file as it is.
func (a *Audit) mix(file stage.File, mix mixer) (content string, differs bool, err error) {
	was, err := a.Repo.Show(file.OldBlob)
	if err != nil {
		return "", false, err
	}
	now, err := a.Repo.Show(file.Blob)
	if err != nil {
		return "", false, err
	}

	content = mix(string(was), string(now))
	return content, content != string(now), nil
}
