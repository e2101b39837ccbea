package testrun

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"maps"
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

	folders := append([]string{c.Dir}, also...)
	xmlBefore := xmlFiles(folders)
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
		if own := ownReports(folders, xmlBefore, out.Stdout); own.Known {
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

// ownReports returns the JUnit reports that a command has written unasked, or else one that it printed.
func ownReports(folders []string, before map[string]int64, stdout string) Report {
	written := xmlFiles(folders)
	maps.DeleteFunc(written, func(file string, stamp int64) bool { return stamp == before[file] })

	report := readFiles(slices.Sorted(maps.Keys(written))...)
	if _, xml, found := strings.Cut(stdout, "<testsuite"); found && !report.Known {
		report.readJUnit(strings.NewReader("<testsuite" + xml))
	}
	return report
}

// readFiles reads those of the files that exist and are JUnit reports.
func readFiles(files ...string) Report {
	var report Report
	for _, file := range files {
		if f, err := os.Open(file); err == nil {
			report.readJUnit(f)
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

// A testCase is one <testcase> of a JUnit report. One with no child element passed.
type testCase struct {
	Name    string    `xml:"name,attr"`
	Class   string    `xml:"classname,attr"`
	Failure *problem  `xml:"failure"`
	Error   *problem  `xml:"error"`
	Skipped *struct{} `xml:"skipped"`
}

// A problem is a <failure> or an <error>.
type problem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// node:test wraps the test's own error in one of its own.
var nodeCause = regexp.MustCompile(`(?m)^\s*cause: (.*)`)

// reason gives the error's type and first line, wherever the writer put them.
func (p problem) reason() string {
	if m := nodeCause.FindStringSubmatch(p.Text); m != nil {
		return m[1]
	}

	message := text.FirstLine(p.Message + "\n" + p.Text)
	if exception.MatchString(p.Type) {
		return p.Type + ": " + message
	}
	return message
}

// readJUnit adds the test cases of a JUnit report, at any depth. Other XML adds nothing.
func (r *Report) readJUnit(in io.Reader) {
	decoder := xml.NewDecoder(in)
	// Only ASCII decides anything here, so a declared 8-bit encoding need not be converted.
	decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }

	root, ok := nextElement(decoder)
	if !ok || !strings.HasPrefix(root.Name.Local, "testsuite") {
		return
	}

	for {
		element, ok := nextElement(decoder)
		if !ok {
			return
		}

		var test testCase
		if element.Name.Local == "testcase" && decoder.DecodeElement(&test, &element) == nil {
			r.addCase(test)
		}
	}
}

// nextElement returns the next opening tag, or false where the XML ends or breaks off.
func nextElement(decoder *xml.Decoder) (xml.StartElement, bool) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return xml.StartElement{}, false
		}
		if element, ok := token.(xml.StartElement); ok {
			return element, true
		}
	}
}

func (r *Report) addCase(test testCase) {
	r.Known = true
	r.Counted = true
	name := test.Class + " " + test.Name

	switch {
	case test.Skipped != nil:
	case test.Error != nil:
		reason := test.Error.reason()
		r.Failed++
		r.add(name, reason, max(classify(reason), Crash))
	case test.Failure != nil:
		reason := test.Failure.reason()
		kind := classify(reason)
		// A <failure> means an assertion, unless it names another exception.
		if kind == Crash && !exception.MatchString(reason) {
			kind = Assertion
		}
		r.Failed++
		failure := r.add(name, reason, kind)
		// Vitest makes a test case of a file that did not load.
		if kind == Broken && test.Class == test.Name {
			failure.explainUnloaded(reason, kind)
		}
	default:
		r.Passed++
	}
}
