package git

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/stage"
)

// Scan returns the tree of the working files. Hidden paths stay as they are in base,
// and a file that base lacks is left out if git ignores it.
func (x *Index) Scan(base string) (string, error) {
	if changed, err := x.stageFiles(base); err != nil || !changed {
		return base, err
	}
	return x.add(nil)
}

// ScanChange is Scan and Change in one, with the slow parts of the two side by side.
// With agentStages, git's own index is taken to be an agent's doing.
func (x *Index) ScanChange(base string, agentStages bool) (stage.Change, error) {
	small := &capped{room: smallChange}
	changed, err := x.stageFiles(base)
	if agentStages && err == nil {
		var followed bool
		followed, err = x.followAgent(base)
		changed = changed || followed
	}
	if agentStages && err == nil {
		var followed bool
		followed, err = x.followOffDisk(base)
		changed = changed || followed
	}
	tree := base
	if changed && err == nil {
		diffed := make(chan error)
		go func() {
			_, err := x.exec(call{env: []string{"GIT_INDEX_FILE=" + x.file}, stdout: small},
				slices.Concat([]string{"diff-index", "--cached", "-M"}, listAndLines, []string{base})...)
			diffed <- err
		}()
		tree, err = x.add(nil)
		err = cmp.Or(err, <-diffed)
	}
	if err != nil {
		return stage.Change{}, err
	}
	return x.parseChange(base, tree, small)
}

// stageFiles makes the index hold the working files, and reports whether any may differ from base.
func (x *Index) stageFiles(base string) (bool, error) {
	if err := x.Load(base); err != nil {
		return false, err
	}
	var changed, deleted []string
	var failed error
	x.tree = ""
	_, err := x.exec(call{env: []string{"GIT_INDEX_FILE=" + x.file}, later: func() string {
		if changed, deleted, failed = x.differing(); len(changed) == 0 || len(deleted) > 0 {
			return ""
		}
		return joinNUL(changed)
	}}, addFromStdin...)
	if err = cmp.Or(failed, err); err == nil && len(deleted) > 0 {
		err = x.update(changed, deleted)
	}
	if err == nil && len(changed)+len(deleted) == 0 {
		x.tree = base
	}
	return x.tree == "", err
}

var addFromStdin = []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}

// differing lists the working files that are not as the index has them, less the hidden ones.
func (x *Index) differing() (changed, deleted []string, err error) {
	rows, err := x.status("GIT_OPTIONAL_LOCKS=0", "--ignored=no")
	x.LeftOut = nil
	for _, row := range rows {
		if row.dirtyInside {
			x.LeftOut = append(x.LeftOut, "uncommitted changes inside the submodule "+row.path)
		}
		switch isNew := row.staged == '?'; {
		case IsOurs(row.path) || within(x.Outside, row.path) || (isNew && x.Theirs[row.path]):
		case isNew && x.Hidden(row.path):
			x.LeftOut = append(x.LeftOut, "files in "+path.Dir(row.path)+", which git ignored when the run began")
		case strings.HasSuffix(row.path, "/"):
			x.LeftOut = append(x.LeftOut, row.path+", a git repository of its own")
		case row.working == 'D':
			deleted = append(deleted, row.path)
		case row.working != '.':
			changed = append(changed, row.path)
		}
	}
	return changed, deleted, err
}

// followAgent copies the two things from git's own index that the files do not show: a path added
// although git ignores it, and one that was untracked because git now does.
func (x *Index) followAgent(base string) (changed bool, err error) {
	now, err := os.Stat(filepath.Join(x.GitDir, "index"))
	if err != nil || (x.published != nil && os.SameFile(now, x.published) && now.ModTime().Equal(x.published.ModTime())) {
		return false, nil
	}
	out, err := x.run("diff-index", "--cached", "-z", "--name-status", "--diff-filter=AD", base)
	var added, untracked []string
	for pair := range slices.Chunk(splitNUL(out), 2) {
		if file := pair[1]; !x.Hidden(file) && x.canAdd(file) && pair[0] == "A" {
			added = append(added, file)
			x.LeftOut = slices.DeleteFunc(x.LeftOut, func(note string) bool { return strings.HasPrefix(note, file+"/, ") })
		} else if !x.Hidden(file) && x.canAdd(file) {
			untracked = append(untracked, file)
		}
	}
	if len(untracked) > 0 {
		ignored, _ := x.exec(call{stdin: joinNUL(untracked)}, "check-ignore", "-z", "--stdin") // It fails if there are none.
		untracked = splitNUL(ignored)
	}
	if len(added)+len(untracked) == 0 {
		return false, err
	}
	x.tree = ""
	return true, x.update(added, untracked)
}

// followOffDisk copies from git's own index the changes outside a sparse checkout, as a merge makes them.
func (x *Index) followOffDisk(base string) (bool, error) {
	if !x.isSparse() {
		return false, nil
	}
	out, err := x.run(slices.Concat([]string{"diff-index", "--cached"}, rawDiff, []string{base})...)
	if err != nil {
		return false, err
	}
	entries := map[string]entry{}
	for _, d := range parseDeltas(out) {
		if !d.unmerged && !x.Hidden(d.path) {
			entries[d.path] = d.new
		}
	}
	off, err := x.offDisk(slices.Collect(maps.Keys(entries)))
	if err != nil || len(off) == 0 {
		return false, err
	}
	var records strings.Builder
	for path := range off {
		records.WriteString(entries[path].record(path))
	}
	x.tree = ""
	if _, err := x.git(records.String(), "update-index", "-z", "--index-info"); err != nil {
		return false, err
	}
	return true, x.markOffDisk()
}

// update takes out what is gone first, since a link may now stand where its folder was.
func (x *Index) update(changed, deleted []string) (err error) {
	if len(deleted) > 0 {
		_, err = x.git(joinNUL(deleted), "update-index", "--force-remove", "-z", "--stdin")
	}
	if len(changed) > 0 && err == nil {
		_, err = x.git(joinNUL(changed), addFromStdin...)
	}
	return err
}

// canAdd reports whether a path is a file, a link or a submodule, and not beyond a link.
func (x *Index) canAdd(file string) bool {
	full := filepath.Join(x.Root, file)
	info, err := os.Lstat(full)
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(full, ".git"))
	}
	dir, _ := filepath.EvalSymlinks(filepath.Dir(full))
	return err == nil && dir == filepath.Dir(full)
}
