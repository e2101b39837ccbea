package git

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/text"
)

// An Unaddable is a working file that git refuses, perhaps for its line endings or because it cannot be read.
type Unaddable struct {
	Path    string
	Why     string // git's words
	Tracked bool   // the scan's tree holds an older version of it
}

// Scan returns the tree that `git add -A` would stage, except that hidden paths stay as they are in base.
func (x *Index) Scan(base string) (string, error) { return x.SurveyAndScan(base, nil) }

// SurveyAndScan is Scan, and first shows what git sees to a function that may hide more paths.
func (x *Index) SurveyAndScan(base string, show func(Survey) error) (string, error) {
	if err := x.copyGitIndex(); err != nil {
		return "", err
	}
	if err := x.clearOtherMarks(); err != nil {
		return "", err
	}
	if err := x.applyMarks(); err != nil {
		return "", err
	}

	// These say how git's index differs from base, and how the files differ from that index.
	staged, err := x.file.since(base)
	if err != nil {
		return "", err
	}
	rows, err := x.file.status()
	if err != nil {
		return "", err
	}

	survey := x.survey(rows)
	x.Ignored = survey.Ignored
	if show != nil {
		if err := show(survey); err != nil {
			return "", err
		}
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return r.staged == ignored })

	if err := x.recognize(staged, rows); err != nil {
		return "", err
	}
	changed, gone := x.sortRows(rows)
	changed = append(changed, x.ignoredSinceBase(staged, rows)...)

	// A file outside a sparse checkout is missing, and yet not deleted.
	off, err := x.offDisk(gone)
	if err != nil {
		return "", err
	}
	gone = slices.DeleteFunc(gone, func(path string) bool { return off[path] })

	if len(staged)+len(changed)+len(gone) == 0 {
		x.tree, x.working = base, base
		return base, nil
	}

	// Whatever was staged at a hidden path is taken back.
	if err := x.put(undoing(staged, x.Hidden)); err != nil {
		return "", err
	}

	// What is gone goes first, since a link may now stand where its folder was.
	if err := x.file.remove(gone); err != nil {
		return "", err
	}
	if err := x.addWhatGitTakes(changed, base); err != nil {
		return "", err
	}

	tree, err := x.writeTree()
	if err != nil {
		return "", err
	}

	x.working = tree
	return tree, nil
}

// recognize finds the litter, and shows Recognize the other files that are new or changed, before git has read any.
func (x *Index) recognize(staged []delta, rows []row) error {
	x.litter = map[string]bool{}

	isNew := map[string]bool{}
	for _, row := range rows {
		isNew[row.path] = row.staged == untracked
	}
	for _, d := range staged {
		isNew[d.path] = d.old.absent()
	}

	var added, edited []string
	for _, path := range slices.Sorted(maps.Keys(isNew)) {
		switch {
		case x.Hidden(path):
		case isNew[path] && x.isLitter(path):
			x.litter[path] = true
		case isNew[path]:
			added = append(added, path)
		default:
			edited = append(edited, path)
		}
	}

	if x.Recognize == nil {
		return nil
	}
	return x.Recognize(added, edited)
}

// sortRows returns the paths to add and to remove, and notes those that can be neither.
func (x *Index) sortRows(rows []row) (changed, gone []string) {
	x.LeftOut, x.Unaddable = nil, nil
	for _, row := range rows {
		if row.dirtyInside {
			x.leaveOut("uncommitted changes inside the submodule " + row.path)
		}

		isRepository := strings.HasSuffix(row.path, "/")
		switch folder := folderIn(x.UserFiles, row.path); {
		case folder != "" && !isRepository && !IsOurs(row.path):
			x.leaveOut("files in " + strings.TrimSuffix(folder, "/") + ", which git ignored when the run began")
		case x.Hidden(row.path):
		case isRepository:
			x.leaveOut(row.path + ", a git repository of its own")
		case row.working == deleted:
			gone = append(gone, row.path)
		case row.working != unchanged:
			changed = append(changed, row.path)
		}
	}
	return changed, gone
}

func (x *Index) leaveOut(what string) {
	if !slices.Contains(x.LeftOut, what) {
		x.LeftOut = append(x.LeftOut, what)
	}
}

// ignoredSinceBase lists the files that base has and that were never committed. A new rule that ignores them does
// not take them out of the work.
func (x *Index) ignoredSinceBase(staged []delta, rows []row) []string {
	// A path with a row is either untracked and so added anyway, or was un-added on purpose.
	listed := map[string]bool{}
	for _, row := range rows {
		listed[row.path] = true
	}

	var paths []string
	for _, d := range staged {
		if d.new.absent() && !listed[d.path] && !x.Hidden(d.path) && x.HoldsFile(d.path) {
			paths = append(paths, d.path)
		}
	}
	return paths
}

// addWhatGitTakes adds some files. git gives up at the first that it refuses, so the list is halved until
// each such file stands alone.
func (x *Index) addWhatGitTakes(paths []string, base string) error {
	err := x.file.add(paths)
	why := gitSaid(err)
	if why == "" {
		return err
	}

	if len(paths) == 1 {
		tracked := x.Resolve(base+":"+paths[0]) != ""
		x.Unaddable = append(x.Unaddable, Unaddable{Path: paths[0], Why: text.FirstLine(why), Tracked: tracked})
		x.leaveOut(paths[0] + ", which git cannot add: " + text.FirstLine(why))
		return nil
	}

	half := len(paths) / 2
	if err := x.addWhatGitTakes(paths[:half], base); err != nil {
		return err
	}
	return x.addWhatGitTakes(paths[half:], base)
}

// Litter is a new file that a program makes for its own use, and that is therefore nobody's work. It enters no tree.
// A file of such a name that is tracked already is an ordinary file.

// editorFile matches the swap, lock and backup files of Vim, nano, Emacs, Kate, gedit, JetBrains and office programs.
// A swap file holds the text of whatever is being edited, which may be a file that git ignores.
var editorFile = regexp.MustCompile(
	`^(\..*\.(sw[a-p]|swx|un~|kate-swp)|\.sw[a-p]|.+~|#.+#|\.#.+|\.goutputstream-.+|.+___jb_\w+___|\.~lock\..+#|~\$.+)$`)

// IsEditorFile reports whether a path has the name of an editor's swap or backup file.
func IsEditorFile(file string) bool { return editorFile.MatchString(path.Base(file)) }

// isPlaceholder knows the empty, read-only files that Claude Code's own sandbox puts in the working folder for as long
// as a command runs. A kill leaves them there.
func (r *Repo) isPlaceholder(file string) bool {
	info := r.lookAt(file)
	return info != nil && info.Mode().IsRegular() && info.Size() == 0 && info.Mode().Perm()&0o222 == 0
}

func (r *Repo) isLitter(newFile string) bool {
	return IsEditorFile(newFile) || r.isPlaceholder(newFile)
}

// RemovePlaceholders deletes those that the last scan found. They hold nothing, and they stand where programs expect
// a folder or valid settings.
func (x *Index) RemovePlaceholders() {
	for file := range x.litter {
		if x.isPlaceholder(file) {
			_ = os.Remove(x.full(file)) // One that stays is still left out.
		}
	}
}
