package conduct

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
	"loopty/internal/workspace"
)

// hugeFile is the size at which GitHub warns. It refuses a file of twice that.
const hugeFile = 50 << 20

// dependencyFolders are made by package managers and interpreters. Vendor is not among them, since projects commit it.
var dependencyFolders = []string{
	"node_modules", "bower_components", ".pnpm-store", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".gradle",
}

// WarnOfBulk names a dependency folder or a huge file in a change, while it is still easy to take out of history.
func WarnOfBulk(w *workspace.Workspace, change stage.Change) {
	var folders, huge []string
	for _, f := range change.Files {
		if f.Path == "" {
			continue
		}

		if folder := dependencyFolderOf(f.Path); folder != "" && f.OldPath == "" {
			if !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		} else if info, err := os.Lstat(filepath.Join(w.Repo().Root, f.Path)); err == nil && info.Size() > hugeFile {
			huge = append(huge, f.Path)
		}
	}

	if len(folders) > 0 {
		w.Progress.WarnOnce("this work adds files in %s, which is usually listed in .gitignore and not committed",
			text.List(folders))
	}
	if len(huge) > 0 {
		w.Progress.WarnOnce("this work holds over %d MiB in %s, which a forge may refuse", hugeFile>>20, text.List(huge))
	}
}

func dependencyFolderOf(file string) string {
	folders := strings.Split(path.Dir(file), "/")
	i := slices.IndexFunc(folders, func(name string) bool { return slices.Contains(dependencyFolders, name) })
	if i < 0 {
		return ""
	}
	return path.Join(folders[:i+1]...) + "/"
}
