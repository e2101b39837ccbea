package userfiles

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/text"
)

// A Move is a file or a folder of the user's that has been found at another path.
type Move struct {
	From string // "" for a file that has come out of a wholly ignored folder
	To   string
}

// Recognize finds the user's files among those that are new or edited, and records them at their new paths.
//
// A file is known by its identity on the disk. If that has changed, one that is missing from its own path is known
// by its content, and a new file also by having most of its lines. A copy of a file that is still in its place is
// the work of whoever made it.
func (l *Ledger) Recognize(added, edited []string) ([]Move, error) {
	if len(l.files) == 0 || len(added)+len(edited) == 0 {
		return nil, nil
	}

	search := l.newSearch()
	var moves []Move
	for i, path := range slices.Concat(added, edited) {
		if move, found := search.find(path, i < len(added)); found {
			l.follow(move)
			moves = append(moves, move)
		}
	}

	if len(moves) == 0 {
		return nil, nil
	}
	return moves, l.save()
}

// follow records a move. The new line has the old one's copy, so that an edit on the way is found as a loss.
func (l *Ledger) follow(move Move) {
	moved := &file{Path: quoted(move.To)}
	l.files[move.To] = moved

	old := l.files[move.From]
	if old == nil {
		l.observe(moved)
		l.copyAll([]*file{moved})
		return
	}

	*moved = *old
	moved.Path, moved.Gone, moved.Moved = quoted(move.To), false, false
	old.Moved = l.isMissing(old)
}

// A search holds the tables with which each path is looked up in constant time.
type search struct {
	ledger     *Ledger
	byIdentity map[identity]*file
	byContent  map[string]*file // the missing files that have a copy
	byStamp    map[stamp]*file  // the missing files that have none
	byLine     map[string][]*file
	sampled    map[*file]int   // how many of each file's lines are in byLine
	folders    map[string]bool // the folders that have been looked up, and whether each is the user's
}

// A stamp is what a move between two disks keeps of a file.
type stamp struct{ size, changed int64 }

func (l *Ledger) newSearch() *search {
	s := &search{
		ledger:     l,
		byIdentity: map[identity]*file{},
		byContent:  map[string]*file{},
		byStamp:    map[stamp]*file{},
		folders:    map[string]bool{},
	}

	for _, f := range l.sorted() {
		if f.Moved {
			continue
		}

		s.byIdentity[f.ID] = f
		switch {
		case f.isFolder() || f.Size == 0 || !l.isMissing(f):
		case f.Copy != "":
			s.byContent[f.Copy] = f
		default:
			s.byStamp[stamp{size: f.Size, changed: f.Changed}] = f
		}
	}
	return s
}

func (s *search) find(path string, isNew bool) (Move, bool) {
	if move, inFolder := s.findFolder(path); inFolder {
		return move, move != Move{}
	}

	full := s.ledger.full(path)
	info, err := os.Lstat(full)
	if err != nil || info.IsDir() {
		return Move{}, false
	}

	id := identify(full, info)
	f := s.byIdentity[id]
	if f == nil {
		f = s.byStamp[stamp{size: info.Size(), changed: info.ModTime().UnixNano()}]
	}
	if f == nil && len(s.byContent) > 0 {
		f = s.byContent[contentName(full)]
	}
	if f == nil && len(s.byContent) > 0 && isNew {
		f = s.mostAlike(full)
	}

	if f == nil {
		return Move{To: path}, s.ledger.inside[id]
	}
	return Move{From: f.path(), To: path}, true
}

// findFolder reports whether a path is in a folder of the user's that has been moved. It returns that move once.
func (s *search) findFolder(file string) (move Move, inFolder bool) {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if isUsers, seen := s.folders[dir]; seen && isUsers {
			return Move{}, true
		} else if seen {
			continue
		}

		s.folders[dir] = false
		info, err := os.Lstat(s.ledger.full(dir))
		if err != nil {
			continue
		}

		if f := s.byIdentity[identify(s.ledger.full(dir), info)]; f != nil && f.isFolder() {
			s.folders[dir] = true
			return Move{From: f.path(), To: dir + "/"}, true
		}
	}
	return Move{}, false
}

// The bounds that keep the comparison of lines linear in time and flat in memory.
const (
	mostSampled  = 32  // lines of one file
	mostSharers  = 8   // files for which one line counts
	shortestLine = 4   // bytes, below which a line tells nothing
	longestLine  = 200 // bytes of a line that are compared
)

// mostAlike returns the missing file of whose lines the given file has the largest share, if that is over half.
func (s *search) mostAlike(full string) *file {
	if s.byLine == nil {
		s.sampleLines()
	}

	hits := map[*file]int{}
	seen := map[string]bool{}
	eachLine(full, func(line string) {
		if len(s.byLine[line]) == 0 || seen[line] {
			return
		}

		seen[line] = true
		for _, f := range s.byLine[line] {
			hits[f]++
		}
	})

	var best *file
	bestShare := 0.5
	for f, count := range hits {
		share := float64(count) / float64(s.sampled[f])
		if share > bestShare || (share == bestShare && best != nil && f.Path < best.Path) {
			best, bestShare = f, share
		}
	}
	return best
}

func (s *search) sampleLines() {
	s.byLine, s.sampled = map[string][]*file{}, map[*file]int{}
	for _, f := range s.ledger.sorted() {
		if s.byContent[f.Copy] != f {
			continue
		}

		eachLine(filepath.Join(s.ledger.copiesDir(), f.Copy), func(line string) {
			sharers := s.byLine[line]
			if s.sampled[f] < mostSampled && len(sharers) < mostSharers && !slices.Contains(sharers, f) {
				s.byLine[line] = append(sharers, f)
				s.sampled[f]++
			}
		})
	}
}

// eachLine visits the telling lines of a small file. One that cannot be read has none.
func eachLine(path string, visit func(line string)) {
	lines := &text.Lines{Limit: longestLine, Each: func(line []byte) {
		if len(bytes.TrimSpace(line)) >= shortestLine {
			visit(strings.TrimSpace(string(line)))
		}
	}}

	_, _ = readInto(lines, path)
	lines.Flush()
}
