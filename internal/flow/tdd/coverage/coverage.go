// Package coverage measures how many of a change's lines the tests ran, from a Go, LCOV or Cobertura report.
package coverage

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/cover"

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

// Judge passes a change when enough of the lines that it added, of those that hold code, were run.
func (o Options) Judge(change stage.Change) (stage.Verdict, error) {
	files, err := o.read()
	if err != nil {
		summary := text.Line(fmt.Sprintf("cannot use %s: %v", o.Report, err), 300)

		return stage.Verdict{Result: stage.Fail, Summary: summary}, nil
	}

	// Go lists every file that has statements, where other tools leave out what no test loaded.
	// So only in other languages is a missing file a sign of untested code.
	mustBeListed := map[string]bool{}
	for file := range files {
		mustBeListed[path.Ext(file)] = path.Ext(file) != ".go"
	}

	ran := 0            // The added lines that a test ran.
	var missed []string // The others that hold code, as file:line.
	var absent []string // The changed files that the report should have, and has not.
	err = change.Added(func(file string, line int, code string) {
		if o.IsTest(file) || noCode.MatchString(code) {
			return
		}

		spans, listed := files[file]
		holdsLine := func(s span) bool { return s.from <= line && line <= s.to }
		ranLine := func(s span) bool { return s.ran && holdsLine(s) }

		switch {
		case !listed && mustBeListed[path.Ext(file)] && !slices.Contains(absent, file):
			absent = append(absent, file)
		case slices.ContainsFunc(spans, ranLine):
			ran++
		case slices.ContainsFunc(spans, holdsLine):
			missed = append(missed, fmt.Sprintf("%s:%d", file, line))
		}
	})
	if err != nil {
		return stage.Verdict{}, fmt.Errorf("reading the changed lines: %w", err)
	}
	return o.verdict(ran, missed, absent), nil
}

func (o Options) verdict(ran int, missed, absent []string) stage.Verdict {
	verdict := stage.Verdict{Result: stage.Pass, Summary: "no changed line holds code"}

	for _, file := range absent {
		verdict.Findings = append(verdict.Findings, stage.Finding{
			Severity: stage.Minor,
			File:     file,
			Evidence: "not in the coverage report, so no test may load it",
		})
	}

	all := ran + len(missed)
	if all == 0 {
		if len(absent) > 0 && o.Minimum > 0 {
			verdict.Result = stage.Fail
			verdict.Summary = "the report leaves out the changed code: " + text.List(absent)
		}

		return verdict
	}

	verdict.Summary = fmt.Sprintf("%d of %s ran (%d%%)", ran, text.Count(all, "changed line"), 100*ran/all)

	if float64(100*ran) < o.Minimum*float64(all) {
		verdict.Result = stage.Fail
		verdict.Summary += fmt.Sprintf(", under %g%%", o.Minimum)
		verdict.Output = text.Clip("No test runs these lines:\n"+strings.Join(missed, "\n"), 8<<10)
	}

	return verdict
}

var moduleLine = regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`)

// read returns the report's spans by the checkout's own paths.
func (o Options) read() (map[string][]span, error) {
	data, err := fs.ReadFile(o.Files, o.Report)
	if err != nil {
		return nil, err
	}

	parsed, err := parse(data)
	if err != nil {
		return nil, err
	}

	files := map[string][]span{}

	for name, spans := range parsed.files {
		if file := o.locate(name, parsed.sources); file != "" {
			files[file] = append(files[file], spans...)
		}
	}

	if len(files) == 0 {
		return nil, errors.New("it lists no files of this repository")
	}

	return files, nil
}

// locate returns the file that a name in a report means, or "" if the checkout has none.
func (o Options) locate(name string, sources []string) string {
	var guesses []string
	for _, source := range sources {
		guesses = append(guesses, path.Join(strings.TrimSpace(source), name))
	}

	// A name may start from any folder that holds the report. In a Go module, names start with its path.
	for dir := o.Report; dir != "." && !path.IsAbs(name); {
		dir = path.Dir(dir)

		goMod, _ := fs.ReadFile(o.Files, path.Join(dir, "go.mod")) // Most folders have none.
		if module := moduleLine.FindSubmatch(goMod); module != nil {
			guesses = append(guesses, path.Join(dir, strings.TrimPrefix(name, string(module[1])+"/")))
		}
		guesses = append(guesses, path.Join(dir, name))
	}

	// Its folders are then dropped one by one, since a container or an import path may have put some in front.
	parts := strings.Split(strings.TrimPrefix(name, o.Root+"/"), "/")
	for i := range parts {
		guesses = append(guesses, strings.Join(parts[i:], "/"))
	}

	for _, guess := range guesses {
		guess = strings.TrimPrefix(guess, o.Root+"/")

		if info, err := fs.Stat(o.Files, guess); err == nil && !info.IsDir() {
			return guess
		}
	}

	return ""
}

// A span is a run of lines that hold code.
type span struct {
	// from is its first line.
	from int
	// to is its last line.
	to int
	// ran is set if a test ran it.
	ran bool
}

// A report is the content of a coverage file.
type report struct {
	// files has the spans of each file, named as the report's writer saw it.
	files map[string][]span
	// sources are the folders that Cobertura's names start from.
	sources []string
}

func parse(data []byte) (report, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))

	switch {
	case bytes.HasPrefix(data, []byte("mode:")):
		return parseGoProfile(data)
	case bytes.HasPrefix(data, []byte("<")):
		return parseCobertura(data)
	case bytes.Contains(data, []byte("SF:")):
		return parseLCOV(data)
	}

	return report{}, errors.New("it is not a Go, LCOV or Cobertura report")
}

func parseGoProfile(data []byte) (report, error) {
	profiles, err := cover.ParseProfilesFromReader(bytes.NewReader(data))
	if err != nil {
		return report{}, err
	}

	files := map[string][]span{}

	for _, profile := range profiles {
		for _, block := range profile.Blocks {
			if block.NumStmt > 0 {
				lines := span{from: block.StartLine, to: block.EndLine, ran: block.Count > 0}
				files[profile.FileName] = append(files[profile.FileName], lines)
			}
		}
	}

	return report{files: files}, nil
}

func parseLCOV(data []byte) (report, error) {
	files := map[string][]span{}
	file := ""

	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")

		switch key {
		case "SF":
			file = value

			// A file with no lines of code is listed all the same.
			if _, listed := files[file]; !listed {
				files[file] = nil
			}
		case "DA":
			var number int
			var hits float64

			if _, err := fmt.Sscanf(value, "%d,%g", &number, &hits); err != nil {
				return report{}, fmt.Errorf("DA:%.40s is not a line and a count", value)
			}

			files[file] = append(files[file], span{from: number, to: number, ran: hits > 0})
		}
	}

	return report{files: files}, nil
}

func parseCobertura(data []byte) (report, error) {
	var doc struct {
		XMLName xml.Name `xml:"coverage"`
		Sources []string `xml:"sources>source"`
		Classes []struct {
			File  string `xml:"filename,attr"`
			Lines []struct {
				Number int     `xml:"number,attr"`
				Hits   float64 `xml:"hits,attr"`
			} `xml:"lines>line"`
		} `xml:"packages>package>classes>class"`
	}

	if err := xml.Unmarshal(data, &doc); err != nil {
		return report{}, err
	}

	files := map[string][]span{}

	for _, class := range doc.Classes {
		spans := files[class.File]
		for _, line := range class.Lines {
			spans = append(spans, span{from: line.Number, to: line.Number, ran: line.Hits > 0})
		}

		files[class.File] = spans
	}

	return report{files: files, sources: doc.Sources}, nil
}
