// Package coverage measures how many of a change's lines the tests ran, from a Go, LCOV or Cobertura report.
package coverage

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Options says which report to judge by.
type Options struct {
	// Root is the checkout's path.
	Root string
	// Files is the checkout's content.
	Files fs.FS
	// Report is the report's path within the checkout.
	Report string
	// Minimum is the percentage of changed lines that must run.
	Minimum float64
	// IsTest reports whether a file holds tests, whose lines do not count.
	IsTest func(path string) bool
}

// noCode matches a line that is blank, a comment, or only closing brackets.
var noCode = regexp.MustCompile(`^\s*([})\]]*[;,]?|//.*)\s*$`)

// A tally sorts the lines that a change added.
type tally struct {
	// ran counts the lines that a test ran.
	ran int
	// missed lists the others that hold code, as file:line.
	missed []string
	// absent lists the changed files that the report should have, and has not.
	absent []string
}

// Judge passes a change when enough of the lines that it added, of those that hold code, were run.
func (o Options) Judge(change stage.Change) (stage.Verdict, error) {
	files, err := o.read()
	if err != nil {
		summary := text.Line(fmt.Sprintf("cannot use %s: %v", o.Report, err), 300)

		return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
	}

	lines, err := o.count(change, files)
	if err != nil {
		return stage.Verdict{}, fmt.Errorf("reading the changed lines: %w", err)
	}

	return lines.verdict(o.Minimum), nil
}

func (o Options) count(change stage.Change, files map[string][]span) (tally, error) {
	// Go lists every file that has statements, where other tools leave out what no test loaded.
	// So only in other languages is a missing file a sign of untested code.
	mustBeListed := map[string]bool{}
	for file := range files {
		mustBeListed[path.Ext(file)] = path.Ext(file) != ".go"
	}

	var lines tally

	err := change.Added(func(file string, line int, code string) {
		if o.IsTest(file) || noCode.MatchString(code) {
			return
		}

		spans, listed := files[file]
		holdsLine := func(s span) bool { return s.from <= line && line <= s.to }
		ranLine := func(s span) bool { return s.ran && holdsLine(s) }

		switch {
		case !listed && mustBeListed[path.Ext(file)] && !slices.Contains(lines.absent, file):
			lines.absent = append(lines.absent, file)
		case slices.ContainsFunc(spans, ranLine):
			lines.ran++
		case slices.ContainsFunc(spans, holdsLine):
			lines.missed = append(lines.missed, fmt.Sprintf("%s:%d", file, line))
		}
	})

	return lines, err
}

func (t tally) verdict(minimum float64) stage.Verdict {
	verdict := stage.Verdict{Result: stage.Pass, Summary: "no changed line holds code"}

	for _, file := range t.absent {
		verdict.Findings = append(verdict.Findings, stage.Finding{
			Severity: stage.Minor,
			File:     file,
			Evidence: "not in the coverage report, so no test may load it",
		})
	}

	all := t.ran + len(t.missed)
	if all == 0 {
		if len(t.absent) > 0 && minimum > 0 {
			verdict.Result = stage.Fail
			verdict.Summary = "the report leaves out the changed code: " + text.List(t.absent)
		}

		return verdict
	}

	verdict.Summary = fmt.Sprintf("%d of %s ran (%d%%)", t.ran, text.Count(all, "changed line"), 100*t.ran/all)

	if float64(100*t.ran) < minimum*float64(all) {
		verdict.Result = stage.Fail
		verdict.Summary += fmt.Sprintf(", under %g%%", minimum)
		verdict.Output = text.Clip("No test runs these lines:\n"+strings.Join(t.missed, "\n"), 8<<10)
	}

	return verdict
}
