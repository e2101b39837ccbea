package git

import (
	"maps"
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
func (x *Index) Scan(base string) (string, error) {
	staged, rows, err := x.look(base)
	if err != nil {
		return "", err
	}

	if err := x.recognize(staged, rows); err != nil {
		return "", err
	}

	changed, gone := x.sortRows(rows)
	changed = append(changed, x.ignoredSinceBase(staged, rows)...)
	gone, err = x.reallyGone(gone)
	if err != nil {
		return "", err
	}

	if len(staged)+len(changed)+len(gone) == 0 {
		x.tree, x.working = base, base
		return base, nil
	}

	if err := x.put(x.hiddenAsInBase(staged)); err != nil {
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

// look copies git's index, and returns how that differs from base, and how the files differ from that.
func (x *Index) look(base string) (staged []delta, rows []row, err error) {
	if err := x.copyGits(); err != nil {
		return nil, nil, err
	}
	if err := x.clearOtherMarks(); err != nil {
		return nil, nil, err
	}
	if err := x.applyMarks(); err != nil {
		return nil, nil, err
	}

	staged, err = x.file.since(base)
	if err != nil {
		return nil, nil, err
	}

	rows, err = x.file.status("--ignored=no")
	return staged, rows, err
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
	x.LeftOut, x.Unaddable, x.Conflicted = nil, nil, nil
	for _, row := range rows {
		if row.dirtyInside {
			x.leaveOut("uncommitted changes inside the submodule " + row.path)
		}
		if row.working == unmerged {
			x.Conflicted = append(x.Conflicted, row.path)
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

// reallyGone drops the paths that are missing only because they are outside a sparse checkout.
func (x *Index) reallyGone(missing []string) ([]string, error) {
	off, err := x.offDisk(missing)
	return slices.DeleteFunc(missing, func(path string) bool { return off[path] }), err
}

// hiddenAsInBase returns the changes that take back whatever was staged at hidden paths.
func (x *Index) hiddenAsInBase(staged []delta) []delta {
	var back []delta
	for _, d := range staged {
		if x.Hidden(d.path) {
			back = append(back, d.reversed())
		}
	}
	return back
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
