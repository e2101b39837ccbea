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

// builtins are the words that the shell runs itself.
var builtins = strings.Fields(`. alias case cd command echo eval exec exit export false for hash if kill local printf
	pwd read readonly set shift source test time trap true type ulimit umask unset until wait while`)

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Program returns the program that a command line starts with, or "" if only the shell can tell.
func Program(line string) string {
	m := plainWord.FindStringSubmatch(line)
	if m == nil {
		return ""
	}

	word := m[1]
	definesFunction := strings.HasPrefix(strings.TrimSpace(line[len(word):]), "(")
	if definesFunction || slices.Contains(builtins, word) {
		return ""
	}
	return word
}

// OffPath reports whether a command line starts with a program that is to be found on PATH, and is not there.
func OffPath(line string) bool {
	hasFallback := strings.Contains(line, "||")
	dependsOnFolder := slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), filepath.IsLocal)
	if hasFallback || dependsOnFolder {
		return false
	}

	program := Program(line)
	if program == "" || strings.Contains(program, "/") {
		return false
	}
	_, err := exec.LookPath(program)
	return errors.Is(err, exec.ErrNotFound)
}
