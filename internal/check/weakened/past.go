package weakened

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"loopty/internal/git"
	"loopty/internal/stage"
)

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
	hasTests       bool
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
	before := layout{
		files:    files,
		named:    a.namedScripts(),
		scripts:  a.scriptsAmong(slices.Concat(files, git.Paths(change.Files)), change.Base),
		hasTests: slices.ContainsFunc(files, func(file string) bool { return IsTestPath(file) && !isForeign(file) }),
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
	case runnersPart.MatchString(file):
		return true
	case !l.judges(file):
		return false
	case slices.Contains(l.named, file): // The user asked for it by name.
		return false
	case path.Ext(file) == ".rs": // Rust's tests do not load one another, and the code may declare this one.
		return false
	case IsTestPath(file): // Most runners fail when they find no test.
		return l.hasTests
	case runnersName.MatchString(file):
		return true
	case strings.Contains(path.Dir("/"+file), "/."): // A tool's own folder, such as .cargo, governs the one above it.
		return true
	case !slices.ContainsFunc(l.files, isInFolder): // It belongs to a new package.
		return false
	}

	// A project that has no tests is still getting its manifest and its task file.
	hasScripts := slices.ContainsFunc(l.scripts, func(script string) bool { return slices.Contains(l.files, script) })
	return l.hasTests || hasScripts || settingsPath.MatchString(file)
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
