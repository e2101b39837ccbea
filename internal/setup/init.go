// Package setup holds the ways into loopty: a project's first files, and the words of /loopty.
package setup

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

var makeTarget = regexp.MustCompile(`(?m)^(test|check) *:([^=]|$)`)

// Propose returns the commands that probably test the project in dir, one for each language in it.
func Propose(dir string) []string {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	read := func(name string) string {
		content, _ := text.ReadFile(filepath.Join(dir, name), text.MaxFile)
		return content
	}
	// byLockFile takes pairs of a lock file and the command that goes with it.
	byLockFile := func(otherwise string, pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if has(pairs[i]) {
				return pairs[i+1]
			}
		}
		return otherwise
	}
	var commands []string
	if has("go.mod") {
		commands = append(commands, "go test ./...")
	}
	var node struct{ Scripts struct{ Test string } }
	_ = json.Unmarshal([]byte(read("package.json")), &node)
	if script := node.Scripts.Test; script != "" && !strings.Contains(script, "no test specified") {
		commands = append(commands, byLockFile("npm test", "pnpm-lock.yaml", "pnpm test", "yarn.lock", "yarn test", "bun.lock", "bun run test"))
	}
	if has("Cargo.toml") {
		commands = append(commands, "cargo test")
	}
	if has("pyproject.toml") {
		commands = append(commands, byLockFile("python3 -m pytest", "uv.lock", "uv run pytest", "poetry.lock", "poetry run pytest"))
	}
	if m := makeTarget.FindStringSubmatch(read("GNUmakefile") + "\n" + read("Makefile") + "\n" + read("makefile")); m != nil && commands == nil {
		commands = append(commands, "make "+m[1])
	}
	return commands
}

// Config returns a first config.yaml.
func Config(verify []string) string {
	checks := "# verify:\n#   - ./run-the-tests\n"
	if len(verify) > 0 {
		checks = "verify:\n  - " + strings.Join(verify, "\n  - ") + "\n"
	}
	return "# Any long flag of `loopty help run` can be a key here.\n\n# Work reaches the branch only when these commands exit 0.\n" + checks +
		"\n# interval: 15m\n# max-cost: 10\n# protect: [\"go.mod\", \".github/**\"]\n"
}

// Create writes a file unless something has that name already, and reports whether it did.
func Create(path, content string) (bool, error) {
	if _, err := os.Lstat(path); err == nil {
		return false, nil
	}
	var file *os.File
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); errors.Is(err, fs.ErrExist) {
			return false, nil
		}
	}
	if err != nil {
		return false, stage.Stopf(stage.Usage, "cannot create %s: %v", text.Relative(path), err).Hintf("its folder must be a folder that you may write to")
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // Or the next init would keep a torn file.
	}
	return err == nil, err
}
