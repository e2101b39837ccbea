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

// CopyFile copies a file or a link with its mode and its time. Like WriteFile, it makes the folder if need be, and
// replaces an older file only once the new one is whole.
func CopyFile(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return renameio.Symlink(target, to)
	}

	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	info, err := source.Stat()
	if err != nil {
		return err
	}

	target, err := renameio.NewPendingFile(to,
		renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(info.Mode().Perm()))
	if err != nil {
		return err
	}
	defer func() { _ = target.Cleanup() }()

	if _, err := target.ReadFrom(source); err != nil {
		return err
	}
	if err := os.Chtimes(target.Name(), info.ModTime(), info.ModTime()); err != nil {
		return err
	}
	return target.CloseAtomicallyReplace()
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
