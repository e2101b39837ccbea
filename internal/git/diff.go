package git

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// notOurs is the pathspec for everything outside .loopty/.
const notOurs = ":(exclude,glob)**/.loopty/**"

// IsOurs reports whether a path is in a .loopty folder.
func IsOurs(path string) bool {
	return strings.HasPrefix(path, ".loopty/") || strings.Contains(path, "/.loopty/")
}

func (r *Repo) diff(to io.Writer, base, tree string, format ...string) error {
	args := slices.Concat([]string{"diff-tree", "-r", "-M"}, format, []string{base, tree, "--", notOurs})
	_, err := r.exec(call{stdout: to}, args...)
	return err
}

// Patch writes the difference between two commits or trees, less .loopty/.
func (r *Repo) Patch(to io.Writer, base, tree string) error { return r.diff(to, base, tree, "-p") }

// Change describes the difference between two commits or trees, less .loopty/.
// It holds only the list of files. The lines may not fit in memory, so git is asked each time that they are wanted.
func (r *Repo) Change(base, tree string) (stage.Change, error) {
	var list strings.Builder
	if err := r.diff(&list, base, tree, "-z", "--raw", "--numstat"); err != nil {
		return stage.Change{}, err
	}

	added := func(visit func(string, int, string)) error {
		return r.diff(addedLines(visit), base, tree, "-p", "-U0")
	}
	return stage.Change{Base: base, Tree: tree, Files: parseFiles(splitNUL(list.String())), Added: added}, nil
}

// parseFiles reads --raw records, then the --numstat records of the same files in the same order.
func parseFiles(fields []string) []stage.File {
	var files []stage.File
	for len(fields) > 1 && strings.HasPrefix(fields[0], ":") {
		raw := strings.Fields(fields[0]) // two modes, two blobs and a letter
		file := stage.File{OldPath: fields[1], Path: fields[1], OldBlob: raw[2], Blob: raw[3]}
		fields = fields[2:]

		switch raw[4][0] {
		case 'A':
			file.OldPath, file.OldBlob = "", ""
		case 'D':
			file.Path, file.Blob = "", ""
		case 'R':
			file.Path = fields[0]
			fields = fields[1:]
		}
		files = append(files, file)
	}

	for i := 0; i < len(files) && len(fields) > 0; i++ {
		counts := strings.SplitN(fields[0], "\t", 3) // A binary file has "-" for both, which counts as 0.
		files[i].Insertions, _ = strconv.Atoi(counts[0])
		files[i].Deletions, _ = strconv.Atoi(counts[1])
		fields = fields[1:]

		// A rename has its two paths in fields of their own.
		if counts[2] == "" {
			fields = fields[2:]
		}
	}
	return files
}

// addedLines reads a patch made with -U0, so that every line in a hunk starts with +, - or \.
// No line is cut short, since a token can stand at the end of a minified bundle.
func addedLines(visit func(path string, line int, text string)) io.Writer {
	var (
		path   string // the file that is being read
		number int    // the number of its next added line
		inHunk bool
	)

	each := func(data []byte) {
		switch line := string(data); {
		case strings.HasPrefix(line, "diff "):
			inHunk = false
		case strings.HasPrefix(line, "@@ "):
			// The hunk "@@ -1,2 +7,3 @@" starts at line 7.
			_, after, _ := strings.Cut(line, " +")
			_, _ = fmt.Sscanf(after, "%d", &number)
			inHunk = true
		case inHunk && strings.HasPrefix(line, "+"):
			visit(path, number, line[1:])
			number++
		case !inHunk && strings.HasPrefix(line, "+++ "):
			// git quotes an unusual path, and puts a tab after one with a space.
			path = strings.TrimSuffix(strings.TrimPrefix(line, "+++ "), "\t")
			if unquoted, err := strconv.Unquote(path); err == nil {
				path = unquoted
			}
			path = strings.TrimPrefix(path, "b/")
		}
	}
	return &text.Lines{Limit: math.MaxInt, Each: each}
}

