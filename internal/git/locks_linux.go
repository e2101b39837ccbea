package git

import (
	"os"
	"path/filepath"
)

// gitProcesses lists the gits whose working folders can be read, which are those of this user.
func gitProcesses() []gitProcess {
	folders, _ := filepath.Glob("/proc/[0-9]*")

	var found []gitProcess
	for _, folder := range folders {
		// Each read fails for a process that has just ended.
		name, _ := os.ReadFile(filepath.Join(folder, "comm"))
		if string(name) != "git\n" {
			continue
		}

		args, _ := os.ReadFile(filepath.Join(folder, "cmdline"))
		if dir, err := os.Readlink(filepath.Join(folder, "cwd")); err == nil {
			found = append(found, gitProcess{args: splitNUL(string(args)), dir: dir})
		}
	}
	return found
}
