package tdd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/check/critic"
	"loopty/internal/flow/tdd/coverage"
	"loopty/internal/stage"
	"loopty/internal/text"
)

var pass = stage.Verdict{Result: stage.Pass}

// redChecks includes those that GREEN could not satisfy once the tests are frozen.
// Tests that pass already are committed as they are, so they get all the checks.
func (f *flow) redChecks(s Slice) []stage.Check {
	var early, late []stage.Check
	for _, c := range f.verifyChecks() {
		if slices.Contains([]string{"leftovers", "protect", "bulk", "secrets"}, c.Name) {
			early = append(early, c)
		} else {
			late = append(late, c)
		}
	}

	ifPassing := onlyIf(f.suite.Passed, append(late, f.worksAlready(s)))
	return slices.Concat(early, []stage.Check{f.fails(s)}, ifPassing)
}

// verifyChecks is the run's checks, which include the plan's verify commands.
func (f *flow) verifyChecks() []stage.Check {
	return append(f.runner.Checks(), stage.Check{Name: "leftovers", Silent: true, Judge: f.leftovers})
}

// commitChecks is what code must pass, beyond its tests, to be committed.
func (f *flow) commitChecks() []stage.Check {
	if f.options.Coverage == "" {
		return f.verifyChecks()
	}
	return append(f.verifyChecks(), stage.Check{Name: "coverage", Judge: f.covered})
}

// docsChecks spares a writer who changed nothing the checks that the branch has passed already.
func (f *flow) docsChecks() []stage.Check {
	changed := func(c stage.Change) bool { return len(c.Files) > 0 }
	checks := onlyIf(changed, slices.Concat([]stage.Check{f.suite.Frozen()}, f.suite.Passes(), f.verifyChecks()))

	if f.options.Kind == Product {
		return append([]stage.Check{{Name: "docs", Silent: true, Judge: f.documented}}, checks...)
	}
	return checks
}

// onlyIf has checks pass any change that they do not apply to. They are silent, so that it is not reported as a pass.
func onlyIf(applies func(stage.Change) bool, checks []stage.Check) []stage.Check {
	for i, c := range checks {
		checks[i].Silent = true
		checks[i].Judge = func(ctx context.Context, change stage.Change) (stage.Verdict, error) {
			if !applies(change) {
				return pass, nil
			}
			return c.Judge(ctx, change)
		}
	}
	return checks
}

// coverageFile is the report's path from the repository's root.
func (f *flow) coverageFile() string { return filepath.Join(f.options.Within, f.options.Coverage) }

// covered has the commands write the report afresh, since one that is lying there may be stale or made up.
func (f *flow) covered(ctx context.Context, c stage.Change) (stage.Verdict, error) {
	report := filepath.Join(f.repo.Root, f.coverageFile())
	if err := os.Remove(report); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stage.Verdict{}, stage.Stopf(stage.Usage, "--coverage: %v", err).Hintf("name the report file")
	}

	measure := coverage.Options{
		Root:    f.repo.Root,
		Files:   os.DirFS(f.repo.Root),
		Report:  f.coverageFile(),
		Minimum: f.options.MinCoverage,
		IsTest:  f.suite.IsTest,
	}
	for _, line := range slices.Concat(Lines(f.suite.Commands), f.plan.Commands.Verify) {
		if _, err := f.runner.Shell(ctx, stage.Command{Line: line}); err != nil {
			return stage.Verdict{}, err
		}
		if text.Exists(report) {
			return measure.Judge(c)
		}
	}

	stop := stage.Stopf(stage.Usage, "neither the test command nor a verify command wrote %s", f.options.Coverage)
	return stage.Verdict{}, stop.Hintf("run the same command again with a --test CMD that writes it")
}

// A compiled program starts with these bytes, in ELF and in Mach-O.
var compiled = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}

