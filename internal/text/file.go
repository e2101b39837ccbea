// Package text reads files as people save them, and makes untrusted text safe to show.
package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size limit of a settings, journal or backlog file.
const MaxFile = 1 << 20

// ReadFile returns the file's text as Read does. Errors name the file.
func ReadFile(path string, limit int) (string, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer for ever.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()

	s, err := Read(file, limit)
	_, namesFile := errors.AsType[*os.PathError](err)
	if err != nil && !namesFile {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return s, err
}

// Read returns text as Decode does, with plain newlines.
func Read(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("larger than the limit of %d KiB", limit>>10)
	}

	s, err := Decode(data)
	if err != nil {
		return "", err
	}
	s = strings.TrimLeft(s, "\ufeff")
	s = strings.ReplaceAll(s, "\r\n", "\n")

	// A lone carriage return ends a line only in a file that has no other line ends.
	if !strings.Contains(strings.TrimSuffix(s, "\n"), "\n") {
		s = strings.ReplaceAll(s, "\r", "\n")
	}
	return s, nil
}

// Decode returns a file's text, less its byte order mark. The file is UTF-8, unless that mark says UTF-16.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("decoding the text: %w", err)
	}
	if bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("not text: it holds NUL bytes; save it as UTF-8, or as UTF-16 with a byte order mark")
	}
	return string(decoded), nil
}

// EncodeLike is the reverse of Decode. It gives a text the byte order mark and the encoding of the original file.
func EncodeLike(original []byte, s string) ([]byte, error) {
	switch {
	case bytes.HasPrefix(original, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(s))
	case bytes.HasPrefix(original, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(s))
	case bytes.HasPrefix(original, []byte("\ufeff")):
		return []byte("\ufeff" + s), nil
	}
	return []byte(s), nil
}

// Sniff returns a file's content, decoded if it has a byte order mark, and whether it is text.
// As for git, a file is binary if it has a NUL byte near its start.
func Sniff(file io.Reader) (content io.Reader, isText bool) {
	const nearStart = 8000

	decoded := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), nearStart)
	start, _ := decoded.Peek(nearStart) // The reader of the content meets any error again.
	return decoded, !bytes.Contains(start, []byte{0})
}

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

// UnmatchedGlobs returns the globs that match none of the files, and so may be typing mistakes.
func UnmatchedGlobs(globs, files []string) []string {
	var unmatched []string
	for _, glob := range globs {
		if !slices.ContainsFunc(files, func(file string) bool { return matchesGlob(glob, file) }) {
			unmatched = append(unmatched, glob)
		}
	}
	return unmatched
}

// MatchesAny reads globs as .gitignore does: from the repository's root if one holds a slash, else at
// any depth, and a folder takes in all that it holds.
func MatchesAny(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matchesGlob(glob, file) })
}

func matchesGlob(glob, file string) bool {
	glob = strings.TrimSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(path.Clean(glob), "/")

	return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
}
