package git

import (
	"os"
	"path"
	"regexp"
)

// Litter is a new file that a program makes for its own use, and that is therefore nobody's work. It enters no tree.
// A file of such a name that is tracked already is an ordinary file.

// editorFile matches the swap, lock and backup files of Vim, nano, Emacs, Kate, gedit, JetBrains and office programs.
// A swap file holds the text of whatever is being edited, which may be a file that git ignores.
var editorFile = regexp.MustCompile(
	`^(\..*\.(sw[a-p]|swx|un~|kate-swp)|\.sw[a-p]|.+~|#.+#|\.#.+|\.goutputstream-.+|.+___jb_\w+___|\.~lock\..+#|~\$.+)$`)

// IsEditorFile reports whether a path has the name of an editor's swap or backup file.
func IsEditorFile(file string) bool { return editorFile.MatchString(path.Base(file)) }

// isPlaceholder knows the empty, read-only files that Claude Code's own sandbox puts in the working folder for as long
// as a command runs. A kill leaves them there.
func (r *Repo) isPlaceholder(file string) bool {
	info := r.lookAt(file)
	return info != nil && info.Mode().IsRegular() && info.Size() == 0 && info.Mode().Perm()&0o222 == 0
}

func (r *Repo) isLitter(newFile string) bool {
	return IsEditorFile(newFile) || r.isPlaceholder(newFile)
}

// RemovePlaceholders deletes those that the last scan found. They hold nothing, and they stand where programs expect
// a folder or valid settings.
func (x *Index) RemovePlaceholders() {
	for file := range x.litter {
		if x.isPlaceholder(file) {
			_ = os.Remove(x.full(file)) // One that stays is still left out.
		}
	}
}
