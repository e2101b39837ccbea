// Package text reads files as people save them, and makes untrusted text safe to show.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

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
