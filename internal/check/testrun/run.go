package testrun

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Readable names what Run can read, for a person or an agent who has to choose a test command.
const Readable = "go test, pytest, unittest, node --test, Jest, Vitest, Mocha, AVA, cargo test, " +
	"any runner that prints TAP, and any that prints JUnit XML or writes it to a file in the checkout"

// A Result is one run of a test command.
type Result struct {
	Report
	Exit     int
	TimedOut bool
	// Output is the head and tail of what the command printed, less go test's lines on tests that passed.
	Output string
	// Took and Log are as Tools.Shell gave them.
	Took time.Duration
	Log  string
}

// Passes reports whether the command succeeded and no test failed.
func (r Result) Passes() bool { return r.Exit == 0 && !r.TimedOut && len(r.Failures) == 0 }

var (
	goTest       = regexp.MustCompile(`\b(go test(?: +-C[ =]\S+)?)( |$)`)
	cargoRun     = regexp.MustCompile(`\b(cargo test)( |$)`)
	silentPytest = regexp.MustCompile(`\b(pytest\b[^;&|]*?) -qq+( |$)`)
	goChatter    = regexp.MustCompile(`^\s*(=== (RUN|PAUSE|CONT|NAME) |--- PASS: )`)
	// After a pipe, a semicolon or ||, the exit status need not be the runner's.
	hidesStatus = regexp.MustCompile(`[|;\n]`)
)

// Run runs a test command and reads its result. Like Tools.Shell, it returns what there is along with any error.
// JUnit files are looked for under the command's folder, if it names one, and under the folders in also.
func Run(ctx context.Context, tools stage.Commander, c stage.Command, also ...string) (Result, error) {
	var printed Report
	console := Console{pytest: &pytestRuns{report: &printed}}
	shown := &text.Buffer{Limit: 12 << 10}
	lines := &text.Lines{Limit: 64 << 10, Each: func(line []byte) {
		console.Line(string(line))
		if !goChatter.Match(line) {
			_, _ = fmt.Fprintf(shown, "%s\n", line)
		}
	}}

	pytestFile := filepath.Join(os.TempDir(), "loopty-pytest-"+rand.Text()+".xml")
	defer func() { _ = os.Remove(pytestFile) }()

	ownReports := WatchJUnit(append([]string{c.Dir}, also...)...)
	trustStatus := !hidesStatus.MatchString(strings.TrimSpace(c.Line))

	c = askForReports(c, pytestFile)
	c.Stream = io.MultiWriter(lines, cmp.Or(c.Stream, io.Discard))
	out, err := tools.Shell(ctx, c)
	lines.Flush()

	// A second run of pytest overwrites the first one's file, and then only the console has both.
	report := console.Report
	if asked := readFiles(pytestFile); asked.Known && console.pytest.finished <= 1 {
		report.Merge(asked)
	} else {
		report.Merge(printed)
	}

	// A suite that succeeds may print anything, even the words of a failure.
	nothingFailed := report.Failed == 0 && len(report.Of(Broken)) == 0
	if out.Exit == 0 && !out.TimedOut && (trustStatus || nothingFailed) {
		report.Failed = 0
		report.Failures = nil
	}

	if !report.Counted {
		if own := ownReports.Read(out.Stdout); own.Known {
			report = own
		}
	}
	report.shortenNames(c.Dir)

	return Result{
		Report:   report,
		Exit:     out.Exit,
		TimedOut: out.TimedOut,
		Output:   text.Clean(shown.String()),
		Took:     out.Took,
		Log:      out.Log,
	}, err
}

// askForReports has the runners name every test, in a form for programs where they have one, and go on after a
// failure. Variables reach a runner through any script; flags can be added only where the line names the runner.
func askForReports(c stage.Command, pytestFile string) stage.Command {
	c.Line = goTest.ReplaceAllString(c.Line, "$1 -v$2")
	if !strings.Contains(c.Line, "--no-fail-fast") {
		c.Line = cargoRun.ReplaceAllString(c.Line, "$1 --no-fail-fast$2")
	}

	// In a sandbox the file is out of loopty's reach, so pytest must also not be too quiet to print its totals.
	c.Line = silentPytest.ReplaceAllString(c.Line, "$1 -q$2")
	pytest := fmt.Sprintf("--continue-on-collection-errors --verbosity=0 --junitxml=%s %s",
		text.Quote(pytestFile), os.Getenv("PYTEST_ADDOPTS"))

	mocha := cmp.Or(os.Getenv("MOCHA_OPTIONS"), "--reporter=tap")
	c.Env = append(slices.Clone(c.Env), "PYTEST_ADDOPTS="+pytest, "MOCHA_OPTIONS="+mocha)
	return c
}

// A JUnitWatch finds the reports that a command writes unasked.
type JUnitWatch struct {
	folders []string
	before  map[string]int64
}

// WatchJUnit notes the XML files under some folders, before a command runs.
func WatchJUnit(folders ...string) JUnitWatch {
	return JUnitWatch{folders: folders, before: xmlFiles(folders)}
}

// Read returns the reports that have been written since, or else one that the command printed.
func (w JUnitWatch) Read(stdout string) Report {
	var written []string
	for file, stamp := range xmlFiles(w.folders) {
		if stamp != w.before[file] {
			written = append(written, file)
		}
	}
	slices.Sort(written)

	report := readFiles(written...)
	if _, xml, found := strings.Cut(stdout, "<testsuite"); found && !report.Known {
		report.ReadJUnit(strings.NewReader("<testsuite" + xml))
	}
	return report
}

// readFiles reads those of the files that exist and are JUnit reports.
func readFiles(files ...string) Report {
	var report Report
	for _, file := range files {
		if f, err := os.Open(file); err == nil {
			report.ReadJUnit(f)
			_ = f.Close()
		}
	}
	return report
}

// xmlFiles maps each file that may be a JUnit report to when it was written, so that a stale one is not read.
func xmlFiles(folders []string) map[string]int64 {
	stamps := map[string]int64{}
	visit := func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // What cannot be read holds no report.
		case entry.IsDir() && slices.Contains([]string{".git", ".loopty", ".venv", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(file, ".xml"):
			if info, err := entry.Info(); err == nil {
				stamps[file] = info.ModTime().UnixNano()
			}
		}
		return nil
	}

	for _, folder := range folders {
		_ = filepath.WalkDir(folder, visit)
	}
	return stamps
}

// shortenNames takes the checkout's path out of the names, so that a failure is the same one in every checkout.
func (r *Report) shortenNames(dir string) {
	if dir == "" {
		return
	}

	resolved, _ := filepath.EvalSymlinks(dir)
	shorten := strings.NewReplacer(cmp.Or(resolved, dir)+"/", "", dir+"/", "")
	for i := range r.Failures {
		r.Failures[i].Name = shorten.Replace(r.Failures[i].Name)
	}
}
