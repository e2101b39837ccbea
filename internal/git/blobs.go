package git

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Blobs reads many blobs. It leaves out what is over limit bytes, and what is no blob, such as a submodule.
func (r *Repo) Blobs(ids []string, limit int) (map[string][]byte, error) {
	blobs := map[string][]byte{}
	err := r.EachBlob(ids, func(id string, size int, content io.Reader) error {
		if size > limit {
			return nil
		}

		blobs[id] = make([]byte, size)
		_, err := io.ReadFull(content, blobs[id])
		return err
	})
	return blobs, err
}

// BlobSizes returns the size of each blob in bytes, without reading it. It passes over an id that names none.
func (r *Repo) BlobSizes(ids []string) (map[string]int, error) {
	sizes := map[string]int{}
	if len(ids) == 0 {
		return sizes, nil
	}

	out, err := r.exec(call{stdin: strings.Join(ids, "\n") + "\n"}, "cat-file", "--batch-check")
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "blob" {
			sizes[fields[0]], _ = strconv.Atoi(fields[2])
		}
	}
	return sizes, err
}

// A BlobVisitor reads as much of a blob as it needs. The size is in bytes.
type BlobVisitor func(id string, size int, content io.Reader) error

// EachBlob visits blobs as git prints them, so that a large one need not fit in memory.
// It passes over an id that is empty or names no blob.
func (r *Repo) EachBlob(ids []string, visit BlobVisitor) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil
	}

	from, to := io.Pipe()
	defer func() { _ = from.Close() }()
	go func() {
		_, err := r.exec(call{stdin: strings.Join(ids, "\n") + "\n", stdout: to}, "cat-file", "--batch")
		to.CloseWithError(err)
	}()

	objects := bufio.NewReader(from)
	for _, id := range ids {
		if err := visitNext(objects, id, visit); err != nil {
			return fmt.Errorf("reading the object %s: %w", id, err)
		}
	}

	_, err := io.Copy(io.Discard, objects) // This waits for git to exit.
	return err
}

// visitNext reads "ID TYPE SIZE", the content and a newline. For an object that is not there, git prints "ID missing".
func visitNext(objects *bufio.Reader, id string, visit BlobVisitor) error {
	header, err := objects.ReadString('\n')
	fields := strings.Fields(header)
	if err != nil || len(fields) != 3 {
		return err
	}

	size, err := strconv.Atoi(fields[2])
	if err != nil {
		return err
	}

	content := &io.LimitedReader{R: objects, N: int64(size)}
	if fields[1] == "blob" {
		if err := visit(id, size, content); err != nil {
			return err
		}
	}

	_, err = objects.Discard(int(content.N) + len("\n"))
	return err
}

// Show returns a blob, named by its id or as TREE:PATH.
func (r *Repo) Show(blob string) ([]byte, error) {
	var out bytes.Buffer
	_, err := r.exec(call{stdout: &out}, "cat-file", "blob", blob)
	return out.Bytes(), err
}
