package keep

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/text"
)

// Paths lists the user's files and folders. A path stays the user's when its file has been deleted or moved.
func (l *Ledger) Paths() []string {
	var paths []string
	for _, f := range l.under(tell) {
		paths = append(paths, f.path())
	}
	return paths
}

// Claim makes some files and folders the user's, and keeps them safe. It returns those for which that failed.
func (l *Ledger) Claim(untracked, ignored []string) (unsafe []string, err error) {
	var added []*file
	for i, path := range slices.Concat(untracked, ignored) {
		if l.files[path] == nil {
			f := &file{Path: quoted(path), Ignored: i >= len(untracked)}
			l.observe(f)
			l.files[path] = f
			added = append(added, f)
		}
	}

	// The smallest files go first, so that as many as can get a copy of their own.
	slices.SortStableFunc(added, func(a, b *file) int { return cmp.Compare(a.Size, b.Size) })
	for _, f := range added {
		isSafe := f.Gone || (f.isFolder() && l.linkFolder(f, time.Time{})) || (!f.isFolder() && l.copy(f))
		if !isSafe {
			unsafe = append(unsafe, f.path())
		}
	}
	slices.Sort(unsafe)

	if slices.ContainsFunc(added, (*file).isFolder) {
		if err := l.writeJSON("inside.json", slices.Collect(maps.Keys(l.inside))); err != nil {
			return nil, err
		}
	}
	return unsafe, l.save()
}

// Release takes paths out of the ledger, as when the user has committed them.
func (l *Ledger) Release(paths []string) error {
	before := len(l.files)
	for _, path := range paths {
		delete(l.files, path)
	}

	if len(l.files) == before {
		return nil
	}
	return l.save()
}

// observe records a file as it is now.
func (l *Ledger) observe(f *file) {
	info, err := os.Lstat(l.full(f.path()))
	f.Gone = err != nil
	if f.Gone {
		return
	}

	f.ID = identify(l.full(f.path()), info)
	f.Size = info.Size()
	f.Changed = info.ModTime().UnixNano()
}

// copy copies a file if it fits, and otherwise links it. That neither works is no reason to stop a run.
func (l *Ledger) copy(f *file) (isSafe bool) {
	if f.Size <= l.room {
		c, err := read(l.full(f.path()))
		if err == nil {
			f.Copy, err = l.store(c)
		}
		if err == nil {
			l.room -= f.Size
			return true
		}
	}

	f.Copy = f.linkName()
	if link(l.full(f.path()), l.copyPath(f.Copy)) != nil {
		f.Copy = ""
	}
	return f.Copy != ""
}

// maxInside bounds the time that a start spends on one folder, and on all that can be made again.
const maxInside = 100_000

// linkFolder gives each of a folder's files that was written since a time a hard link in copies/, and reports whether
// it could. Dependencies and builds get none. It records all their identities, so that a file which is moved out is
// known.
func (l *Ledger) linkFolder(f *file, since time.Time) (isSafe bool) {
	top := l.full(f.path())
	f.Copy = cmp.Or(f.Copy, f.linkName())
	isSafe = true

	linked := 0
	remade := map[string]bool{} // by folder
	_ = filepath.WalkDir(top, func(path string, item fs.DirEntry, err error) error {
		isRemade := remade[filepath.Dir(path)]
		if err == nil && item.IsDir() {
			// Another worktree has files of its own, and perhaps a run of its own.
			gitFile, err := os.Lstat(filepath.Join(path, ".git"))
			isWorktree := err == nil && !gitFile.IsDir()

			remade[path] = isRemade || isWorktree || IsCache(path) || slices.Contains(buildFolders, item.Name())
			if remade[path] && (len(l.inside) > maxInside || !since.IsZero()) {
				return fs.SkipDir
			}
			return nil
		}

		info, err := os.Lstat(path)
		hasContent := err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
		if !hasContent || !info.ModTime().After(since) {
			return nil
		}

		l.inside[identify(path, info)] = true
		if isRemade {
			return nil
		}
		if linked++; linked > maxInside {
			isSafe = false
			return fs.SkipAll
		}
		isSafe = link(path, l.copyPath(f.Copy)+path[len(top):]) == nil && isSafe
		return nil
	})
	return isSafe
}

// buildFolders mostly hold what a build makes, though a person may have put something there.
var buildFolders = []string{"_build", "build", "coverage", "dist", "htmlcov", "obj", "target", "vendor"}

var cacheFolders = []string{
	".build", ".cache", ".dart_tool", ".gradle", ".next", ".nuxt", ".parcel-cache", ".pnpm-store", ".svelte-kit", ".tox",
	".turbo", ".zig-cache", "Pods", "__pycache__", "bower_components", "node_modules",
}

// IsCache reports whether a folder holds nothing but dependencies or a tool's cache. Many tools mark theirs by a file.
func IsCache(dir string) bool {
	isMarked := text.Exists(filepath.Join(dir, "CACHEDIR.TAG")) || text.Exists(filepath.Join(dir, "pyvenv.cfg"))
	return isMarked || slices.Contains(cacheFolders, filepath.Base(dir))
}

// keepLost is how long a lost file is kept if it never comes back.
const keepLost = 30 * 24 * time.Hour

// Close forgets the user's files, at the end of a run that has reported its losses and left nothing half done.
// The lost ones stay until they are back in the checkout or too old.
func (l *Ledger) Close() error {
	l.drop(tell)
	clear(l.inside)
	l.room = maxTotal
	if err := l.save(); err != nil {
		return err
	}

	// What cannot be removed now is tried again at the next run's end.
	l.dropUnusedCopies()
	_ = os.Remove(l.own("inside.json"))

	batches, _ := os.ReadDir(l.own("lost"))
	for _, batch := range batches {
		dir := l.own("lost", batch.Name())
		info, err := batch.Info()
		tooOld := err == nil && time.Since(info.ModTime()) > keepLost
		isBack := func(path string) bool { return sameContent(filepath.Join(dir, path), l.full(path)) }
		if tooOld || len(slices.DeleteFunc(filesIn(dir), isBack)) == 0 {
			_ = os.RemoveAll(dir)
		}
	}
	return nil
}

// filesIn lists the files in one of the ledger's own folders and below it, from that folder.
func filesIn(dir string) []string {
	var paths []string
	_ = filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err == nil && !item.IsDir() {
			paths = append(paths, path[len(dir)+1:])
		}
		return nil
	})
	return paths
}
