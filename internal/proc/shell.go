package proc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtins are the words that the shell runs itself.
var builtins = strings.Fields(`. alias case cd command echo eval exec exit export false for hash if kill local printf
	pwd read readonly set shift source test time trap true type ulimit umask unset until wait while`)

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Program returns the program that a command line starts with, or "" if only the shell can tell.
func Program(line string) string {
	var first []string
	for _, statement := range parse(line) {
		syntax.Walk(statement, func(node syntax.Node) bool {
			if s, isStatement := node.(*syntax.Stmt); isStatement && s.Pos().Offset() == 0 {
				first = wordsOf(s)
			}
			return true
		})
	}

	// After an assignment or within quotes, the word is not what the line starts with.
	if len(first) == 0 || !strings.HasPrefix(line, first[0]) || slices.Contains(builtins, first[0]) {
		return ""
	}
	return first[0]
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