// Paths lists every path that a change touches, both ends of a rename included.
func Paths(files []stage.File) []string {
	var paths []string
	for _, file := range files {
		if file.OldPath != "" && file.OldPath != file.Path {
			paths = append(paths, file.OldPath)
		}
		if file.Path != "" {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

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

// undoing returns the changes that take back those at the chosen paths.
func undoing(deltas []delta, chosen func(path string) bool) []delta {
	var back []delta
	for _, d := range deltas {
		if chosen(d.path) {
			back = append(back, d.reversed())
		}
	}
	return back
}

// Differing lists the paths at which two commits or trees differ.
func (r *Repo) Differing(from, to string) ([]string, error) {
	deltas, err := r.deltas(from, to)
	return pathsOf(deltas), err
}

// Unadded lists the files that from has and to has not, and that are still on the disk.
func (r *Repo) Unadded(from, to string) ([]string, error) {
	deltas, err := r.deltas(from, to)
	twins := caseTwins(deltas)
	return pathsOf(slices.DeleteFunc(deltas, func(d delta) bool {
		return !d.new.absent() || twins[d.path] || !r.HoldsFile(d.path)
	})), err
}

func pathsOf(deltas []delta) []string {
	paths := make([]string, 0, len(deltas))
	for _, d := range deltas {
		paths = append(paths, d.path)
	}
	return paths
}

// caseTwins returns the paths that differ from another one only in case.
func caseTwins(deltas []delta) map[string]bool {
	spellings := map[string]int{}
	for _, d := range deltas {
		spellings[strings.ToLower(d.path)]++
	}

	twins := map[string]bool{}
	for _, d := range deltas {
		twins[d.path] = spellings[strings.ToLower(d.path)] > 1
	}
	return twins
}

// Blobs reads many blobs. It leaves out what is over limit bytes, and what is no blob, such as a submodule.
func (r *Repo) Blobs(ids []string, limit int) (map[string][]byte, error) {
	blobs := map[string][]byte{}
	err := r.EachBlob(ids, func(id string, size int, content io.Reader) error {
		if size > limit {
			return nil
		}

		blobs[id] = make([]byte, size)
		_, err := io.ReadFull(content, blobs[id])
		return err
	})
	return blobs, err
}

// BlobSizes returns the size of each blob in bytes, without reading it. It passes over an id that names none.
func (r *Repo) BlobSizes(ids []string) (map[string]int, error) {
	sizes := map[string]int{}
	if len(ids) == 0 {
		return sizes, nil
	}

	out, err := r.exec(call{stdin: strings.Join(ids, "\n") + "\n"}, "cat-file", "--batch-check")
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "blob" {
			sizes[fields[0]], _ = strconv.Atoi(fields[2])
		}
	}
	return sizes, err
}

// EachBlob visits blobs as git prints them, so that a large one need not fit in memory.
// It passes over an id that is empty or names no blob. A visitor reads as much as it needs, and a size is in bytes.
func (r *Repo) EachBlob(ids []string, visit func(id string, size int, content io.Reader) error) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil
	}

	from, to := io.Pipe()
	defer func() { _ = from.Close() }()
	go func() {
		_, err := r.exec(call{stdin: strings.Join(ids, "\n") + "\n", stdout: to}, "cat-file", "--batch")
		to.CloseWithError(err)
	}()

	objects := bufio.NewReader(from)
	for _, id := range ids {
		if err := visitNext(objects, id, visit); err != nil {
			return fmt.Errorf("reading the object %s: %w", id, err)
		}
	}

	_, err := io.Copy(io.Discard, objects) // This waits for git to exit.
	return err
}

// visitNext reads "ID TYPE SIZE", the content and a newline. For an object that is not there, git prints "ID missing".
func visitNext(objects *bufio.Reader, id string, visit func(id string, size int, content io.Reader) error) error {
	header, err := objects.ReadString('\n')
	fields := strings.Fields(header)
	if err != nil || len(fields) != 3 {
		return err
	}

	size, err := strconv.Atoi(fields[2])
	if err != nil {
		return err
	}

	content := &io.LimitedReader{R: objects, N: int64(size)}
	if fields[1] == "blob" {
		if err := visit(id, size, content); err != nil {
			return err
		}
	}

	_, err = objects.Discard(int(content.N) + len("\n"))
	return err
}

// Show returns a blob, named by its id or as TREE:PATH.
func (r *Repo) Show(blob string) ([]byte, error) {
	var out bytes.Buffer
	_, err := r.exec(call{stdout: &out}, "cat-file", "blob", blob)
	return out.Bytes(), err
}
