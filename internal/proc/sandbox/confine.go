package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"loopty/internal/proc"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// Confine opens a sandbox, and runs every untrusted child in it until lift is called.
func Confine(ctx context.Context, policy Policy) (lift func(), err error) {
	box, err := Open(ctx, policy)
	if err != nil {
		return nil, err
	}

	release := proc.Confine(box)
	return func() {
		release()
		box.Close()
	}, nil
}

// Cure is for a command that failed at one of the sandbox's walls, which no agent could mend.
const Cure = "name the path that it needs with --writable, or turn the sandbox off with --sandbox=false"

// wallWords are what programs say of a path that is read-only, and of Docker's socket and SSH keys that are hidden.
var wallWords = regexp.MustCompile(
	`(?im)^.*(read-only file system|\bEROFS\b|docker\.sock|permission denied \(publickey|host key verification failed).*$`)

// On macOS a refused write has the same words as many other errors.
var macWallWords = regexp.MustCompile(`(?im)^.*operation not permitted.*$`)

// Wall returns the first line of a command's output that points at the sandbox, or "" if none does.
func Wall(output string) string {
	line := wallWords.FindString(output)
	if line == "" && runtime.GOOS == "darwin" {
		line = macWallWords.FindString(output)
	}
	return text.Line(line, 300)
}

// Named returns the absolute paths that the user named with --writable. A relative one starts from dir.
// One that is missing is refused, since only what exists can be opened.
func Named(paths []string, dir string) ([]string, error) {
	var named []string
	for _, typed := range paths {
		// No shell has expanded a path that comes from a file of settings.
		path := typed
		if home := os.Getenv("HOME"); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
			path = home + path[1:]
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}

		if !text.Exists(path) {
			return nil, stage.Stopf(stage.Usage, "--writable %s: there is no %s", typed, path).
				Hintf("make it first, or correct the path")
		}
		named = append(named, path)
	}
	return named, nil
}
