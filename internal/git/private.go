package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// PrivateFiles returns the ignored files that only their owner can read, by the blob that each would be. It stores no
// blob, and leaves out what is in an ignored folder and what is too short or too long to be a key or a setting.
func (r *Repo) PrivateFiles() map[string]string {
	const shortest, longest = 8, 1 << 20
	isPrivate := func(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode().Perm()&0o077 == 0 }

	// Under a umask of 077 every file is so, and its mode says nothing.
	if head, err := os.Stat(filepath.Join(r.GitDir, "HEAD")); err != nil || isPrivate(head) {
		return nil
	}

	ignored := splitNUL(r.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	private := slices.DeleteFunc(ignored, func(file string) bool {
		info := r.lookAt(file)
		return info == nil || !isPrivate(info) || info.Size() < shortest || info.Size() > longest || IsOurs(file)
	})

	// One file that cannot be read must not hide the others, so each is hashed by itself.
	files := map[string]string{}
	for _, file := range private {
		if blob := r.ask("hash-object", "--no-filters", "--", file); blob != "" {
			files[blob] = file
		}
	}
	return files
}

// HoldsBlob reports whether a tree or a commit has a blob, under any name.
func (r *Repo) HoldsBlob(tree, blob string) bool {
	return strings.Contains(r.ask("ls-tree", "-r", tree), " blob "+blob+"\t")
}
