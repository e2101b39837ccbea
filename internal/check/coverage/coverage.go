// Package coverage measures how many of a change's lines the tests ran, from a Go, LCOV or Cobertura report.
package coverage

import (
	"errors"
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
	// Root is the checkout's path and Files its content. Report is the report's path within it.
	Root   string
	Files  fs.FS
	Report string
	// Minimum is a percentage.
	Minimum float64
	IsTest  func(path string) bool
}

var (
	noCode = regexp.MustCompile(`^\s*([})\]]*[;,]?|//.*)\s*$`)
	module = regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`)
)

// Judge passes a change when enough of the lines that it added, of those that hold code, were run.
func (o Options) Judge(change stage.Change) (stage.Verdict, error) {
	files, err := o.read()
	if err != nil {
		return stage.Verdict{Result: stage.Fail, Summary: text.Line(fmt.Sprintf("cannot use %s: %v", o.Report, err), 300)}, nil
	}
	measured := map[string]bool{}
	for file := range files {
		// Go lists every file that has statements, where other tools leave out what no test loaded.
		measured[path.Ext(file)] = path.Ext(file) != ".go"
	}
	var ran int
	var missed, absent []string
	err = change.Added(func(file string, line int, code string) {
		spans, listed := files[file]
		holds := func(s span) bool { return s.from <= line && line <= s.to }
		switch {
		case o.IsTest(file) || noCode.MatchString(code):
		case !listed && measured[path.Ext(file)] && !slices.Contains(absent, file):
			absent = append(absent, file)
		case slices.ContainsFunc(spans, func(s span) bool { return s.ran && holds(s) }):
			ran++
		case slices.ContainsFunc(spans, holds):
			missed = append(missed, fmt.Sprintf("%s:%d", file, line))
		}
	})
	v := stage.Verdict{Result: stage.Pass, Summary: "no changed line holds code"}
	for _, file := range absent {
		v.Findings = append(v.Findings, stage.Finding{Severity: stage.Minor, File: file, Evidence: "not in the coverage report, so no test may load it"})
	}
	if all := ran + len(missed); all > 0 {
		v.Summary = fmt.Sprintf("%d of %s ran (%d%%)", ran, text.Count(all, "changed line"), 100*ran/all)
		if float64(100*ran) < o.Minimum*float64(all) {
			v.Result, v.Summary = stage.Fail, fmt.Sprintf("%s, under %g%%", v.Summary, o.Minimum)
			v.Output = text.Clip("No test runs these lines:\n"+strings.Join(missed, "\n"), 8<<10)
		}
	} else if len(absent) > 0 && o.Minimum > 0 {
		v.Result, v.Summary = stage.Fail, "the report leaves out the changed code: "+text.List(absent)
	}
	return v, err
}

// read returns the report's spans by the checkout's own paths.
func (o Options) read() (map[string][]span, error) {
	data, err := fs.ReadFile(o.Files, o.Report)
	if err != nil {
		return nil, err
	}
	r, err := parse(data)
	if err != nil {
		return nil, err
	}
	files := map[string][]span{}
	for name, spans := range r.files {
		if file := o.locate(name, r.sources); file != "" {
			files[file] = append(files[file], spans...)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("it lists no files of this repository")
	}
	return files, nil
}

// locate finds the file that a report means: by a source folder, from a folder that holds the report
// (which may be a Go module's), or else by dropping what a container or an import path put in front.
func (o Options) locate(name string, sources []string) string {
	var guesses []string
	for _, source := range sources {
		guesses = append(guesses, path.Join(strings.TrimSpace(source), name))
	}
	for dir := o.Report; dir != "." && !path.IsAbs(name); {
		dir = path.Dir(dir)
		mod, _ := fs.ReadFile(o.Files, path.Join(dir, "go.mod"))
		if m := module.FindSubmatch(mod); m != nil {
			guesses = append(guesses, path.Join(dir, strings.TrimPrefix(name, string(m[1])+"/")))
		}
		guesses = append(guesses, path.Join(dir, name))
	}
	for rest, more := strings.TrimPrefix(name, o.Root+"/"), true; more; _, rest, more = strings.Cut(rest, "/") {
		guesses = append(guesses, rest)
	}
	for _, guess := range guesses {
		guess = strings.TrimPrefix(guess, o.Root+"/")
		if info, err := fs.Stat(o.Files, guess); err == nil && !info.IsDir() {
			return guess
		}
	}
	return ""
}
