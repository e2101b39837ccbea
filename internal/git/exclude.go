package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// patternSyntax matches the characters that have a meaning in an ignore pattern.
var patternSyntax = regexp.MustCompile(`[\\*?[ ]`)

// Exclude has git ignore some files in this clone alone, so that `git add -A` does not take them.
func (r *Repo) Exclude(paths []string) error {
	file := filepath.Join(r.CommonDir, "info", "exclude")
	old, _ := os.ReadFile(file) // A clone need not have one.
	known := strings.Split(string(old), "\n")

	added := ""
	for _, path := range paths {
		line := "/" + patternSyntax.ReplaceAllString(path, `\$0`)
		if !slices.Contains(known, line) {
			added += "\n" + line
		}
	}
	if added == "" {
		return nil
	}

	if err := appendTo(file, added+"\n"); err != nil {
		return fmt.Errorf("telling git what to ignore: %w", err)
	}
	return nil
}

func appendTo(file, lines string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}

	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}

	_, err = f.WriteString(lines)
	return errors.Join(err, f.Close())
}
