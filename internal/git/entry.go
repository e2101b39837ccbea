package git

import (
	"slices"
	"strings"
)

// The modes that git gives to a path that is absent, to a plain file and to a submodule.
const (
	modeAbsent    = "000000"
	modeFile      = "100644"
	modeSubmodule = "160000"
)

// An entry is what a tree or an index holds at one path.
type entry struct {
	mode string // six octal digits
	id   string // a blob, or a submodule's commit
}

func (e entry) absent() bool      { return e.mode == modeAbsent }
func (e entry) isFile() bool      { return strings.HasPrefix(e.mode, "100") }
func (e entry) isSubmodule() bool { return e.mode == modeSubmodule }

// hasContent reports whether the entry is a file or a link.
func (e entry) hasContent() bool { return !e.absent() && !e.isSubmodule() }

// record is the input with which `update-index -z --index-info` puts the entry at a path.
func (e entry) record(path string) string { return e.mode + " " + e.id + "\t" + path + "\x00" }

// A delta is one path at which two trees differ, or a tree and an index.
type delta struct {
	path string
	old  entry
	new  entry
}

func (d delta) reversed() delta { return delta{path: d.path, old: d.new, new: d.old} }

// rawDiff are the options that make a diff command print what parseDeltas reads.
var rawDiff = []string{"-z", "--raw", "--no-renames", "--ignore-submodules=none"}

func parseDeltas(out string) []delta {
	var deltas []delta
	for pair := range slices.Chunk(splitNUL(out), 2) {
		// The fields are two modes, two ids and a letter.
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		deltas = append(deltas, delta{
			path: pair[1],
			old:  entry{mode: fields[0], id: fields[2]},
			new:  entry{mode: fields[1], id: fields[3]},
		})
	}
	return deltas
}

// deltas lists the paths at which two trees differ, all of them or those under the given ones.
func (r *Repo) deltas(from, to string, under ...string) ([]delta, error) {
	out, err := r.run(slices.Concat([]string{"diff-tree", "-r"}, rawDiff, []string{from, to, "--"}, under)...)
	return parseDeltas(out), err
}
