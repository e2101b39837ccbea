package git

import (
	"io"
	"strconv"
	"strings"
)

// Blobs reads many blobs in two calls. It leaves out what is over limit bytes, and what is no blob, such as
// a submodule.
func (r *Repo) Blobs(ids []string, limit int) (map[string][]byte, error) {
	blobs := map[string][]byte{}
	wanted, err := r.smallBlobs(ids, limit)
	if err != nil || len(wanted) == 0 {
		return blobs, err
	}

	var request strings.Builder
	for _, blob := range wanted {
		request.WriteString(blob.id + "\n")
	}

	out, err := r.exec(call{stdin: request.String()}, "cat-file", "--batch=")
	if err != nil {
		return nil, err
	}

	// Each blob follows its empty header line, and is followed by a newline.
	for _, blob := range wanted {
		blobs[blob.id] = []byte(out[1 : 1+blob.size])
		out = out[min(blob.size+2, len(out)):]
	}
	return blobs, nil
}

type sizedBlob struct {
	id   string
	size int // in bytes
}

// smallBlobs returns those of the objects that are blobs of at most limit bytes.
func (r *Repo) smallBlobs(ids []string, limit int) ([]sizedBlob, error) {
	var request strings.Builder
	for _, id := range ids {
		if id != "" {
			request.WriteString(id + "\n")
		}
	}
	if request.Len() == 0 {
		return nil, nil
	}

	listing, err := r.exec(call{stdin: request.String()}, "cat-file", "--batch-check")
	if err != nil {
		return nil, err
	}

	var small []sizedBlob
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line) // an id, a type and a size
		if len(fields) != 3 || fields[1] != "blob" {
			continue
		}

		size, err := strconv.Atoi(fields[2])
		if err == nil && size <= limit {
			small = append(small, sizedBlob{id: fields[0], size: size})
		}
	}
	return small, nil
}

// CopyBlob writes a blob's content as it is read, so that a large one need not fit in memory.
func (r *Repo) CopyBlob(to io.Writer, blob string) error {
	_, err := r.exec(call{stdout: to}, "cat-file", "blob", blob)
	return err
}
