package keep

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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

// An identity tells a file from all others, and stays with it when it is renamed or edited in place.
// The inode alone would not do, since the next new file often gets the number of a deleted one.
type identity struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born"` // in nanoseconds; the modification time where the disk records no birth
}

func identify(path string, info os.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	born, known := birthTime(path, stat)
	if !known {
		born = info.ModTime().UnixNano()
	}
	return identity{Inode: stat.Ino, Born: born}
}

// Recognize finds the user's files among those that are new or edited. It records and returns the paths to which they
// have been moved.
//
// A file is known by its identity on the disk. If that has changed, one that is missing from its own path is known
// by its content, and a new file also by having most of its lines.
func (l *Ledger) Recognize(added, edited []string) (moved []string, err error) {
	if len(added)+len(edited) == 0 {
		return nil, nil
	}

	s := l.newSearch()
	for i, path := range slices.Concat(added, edited) {
		if !s.isInMovedFolder(path) {
			s.find(path, i < len(added))
		}
	}

	if len(s.moved) > 0 {
		err = l.save()
	}
	return s.moved, err
}

// A search holds what has been found, and the tables in which each path is looked up.
type search struct {
	*Ledger
	moved []string

	byIdentity map[identity]*file
	bySize     map[int64][]*file // the files that are missing
	byLine     map[string]*file  // some lines of each missing file
	sampled    map[*file]int     // how many those are
	folders    map[string]bool   // the folders that have been looked up, and whether each is the user's
}

// mostSampled is how many of a file's lines it is known by.
const mostSampled = 32

func (l *Ledger) newSearch() *search {
	s := &search{
		Ledger:     l,
		byIdentity: map[identity]*file{},
		bySize:     map[int64][]*file{},
		byLine:     map[string]*file{},
		sampled:    map[*file]int{},
		folders:    map[string]bool{},
	}

	for _, f := range l.under(tell) {
		if f.Moved {
			continue
		}

		s.byIdentity[f.ID] = f
		if !f.isFolder() && f.Size > 0 && l.isMissing(f) {
			s.bySize[f.Size] = append(s.bySize[f.Size], f)
			eachLine(l.copyPath(f.Copy), func(line string) {
				if s.sampled[f] < mostSampled {
					s.byLine[line] = f
					s.sampled[f]++
				}
			})
		}
	}
	return s
}

func (s *search) find(path string, isNew bool) {
	full := s.full(path)
	info, err := os.Lstat(full)
	if err != nil || info.IsDir() {
		return
	}

	id := identify(full, info)
	f := s.byIdentity[id]
	if f == nil {
		f = s.withContentOf(full, info)
	}
	if f == nil && isNew && len(s.byLine) > 0 {
		f = s.mostAlike(full)
	}

	if f != nil || s.inside[id] {
		s.follow(f, path)
	}
}

func (s *search) withContentOf(full string, info os.FileInfo) *file {
	name := ""
	for _, f := range s.bySize[info.Size()] {
		if name == "" {
			name = contentName(full)
		}

		// A move between two disks keeps a file's size and time, by which one that has no copy is still known.
		isSame := f.Copy == name
		if !f.isCopied() {
			isSame = f.hasStamp(info) || sameContent(full, s.copyPath(f.Copy))
		}
		if isSame {
			return f
		}
	}
	return nil
}

// follow records that a file is now at a path. The new line has the old one's copy, so that an edit on the way is found
// as a loss. There is no old one for a file that has come out of a folder.
func (s *search) follow(old *file, to string) {
	moved := &file{Path: quoted(to)}
	from := "ignored file"
	if old == nil {
		s.observe(moved)
		s.copy(moved)
	} else {
		*moved = *old
		moved.Path, moved.Gone, moved.Moved = quoted(to), false, false
		old.Moved = s.isMissing(old)
		from = old.path()
	}

	s.files[to] = moved
	s.moved = append(s.moved, to)
	s.moves = append(s.moves, from+" to "+to)
}

// isInMovedFolder reports whether a path is in a folder of the user's that has been moved, and follows that folder.
func (s *search) isInMovedFolder(file string) bool {
	dir := path.Dir(file)
	if isUsers, seen := s.folders[dir]; seen || dir == "." {
		return isUsers
	}

	s.folders[dir] = s.isInMovedFolder(dir)
	if info, err := os.Lstat(s.full(dir)); err == nil && !s.folders[dir] {
		if f := s.byIdentity[identify(s.full(dir), info)]; f != nil && f.isFolder() {
			s.follow(f, dir+"/")
			s.folders[dir] = true
		}
	}
	return s.folders[dir]
}

// mostAlike returns the missing file of whose lines the given file has the largest share, if that is over half.
func (s *search) mostAlike(full string) *file {
	var best *file
	bestShare := 0.5

	hits := map[*file]int{}
	eachLine(full, func(line string) {
		if f := s.byLine[line]; f != nil {
			hits[f]++
			if share := float64(hits[f]) / float64(s.sampled[f]); share > bestShare {
				best, bestShare = f, share
			}
		}
	})
	return best
}

// eachLine visits the distinct lines of a small file that are long enough to tell something.
func eachLine(path string, visit func(line string)) {
	const shortest, longest = 4, 200

	seen := map[string]bool{}
	lines := &text.Lines{Limit: longest, Each: func(raw []byte) {
		if line := strings.TrimSpace(string(raw)); len(line) >= shortest && !seen[line] {
			seen[line] = true
			visit(line)
		}
	}}

	_, _ = readInto(lines, path, maxFile) // One that cannot be read has none.
	lines.Flush()
}