// leftovers keeps what a builder's own builds and test runs wrote out of the commit. Once committed it
// would be in the clean checkouts too, where it could stand in for the source.
func (f *flow) leftovers(_ context.Context, c stage.Change) (stage.Verdict, error) {
	var found []string
	for _, file := range c.Files {
		// A test's recorded output may end in .out, but so do a.out and Go's coverage reports.
		isFixture := f.suite.IsTest(file.Path) && filepath.Ext(file.Path) != ".out"
		if isNew := file.OldPath == ""; !isNew || isFixture {
			continue
		}

		isProgram := file.Insertions == 0 && isCompiled(filepath.Join(f.repo.Root, file.Path))
		if isProgram || file.Path == f.coverageFile() {
			found = append(found, file.Path)
		}
	}
	if len(found) == 0 {
		return pass, nil
	}

	summary := "build output would be committed; list it in .gitignore, or delete it: " + text.List(found)
	return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
}

func isCompiled(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()

	magic := make([]byte, 4)
	_, _ = file.Read(magic) // A shorter file matches nothing.
	return slices.Contains(compiled, string(magic))
}

// documented holds a product to having a README and a changelog.
func (f *flow) documented(_ context.Context, c stage.Change) (stage.Verdict, error) {
	files, err := f.repo.Files(c.Tree)
	if err != nil {
		return stage.Verdict{}, err
	}

	for _, name := range []string{"README", "CHANGELOG"} {
		start := strings.ToUpper(filepath.Join(f.options.Within, name))
		if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(strings.ToUpper(file), start) }) {
			return stage.Verdict{Result: stage.Fail, Summary: "there is no " + name + ".md"}, nil
		}
	}
	return pass, nil
}

const (
	// redCheck names the check that the tests fail without the implementation.
	redCheck = "red"
	// consentCheck names the check in which a reviewer agrees to a change to the tests.
	consentCheck = "consent"
)

// critic returns the reviewer at one of the gates in gate.md. It is shown the user's notes, or it would
// reject the work for following them.
func (f *flow) critic(p prompt, o critic.Options) stage.Check {
	o.Tools = f.runner
	o.Repo = f.repo
	o.Throwaway = !o.NoCode
	o.Unattended = true
	o.Brief = func(stage.Change) (string, error) {
		if p.step != "" {
			rejection := history(f.runner.Entries()).rejection(p.step)
			p.FollowUp = bounded(findings("- ", rejection))
		}

		brief, err := f.render("gate", p)
		return brief + f.runner.Notes(), err
	}
	return critic.New(o)
}

// fails is RED's proof. Where loopty cannot see for itself that the failure is the right one, a reviewer must.
func (f *flow) fails(s Slice) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		shown, err := f.suite.Red(ctx, c)
		if err != nil || shown.Proof == "" {
			return shown, err
		}

		p := prompt{Gate: "failure", Slice: s, Earlier: c.Reply, Shown: shown.Output, RedAlready: len(c.Files) == 0}
		refusal := "the suite fails, but the reviewer does not find that it fails for want of this work"
		review, err := f.askConsent(ctx, c, p, 1, refusal)
		if err != nil || review.Result != stage.Pass {
			return review, err
		}

		shown.Summary += "; the reviewer confirms that it is the right failure"
		return shown, nil
	}
	return stage.Check{Name: redCheck, Judge: judge}
}

