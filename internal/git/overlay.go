package git

// Overlay returns tree with the named paths as they are in source, and then with some files' contents
// replaced. It touches no working file: scratch is the file for its index.
func (r *Repo) Overlay(scratch, tree, source string, paths []string, contents map[string]string) (string, error) {
	index, err := r.indexOf(scratch, tree)
	if err != nil {
		return "", err
	}

	if err := index.take(source, paths); err != nil {
		return "", err
	}

	for path, content := range contents {
		blob, err := r.exec(call{stdin: content}, "hash-object", "-w", "--stdin")
		if err != nil {
			return "", err
		}

		if err := index.putRecords(entry{mode: modeFile, id: blob}.record(path)); err != nil {
			return "", err
		}
	}
	return index.run("", "write-tree")
}

// Without returns the tree of rev less some files. scratch is the file for its index.
func (r *Repo) Without(scratch, rev string, paths []string) (string, error) {
	tree, err := r.TreeOf(rev)
	if err != nil {
		return "", err
	}

	index, err := r.indexOf(scratch, tree)
	if err != nil {
		return "", err
	}

	if err := index.remove(paths); err != nil {
		return "", err
	}
	return index.run("", "write-tree")
}

// Ignores reports whether git's rules would keep a path out of a commit.
func (r *Repo) Ignores(path string) bool { return r.ignoredAmong([]string{path})[path] }

// indexOf makes a new index that holds a tree.
func (r *Repo) indexOf(file, tree string) (indexFile, error) {
	index := indexFile{repo: r, path: file}
	if err := index.clear(); err != nil {
		return index, err
	}

	_, err := index.run("", "read-tree", tree)
	return index, err
}
