package text

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Sniff returns a file's content, decoded if it has a byte order mark, and whether it is text.
// As for git, a file is binary if it has a NUL byte near its start.
func Sniff(file io.Reader) (content io.Reader, isText bool) {
	const nearStart = 8000

	decoded := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), nearStart)
	start, _ := decoded.Peek(nearStart) // The reader of the content meets any error again.
	return decoded, !bytes.Contains(start, []byte{0})
}
