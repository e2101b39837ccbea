package proc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// plainWord matches a command line's first word where the shell would take it as it stands.
var plainWord = regexp.MustCompile(`^([\w./+-]+)(?:$|[\s;|&<>])`)

const builtins = ". alias case cd command echo eval exec exit export false for hash if kill local printf pwd read readonly set shift source test time trap true type ulimit umask unset until wait while"

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Program returns the program that a command line starts with, or "" if only the shell can tell.
func Program(line string) string {
	m := plainWord.FindStringSubmatch(line)
	if m == nil || slices.Contains(strings.Fields(builtins), m[1]) || strings.HasPrefix(strings.TrimSpace(line[len(m[1]):]), "(") {
		return ""
	}
	return m[1]
}

// OffPath reports whether a command line starts with a program that is to be found on PATH, and is not there.
func OffPath(line string) bool {
	// A line may have a fallback, and a relative PATH depends on the folder that it runs in.
	if strings.Contains(line, "||") || slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), filepath.IsLocal) {
		return false
	}
	program := Program(line)
	_, err := exec.LookPath(program)
	return program != "" && !strings.Contains(program, "/") && errors.Is(err, exec.ErrNotFound)
}
