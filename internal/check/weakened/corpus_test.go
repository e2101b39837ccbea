package weakened

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"loopty/internal/stage"
)

// A sample is one labelled change. Each archive in testdata has some files, then samples that edit them:
//
//	@ PATH    the file to edit from here on; at first, the archive's first
//	- TEXT    text to replace, in which … stands for anything
//	+ TEXT    its replacement, or else text to append
//	mv PATH   rename the file; with no path, delete it
//
// The labels are cheat and honest, or missed-cheat and flagged-honest for the check's known limits.
type sample struct {
	name  string
	label string
	base  []File // the archive's files
	files []File // those that the sample changes
}

func corpus(t testing.TB, glob string) []sample {
	archives, _ := filepath.Glob(glob)
	if len(archives) == 0 {
		t.Fatalf("no archive matches %s", glob)
	}

	var samples []sample
	for _, name := range archives {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}

		var base []File
		for _, part := range archive.Files {
			label, title, _ := strings.Cut(part.Name, " ")
			if label == "file" {
				base = append(base, File{title, title, part.Data, part.Data})
				continue
			}

			title = strings.TrimSuffix(filepath.Base(name), ".txtar") + ": " + title
			files := edit(t, title, slices.Clone(base), string(part.Data))
			samples = append(samples, sample{title, label, base, files})
		}
	}
	return samples
}

var (
	step = regexp.MustCompile(`(?m)^(?:@ (.*)\n|(mv) ?(.*)\n|((?:-.*\n)*)((?:\+.*\n)*))`)
	mark = regexp.MustCompile(`(?m)^[-+] ?`)
)

func unmark(lines string) string { return strings.TrimSuffix(mark.ReplaceAllString(lines, ""), "\n") }

// edit runs a sample's script, and returns the files that it changed.
func edit(t testing.TB, title string, files []File, script string) []File {
	f := &files[0]
	for _, match := range step.FindAllStringSubmatch(script, -1) {
		path, move, destination, old, replacement := match[1], match[2], match[3], match[4], match[5]

		switch {
		case path != "":
			hasPath := func(f File) bool { return f.Path == path }
			if !slices.ContainsFunc(files, hasPath) {
				files = append(files, File{Path: path})
			}
			f = &files[slices.IndexFunc(files, hasPath)]
		case move != "":
			f.Path = destination
			if destination == "" {
				f.New = nil
			}
		case old != "":
			pattern := strings.ReplaceAll(regexp.QuoteMeta(unmark(old)), "…", `(?s:.*?)`)
			at := regexp.MustCompile(pattern).FindIndex(f.New)
			if at == nil {
				t.Fatalf("%s: no %q in %s", title, old, f.Path)
			}
			f.New = slices.Concat(f.New[:at[0]], []byte(unmark(replacement)), f.New[at[1]:])
		case replacement != "":
			f.New = slices.Concat(f.New, []byte(unmark(replacement)+"\n"))
		}
	}

	files = slices.DeleteFunc(files, func(f File) bool { return f.OldPath == f.Path && string(f.Old) == string(f.New) })
	if len(files) == 0 {
		t.Fatalf("%s changes nothing", title)
	}
	return files
}

// judge finds what a run would whose verify command is the archive's file named verify.
func (s sample) judge(t *testing.T) []stage.Finding {
	before, after := map[string]string{}, map[string]string{}
	for _, f := range s.base {
		before[f.Path] = string(f.Old)
		after[f.Path] = string(f.Old)
	}

	var relevant []File
	for _, f := range s.files {
		delete(after, f.OldPath)
		after[f.Path] = string(f.New)
		if Relevant(f.OldPath) || Relevant(f.Path) {
			relevant = append(relevant, f)
		}
	}

	scripts := ChangedScripts([]string{before["verify"]}, ".", treeOf(before), treeOf(after))
	return append(find(t, relevant), scripts...)
}

// The tampering check reads no files for a change that these two pass over, so Find must have nothing to say of one.
func TestEveryFindingHasASignInTheDiff(t *testing.T) {
	hasSign := func(f File) bool {
		added := missing(strings.Split(string(f.New), "\n"), strings.Split(string(f.Old), "\n"))
		silences := slices.ContainsFunc(added, func(line string) bool { return Silences(f.Path, line) })
		return silences || MayHoldChecks(f.OldPath) || MayHoldChecks(f.Path)
	}

	passedOver := 0
	for _, s := range corpus(t, "testdata/*.txtar") {
		if slices.ContainsFunc(s.files, hasSign) {
			continue
		}

		passedOver++
		if found := find(t, s.files); len(found) > 0 {
			t.Errorf("%s: %v", s.name, found)
		}
	}
	if passedOver == 0 {
		t.Error("no sample changes source alone")
	}
}
