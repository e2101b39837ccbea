package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An indexFile is an index, as git is told to use it.
type indexFile struct {
	repo *Repo
	path string
}

// gitIndex is git's own index.
func (r *Repo) gitIndex() indexFile {
	return indexFile{repo: r, path: filepath.Join(r.GitDir, "index")}
}

// inTempIndex fills a scratch index, and returns what a git command then prints.
func (r *Repo) inTempIndex(fill func(indexFile) error, command ...string) (string, error) {
	dir, err := os.MkdirTemp("", "loopty-index-")
	if err != nil {
		return "", fmt.Errorf("making a scratch index: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	index := indexFile{repo: r, path: filepath.Join(dir, "index")}
	if err := fill(index); err != nil {
		return "", err
	}
	return index.run("", command...)
}

// Overlay returns tree with the named paths as they are in source, and then with some files' contents replaced.
// It touches no working file.
func (r *Repo) Overlay(tree, source string, paths []string, contents map[string]string) (string, error) {
	return r.inTempIndex(func(index indexFile) error {
		var records strings.Builder
		for path, content := range contents {
			blob, err := r.exec(call{stdin: content}, "hash-object", "-w", "--stdin")
			if err != nil {
				return err
			}
			records.WriteString(entry{mode: modeFile, id: blob}.record(path))
		}
		return cmp.Or(index.do("", "read-tree", tree), index.take(source, paths), index.putRecords(records.String()))
	}, "write-tree")
}

// Without returns the tree of rev less some files. As for TreeOf, "" is the empty tree.
func (r *Repo) Without(rev string, paths []string) (string, error) {
	return r.inTempIndex(func(index indexFile) error {
		return cmp.Or(index.do("", "read-tree", cmp.Or(rev, "--empty")), index.remove(paths))
	}, "write-tree")
}

func (s indexFile) run(stdin string, args ...string) (string, error) {
	return s.exec(call{stdin: stdin}, args...)
}

// do runs a command whose output is of no use.
func (s indexFile) do(stdin string, args ...string) error {
	_, err := s.run(stdin, args...)
	return err
}

// exec runs git on this index, and has it written in one piece. If git split it, it would also expire the shared
// part of the user's own index, which it would take for unused.
func (s indexFile) exec(c call, args ...string) (string, error) {
	c.env = append(c.env, "GIT_INDEX_FILE="+s.path)
	return s.repo.exec(c, append([]string{"-c", "core.splitIndex=false"}, args...)...)
}

// update runs update-index on some paths, if there are any.
func (s indexFile) update(paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return s.do(joinNUL(paths), slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
}

// add takes some paths from the working files.
func (s indexFile) add(paths []string) error {
	return s.update(paths, "--add", "--remove", "--replace")
}

// remove drops some paths, whether their files exist or not.
func (s indexFile) remove(paths []string) error { return s.update(paths, "--force-remove") }

// take makes some paths as they are in a commit or a tree.
func (s indexFile) take(source string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}

	return s.do(joinNUL(paths),
		"--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", source)
}

// put gives each path its new entry.
func (s indexFile) put(deltas []delta) error {
	var records strings.Builder
	for _, d := range deltas {
		records.WriteString(d.new.record(d.path))
	}
	return s.putRecords(records.String())
}

func (s indexFile) putRecords(records string) error {
	if records == "" {
		return nil
	}
	return s.do(records, "update-index", "-z", "--index-info")
}

// since lists the paths at which the index differs from a commit or a tree.
func (s indexFile) since(base string) ([]delta, error) {
	out, err := s.run("", slices.Concat([]string{"diff-index", "--cached"}, rawDiff, []string{base, "--"})...)
	return parseDeltas(out), err
}

// The letters of `git status` that loopty tells apart.
const (
	unchanged = '.'
	untracked = '?'
	ignored   = '!'
	deleted   = 'D'
	unmerged  = 'U'
)

// A row is one line of `git status`.
type row struct {
	path        string
	staged      byte  // how the index differs from HEAD
	working     byte  // how the file differs from the index
	entry       entry // what the index holds, for a tracked path without a conflict
	dirtyInside bool  // it is a submodule with uncommitted changes
}

func (r row) isStaged() bool { return r.staged != unchanged && r.entry != entry{} }

// status also refreshes the index's record of unchanged files.
func (s indexFile) status() ([]row, error) {
	out, err := s.exec(call{env: []string{"GIT_OPTIONAL_LOCKS=1"}}, "status", "--porcelain=v2", "-z",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=none", "--ignored=matching")

	var rows []row
	for _, line := range splitNUL(out) {
		switch line[0] {
		case untracked, ignored:
			rows = append(rows, row{path: line[2:], staged: line[0], working: line[0]})
		case '1':
			rows = append(rows, trackedRow(line))
		case 'u':
			rows = append(rows, row{path: strings.SplitN(line, " ", 11)[10], staged: unmerged, working: unmerged})
		}
	}
	return rows, err
}

// trackedRow reads "1 XY SUBMODULE MODE MODE MODE ID ID PATH". The modes and ids are HEAD's, then the index's.
func trackedRow(line string) row {
	fields := strings.SplitN(line, " ", 9)
	letters, submodule := fields[1], fields[2]
	r := row{
		path:        fields[8],
		staged:      letters[0],
		working:     letters[1],
		entry:       entry{mode: fields[4], id: fields[7]},
		dirtyInside: submodule[0] == 'S' && submodule[2:] != "..",
	}

	atSameCommit := submodule[1] == unchanged
	if r.dirtyInside && atSameCommit {
		r.working = unchanged
	}
	return r
}
