package command

// This file holds the first files that init writes.

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// Config returns a first config.yaml.
func Config(verify []string) string {
	var b strings.Builder
	b.WriteString("# Any long flag of `loopty help run` can be a key here.\n\n")

	b.WriteString("# Work reaches the branch only when these commands exit 0.\n")
	if len(verify) > 0 {
		b.WriteString("verify:\n  - " + strings.Join(verify, "\n  - ") + "\n")
	} else {
		b.WriteString("# verify:\n#   - ./run-the-tests\n")
	}
	return b.String()
}

// SetupSetting returns the lines of config.yaml that give a set-up command, or nothing if there is none.
func SetupSetting(line string) string {
	if line == "" {
		return ""
	}
	return "\n# This installs the dependencies in each worktree and fresh clone.\nsetup: " + line + "\n"
}

// Create writes a file unless something has that name already, and reports whether it did.
func Create(path, content string) (bool, error) {
	if _, err := os.Lstat(path); err == nil {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return false, cannotCreate(path, err)
	}

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, cannotCreate(path, err)
	}

	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // Or the next init would keep a torn file.
		return false, err
	}
	return true, nil
}

func cannotCreate(path string, err error) error {
	return stage.Stopf(stage.Usage, "cannot create %s: %v", text.Relative(path), err).
		Hintf("its folder must be a folder that you may write to")
}
