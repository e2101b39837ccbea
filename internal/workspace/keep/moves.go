package keep

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"loopty/internal/text"
)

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
