package git

import (
	"slices"
	"strconv"
	"strings"
)

// Blobs reads many blobs in two calls. It leaves out what is over limit bytes, or is no blob, as a submodule is not.
func (r *Repo) Blobs(ids []string, limit int) (map[string][]byte, error) {
	blobs := map[string][]byte{}
	if ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" }); len(ids) == 0 {
		return blobs, nil
	}
	listing, err := r.exec(call{stdin: strings.Join(ids, "\n") + "\n"}, "cat-file", "--batch-check")
	var wanted []string
	sizes := map[string]int{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "blob" {
			if size, _ := strconv.Atoi(fields[2]); size <= limit {
				wanted, sizes[fields[0]] = append(wanted, fields[0]), size
			}
		}
	}
	if err != nil || len(wanted) == 0 {
		return blobs, err
	}
	out, err := r.exec(call{stdin: strings.Join(wanted, "\n") + "\n"}, "cat-file", "--batch=")
	if err != nil {
		return nil, err
	}
	for _, id := range wanted {
		// Each blob follows its empty header line, and is followed by a newline.
		blobs[id], out = []byte(out[1:1+sizes[id]]), out[min(sizes[id]+2, len(out)):]
	}
	return blobs, nil
}
