package main

import (
	"os"
	"path/filepath"
)

// replacePrivate swaps a file of the lock's holder for a new one, atomically but without waiting for the disk.
func replacePrivate(path string, data []byte) error {
	next := filepath.Join(filepath.Dir(path), ".next")
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, path)
}