// consent asks a reviewer about the ways in which a round of fixes could undo what RED proved, if there are any:
// rewritten tests, and fewer passing.
func (f *flow) consent() stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		var changes []string
		for _, file := range c.Files {
			if file.Deletions > 0 && f.suite.IsTest(file.OldPath) {
				lines := text.Count(file.Deletions, "line")
				changes = append(changes, fmt.Sprintf("%s: %s changed or removed", file.OldPath, lines))
			}
		}

		_, lost, err := f.suite.Fewer(ctx, c.Base, c.Tree)
		if lost > 0 {
			fewer := fmt.Sprintf("the suite passes %s fewer than before", text.Count(lost, "test"))
			changes = append(changes, fewer+": removed, skipped or no longer run")
		}
		if err != nil || len(changes) == 0 {
			return pass, err
		}

		p := prompt{Gate: "consent", Open: "- " + strings.Join(changes, "\n- ")}
		return f.askConsent(ctx, c, p, 1, "the reviewer did not consent to changing existing tests")
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// correction asks a reviewer about the changes to the tests since RED, and has them put back if it refuses.
// It is GREEN's last check, so that no reviewer is paid for work that fails anyway.
func (f *flow) correction(s Slice, red stage.Entry) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		shown, tests, err := f.suite.Corrected(ctx, red, c.Tree)
		if err != nil || len(tests) == 0 {
			return pass, err
		}

		p := prompt{Gate: "correction", Slice: s, Open: "- " + strings.Join(tests, "\n- "), Earlier: c.Reply}
		p.Shown = shown.Output
		dropped, _, err := f.suite.Fewer(ctx, red.Tree, c.Tree)
		if err != nil {
			return stage.Verdict{}, err
		}
		if dropped > 0 {
			p.Open += fmt.Sprintf("\n- the suite runs %s fewer than at RED", text.Count(dropped, "test"))
		}

		c.Base = red.Tree
		refusal := "the reviewer did not consent to changing the tests, so these were put back: " + text.List(tests)
		v, err := f.askConsent(ctx, c, p, 1, refusal)
		if v.Result == stage.Fail {
			v.Undo = tests
			v.UndoTo = red.Tree
		}
		return v, err
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// worksAlready asks a reviewer whether tests that pass at RED show that a slice has nothing left to build.
func (f *flow) worksAlready(s Slice) stage.Check {
	judge := func(ctx context.Context, c stage.Change) (stage.Verdict, error) {
		const refusal = "the tests pass without the implementation, and the reviewer does not agree that the slice works"
		return f.askConsent(ctx, c, prompt{Gate: "works", Slice: s, Earlier: c.Reply}, len(s.Criteria), refusal)
	}
	return stage.Check{Name: consentCheck, Silent: true, Judge: judge}
}

// askConsent passes only if the reviewer passes each thing that it was asked, and at least so many.
// A bare "accept" is no consent, nor is one beside a serious finding.
func (f *flow) askConsent(
	ctx context.Context, c stage.Change, p prompt, things int, refusal string,
) (stage.Verdict, error) {
	v, err := f.critic(p, critic.Options{Model: cheapModel}).Judge(ctx, c)
	if err != nil {
		return v, err
	}

	withheld := slices.ContainsFunc(v.Criteria, func(c stage.Criterion) bool { return c.Verdict != critic.Met })
	objects := slices.ContainsFunc(v.Findings, critic.Serious)
	if v.Result != stage.Pass || withheld || objects || len(v.Criteria) < max(things, 1) {
		v.Result = stage.Fail
		v.Summary = refusal
		v.Output = strings.TrimSpace(p.Open + "\n" + v.Output)
	}
	return v, nil
}

// findings lists what a review held against the work, with a prefix before each.
func findings(prefix string, v stage.Verdict) []string {
	var list []string
	for _, c := range v.Criteria {
		if c.Verdict != critic.Met {
			list = append(list, fmt.Sprintf("%scriterion (%s) %s: %s", prefix, c.Verdict, c.Criterion, c.Evidence))
		}
	}

	for _, finding := range v.Findings {
		list = append(list, fmt.Sprintf("%s%s: %s", prefix, finding.Severity, stage.Locate(finding)))
	}
	return list
}

// bounded joins findings for a prompt.
func bounded(findings []string) string { return text.Clip(strings.Join(findings, "\n"), 16<<10) }

// leaveOpen lets the run go on from a stage that its reviewer still rejects.
func (f *flow) leaveOpen(key, title string) {
	rejection := history(f.runner.Entries()).rejection(stepOf(key))
	f.open = append(f.open, findings(title+": ", rejection)...)
	f.runner.Warn("%s: still rejected; the findings go into the report, and the run goes on", title)
}
