package git

import (
	"bytes"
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

// smallChange is the size of the largest patch that is held in memory. One call then serves both the
// list of files and their lines.
const smallChange = 4 << 20

var listAndLines = []string{"-z", "--raw", "--numstat", "-p", "-U0"}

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
func (r *Repo) Change(base, tree string) (stage.Change, error) {
	small := &capped{room: smallChange}
	if err := r.diff(small, base, tree, listAndLines...); err != nil {
		return stage.Change{}, err
	}
	if small.room < 0 {
		return r.largeChange(base, tree)
	}

	list, patch, _ := strings.Cut(small.kept.String(), "\x00\x00")
	added := func(visit func(string, int, string)) error {
		_, err := io.WriteString(addedLines(visit), patch)
		return err
	}
	return stage.Change{Base: base, Tree: tree, Files: parseFiles(splitNUL(list)), Added: added}, nil
}

// largeChange holds only the list of files, and asks git for the lines each time that they are wanted.
func (r *Repo) largeChange(base, tree string) (stage.Change, error) {
	var list strings.Builder
	if err := r.diff(&list, base, tree, "-z", "--raw", "--numstat"); err != nil {
		return stage.Change{}, err
	}

	added := func(visit func(string, int, string)) error {
		return r.diff(addedLines(visit), base, tree, "-p", "-U0")
	}
	return stage.Change{Base: base, Tree: tree, Files: parseFiles(splitNUL(list.String())), Added: added}, nil
}

// A capped is a writer that keeps what fits and discards the rest.
type capped struct {
	kept bytes.Buffer
	room int // bytes left; negative once some were discarded
}

func (c *capped) Write(p []byte) (int, error) {
	c.room -= len(p)
	if c.room < 0 {
		return len(p), nil
	}
	return c.kept.Write(p)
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
			number = hunkStart(line)
			inHunk = true
		case inHunk && strings.HasPrefix(line, "+"):
			visit(path, number, line[1:])
			number++
		case !inHunk && strings.HasPrefix(line, "+++ "):
			path = patchedPath(line)
		}
	}
	return &text.Lines{Limit: math.MaxInt, Each: each}
}

// hunkStart returns the 7 of "@@ -1,2 +7,3 @@".
func hunkStart(header string) int {
	_, after, _ := strings.Cut(header, " +")
	end := max(strings.IndexAny(after, ", "), 0)
	number, _ := strconv.Atoi(after[:end])
	return number
}

// patchedPath returns the path of "+++ b/path". git quotes an unusual one, and puts a tab after one with a space.
func patchedPath(header string) string {
	path := strings.TrimSuffix(strings.TrimPrefix(header, "+++ "), "\t")
	if unquoted, err := strconv.Unquote(path); err == nil {
		path = unquoted
	}
	return strings.TrimPrefix(path, "b/")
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
