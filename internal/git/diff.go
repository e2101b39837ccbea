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

// IsOurs reports whether a path is in a .loopty folder.
func IsOurs(path string) bool {
	return strings.HasPrefix(path, ".loopty/") || strings.Contains(path, "/.loopty/")
}

func (r *Repo) diff(to io.Writer, base, tree string, format ...string) error {
	_, err := r.exec(call{stdout: to}, slices.Concat([]string{"diff-tree", "-r", "-M"}, format, []string{base, tree, "--", notOurs})...)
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
	return r.parseChange(base, tree, small)
}

// One call serves the list and the lines of a change that is small enough to hold.
const smallChange = 4 << 20

var listAndLines = []string{"-z", "--raw", "--numstat", "-p", "-U0"}

func (r *Repo) parseChange(base, tree string, small *capped) (stage.Change, error) {
	change := stage.Change{Base: base, Tree: tree}
	list, patch, _ := strings.Cut(small.String(), "\x00\x00")
	write := func(to io.Writer) error { _, err := io.WriteString(to, patch); return err }
	if small.room < 0 {
		var whole strings.Builder
		if err := r.diff(&whole, base, tree, "-z", "--raw", "--numstat"); err != nil {
			return change, err
		}
		list, write = whole.String(), func(to io.Writer) error { return r.diff(to, base, tree, "-p", "-U0") }
	}
	change.Files = parseFiles(splitNUL(list))
	change.Added = func(visit func(string, int, string)) error { return write(addedLines(visit)) }
	return change, nil
}

type capped struct {
	bytes.Buffer
	room int
}

func (c *capped) Write(p []byte) (int, error) {
	if c.room -= len(p); c.room < 0 {
		return len(p), nil
	}
	return c.Buffer.Write(p)
}

// parseFiles reads --raw records, then the --numstat records of the same files in the same order.
func parseFiles(fields []string) []stage.File {
	var files []stage.File
	for len(fields) > 1 && strings.HasPrefix(fields[0], ":") {
		raw := strings.Fields(fields[0]) // :oldmode newmode oldblob newblob status
		f := stage.File{OldPath: fields[1], Path: fields[1], OldBlob: raw[2], Blob: raw[3]}
		fields = fields[2:]
		switch raw[4][0] {
		case 'A':
			f.OldPath, f.OldBlob = "", ""
		case 'D':
			f.Path, f.Blob = "", ""
		case 'R':
			f.Path, fields = fields[0], fields[1:]
		}
		files = append(files, f)
	}
	for i := 0; i < len(files) && len(fields) > 0; i++ {
		counts := strings.SplitN(fields[0], "\t", 3) // A binary file has "-" for both.
		files[i].Insertions, _ = strconv.Atoi(counts[0])
		files[i].Deletions, _ = strconv.Atoi(counts[1])
		if fields = fields[1:]; counts[2] == "" {
			fields = fields[2:]
		}
	}
	return files
}

// addedLines reads a patch made with -U0, so that every line in a hunk starts with +, - or \.
// No line is cut short, since a token can stand at the end of a minified bundle.
func addedLines(visit func(path string, line int, text string)) io.Writer {
	path, number, inHunk := "", 0, false
	return &text.Lines{Limit: math.MaxInt, Each: func(b []byte) {
		switch line := string(b); {
		case strings.HasPrefix(line, "diff "):
			inHunk = false
		case strings.HasPrefix(line, "@@ "):
			_, after, _ := strings.Cut(line, " +")
			number, _ = strconv.Atoi(after[:max(strings.IndexAny(after, ", "), 0)])
			inHunk = true
		case inHunk && strings.HasPrefix(line, "+"):
			visit(path, number, line[1:])
			number++
		case !inHunk && strings.HasPrefix(line, "+++ "):
			path = strings.TrimSuffix(line[4:], "\t")
			if unquoted, err := strconv.Unquote(path); err == nil {
				path = unquoted
			}
			path = strings.TrimPrefix(path, "b/")
		}
	}}
}

// Paths lists every path that a change touches, both ends of a rename included.
func Paths(files []stage.File) []string {
	var paths []string
	for _, f := range files {
		if f.OldPath != "" && f.OldPath != f.Path {
			paths = append(paths, f.OldPath)
		}
		if f.Path != "" {
			paths = append(paths, f.Path)
		}
	}
	return paths
}
