package run

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/text"
)

// MarkdownNames lists the Markdown files of a folder, which may be missing, in order of name.
func MarkdownNames(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	var names []string
	for _, f := range files {
		if strings.HasSuffix(f.Name(), ".md") && !strings.HasPrefix(f.Name(), ".") {
			names = append(names, f.Name())
		}
	}
	return names, nil
}

// MarkdownIn lists the paths of the Markdown files in the folders that can be read.
func MarkdownIn(folders ...string) []string {
	var paths []string
	for _, folder := range folders {
		names, _ := MarkdownNames(folder)
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// ReplaceState swaps a file of the lock's holder for a new one. It waits for the disk, since a power cut could
// otherwise leave the file empty.
func ReplaceState(path string, data []byte) error { return text.WritePrivate(path, data) }
