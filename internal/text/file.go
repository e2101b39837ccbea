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
)

// MaxFile is the size limit of a settings, journal or backlog file.
const MaxFile = 1 << 20

// ReadFile returns the file's text as Read does. Errors name the file.
func ReadFile(path string, limit int) (string, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	s, err := Read(f, limit)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return s, err
}

// Read returns UTF-8 with plain newlines and no byte order mark, from UTF-8 or UTF-16.
func Read(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("larger than the limit of %d KiB", limit>>10)
	}
	if order, ok := utf16Order(data); ok {
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", err
		}
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("not text: it holds NUL bytes")
	}
	s := strings.ReplaceAll(strings.TrimLeft(string(data), "\ufeff"), "\r\n", "\n")
	if !strings.Contains(strings.TrimSuffix(s, "\n"), "\n") {
		s = strings.ReplaceAll(s, "\r", "\n")
	}
	return s, nil
}

// utf16Order knows UTF-16 by its byte order mark, or by the zero halves of two ASCII characters.
func utf16Order(b []byte) (unicode.Endianness, bool) {
	switch {
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}), len(b) >= 4 && b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}), len(b) >= 4 && b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
}
