package git

import "io"

// CopyBlob writes a blob's content as it is read, so that a large one need not fit in memory.
func (r *Repo) CopyBlob(to io.Writer, blob string) error {
	_, err := r.exec(call{stdout: to}, "cat-file", "blob", blob)
	return err
}
