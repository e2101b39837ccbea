package text

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file atomically and durably, making its folder if need be.
func WriteFile(path string, data []byte) error {
	return replace(path, data, 0o666)
}

// WritePrivate is WriteFile for a file that only the user may read.
func WritePrivate(path string, data []byte) error {
	return replace(path, data, 0o600)
}

func replace(path string, data []byte, mode os.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir))
}

// CopyFile writes a copy of a small file, as WriteFile does.
func CopyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return WriteFile(to, data)
}

// Exists reports whether a path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ShortCommit abbreviates a commit's id for a message.
func ShortCommit(commit string) string {
	return commit[:min(len(commit), 7)]
}
