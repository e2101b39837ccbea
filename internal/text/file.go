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

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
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

// Read returns UTF-8 with plain newlines and no byte order mark, from UTF-8 or UTF-16.
func Read(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("larger than the limit of %d KiB", limit>>10)
	}

	data, err = Encoding(data).NewDecoder().Bytes(data)
	if err != nil {
		return "", fmt.Errorf("decoding the text: %w", err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("not text: it holds NUL bytes")
	}

	s := strings.TrimLeft(string(data), "\ufeff")
	s = strings.ReplaceAll(s, "\r\n", "\n")

	// A lone carriage return ends a line only in a file that has no other line ends.
	if !strings.Contains(strings.TrimSuffix(s, "\n"), "\n") {
		s = strings.ReplaceAll(s, "\r", "\n")
	}
	return s, nil
}

// Encoding returns how a file's bytes stand for its text. It knows UTF-16 by its byte order mark, or by
// the zero halves of two ASCII characters. The mark stays in the text, so that encoding gives the bytes back.
func Encoding(data []byte) encoding.Encoding {
	zerosSecond := len(data) >= 4 && data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0
	zerosFirst := len(data) >= 4 && data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0

	switch {
	case zerosSecond, bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case zerosFirst, bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}
